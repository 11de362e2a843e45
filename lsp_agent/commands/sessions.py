"""Commands for the conversations that are open side by side."""

from collections.abc import Sequence

from lsp_agent.agent.turn import Ending
from lsp_agent.api.events import Offer, Output
from lsp_agent.commands.conversations import left_behind
from lsp_agent.commands.invocation import Invocation, Picker, command
from lsp_agent.commands.markdown import code, plain, table
from lsp_agent.context.items import first_line
from lsp_agent.project.project import SHORTEST_ID
from lsp_agent.session.session import Session
from lsp_agent.system.errors import UserError


@command("[worktree [NAME]]", "Open another conversation beside this one, or in a worktree", "always")
async def new_command(call: Invocation) -> Ending:
    """`routing.py` takes `/new worktree` another way."""
    if call.argument:
        raise call.usage()
    session = call.host.new(call.session)
    return call.output_in(
        session, f"Started a new conversation.{_stays_open(call.session)}", _way_back(call.session)
    )


@command("[NAME]", "Continue in a copy of this conversation; the original stays open")
async def fork_command(call: Invocation) -> Ending:
    session = call.session
    fork = call.host.fork(session)
    fork.choices.choose(name=first_line(call.argument, 100) or f"{first_line(session.name, 41)} (fork)")
    text = f"This is a copy of “{plain(session.name)}”, which stays open and keeps its changes under review."
    return call.output_in(fork, text, _way_back(session))


def _stays_open(session: Session) -> str:
    return f" “{plain(session.name)}” stays open." if session.name else ""


def _way_back(session: Session) -> list[Offer]:
    return [Offer("Go back", f"/switch {session.id}")]


def _switch_offers(call: Invocation) -> list[Offer]:
    """Those that wait for the user come first."""
    others = [each for each in call.host.sessions() if each is not call.session]
    others.sort(key=lambda each: each.state != "waiting")
    return [Offer(each.title, f"/switch {each.id}", f"{each.state} · {_place(each)}") for each in others]


def _place(session: Session) -> str:
    worktree = session.checkout.worktree
    return session.root.name + (f", worktree {worktree}" if worktree else "")


@command(
    "[N | ID | NAME | waiting]",
    "List the open conversations, or go to one",
    "always",
    picker=Picker("Switch to a conversation", _switch_offers),
)
async def switch_command(call: Invocation) -> Output | Ending:
    sessions = call.host.sessions()
    if call.argument:
        call.host.switch(session := _chosen(call, sessions))
        return call.output_in(session, f"Now in “{plain(session.title)}”.")
    rows = (
        [at, plain(each.title) + " (this one)" * (each is call.session), each.state, plain(_place(each))]
        for at, each in enumerate(sessions, 1)
    )
    hint = "`/switch N` goes to one, and `/new` opens another."
    return call.output(f"{table(['N', 'Name', 'State', 'Where'], rows)}\n\n{hint}", _switch_offers(call))


@command("[N | ID | NAME]", "Stop and close a conversation; it stays saved", "always")
async def close_command(call: Invocation) -> Ending:
    session = _chosen(call, call.host.sessions()) if call.argument else call.session
    jobs = sum(job.running for job in session.shell.jobs())
    stopped = ["its turn"] * session.scheduler.in_turn + ["its background commands"] * bool(jobs)
    call.host.close_session(session)
    await call.host.closed(session.id)
    told, offers = await left_behind(session, always=True)
    lead = (
        f"Closed the conversation, and stopped {' and '.join(stopped)}."
        if stopped
        else "Closed the conversation."
    )
    return call.output_in(
        call.host.current(session.root) if session is call.session else call.session, lead + told, offers
    )


def _chosen(call: Invocation, sessions: Sequence[Session]) -> Session:
    wanted = call.argument
    if wanted == "waiting":
        waiting = [each for each in sessions if each.state == "waiting"]
        if not waiting:
            raise UserError("No conversation is waiting for you.")
        return next((each for each in waiting if each is not call.session), waiting[0])
    for found in (
        [each for at, each in enumerate(sessions, 1) if wanted in (str(at), each.id)],
        [each for each in sessions if each.name.casefold() == wanted.casefold()],
        [each for each in sessions if len(wanted) >= SHORTEST_ID and each.id.startswith(wanted)],
        [each for each in sessions if not wanted.isdecimal() and wanted.casefold() in each.name.casefold()],
    ):
        if len(found) == 1:
            return found[0]
        if found:
            raise call.usage(f"Several open conversations match {code(wanted)}; /switch lists them.")
    raise call.usage(
        f"No open conversation matches {code(wanted)}; /switch lists them, and /resume lists the saved ones."
    )
