"""Opens the conversation that the command line names, and deletes temporary ones."""

from contextlib import closing, suppress

from lsp_agent.commands.conversations import delete_conversation
from lsp_agent.headless.run_options import Opening
from lsp_agent.headless.terminal import say
from lsp_agent.host import Host
from lsp_agent.log.entries import Choice
from lsp_agent.log.log import InUse, Log
from lsp_agent.session.session import Session
from lsp_agent.system.errors import UserError


async def open_conversation(host: Host, session: Session, wanted: Opening) -> None:
    store, fork = session.project.store, None
    if wanted.id and store.last_id(wanted.id):
        raise UserError(f"--session-id: the conversation {wanted.id} is already in use. Use --resume.")
    if conversation := await conversation_named(host, session, wanted.resume):
        saved = Log.read(store, conversation)
        own = saved.choice("worktree")
        if wanted.worktree is not None and (not own or wanted.worktree not in ("", own)):
            place = f"the worktree {own}" if own else "your own checkout"
            raise UserError(f"That conversation works in {place}. Resume it without --worktree.")
        if wanted.fork:
            with closing(saved.fork(saved.last_id, wanted.id)) as copy:
                copy.append(Choice("forked at", saved.last_id))
                fork = copy.id
        await host.resume(session, fork or conversation)
        if fork and wanted.temporary:  # Only now that it is locked, or another run could delete it.
            store.mark_temporary(fork)
    elif wanted.worktree is not None:
        session, (done, *notes) = await host.move_to_worktree(session, wanted.worktree, wanted.id)
        merge = f"lsp-agent -p '/merge {session.checkout.worktree}'"
        say(" ".join([f"lsp-agent: {done} It is in {session.cwd}. `{merge}` brings its work here.", *notes]))
    elif wanted.id:
        host.start_as(session, wanted.id)
    if name := " ".join((wanted.name or "").split()):
        host.current(session.root).choices.choose(name=name)


async def delete_temporary(beside: Session) -> None:
    """The closed conversations of `--no-session-persistence`: this run's, and those of a killed one."""
    for conversation in beside.project.store.temporary():
        with suppress(InUse):
            await delete_conversation(beside.project, conversation)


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
