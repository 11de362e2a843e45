"""Finds the conversation that the command line names."""

from lsp_agent.headless.terminal import say
from lsp_agent.host import Host
from lsp_agent.session.session import Session
from lsp_agent.system.errors import UserError


def conversation_named(host: Host, session: Session, resume: str | bool | None) -> str | None:
    """The id for `--continue` (True) or `--resume`."""
    if resume is None:
        return None
    if found := host.saved_conversation(session.root, resume if isinstance(resume, str) else None):
        return found
    if resume is True:
        say("lsp-agent: this folder has no conversation to continue, so this is a new one.")
        return None
    named = f"This folder has no conversation {resume}." if resume else "--resume needs an id or a name."
    raise UserError(f"{named} `lsp-agent --resume` lists them.")
