"""Commands that show how the conversation and the project are set up."""

from lsp_agent import __version__
from lsp_agent.api.events import Output
from lsp_agent.commands import setup_report
from lsp_agent.commands.invocation import Invocation, command
from lsp_agent.commands.markdown import code, plain
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown


@command("", "Show the version, model, mode and settings files")
async def status_command(call: Invocation) -> Output:
    status, settings = call.session.status(), call.session.checkout.settings
    files = [code(shown(path, call.session.root)) for path in settings.files() if path.is_file()]
    if call.argument:  # Claude Code's `/config KEY=VALUE`.
        raise UserError(f"Nothing was changed. Edit {shown(settings.local_file, call.session.root)} instead.")
    facts = {
        "Version": f"lsp-agent {__version__}",
        "Conversation": f"{plain(status.conversation.name)} {code(status.conversation.id)}".strip(),
        "Folder": code(status.cwd),
        "Model": code(status.model) + (f", effort {status.effort}" if status.effort else ""),
        "Mode": status.mode_label,
        "Context": f"{status.context.used:,} of {status.context.window:,} tokens",
        "Cost": f"${status.cost_usd:.2f}",
        "Settings": ", ".join(files) or "the defaults",
    }
    return call.output("\n".join(f"- {name}: {value}" for name, value in facts.items()))


@command("", "Check your set-up for problems")
async def doctor_command(call: Invocation) -> Output:
    problems = [plain(str(each)) for each in call.session.checkout.policy.problems()]
    more = "`lsp-agent doctor`, in a terminal, also tries your credentials, the model and the sandbox."
    return call.output("\n\n".join([await _report(call, *setup_report.AREAS), *problems, more]))


@command("", "List the skills and custom commands")
async def skills_command(call: Invocation) -> Output:
    return call.output(await _report(call, setup_report.skills))


@command("", "List your subagents")
async def agents_command(call: Invocation) -> Output:
    return call.output(await _report(call, setup_report.subagents))


@command("", "List the hooks")
async def hooks_command(call: Invocation) -> Output:
    return call.output(await _report(call, setup_report.hooks))


async def _report(call: Invocation, *areas: setup_report.Area) -> str:
    parts = []
    for area in areas:
        found = await area(call.session.checkout)
        parts.append(f"**{area.__name__.title()}:** {plain(found.summary())}")
        parts += ["\n".join(f"- {plain(fault)}" for fault in found.faults)] if found.faults else []
    if setup_report.trust not in areas and call.session.checkout.settings.trust_request():
        parts.append("Some of the project's set-up is off until you trust it. See /trust.")
    return "\n\n".join(parts)
