"""`/new worktree`: opens a conversation in a worktree."""

from lsp_agent.agent.turn import Ending
from lsp_agent.api.events import Notice, Offer
from lsp_agent.commands.invocation import Invocation
from lsp_agent.commands.markdown import code, plain
from lsp_agent.session.session import Session
from lsp_agent.system.files import shown


async def new_in_worktree(call: Invocation, previous: Session) -> Ending:
    """`call.session` is an empty stand-in, which holds what the user sends until the worktree is ready."""
    stand_in, name = call.session, call.argument.removeprefix("worktree").strip()
    try:
        session, told = await call.host.move_to_worktree(stand_in, name)
    except BaseException:
        if not stand_in.is_closed:
            _give_up(call, previous)
        raise
    where = f"It is in {code(shown(session.cwd, session.root))}. `/merge` brings its work into your files."
    text = "\n\n".join([f"{plain(told[0])} {where}", *map(plain, told[1:])])
    return call.output_in(session, text, [Offer("Go back", f"/switch {previous.id}")])


def _give_up(call: Invocation, previous: Session) -> None:
    """What was meant for the worktree must not run in the user's checkout."""
    stand_in, host = call.session, call.host
    waiting = stand_in.scheduler.take_queue()
    was_current = host.current(stand_in.root) is stand_in
    host.close_session(stand_in)
    if was_current and not previous.is_closed:
        host.switch(previous)
    for submission in waiting:
        text = f"The worktree was not created, so this was not sent:\n{submission.request.text}"
        stand_in.emit(Notice(text, "error", "worktree"))
        submission.finish(Ending("error", text))
