"""Commands about how the project is set up: rules, trust, servers, the status line, background commands."""

from lsp_agent.agent.admission import Submission
from lsp_agent.agent.commands.invocation import Invocation
from lsp_agent.agent.commands.markdown import code, fenced, plain, table
from lsp_agent.agent.events import Offer, Output
from lsp_agent.agent.toolbox import mcp_cost
from lsp_agent.agent.trust import trust_request
from lsp_agent.settings.trust import guards_off
from lsp_agent.system.folders import claude_folder
from lsp_agent.system.prompts import prompt
from lsp_agent.tools.mcp_direct import McpDirect

_MCP_WAIT = 5.0


async def permissions_command(call: Invocation) -> Output:
    conversation, project = call.current.conversation, call.current.project
    rules = project.policy.listing([*conversation.rules, *conversation.turn.rules])
    rows = [[kind, code(rule), plain(origin)] for kind, rule, origin in rules]
    parts = [
        f"Mode: **{conversation.mode}**. Deny beats ask, and ask beats allow.",
        table(["Kind", "Rule", "From"], rows) if rows else "There are no rules.",
        *(plain(str(problem)) for problem in project.policy.problems()),
    ]
    if waiting := trust_request(call.current.thread):
        parts += ["Not in effect until you trust the project (`/trust`):", fenced(waiting)]
    return call.output(_with_warning(call, "\n\n".join(parts)))


def _with_warning(call: Invocation, text: str) -> str:
    return f"{text}\n\n{guards_off(call.current.project.settings.current())}".rstrip()


async def trust_command(call: Invocation) -> Output:
    conversation, project = call.current.conversation, call.current.project
    if call.argument == "revoke":
        project.settings.revoke_trust()
        project.mcp.sync()
        return call.output(_with_warning(call, "The project is no longer trusted."))
    if call.argument not in ("", "yes"):
        raise call.usage()
    if not (request := trust_request(call.current.thread)):
        return call.output("Nothing waits for your trust.")
    if not call.argument:
        conversation.trust_shown = request
        text = f"The project wants to:\n\n{fenced(request)}\n\n`/trust yes` grants all of this."
        return call.output(_with_warning(call, text), [Offer("Trust this project", "/trust yes")])
    granted, conversation.trust_shown = conversation.trust_shown or request, ""
    project.settings.grant_trust(granted)
    project.mcp.sync()
    return call.output(f"Trusted:\n\n{fenced(granted)}")


async def mcp_command(call: Invocation) -> Output:
    thread, project = call.current.thread, call.current.project
    project.mcp.sync(retry=True)
    await project.mcp.settle(_MCP_WAIT)
    thread.refresh_tools()
    rows = []
    for state in project.mcp.states():
        cost = mcp_cost(thread, [McpDirect(project.mcp, tool) for tool in state.tools])
        sent = all(thread.offers(tool.name) for tool in state.tools)
        tokens = f"{cost:,}" if sent else f"0 ({cost:,} if all were listed; found by search)"
        condition = f"{state.state}: {state.error}" if state.error else state.state
        rows.append([code(state.name), plain(condition), len(state.tools), tokens])
    if not rows:
        return call.output("No MCP server is set up. They are read from `.mcp.json` and `~/.claude.json`.")
    return call.output(table(["Server", "State", "Tools", "Tokens"], rows))


async def statusline_command(call: Invocation) -> Submission:
    if not call.argument:
        raise call.usage("Say what the line should show.")
    return call.prompt(
        prompt(__file__, "statusline", folder=claude_folder(), settings=claude_folder() / "settings.json")
    )


async def jobs_command(call: Invocation) -> Output:
    shell = call.current.project.shell
    match call.argument.split():
        case ["stop", name]:
            await shell.job(name).stop()
        case [_, *_]:
            raise call.usage()
    jobs = shell.jobs()
    rows = [[code(job.id), job.state, code(job.command)] for job in jobs]
    offers = [Offer(f"Stop {job.id}", f"/jobs stop {job.id}", job.command) for job in jobs if job.running]
    return call.output(
        table(["Id", "State", "Command"], rows) if rows else "No background command has run.", offers
    )
