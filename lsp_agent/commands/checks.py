"""`/checks`: list the checks, or save, waive or remove one."""

from collections import Counter

from lsp_agent.agent.check_lifting import lift
from lsp_agent.agent.check_saving import save
from lsp_agent.api.events import Offer, Output
from lsp_agent.checks.check import FOLDER, Check
from lsp_agent.checks.saving import Destination
from lsp_agent.checks.sources import lost_source
from lsp_agent.checks.summary import effect
from lsp_agent.commands.invocation import Invocation, command
from lsp_agent.commands.markdown import code, plain
from lsp_agent.log.entries import Fired
from lsp_agent.session.session import Session
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.text import one_line


@command("[save NAME | waive NAME | remove NAME]", "List the checks, or save, waive or remove one")
async def checks_command(call: Invocation) -> Output:
    session, checks = call.session, call.session.checks
    if not call.argument:
        checks.files.look_around()
    await checks.load()
    match call.argument.split(maxsplit=1):
        case []:
            return call.output(_listing(session), _offers(session))
        case ["save", name]:
            if (check := checks.named(name)).file:
                raise UserError(f"The check {check.name} is saved already, in {checks.file_of(check)}.")
            return call.output(
                plain(await save(session.agent.state, check, Destination(check.base / FOLDER)))
            )
        case ["waive", name]:
            return call.output(plain(lift(checks, "waive", checks.named(name))))
        case ["remove", name]:
            return call.output(plain(lift(checks, "remove", checks.named(name))))
    raise call.usage("/checks lists their names.")


def _listing(session: Session) -> str:
    checks, loaded = session.checks, session.checks.files.latest
    here = [record for record in session.log.all(Fired) if not record.entry.file]
    lines = []
    for number, check in checks.own().items():
        fired = sum(record.id > number and record.entry.name == check.name for record in here)
        lines.append(_entry(session, check, "This conversation", fired))
    by_file = session.log.store.times_fired() if loaded.checks else {}
    before_saving = Counter(record.entry.name for record in here)
    for check in loaded.checks:
        is_shadowed = any(own.name == check.name for own in checks.own().values())
        fired = by_file.get(file := checks.file_of(check), 0) + before_saving[check.name] * (not is_shadowed)
        lines.append(
            _entry(session, check, code(file) + f", from {code(check.source)}" * bool(check.source), fired)
        )
    faults = [
        f"- {code(f'{shown(fault.path, session.cwd)}:{fault.line + 1}')}: {plain(fault.message)}"
        for fault in loaded.faults
    ]
    none = "No checks are active. State a rule in a prompt, or run `/enforce` for those in CLAUDE.md."
    parts = ["\n".join(lines) or none, *(["These cannot be loaded:", "\n".join(faults)] if faults else [])]
    return "\n\n".join(parts)


def _entry(session: Session, check: Check, origin: str, fired: int) -> str:
    checks = session.checks
    states = {
        "Off in this conversation": checks.file_of(check) in checks.switched_off(),
        "Needs your trust (/trust)": checks.files.waits_for_trust(check),
        "Waived once": check in checks.waived,
    }
    state = "".join(f" **{text}.**" for text, holds in states.items() if holds)
    state += f" {plain(lost)}" if (lost := lost_source(check)) else ""
    return (
        f"- {code(check.name)}: {plain(one_line(check.rule, 300))}\n"
        f"  - {effect(check, session.cwd, code)}\n"
        f"  - {origin}. Fired {fired:,} time{'s' * (fired != 1)}.{state}"
    )


def _offers(session: Session) -> list[Offer]:
    checks = session.checks
    offers = [
        Offer(f"Save {each.name} to project", f"/checks save {each.name}") for each in checks.own().values()
    ]
    if any(map(checks.files.waits_for_trust, checks.latest)):
        offers.append(Offer("Review trust", "/trust"))
    return offers + [
        Offer(f"Switch {check.name} on", f"/undo check {number}")
        for check in checks.files.latest.checks
        if (number := checks.switched_off().get(checks.file_of(check)))
    ]
