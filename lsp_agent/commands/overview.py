"""Commands that show how the conversation and the project are set up."""

from lsp_agent import __version__
from lsp_agent.api.events import Output
from lsp_agent.commands.invocation import Invocation, command
from lsp_agent.commands.markdown import code, plain
from lsp_agent.system.files import shown


@command("", "Show the version, model, mode and settings files")
async def status_command(call: Invocation) -> Output:
    status, settings = call.session.status(), call.session.checkout.settings
    files = [code(shown(path, call.session.root)) for path in settings.files() if path.is_file()]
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
