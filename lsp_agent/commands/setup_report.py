"""What works of the user's files and extensions, and what does not: for `doctor`, and for the chat."""

import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass

from lsp_agent.commands.plugins import plugin_reports
from lsp_agent.commands.script_faults import script_fault
from lsp_agent.commands.table import COMMANDS
from lsp_agent.extensions.hooks.runner import matches
from lsp_agent.instructions.definition_problems import definition_problems, is_agent_file
from lsp_agent.instructions.skills import AgentDefinition, Skill
from lsp_agent.model import diagnosis
from lsp_agent.permissions.rules import TOOLS
from lsp_agent.project.checkout import Checkout
from lsp_agent.session.imported.transcripts import transcripts
from lsp_agent.settings.hooks import TOOL_EVENTS, Hook
from lsp_agent.settings.keys import VARIABLES_WITHOUT_EFFECT, WITHOUT_EFFECT, value_at
from lsp_agent.settings.layers import read_layer
from lsp_agent.settings.trust import guards_off
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.json import Json
from lsp_agent.system.text import one_line
from lsp_agent.tools.bash import Timeouts

SERVER_SECONDS = 15.0
_TOOL_NAMES = re.compile(r"[A-Z]\w+(\|[A-Z]\w+)*")
_NAMED_FILES = 3
_NAMED_REQUESTS = 8


@dataclass(frozen=True)
class Findings:
    working: Sequence[str] = ()
    faults: Sequence[str] = ()  # Sentences that name the file.

    def summary(self, most: int | None = None) -> str:
        return _some(list(dict.fromkeys(self.working)), most) or "none"


def _some(names: Sequence[str], most: int | None) -> str:
    return ", ".join(names[:most]) + (f", and {len(names) - most} more" if most and names[most:] else "")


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
        f"{shown(each.path, checkout.root)}: /{each.name} is a built-in command, so you cannot run this "
        "skill by name."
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
    files: dict[str, list[str]] = defaultdict(list)
    for file, problem in definition_problems(checkout.catalog, checkout.settings.current()):
        if file and file in own:
            files[problem].append(shown(file, checkout.root))
    yield from (f"{_some(names, _NAMED_FILES)}: {problem}" for problem, names in files.items())


async def hooks(checkout: Checkout) -> Findings:
    """The settings' own problems name those that are malformed."""
    plugins = checkout.catalog.plugins.trusted()
    found = [*checkout.settings.current().hooks, *(hook for each in plugins for hook in each.hooks)]
    faults = [(hook, _hook_fault(hook, checkout)) for hook in found if not hook.fault]
    return Findings(
        [hook.event + f"({hook.matcher})" * bool(hook.matcher) for hook, fault in faults if not fault],
        [f"{hook.label} {fault}." for hook, fault in faults if fault],
    )


def _hook_fault(hook: Hook, checkout: Checkout) -> str:
    names_tools = hook.event in TOOL_EVENTS and _TOOL_NAMES.fullmatch(hook.matcher)
    if names_tools and not any(matches(hook, tool) for tool in TOOLS):
        return f"never runs: there is no tool {hook.matcher} here"
    if hook.kind != "command" or hook.powershell:
        return ""
    variables = {**checkout.shell_variables(), **dict(hook.variables)}
    variables |= {"CLAUDE_PROJECT_DIR": str(hook.origin.root)} if hook.origin.root else {}
    fault = script_fault(hook.command, hook.args, variables, checkout.settings.project)
    return fault and f"cannot start: {fault}"


async def servers(checkout: Checkout) -> Findings:
    """Starts those that are trusted."""
    checkout.mcp.sync(retry=True)
    await checkout.mcp.settle(SERVER_SECONDS, listed=True)
    working, faults, untrusted = [], [], []
    for server in checkout.mcp.states():
        if server.state == "connected":
            working.append(f"{server.name} ({len(server.tools)} tool{'s' * (len(server.tools) != 1)})")
        elif server.state == "untrusted":
            untrusted.append(server.name)
        else:
            reason = server.error or f"no answer in {SERVER_SECONDS:.0f} seconds ({server.origin})"
            faults.append(f"{server.name} is not available: {reason}")
        faults += [server.warning] if server.warning else []
    faults += [f"Not started until you trust the project: {', '.join(untrusted)}"] if untrusted else []
    return Findings(working, faults)


async def plugins(checkout: Checkout) -> Findings:
    reports = plugin_reports(checkout)
    return Findings(
        [each.plugin.name for each in reports if each.state == "on"],
        [
            f"{each.plugin.name}: {text}"
            for each in reports
            for text in [*["It is not trusted yet."] * each.waits, *each.limits]
        ],
    )


async def preferences(checkout: Checkout) -> Findings:
    current, variables, working, faults = checkout.settings.current(), checkout.shell_variables(), [], []
    chosen = current.preferences
    paths = (each for each in checkout.settings.files() if "settings" in each.name)
    files = {shown(path, checkout.root): read_layer("user", "", path).data for path in paths}

    def report(key: str, value: str | None, text: str) -> None:
        setting_it = (
            f"{name}: " for name, data in files.items() if str(value_at(data, key)).strip() == value
        )
        faults.append(next(setting_it, "") + text)

    try:
        working += [f"the style {style.name}"] if (style := checkout.styles.in_use()) else []
    except UserError as error:
        report("outputStyle", chosen.output_style, str(error))
    working += [f"the language {chosen.language}"] if chosen.language else []
    working += ["attribution"] if {chosen.commit_attribution, chosen.pr_attribution} != {None} else []
    if command := current.status_line:
        if fault := script_fault(command, None, variables, checkout.settings.project):
            report("statusLine.command", command, f"The status line cannot start: {fault}.")
        else:
            working.append("a status line script")
    for name in Timeouts.invalid(variables):
        report(f"env.{name}", variables.get(name), f"{name} must be a number of milliseconds. It is ignored.")
    for name, data in files.items():
        faults += (
            [f"{name}: not used by lsp-agent: {', '.join(keys)}"] if (keys := _without_effect(data)) else []
        )
    return Findings(working, faults)


def _without_effect(data: Json) -> list[str]:
    variables = data["env"] if isinstance(data.get("env"), dict) else ()
    return [
        *sorted(WITHOUT_EFFECT.intersection(data)),
        *filter(VARIABLES_WITHOUT_EFFECT.fullmatch, variables),
    ]


async def trust(checkout: Checkout) -> Findings:
    """Last, since skills and plugins add to the request when they load."""
    if not (lines := (checkout.settings.trust_request() or "").splitlines()):
        return Findings()
    named = [one_line(line.removeprefix("- "), 100) for line in lines[:_NAMED_REQUESTS]]
    rest = [f"And {len(lines) - len(named)} more."] if len(lines) > len(named) else []
    lead = (
        "These are off, and were not checked, because the project is not trusted. /trust shows them in full."
    )
    return Findings([], [lead, *named, *rest, *filter(None, [guards_off(checkout.settings.current())])])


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
    trust,
)
