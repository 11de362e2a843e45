"""What works of the user's files and extensions, and what does not: for `doctor`, and for the chat."""

import os
import re
import shlex
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lsp_agent.commands.plugins import plugin_reports
from lsp_agent.commands.table import COMMANDS
from lsp_agent.instructions.definition_problems import definition_problems, is_agent_file
from lsp_agent.instructions.skills import AgentDefinition, Skill
from lsp_agent.model import diagnosis
from lsp_agent.project.checkout import Checkout
from lsp_agent.session.imported.transcripts import transcripts
from lsp_agent.settings.hooks import Hook
from lsp_agent.settings.keys import WITHOUT_EFFECT
from lsp_agent.settings.layers import read_layer
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown

SERVER_SECONDS = 15.0


@dataclass(frozen=True)
class Findings:
    working: Sequence[str] = ()
    faults: Sequence[str] = ()  # Sentences that name the file.

    def summary(self, most: int | None = None) -> str:
        names = list(dict.fromkeys(self.working))
        rest = f", and {len(names) - most} more" if most and names[most:] else ""
        return ", ".join(names[:most]) + rest or "none"


Area = Callable[[Checkout], Awaitable[Findings]]


async def provider(checkout: Checkout) -> Findings:
    found = list(diagnosis.findings(checkout.settings.exported()))
    return Findings(
        [text.rstrip(".") for works, text in found if works], [text for works, text in found if not works]
    )


async def instructions(checkout: Checkout) -> Findings:
    loaded, root = checkout.instructions.load(), checkout.root
    return Findings(
        [shown(each.path, root) for each in loaded.files],
        [
            f"{shown(each.path, root)} is {'cut' if each.cause == 'cut' else 'not loaded'}: {each.reason}"
            for each in loaded.skipped
            if each.cause not in ("excluded", "hidden")
        ],
    )


async def skills(checkout: Checkout) -> Findings:
    found = checkout.catalog.skills()
    hidden = [
        f"{shown(each.path, checkout.root)}: /{each.name} is a built-in command, so you cannot type this one."
        for each in found
        if each.name in COMMANDS and each.user_invocable
    ]
    return Findings([each.name for each in found], [*_definition_faults(checkout, found, False), *hidden])


async def subagents(checkout: Checkout) -> Findings:
    found = checkout.catalog.agents()
    return Findings([each.name for each in found], list(_definition_faults(checkout, found, True)))


def _definition_faults(
    checkout: Checkout, found: Sequence[Skill | AgentDefinition], of_agents: bool
) -> Iterator[str]:
    """Those of plugins are listed with their plugin."""
    for path, reason in checkout.catalog.skipped():
        if of_agents == is_agent_file(path):
            yield f"{shown(path, checkout.root)} is skipped: {reason}."
    own = {each.path for each in found if not each.plugin}
    for file, problem in definition_problems(checkout.catalog, checkout.settings.current()):
        if file and file in own:
            yield f"{shown(file, checkout.root)}: {problem}"


async def hooks(checkout: Checkout) -> Findings:
    """The settings' own problems name those that are malformed."""
    plugins = checkout.catalog.plugins.trusted()
    found = [*checkout.settings.current().hooks, *(hook for each in plugins for hook in each.hooks)]
    faults = {hook: _script_fault(hook, checkout.settings.project) for hook in found if not hook.fault}
    return Findings(
        [
            hook.event + f"({hook.matcher})" * bool(hook.matcher)
            for hook, fault in faults.items()
            if not fault
        ],
        [f"{hook.label} cannot start: {fault}." for hook, fault in faults.items() if fault],
    )


def _script_fault(hook: Hook, project: Path) -> str:
    """Only for a command that starts with a plain path."""
    variables = {"CLAUDE_PROJECT_DIR": str(hook.origin.root or project), **dict(hook.variables)}
    with suppress(ValueError, IndexError):
        word = hook.command if hook.args is not None else shlex.split(hook.command)[0]
        word = re.sub(r"\$\{?(\w+)\}?", lambda found: variables.get(found[1], found[0]), word)
        if hook.kind == "command" and "/" in word and not re.search(r"[$`*?;|&<>()=\\]", word):
            path = project / os.path.expanduser(word)  # noqa: PTH111 (the method may raise)
            if not os.access(path, os.X_OK):
                return f"{shown(path, project)} {'is not executable' if path.exists() else 'does not exist'}"
    return ""


async def servers(checkout: Checkout) -> Findings:
    """Starts those that are trusted."""
    checkout.mcp.sync(retry=True)
    await checkout.mcp.settle(SERVER_SECONDS, listed=True)
    waits = {"untrusted": "it waits for your trust", "starting": f"no answer in {SERVER_SECONDS:.0f} seconds"}
    working, faults = [], []
    for server in checkout.mcp.states():
        if server.state == "connected":
            working.append(f"{server.name} ({len(server.tools)} tool{'s' * (len(server.tools) != 1)})")
        else:
            faults.append(f"{server.name} is not available: {waits.get(server.state, server.error)}")
        faults += [server.warning] if server.warning else []
    return Findings(working, faults)


async def plugins(checkout: Checkout) -> Findings:
    reports = plugin_reports(checkout)
    return Findings(
        [each.plugin.name for each in reports if each.state == "on"],
        [
            f"{each.plugin.name}: {text}"
            for each in reports
            for text in [*["It waits for your trust."] * each.waits, *each.limits]
        ],
    )


async def preferences(checkout: Checkout) -> Findings:
    settings, working, faults = checkout.settings, [], []
    try:
        working += [f"the style {style.name}"] if (style := checkout.styles.in_use()) else []
    except UserError as error:
        faults.append(str(error))
    working += [f"the language {name}"] if (name := settings.current().preferences.language) else []
    working += ["a status line script"] if settings.current().status_line else []
    for path in (each for each in settings.files() if "settings" in each.name):
        if keys := sorted(WITHOUT_EFFECT.intersection(read_layer("user", "", path).data)):
            faults.append(f"{shown(path, checkout.root)}: no effect here: {', '.join(keys)}")
    return Findings(working, faults)


async def history(checkout: Checkout) -> Findings:
    count = len(transcripts(checkout.project.root))
    return Findings([f"{count} of Claude Code's conversations; /resume lists them"] if count else [])


AREAS: Sequence[Area] = (
    provider,
    instructions,
    skills,
    subagents,
    hooks,
    servers,
    plugins,
    preferences,
    history,
)
