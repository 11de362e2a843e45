"""What can be typed: `/help`, and completion of commands and mentions."""

import re
from dataclasses import dataclass

from lsp_agent.agent.commands.invocation import Invocation
from lsp_agent.agent.commands.markdown import code, plain
from lsp_agent.agent.commands.table import COMMANDS
from lsp_agent.agent.current import Current
from lsp_agent.agent.events import Output
from lsp_agent.agent.project import Project


@dataclass(frozen=True)
class CommandInfo:
    name: str
    hint: str
    description: str


@dataclass(frozen=True)
class Candidate:
    text: str
    detail: str = ""


@dataclass(frozen=True)
class Completion:
    word: str
    items: list[Candidate]


def commands(project: Project) -> list[CommandInfo]:
    skills = [
        skill for skill in project.catalog.skills() if skill.user_invocable and skill.name not in COMMANDS
    ]
    return [
        *(CommandInfo(command.name, command.hint, command.description) for command in COMMANDS.values()),
        *(CommandInfo(skill.name, skill.argument_hint, skill.description) for skill in skills),
    ]


async def complete(current: Current, text: str) -> Completion:
    word = re.split(r"(?<!\\)\s", text[-1000:])[-1]
    if word.startswith("/") and word == text.lstrip():
        matching = [each for each in commands(current.project) if each.name.startswith(word[1:])]
        return Completion(word, [Candidate(f"/{each.name}", each.description) for each in matching])
    if word.startswith(("@", "#")):
        return Completion(
            word, [Candidate(found) for found in await current.project.completer.complete(word)]
        )
    return Completion(word, [])


async def help_command(call: Invocation) -> Output:
    lines = [
        f"- {code(f'/{each.name} {each.hint}')}: {plain(each.description)}"
        for each in commands(call.current.project)
    ]
    return call.output(
        "\n".join([*lines, "", "`@file`, `@folder/` and `@file#L5-9` attach content to a prompt."])
    )
