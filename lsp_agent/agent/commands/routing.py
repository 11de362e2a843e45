"""Tells a slash command from a skill and from a prompt."""

import difflib
import importlib
import os
import re

from lsp_agent.agent.admission import Submission
from lsp_agent.agent.commands.invocation import Handler
from lsp_agent.agent.commands.table import COMMANDS, Command
from lsp_agent.agent.project import Project
from lsp_agent.agent.requests import Request
from lsp_agent.system.errors import UserError

_SLASH = re.compile(r"\s*/([\w:.-]{1,100})(?:\s+(.*))?", re.DOTALL)


def route(request: Request, project: Project) -> Submission | tuple[Command, str]:
    if not (request.text.strip() or request.action or request.attached):
        raise UserError("The prompt is empty. Type what you want, or /help.")
    slash = None if request.action else _SLASH.fullmatch(request.text)
    if not slash:
        return Submission.of(request, project.root)
    name, argument = slash[1], (slash[2] or "").strip()
    if name in COMMANDS:
        return COMMANDS[name], argument
    skills = {skill.name: skill for skill in project.catalog.skills() if skill.user_invocable}
    if name in skills:
        return Submission(request, request.text.strip(), skill=(skills[name], argument))
    if os.path.lexists(f"/{name}"):  # "/tmp is full" is a prompt.
        return Submission.of(request, project.root)
    close = "".join(
        f" Did you mean /{match}?" for match in difflib.get_close_matches(name, [*COMMANDS, *skills], 1)
    )
    broken = "".join(f" {problem}" for problem in project.catalog.problems() if name in problem)
    raise UserError(f"There is no command /{name}.{broken or close} /help lists them.")


def handler_for(command: Command) -> Handler:
    module = importlib.import_module(f"lsp_agent.agent.commands.{command.module}")
    handler: Handler = getattr(module, f"{command.name}_command")
    return handler
