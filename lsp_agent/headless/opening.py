"""Opens the agent on the working folder."""

from pathlib import Path

from lsp_agent.agent.events import Emit
from lsp_agent.agent.session import Options, Session
from lsp_agent.headless.terminal import say
from lsp_agent.settings.source import Flags
from lsp_agent.system.errors import UserError
from lsp_agent.workspace.disk import DiskWorkspace


def open_session(flags: Flags, emit: Emit, options: Options) -> Session:
    return Session(DiskWorkspace(Path.cwd().resolve()), flags, emit, options)


def conversation_named(session: Session, resume: str | bool | None) -> str | None:
    """The id for `--continue` (True) or `--resume`."""
    if resume is True:
        if listings := session.project.store.conversations():
            return listings[0].id
        say("lsp-agent: this folder has no conversation to continue, so this is a new one.")
    elif isinstance(resume, str):
        if listing := session.current.find(resume):
            return listing.id
        named = f"This folder has no conversation {resume}." if resume else "--resume needs an id or a name."
        raise UserError(f"{named} `lsp-agent --resume` lists them.")
    return None
