"""What can be typed: `/help`, and completion of commands and mentions."""

import re

from lsp_agent.agent.resource_mentions import complete_resources
from lsp_agent.agent.subagent_mentions import complete_subagents
from lsp_agent.api.commands import Candidate, CommandInfo, Completion
from lsp_agent.api.events import Output
from lsp_agent.commands import habits
from lsp_agent.commands.conversations import resume_candidates
from lsp_agent.commands.invocation import Invocation, command
from lsp_agent.commands.markdown import code, plain
from lsp_agent.commands.table import COMMANDS, command_named
from lsp_agent.context.items import first_line
from lsp_agent.extensions.mcp.servers import ServerState
from lsp_agent.project.checkout import Checkout
from lsp_agent.session.session import Session

_SHELL_HELP = "`!command` runs a shell command, and attaches its output."


def commands(checkout: Checkout) -> list[CommandInfo]:
    skills = [
        skill for skill in checkout.catalog.skills() if skill.user_invocable and skill.name not in COMMANDS
    ]
    return [
        *(command_named(name).info for name in COMMANDS),
        *(
            CommandInfo(
                skill.name, skill.argument_hint, skill.description, skill.argument_hint or None, None, True
            )
            for skill in skills
        ),
        *(
            CommandInfo(prompt.name, prompt.hint, prompt.description, prompt.hint or None, None, True)
            for server in _allowed_servers(checkout)
            for prompt in server.prompts
        ),
    ]


def _allowed_servers(checkout: Checkout) -> list[ServerState]:
    return [server for server in checkout.mcp.states() if not checkout.policy.denies_server(server.name)]


async def complete(session: Session, text: str) -> Completion:
    word = re.split(r"(?<!\\)\s", text[-1000:])[-1]
    if word.startswith("/") and word == text.lstrip():
        matching = [each for each in commands(session.checkout) if each.name.startswith(word[1:])]
        described = {each.name: each.description for each in matching} or habits.starting_with(word[1:])
        return Completion(word, [Candidate(f"/{name}", text) for name, text in described.items()])
    if re.fullmatch(r"\s*/checks\s+(?:save|waive|remove)\s+\S*", text):
        checks = [check for check in await session.checks.load() if check.name.startswith(word)]
        return Completion(word, [Candidate(check.name, first_line(check.rule)) for check in checks])
    if re.fullmatch(r"\s*/resume\s+\S*", text):
        return Completion(word, resume_candidates(session, word))
    if word.startswith(("@", "#")):
        files = [Candidate(found) for found in await session.checkout.completer.complete(word)]
        servers = _allowed_servers(session.checkout) if word.startswith("@") else []
        subagents = complete_subagents(word, session.checkout.catalog)
        return Completion(word, [*files, *subagents, *complete_resources(word, servers)])
    return Completion(word, [])


@command("", "List the commands")
async def help_command(call: Invocation) -> Output:
    lines = [
        f"- {code(f'/{each.name} {each.hint}')}: {plain(each.description)}"
        for each in commands(call.session.checkout)
    ]
    return call.output(
        "\n".join(
            [*lines, "", "`@file`, `@folder/` and `@file#L5-9` attach content to a prompt.", _SHELL_HELP]
        )
    )
