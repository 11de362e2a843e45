"""`/undo`: taking back a compaction, a rewind, a revert, a merge, a memory or a check, the latest first."""

import asyncio
from pathlib import Path

from lsp_agent.api.events import Output
from lsp_agent.commands.invocation import Invocation, command
from lsp_agent.commands.markdown import code, plain
from lsp_agent.instructions.memory import MemoryChange
from lsp_agent.log.entries import (
    Change,
    Drop,
    Enforced,
    Entry,
    Epoch,
    Prompt,
    Record,
    Remembered,
    Rewind,
    Rewound,
    SwitchedOff,
)
from lsp_agent.log.log import Log
from lsp_agent.session.rewinding import go_back
from lsp_agent.session.session import Session
from lsp_agent.system.errors import UserError
from lsp_agent.workspace.report import Report

_LISTED = 50


@command(
    "[compaction | rewind | revert | merge | memory | check | list]",
    "Undo the last compaction, rewind, revert, merge, memory or check",
    "exclusive",
)
async def undo_command(call: Invocation) -> Output:
    if call.argument == "list":
        return call.output(_listing(call.session))
    return await undo_last(call, *call.argument.split()[:2])


async def undo_last(call: Invocation, kind: str = "", number: str = "") -> Output:
    session, log = call.session, call.session.log
    candidates = _candidates(log)
    if kind and kind not in candidates:
        raise call.usage()
    records = [record for name, found in candidates.items() if kind in ("", name) for record in found]
    if kind == "rewind" and not records and not number:
        records = [*log.all(Rewind)[-1:]]  # That was itself an undo, so this rewinds again.
    if number:
        records = [record for record in records if str(record.id) == number]
    if not records:
        raise UserError(
            f"That {kind} has been undone already, or cannot be. `/undo list` shows what can."
            if number
            else (
                f"There is no {kind or 'compaction, rewind, revert, merge, memory or check'} to undo. To "
                "undo a prompt, use /rewind."
            )
        )
    record = max(records, key=lambda record: record.id)
    match entry := record.entry:
        case Epoch():
            await session.project.counter.loaded()
            return call.output(_undo_compaction(session, record.id, entry))
        case Rewind():
            return call.output(await _undo_rewind(session, record.id, entry))
        case Change():
            report, told = await session.changes.undo_revert(record.id)
            lead = _outcome("revert" if entry.by == "revert" else "merge", record.id, report)
            return call.output("\n\n".join([lead, *map(plain, told)]))
        case Enforced() | SwitchedOff():
            log.append(Drop(record.id))
            fate = "is removed" if isinstance(entry, Enforced) else "is active again"
            return call.output(f"The check {code(entry.name)} {fate}.")
        case _:
            assert isinstance(entry, Remembered)
            change = MemoryChange(**entry.change)
            await asyncio.to_thread(session.checkout.memory.undo, change)
            log.append(Drop(record.id))
            return call.output(f"Undone: {plain(change.summary)}")


def _outcome(kind: str, number: int, report: Report, chat: bool = False) -> str:
    if report.touched or not report.left:
        return f"The {kind} is undone in part." if report.left else f"The {kind} is undone."
    what = "The chat was restored, but no files were." if chat else "Nothing was undone."
    retry = f" {code(f'/undo {kind} {number}')} tries again, and `/undo list` shows what else can be undone."
    return what + retry * report.failed


def _candidates(log: Log) -> dict[str, list[Record[Entry]]]:
    firsts = [record for record in log.standing(Change) if record.entry.part_of == record.id]
    return {
        "compaction": [
            record for record in log.live(Epoch) if record.entry.reason in ("summary", "clearing")
        ],
        "rewind": [*_rewinds_in_effect(log)],
        "revert": [record for record in firsts if record.entry.by == "revert"],
        "merge": [record for record in firsts if record.entry.by == "agent"],
        "memory": [*log.standing(Remembered)],
        "check": [*(each for each in log.live(Enforced) if each.entry.stated), *log.standing(SwitchedOff)],
    }


def _rewinds_in_effect(log: Log) -> list[Record[Rewind]]:
    """An undo is a rewind over a rewind. It counts as one itself only if it set later work aside.

    One that could restore no file leaves its rewind in effect, to be tried again.
    """
    rewinds = log.all(Rewind)
    numbers, undone, found = {record.id for record in rewinds}, set[int](), []
    stuck = (record.id for record in log.all(Rewound) if record.entry.left)
    failed = {max(number for number in numbers if number < end) for end in stuck}
    failed -= {record.entry.part_of for record in log.all(Change)}
    work = [record.id for record in log.all(Prompt)]
    work += [record.id for record in log.all(Change) if record.entry.by in ("agent", "revert", "undo")]
    for record in reversed(rewinds):
        if record.id not in undone:
            first = record.entry.first
            undone |= set() if record.id in failed else {first}
            if first not in numbers or any(first < number < record.id for number in work):
                found.append(record)
    return found


def _listing(session: Session) -> str:
    log, lines = session.log, {}
    for kind, records in _candidates(log).items():
        for record in records:
            changes = [each.entry for each in log.all(Change) if each.entry.part_of == record.id]
            paths = [Path(file["path"]) for change in changes for file in change.files]
            files = f": {plain(Report(session.cwd).names(paths))}" if paths else ""
            lines[record.id] = f"- {code(f'/undo {kind} {record.id}')}{files}"
    return "\n".join(lines[number] for number in sorted(lines)[::-1][:_LISTED]) or "There is nothing to undo."


async def _undo_rewind(session: Session, number: int, rewind: Rewind) -> str:
    later = sum(prompt.id > number for prompt in session.log.live(Prompt)) if rewind.chat else 0
    _, report, told = await go_back(session, Rewind(number, rewind.chat, rewind.code))
    parts = [_outcome("rewind", number, report, rewind.chat), *map(plain, told)]
    if later:
        prompts = "1 later prompt is" if later == 1 else f"{later} later prompts are"
        parts.append(f"{prompts} now hidden. Run `/undo rewind` again to go back.")
    return "\n\n".join(parts)


def _undo_compaction(session: Session, number: int, epoch: Epoch) -> str:
    window, budget = session.window, session.agent.state.budget
    since = [item for item in window.items if item.id > number]
    window.rewrite("undo", [*window.items_before(number - epoch.lead), *since])
    session.log.append(Drop(number))
    used = session.agent.meter()
    text = f"The compaction is undone: the context is back to {used:,} tokens."
    if used >= budget.compacts_at:
        text += " The next prompt will compact it again, unless you first use `/drop ID` or `/compact FOCUS`."
    return text
