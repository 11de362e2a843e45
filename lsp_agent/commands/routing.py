"""Tells a slash command from a skill, a shell command and a prompt."""

import difflib
import os
import re
from pathlib import Path

from lsp_agent.agent.message import Message
from lsp_agent.api.events import Offer
from lsp_agent.api.requests import Request
from lsp_agent.commands import habits
from lsp_agent.commands.invocation import Invocation, Sessions, SlashCommand
from lsp_agent.commands.new_worktree import new_in_worktree
from lsp_agent.commands.table import COMMANDS, command_named
from lsp_agent.instructions.definition_problems import is_agent_file
from lsp_agent.session.session import Session
from lsp_agent.session.work import CommandRun
from lsp_agent.system.errors import UserError

_SLASH = re.compile(r"\s*/([\w:.-]{1,100}|[\w.@/-]{1,200}:[\w:.-]{1,100})(?:\s+(.*))?", re.DOTALL)
# Not "!!!", "!= 3", a Markdown image or git's "! [rejected]".
_SHELL = re.compile(r"![ \t]*([^\s!=?\[].*)", re.DOTALL)
_NEW_WORKTREE = re.compile(r"\s*/new\s+(worktree(?:\s.*)?)", re.DOTALL)


def is_shell_command(text: str) -> bool:
    return bool(_SHELL.fullmatch(text))


def is_slash_command(text: str) -> bool:
    return bool(_SLASH.fullmatch(text))


def redirect(host: Sessions, session: Session, request: Request) -> tuple[Session, CommandRun] | None:
    """`/new worktree` leaves the session at once, so that the very next request cannot run in it."""
    found = _NEW_WORKTREE.fullmatch(request.text)
    if request.action or not (found and session.checkout.settings.flags.slash_commands):
        return None
    call = Invocation(host, host.new(session), command_named("new").info, found[1], request)
    return call.session, CommandRun("new", "exclusive", lambda: new_in_worktree(call, session))


def route(host: Sessions, session: Session, request: Request) -> Message | CommandRun:
    checkout = session.checkout
    if not (request.text.strip() or request.action or request.attached):
        raise UserError("The prompt is empty. Type what you want, or /help.")
    if request.typed and (shell := _SHELL.fullmatch(request.text)):
        return Message(request, request.text.strip(), command=shell[1].strip())
    slash = None if request.action else _SLASH.fullmatch(request.text)
    if not slash:
        return Message.of(request, checkout.root)
    name, argument = slash[1], (slash[2] or "").strip()
    is_path = "/" in name or os.path.lexists(f"/{name}")  # "/tmp is full" is a prompt.
    if not checkout.settings.flags.slash_commands:
        if is_path:
            return Message.of(request, checkout.root)
        raise UserError(f"/{name} did not run: --disable-slash-commands is set.")

    def run(command: SlashCommand) -> CommandRun:
        call = Invocation(host, session, command.info, argument, request)
        return CommandRun(command.info.name, command.timing, lambda: command.handler(call))

    if name in COMMANDS:
        return run(command_named(name))
    checkout.catalog.refresh()
    skill = checkout.catalog.skill_named(name)
    if skill and skill.user_invocable and not (skill.plugin and habits.command_for(name)):
        return Message(request, request.text.strip(), skill=(skill, argument))
    is_broken = any(name in (path.stem, path.parent.name) for path in _skipped_skills(session))
    if not is_broken and (habit := habits.command_for(name)):
        return run(habit)
    if name.startswith("mcp__"):  # Its server may still be starting, so the turn looks it up.
        return Message(request, request.text.strip(), server_prompt=(name, argument))
    if is_path:
        return Message.of(request, checkout.root)
    if not is_broken and (advice := habits.advice(name)):
        raise UserError(advice)
    for waiting in [] if skill else checkout.catalog.with_untrusted()[0]:
        if waiting.plugin and waiting.from_project and name in (waiting.name, *waiting.aliases):
            raise UserError(
                f"/{name} comes from the plugin {waiting.plugin}, which is not trusted yet. Use /trust or "
                "--trust."
            )
    skills = [skill.name for skill in checkout.catalog.skills() if skill.user_invocable]
    close = "".join(
        f" Did you mean /{match}?" for match in difflib.get_close_matches(name, [*COMMANDS, *skills], 1)
    )
    prefix, _, own = name.rpartition(":")
    plugin = next((each.name for each in checkout.catalog.plugins.enabled() if each.prefix == prefix), "")
    problems = checkout.catalog.problems(plugin if prefix else "")
    broken = "".join(f" {problem}" for problem in problems if (own if plugin else name) in problem)
    raise UserError(f"There is no command /{name}.{broken or close} /help lists them.")


def _skipped_skills(session: Session) -> list[Path]:
    return [path for path, _ in session.checkout.catalog.skipped() if not is_agent_file(path)]


def choices(host: Sessions, session: Session, name: str, about: str) -> list[Offer]:
    """What a front end's picker for that command lists. `about` is the id of a prompt, or empty."""
    if name in COMMANDS and (command := command_named(name)).picker:
        return command.picker.offers(Invocation(host, session, command.info, about, Request()))
    with_picker = [each for each in COMMANDS if command_named(each).picker]
    raise UserError(f"There are no choices for {name}, only for {', '.join(with_picker)}.")
