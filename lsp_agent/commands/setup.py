"""Commands about how the project is set up: rules, trust, the status line, background commands."""

from lsp_agent.agent.message import Message
from lsp_agent.api.events import Offer, Output
from lsp_agent.commands.invocation import Invocation, command
from lsp_agent.commands.markdown import code, fenced, plain, table
from lsp_agent.settings.trust import guards_off
from lsp_agent.system.folders import claude_folder
from lsp_agent.system.prompts import prompt


@command("", "List the permission rules, and where each comes from")
async def permissions_command(call: Invocation) -> Output:
    choices, checkout = call.session.choices, call.session.checkout
    rules = checkout.policy.listing([*choices.rules, *call.session.agent.state.turn.rules])
    rows = [[kind, code(rule), plain(origin)] for kind, rule, origin in rules]
    parts = [
        f"Mode: **{choices.mode}**. Deny rules override ask rules, which override allow rules.",
        table(["Kind", "Rule", "From"], rows) if rows else "There are no rules.",
        *(plain(str(problem)) for problem in checkout.policy.problems()),
    ]
    if waiting := call.session.agent.guards.trust.request():
        parts += ["Not in effect until you trust the project (`/trust`):", fenced(waiting)]
    return call.output(_with_warning(call, "\n\n".join(parts)))


def _with_warning(call: Invocation, text: str) -> str:
    return f"{text}\n\n{guards_off(call.session.checkout.settings.current())}".rstrip()


@command("[yes | revoke]", "Review what the project wants to run or allow")
async def trust_command(call: Invocation) -> Output:
    checkout = call.session.checkout
    if call.argument == "revoke":
        checkout.settings.revoke_trust()
        checkout.mcp.sync()
        return call.output(_with_warning(call, "The project is no longer trusted."))
    if call.argument not in ("", "yes"):
        raise call.usage()
    if not (request := call.session.agent.guards.trust.request()):
        return call.output("Nothing in this project needs your trust.")
    if not call.argument:
        call.session.trust_shown = request
        text = f"The project wants to:\n\n{fenced(request)}\n\n`/trust yes` grants all of this."
        return call.output(_with_warning(call, text), [Offer("Trust this project", "/trust yes")])
    granted, call.session.trust_shown = call.session.trust_shown or request, ""
    checkout.settings.grant_trust(granted)
    checkout.mcp.sync()
    return call.output(f"Trusted:\n\n{fenced(granted)}")


@command("DESCRIPTION", "Have the agent write a status line script", asks="What the status line should show")
async def statusline_command(call: Invocation) -> Message:
    if not call.argument:
        raise call.usage("Say what the line should show.")
    return call.prompt(
        prompt(__file__, "statusline", folder=claude_folder(), settings=claude_folder() / "settings.json")
    )


@command("[stop ID]", "List or stop background commands and subagents", "always")
async def jobs_command(call: Invocation) -> Output:
    shell, subagents = call.session.shell, call.session.background
    match call.argument.split():
        case ["stop", name]:
            await (subagents.find(name) or shell.job(name)).stop()
        case [_, *_]:
            raise call.usage()
    jobs = [(job.id, job.state, job.command, job.running) for job in shell.jobs()]
    jobs += [(run.id, run.state, run.title, run.running) for run in subagents.runs]
    rows = [[code(id), state, code(what)] for id, state, what, _ in jobs]
    offers = [Offer(f"Stop {id}", f"/jobs stop {id}", what) for id, _, what, running in jobs if running]
    return call.output(
        table(["Id", "State", "Command"], rows) if rows else "No background command has run.", offers
    )
