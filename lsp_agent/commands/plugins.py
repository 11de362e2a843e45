"""`/plugins`: what each plugin brings, what it costs, and what of it does not work."""

from dataclasses import dataclass

from lsp_agent.api.events import Offer, Output
from lsp_agent.commands.invocation import Invocation, command
from lsp_agent.commands.markdown import code, plain, table
from lsp_agent.extensions.plugins import Plugin
from lsp_agent.instructions.listing import listed
from lsp_agent.project.checkout import Checkout
from lsp_agent.project.output_styles import style_files
from lsp_agent.project.plugin_programs import programs_fault
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown

_MCP_WAIT = 5.0


@dataclass(frozen=True)
class PluginReport:
    plugin: Plugin
    waits: bool  # For trust, as a whole or in part.
    parts: dict[str, list[str]]  # The names of what it brings, by kind.
    limits: list[str]  # What of it does not work here.

    @property
    def state(self) -> str:
        return "off" if self.plugin.off else "not trusted yet" if self.waits else "on"


def plugin_reports(checkout: Checkout) -> list[PluginReport]:
    """Runs nothing of the plugins."""
    catalog, settings = checkout.catalog, checkout.settings
    catalog.refresh()
    (skills, agents), current = catalog.with_untrusted(), settings.current()
    starting = {server.name for server in current.mcp_servers}
    reports = []
    for plugin in catalog.plugins.all():
        own_skills = [each for each in skills if each.plugin == plugin.name]
        own_agents = [each for each in agents if each.plugin == plugin.name]
        parts = {
            "skill": [each.name for each in own_skills if each.path.name == "SKILL.md"],
            "command": [each.name for each in own_skills if each.path.name != "SKILL.md"],
            "subagent": [each.name for each in own_agents],
            "hook": [hook.event for hook in plugin.hooks],
            "MCP server": plugin.servers,
            "output style": [path.stem for place in plugin.output_styles for path in style_files(place)],
            "program": plugin.programs(),
        }
        untrusted = set(plugin.servers).intersection(current.untrusted_mcp_servers)
        label = f"In the plugin {plugin.name}: "
        problems = [*plugin.problems, *map(str, current.problems)]
        limits = [
            *([f"It is off: {plugin.off}."] if plugin.off else []),
            *(text.removeprefix(label) for text in problems if text.startswith(label)),
            *plugin.limits,
            *filter(None, [programs_fault(plugin)]),
            *(
                f"Its MCP server {name} is turned off, not allowed, or the same as one of yours."
                for name in plugin.servers
                if name not in starting and name not in untrusted
            ),
            *catalog.problems(plugin.name),
            *(f"{each.name}: {remark}" for each in own_skills for remark in each.remarks),
            *(f"{each.name}: {remark}" for each in own_agents for remark in each.remarks),
        ]
        waits = bool(untrusted) or not all(map(settings.granted, catalog.wants_of(plugin)))
        reports.append(PluginReport(plugin, waits, {k: v for k, v in parts.items() if v}, limits))
    return reports


@command("[NAME]", "List the plugins, with what each provides and its token cost")
async def plugins_command(call: Invocation) -> Output:
    checkout = call.session.checkout
    if len(call.argument.split()) > 1:
        raise call.usage("To install or remove a plugin, run `claude plugin` in a terminal.")
    reports = plugin_reports(checkout)
    if not reports:
        return call.output(
            "No plugin is enabled. Install one with Claude Code: `claude plugin install NAME`."
        )
    if name := call.argument:
        reports = [
            each for each in reports if name in (each.plugin.name, each.plugin.name.rpartition("@")[0])
        ]
        if not reports:
            raise UserError(f"No plugin {name} is enabled. /plugins lists those that are.")
    if any(report.plugin.servers for report in reports):
        checkout.mcp.sync()
        await checkout.mcp.settle(_MCP_WAIT)
    costs, errors = _costs(call), {server.name: server.error for server in checkout.mcp.states()}
    rows = [
        [
            code(f"{each.plugin.name} {each.plugin.version}"),
            each.state,
            ", ".join(f"{len(names)} {kind}{'s' * (len(names) > 1)}" for kind, names in each.parts.items()),
            f"{costs.get(each.plugin.name, 0):,}",
        ]
        for each in reports
    ]
    parts = [
        table(["Plugin", "State", "Provides", "Tokens"], rows),
        "Tokens are what the plugin adds to every request. Skills in use and hook output add more.",
    ]
    for each in reports:
        if name and not each.plugin.off:
            lines = [f"- {kind}s: {', '.join(map(code, dict.fromkeys(v)))}" for kind, v in each.parts.items()]
            parts.append("\n".join([f"In {code(shown(each.plugin.folder, checkout.root))}:", "", *lines]))
        failed = [f"{s} is not available: {errors[s]}" for s in each.plugin.servers if errors.get(s)]
        if limits := [f"- {plain(text)}" for text in (*each.limits, *failed)]:
            parts.append("\n".join([f"What does not work in {code(each.plugin.name)}:", "", *limits]))
    offers = [Offer("Review and trust", "/trust")] if any(each.waits for each in reports) else []
    return call.output("\n\n".join(parts), offers)


def _costs(call: Invocation) -> dict[str, int]:
    state, checkout = call.session.agent.state, call.session.checkout
    state.refresh_tools()
    skills, agents = checkout.catalog.definitions()
    window = state.budget.window
    listings = listed([each for each in skills if each.model_invocable], window), listed(agents, window)
    servers, costs = checkout.mcp.states(), {}
    for plugin in checkout.catalog.plugins.enabled():
        lines = "\n".join(line for listing in listings for line in listing.get(plugin.name, ()))
        tools = [t for s in servers if s.name in plugin.servers for t in s.tools if state.offers(t.name)]
        costs[plugin.name] = state.tokens(lines) + call.session.agent.toolbox.mcp_cost(tools)
    return costs
