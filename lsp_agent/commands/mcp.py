"""`/mcp`: the servers' states, and signing in to them."""

import re
from urllib.parse import quote

from lsp_agent.api.events import Offer, Output
from lsp_agent.commands.invocation import Invocation, command
from lsp_agent.commands.markdown import code, plain, table
from lsp_agent.system.errors import UserError

_WAIT_SECONDS = 5.0
_ACTION = re.compile(r"(login|logout|reconnect)\s+(.+?)(?:\s+(http://\S+))?", re.DOTALL)


@command("[login | logout | reconnect NAME]", "Show the MCP servers, or sign in to one")
async def mcp_command(call: Invocation) -> Output:
    mcp = call.session.checkout.mcp
    if not call.argument:
        return await _overview(call)
    if not (found := _ACTION.fullmatch(call.argument)):
        raise call.usage()
    action, name, address = found.groups()
    if action == "reconnect":
        await mcp.reconnect(name)
        return await _overview(call)
    if action == "logout":
        done = await mcp.logins.sign_out(name)
        return call.output(f"{'Signed out of' if done else 'You were not signed in to'} {code(name)}.")
    if address:
        await mcp.logins.finish(name, address)
        return await _overview(call)
    if not call.session.agent.state.options.interactive:
        raise UserError(
            f"A non-interactive run cannot sign in. Send /mcp login {name} in an editor's chat. Later runs "
            "use that sign-in too."
        )
    link = quote(await mcp.logins.begin(name, call.session.emit), safe="%/:?#[]@!$&'()*+,;=")
    return call.output(
        f"To sign in to {code(name)}, open this link within 10 minutes:\n\n<{link}>\n\nIf your browser is "
        "on another machine, sign-in ends at a page that does not load. Send that page's address as "
        f"{code(f'/mcp login {name} ADDRESS')}."
    )


async def _overview(call: Invocation) -> Output:
    state, mcp = call.session.agent.state, call.session.checkout.mcp
    mcp.sync(retry=True)
    await mcp.settle(_WAIT_SECONDS, listed=True)
    state.refresh_tools()
    if not (servers := mcp.states()):
        return call.output("No MCP server is set up. Servers are read from `.mcp.json` and `~/.claude.json`.")
    rows = []
    for server in servers:
        cost = call.session.agent.toolbox.mcp_cost(server.tools)
        sent = call.session.agent.toolbox.mcp_cost([tool for tool in server.tools if state.offers(tool.name)])
        tokens = (
            f"{cost:,}"
            if sent == cost
            else f"{sent:,} ({cost:,} if all were listed; the model finds the rest by search)"
        )
        condition = f"{server.state}: {server.error}" if server.error else server.state
        counts = len(server.tools), tokens, len(server.prompts), len(server.resources)
        rows.append([code(server.name), plain(condition), *counts])
    parts = [
        table(["Server", "State", "Tools", "Tokens", "Prompts", "Resources"], rows),
        *(plain(server.warning) for server in servers if server.warning),
        *(
            f"{code(server.name)} is not told the project's folders, since its entry names the folder "
            f'{code(server.own_folder)}. To send them, add `"roots": true` to the entry.'
            for server in servers
            if server.own_folder
        ),
    ]
    offers = [
        Offer(f"Sign in to {each.name}", f"/mcp login {each.name}") for each in servers if each.needs_login
    ]
    return call.output("\n\n".join(parts), offers)
