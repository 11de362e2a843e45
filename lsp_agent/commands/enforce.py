"""`/enforce`: a turn in which the model proposes checks for the rules in the instruction files."""

import re
from pathlib import Path

from lsp_agent.agent.message import Message
from lsp_agent.agent.rule_files import RuleFile, named_file, rule_files
from lsp_agent.api.events import Notice
from lsp_agent.checks.hints import ast_grep_primer
from lsp_agent.checks.sources import rule_line
from lsp_agent.commands.invocation import Invocation, command
from lsp_agent.commands.markdown import fenced
from lsp_agent.instructions.page import Page
from lsp_agent.session.session import Session
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.prompts import prompt
from lsp_agent.system.text import one_line
from lsp_agent.tools.enforce import Enforce

_SHARE = 0.3  # Of the window, for the files that are not in it yet.


@command("[FILE[:LINE]]", "Propose checks for the rules in the instruction files", "idle")
async def enforce_command(call: Invocation) -> Message:
    session, state, gate = call.session, call.session.agent.state, call.session.agent.guards.files
    if not state.offers(Enforce.name):
        raise UserError(
            "This conversation has no Enforce tool. Start a new one with /clear, without --tools."
        )
    files, line = await rule_files(state, gate), ""
    if call.argument:
        found = re.fullmatch(r"(.+?)(?::(\d{1,9}))?", call.argument, re.DOTALL)
        assert found
        files = [await named_file(state, gate, files, session.checkout.path(found[1]))]
        line = _only_line(files[0], int(found[2]), session.cwd) if found[2] else ""
    if not files:
        raise UserError("This project has no instruction file. /init drafts one.")
    await session.checks.load(file.base / file.path.name for file in files)
    enforced = [
        f"- {one_line(check.rule, 200)}"
        for check in session.checks.files.latest.checks
        if any(rule_line(check.rule, file.text) is not None for file in files)
    ]
    existing = "\n".join(["Skip these rules, which have checks already:", *dict.fromkeys(enforced)])
    await session.project.counter.loaded()
    task = prompt(
        __file__,
        "enforce",
        files="\n\n".join(filter(None, [*_sections(session, files), line])),
        primer=ast_grep_primer(),
        existing=existing if enforced else "None of these rules has a check yet.",
    )
    return call.prompt(task)


def _only_line(file: RuleFile, number: int, root: Path) -> str:
    lines = Page(file.text).lines
    if not (0 < number <= len(lines) and (text := lines[number - 1].strip())):
        raise UserError(f"{shown(file.path, root)} has no rule on line {number}.")
    return f"Take only the rule on line {number}, and ignore all others:\n{fenced(one_line(text, 2000))}"


def _sections(session: Session, files: list[RuleFile]) -> list[str]:
    """Each file with its reach, and with its text unless the model gets that anyway."""
    state, root = session.agent.state, session.cwd
    dropped = state.window.dropped_keys()
    sent = {file.path: file.text for file in state.instructions.load().files if str(file.path) not in dropped}
    room, sections, left = state.budget.share(_SHARE), [], []
    for file in files:
        title, text = shown(file.path, root), Page(file.text).text
        if file.base != root:
            title += f", for {shown(file.base, root)}/. Its checks' paths and commands start in that folder"
        if file.globs:
            title += f", only for {', '.join(file.globs)}"
        if sent.get(file.path) == text:
            sections.append(f"{title}: see its <instructions> block.")
        elif (cost := state.tokens(text)) <= room:
            room -= cost
            sections.append(f"{title}:\n{fenced(text, 'markdown')}")
        else:
            left.append(shown(file.path, root))
    if not sections:
        raise UserError(
            f"{left[0]} is too long for the context window. Split it, or raise the contextWindow setting."
        )
    if left:
        text = (
            f"The context window has no room for {one_line(', '.join(left), 600)}. Run /enforce FILE for "
            "each."
        )
        session.emit(Notice(text, "warning", "check"))
    return sections
