"""Opens the conversation that the command line names."""

from lsp_agent.headless.terminal import say
from lsp_agent.host import Host
from lsp_agent.log.log import Log
from lsp_agent.session.session import Session
from lsp_agent.system.errors import UserError


async def open_conversation(
    host: Host, session: Session, resume: str | bool | None, worktree: str | None
) -> None:
    if conversation := await conversation_named(host, session, resume):
        own = Log.read(session.project.store, conversation).choice("worktree")
        if worktree is not None and (not own or worktree not in ("", own)):
            place = f"the worktree {own}" if own else "your own checkout"
            raise UserError(f"That conversation works in {place}. Resume it without --worktree.")
        await host.resume(session, conversation)
    elif worktree is not None:
        session, (done, *notes) = await host.move_to_worktree(session, worktree)
        merge = f"lsp-agent -p '/merge {session.checkout.worktree}'"
        say(" ".join([f"lsp-agent: {done} It is in {session.cwd}. `{merge}` brings its work here.", *notes]))


async def conversation_named(host: Host, session: Session, resume: str | bool | None) -> str | None:
    """The id for `--continue` (True) or `--resume`."""
    if resume is None:
        return None
    if isinstance(resume, bool):
        if not (latest := host.latest_conversation(session.root)):
            theirs = " `lsp-agent --resume` lists Claude Code's." * bool(host.choices(session, "resume"))
            say(f"lsp-agent: this folder has no conversation to continue, so this is a new one.{theirs}")
        return latest
    if found := await host.find(session, resume):
        if found.told:
            say(" ".join(["lsp-agent: Resumed the conversation.", *found.told]))
        return found.id
    named = f"This folder has no conversation {resume}." if resume else "--resume needs an id or a name."
    raise UserError(f"{named} `lsp-agent --resume` lists them.")
