"""The open projects and sessions. A front end makes one host, and sends every request through it."""

import asyncio
import importlib
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lsp_agent.agent.git_damage import ReportedHistory
from lsp_agent.agent.message import Message
from lsp_agent.api.commands import CommandInfo, Completion
from lsp_agent.api.events import (
    Event,
    Notice,
    Offer,
    ReviewChanged,
    StatusChanged,
    Switched,
    TurnEnd,
)
from lsp_agent.api.options import Options
from lsp_agent.api.requests import Request
from lsp_agent.api.status import Status
from lsp_agent.commands import completion, conversations, review, routing
from lsp_agent.log.log import Log
from lsp_agent.log.store import Listing
from lsp_agent.model.client import LocalServers
from lsp_agent.model.tokens import Counter
from lsp_agent.project.checkout import Checkout
from lsp_agent.project.open_worktrees import OpenWorktrees
from lsp_agent.project.project import FOR_ACTION, Project
from lsp_agent.session.changes.review_state import HUNK_PREFIX
from lsp_agent.session.forking import forked_log
from lsp_agent.session.session import Session, Sink
from lsp_agent.session.typed_answers import answer_with
from lsp_agent.session.work import Submission
from lsp_agent.settings.source import Flags
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.tasks import Tasks
from lsp_agent.workspace.protocol import Workspace
from lsp_agent.workspace.rescue import rescued
from lsp_agent.workspace.shell import Shell

if TYPE_CHECKING:
    from lsp_agent.session.imported.opening import Found

MAX_SESSIONS = 64
_FINISHED_ACTIONS_KEPT = 3
_HANDOVER = 2.0  # Seconds that a restarted server waits for its predecessor to let a conversation go.


def closed_project(root: Path) -> Project:
    """For the saved conversations of a project that need not be open. Close its store afterwards."""
    return Project(root, Counter(download=False))


def saved_conversations(root: Path) -> list[Listing]:
    """Ours and Claude Code's, the latest first. The project need not be open."""
    from lsp_agent.session.imported.opening import all_conversations

    project = closed_project(root)
    with closing(project.store):
        return all_conversations(project)


class Host:
    """Each open project has at least one session, and one of them is its current one."""

    def __init__(self, sink: Sink, options: Options, flags: Flags) -> None:
        self._sink = sink
        self._options = options
        self._flags = flags
        self._counter = Counter(download=False)
        self._local_models = LocalServers()
        self._tasks = Tasks()
        self._closing_projects = Tasks()
        self._checkouts: dict[Path, Checkout] = {}  # The user's own, by the project's root.
        self._worktrees: dict[Path, OpenWorktrees] = {}
        self._sessions: dict[str, Session] = {}
        self._current: dict[Path, Session] = {}
        self._for_actions: list[Session] = []  # Opened for a code action, and never switched to.
        self._closing: dict[str, asyncio.Task[None]] = {}

    # Projects.

    def open_project(self, workspace: Workspace) -> Session:
        """Returns its first session, which is empty."""
        root = workspace.root
        project = Project(root, self._counter)
        checkout = Checkout(project, workspace, self._flags, self._local_models, partial(self._tell, root))
        self._counter.download |= checkout.settings.current().download_tokenizer
        self._checkouts[root], self._worktrees[root] = checkout, OpenWorktrees(checkout)
        self._current[root] = self._open(checkout, Log(project.store), "startup")
        return self._current[root]

    def start(self, root: Path, resume: Sequence[str] | None = ()) -> None:
        """For an editor: reopens those of these conversations that are the project's, and warms up.

        With None, the front end chooses conversations itself, and the last one is not offered.
        """
        loop = asyncio.get_running_loop()

        def all_changed() -> None:
            for session in self.sessions():
                session.emit(StatusChanged())

        def counter_ready() -> None:
            with suppress(RuntimeError):  # The loop may have closed during a download.
                loop.call_soon_threadsafe(all_changed)

        self._counter.start(counter_ready)
        try:
            if resume is not None:
                self._reopen(root, resume)
        except UserError as error:
            self._tell(root, Notice(str(error), "error"))
        self.files_changed(root)
        session = self._current[root]
        for note in rescued(root):
            self._tell(root, Notice(note, "warning"))
        session.start(ReportedHistory(session.agent.state).check_after_crash())
        self._tasks.start(self._warm_up(session))

    def close_project(self, root: Path) -> None:
        checkout = self._checkouts.pop(root)
        del self._current[root], self._worktrees[root]
        for session in self.sessions(root):
            self._close(session)

        async def finish() -> None:
            await self.closed()
            await checkout.close()
            await checkout.project.close()

        self._closing_projects.start(finish())

    async def close(self) -> None:
        for root in self.roots():
            self.close_project(root)
        await self._tasks.cancel()
        await self._closing_projects.finish()
        await self._local_models.close()

    def roots(self) -> list[Path]:
        return list(self._checkouts)

    def checkout(self, root: Path) -> Checkout:
        """For what needs the project's settings, and no conversation."""
        return self._checkouts[root]

    async def tokenizer_loaded(self) -> None:
        await self._counter.loaded()

    # News from the editor.

    def focus(self, root: Path, path: Path | None) -> None:
        self._checkouts[root].project.active_file = path
        self._current[root].emit(ReviewChanged(routine=True))  # The user may have been in a terminal.
        self._current[root].emit(StatusChanged())

    def file_closed(self, path: Path) -> None:
        for root, checkout in self._checkouts.items():
            if checkout.project.active_file == path:
                self.focus(root, None)

    def files_changed(self, root: Path) -> None:
        for checkout, session in {each.checkout: each for each in self.sessions(root)}.items():
            checkout.mcp.sync()
            session.emit(ReviewChanged())  # By a commit, or another program.
        self._current[root].emit(StatusChanged())

    def user_saved(self, path: Path, before: str | None, after: str) -> None:
        for checkout in self._in_use():
            if path.is_relative_to(checkout.root):
                checkout.checkpoints.user_saved(path, before, after)

    def configure(self, settings: Json) -> None:
        self._flags = replace(self._flags, editor=settings)
        for checkout in self._in_use():
            checkout.settings.flags = replace(checkout.settings.flags, editor=settings)

    def set_environment(self, root: Path, variables: dict[str, str]) -> None:
        self._checkouts[root].project.editor_variables = variables

    # Sessions.

    def sessions(self, root: Path | None = None) -> list[Session]:
        """In the order in which they were opened."""
        return [session for session in self._sessions.values() if root in (None, session.root)]

    def session(self, conversation: str) -> Session:
        if conversation not in self._sessions:
            raise UserError(
                f"The conversation {conversation[:40]} is not open. /resume lists the saved ones."
            )
        return self._sessions[conversation]

    def current(self, root: Path) -> Session:
        return self._current[root]

    def is_current(self, session: Session) -> bool:
        return self._current.get(session.root) is session

    def latest_conversation(self, root: Path) -> str | None:
        """Never one of Claude Code's that the user has not opened here."""
        project = self._checkouts[root].project
        found = project.latest(project.store.conversations())
        return found.id if found else None

    async def find(self, session: Session, wanted: str) -> "Found | None":
        """The saved conversation with this name or id. One of Claude Code's is copied first."""
        from lsp_agent.session.imported.opening import find

        if own := session.project.find(wanted):
            await self.closed(own.id)
        return await find(self._checkouts[session.root], session, wanted)

    def status(self, session: Session) -> Status:
        with session.checkout.settings.steady():  # The others most likely share them.
            status = session.status()
            listed = [each.summary() for each in self.sessions()]
        own = status.context.percent
        return replace(
            status, conversations=[replace(e, percent=own) if e.id == session.id else e for e in listed]
        )

    def new(self, beside: Session) -> Session:
        """An empty conversation in the same project, which becomes the current one."""
        self._check_room()
        return self._show(self._open(self._checkouts[beside.root], Log(beside.project.store), "startup"))

    def fork(self, session: Session) -> Session:
        """A copy, which becomes the current one."""
        self._check_room()
        return self._show(
            self._open(session.checkout, forked_log(session.window, session.scheduler.in_turn), "fork")
        )

    def switch(self, session: Session) -> None:
        self._current[session.root] = session
        self._for_actions = [each for each in self._for_actions if each is not session]
        session.emit(Switched())
        session.emit(StatusChanged())

    def clear(self, session: Session) -> Session:
        """An empty conversation in its place, in the same mode and with the same model."""
        successor = self._open(session.checkout, Log(session.project.store), "clear", session)
        self._replace(session, successor)
        successor.choices.choose(name="", **session.choices.inherited())
        return successor

    def start_as(self, session: Session, conversation: str) -> None:
        """An empty conversation in its place, with that id."""
        log = Log(session.project.store, id=conversation)
        self._replace(session, self._open(session.checkout, log, "startup", session))

    async def new_in_worktree(self, beside: Session, name: str) -> Session:
        """`/new worktree`, for a caller that needs the session."""
        submission = Submission(Request(f"/new worktree {name}"))
        self._dispatch(beside, submission)
        if (end := await asyncio.shield(submission.ended)).outcome != "done":
            raise UserError(end.text or "The worktree was not created.")
        return self.session(submission.conversation)

    async def move_to_worktree(
        self, session: Session, name: str, conversation: str | None = None
    ) -> tuple[Session, list[str]]:
        """An empty conversation in its place, in that worktree. Also returns what to tell the user."""
        if await session.worktrees.registry.needs_trust():
            await session.agent.guards.trust.ask()
        async with session.worktrees.entered(name) as (checkout, lease):
            successor = self._open(checkout, Log(session.project.store, id=conversation), "startup", session)
            self._replace(session, successor)
            return successor, lease.told

    async def resume(self, session: Session, conversation: str) -> Session:
        """A saved conversation in its place, back in its worktree. If it is open already, both stay open."""
        if not (name := Log.read(session.project.store, conversation).choice("worktree")):
            return self._resume(session, conversation, self._checkouts[session.root])
        async with session.worktrees.entered(name) as (checkout, lease):
            successor = self._resume(session, conversation, checkout)
        if lease.action != "Reopened":
            successor.emit(
                Notice(
                    " ".join(["This conversation's worktree no longer existed.", *lease.told]),
                    "warning",
                    "worktree",
                )
            )
        return successor

    def look_at(self, session: Session, conversation: str) -> Session:
        """A saved conversation, without taking it from whoever has it."""
        log = Log.read(session.project.store, conversation)
        return self._open(self._checkout_if_present(session.root, log) or session.checkout, log, "resume")

    def close_session(self, session: Session) -> None:
        """Its work stops at once. `closed` waits for the rest."""
        others = [each for each in self.sessions(session.root) if each is not session]
        if not others:
            successor = self._open(self._checkouts[session.root], Log(session.project.store), "startup")
            self._current[session.root] = successor
            self._close(session)
            successor.redraw(replaces=session.id)
            return
        self._close(session)
        if self.is_current(session):
            self.switch(
                next((each for each in reversed(others) if each not in self._for_actions), others[-1])
            )

    async def closed(self, conversation: str | None = None) -> None:
        """Waits until that conversation, or each one that is being closed, has been unlocked."""
        if tasks := [task for id, task in self._closing.items() if conversation in (None, id)]:
            await asyncio.wait(tasks)

    # Requests.

    def submit(self, session: Session, request: Request) -> asyncio.Future[TurnEnd]:
        """Never raises. A slash command's future holds its output."""
        submission = Submission(replace(request, focused=session.project.active_file))
        self._dispatch(session, submission)
        return submission.ended

    def for_code_action(self, session: Session) -> Session:
        """That session if it is free and in the user's own checkout. Else a new one, in the background."""
        checkout = self._checkouts[session.root]
        if session.checkout is checkout and not (session.scheduler.in_turn or session.scheduler.left_over()):
            return session
        finished = [
            each for each in self._for_actions if each.state == "idle" and not each.changes.review.is_waiting
        ]
        for each in finished[:-_FINISHED_ACTIONS_KEPT]:
            self._close(each)
        self._check_room()
        self._for_actions.append(own := self._open(checkout, Log(session.project.store), "startup"))
        own.choices.choose(**session.choices.inherited(), **{FOR_ACTION: True, HUNK_PREFIX: f"{own.id[:6]}:"})
        return own

    def edit_queued(self, session: Session, request_id: str, text: str) -> None:
        old = session.scheduler.waiting_message(request_id)
        new = routing.route(self, session, replace(old.request, text=text))
        if not isinstance(new, Message):
            raise UserError("A queued message cannot become a command. Withdraw it, and send the command.")
        session.scheduler.replace(old, new)

    def keep(self, session: Session, hunk: str | None, path: Path | None) -> asyncio.Task[None]:
        return session.start(review.keep_changes(session, hunk, path))

    def revert(self, session: Session, hunk: str | None, path: Path | None) -> asyncio.Task[None]:
        return session.start(review.revert_changes(session, hunk, path))

    def commands(self, session: Session) -> list[CommandInfo]:
        return completion.commands(session.checkout)

    def skill_actions(self, session: Session) -> dict[str, str]:
        """The title of each skill that is offered as a code action, by its name."""
        skills = self._checkouts[session.root].catalog.skills()
        return {skill.name: skill.code_action for skill in skills if skill.code_action}

    async def complete(self, session: Session, text: str) -> Completion:
        return await completion.complete(session, text)

    def choices(self, session: Session, command: str, about: str = "") -> list[Offer]:
        return routing.choices(self, session, command, about)

    def _dispatch(self, session: Session, submission: Submission) -> None:
        request = submission.request = submission.request.with_paths(session.checkout.own)
        try:
            redirected = routing.redirect(self, session, request)
            session, work = redirected or (session, routing.route(self, session, request))
        except UserError as error:
            session.scheduler.reject(submission, error)
        else:
            if isinstance(work, Message) and answer_with(session, work):
                session.answering_prompts.add(submission, session.scheduler.in_turn)
            else:
                # If it waits and is handed on, it is no answer to a question that has opened since.
                submission.request = replace(request, answers=False)
                session.scheduler.submit(submission, work)

    def _open(self, checkout: Checkout, log: Log, source: str, replaces: Session | None = None) -> Session:
        """Background commands outlast `/clear` and `/resume`: the successor takes over the shell."""
        shell = replaces.shell if replaces and replaces.checkout is checkout else Shell(checkout.root)
        worktrees = self._worktrees[checkout.project.root]
        try:
            self._sessions[log.id] = Session(
                checkout, log, source, self._options, self._relay, shell, worktrees
            )
        except UserError:
            log.close()
            raise
        return self._sessions[log.id]

    def _resume(self, session: Session, conversation: str, checkout: Checkout) -> Session:
        if (found := self._sessions.get(conversation)) is session:
            session.redraw()
            return session
        if found:
            self.switch(found)
            for submission in session.scheduler.take_queue():
                self._dispatch(found, submission)
            return found
        return self._take_up(conversation, checkout, 0, session)

    def _take_up(
        self, conversation: str, checkout: Checkout, patience: float, replaces: Session | None
    ) -> Session:
        session = self._open(
            checkout, Log.resume(checkout.project.store, conversation, patience), "resume", replaces
        )
        if session.id == conversation:
            session.agent.end_crashed_turn()  # Before the chat is drawn.
        if replaces:
            self._replace(replaces, session)
        if session.id != conversation:
            text = (
                "That conversation is open in another editor or run, so you are continuing in a copy of it."
            )
            session.emit(Notice(text, "warning", "resume"))
        session.choices.yield_to_flags()
        return session

    def _checkout_if_present(self, root: Path, log: Log) -> Checkout | None:
        """Where that conversation works. None if its worktree would have to be restored."""
        name = log.choice("worktree")
        return self._worktrees[root].if_present(name) if name else self._checkouts[root]

    def _check_room(self) -> None:
        if len(self._sessions) >= MAX_SESSIONS:
            raise UserError(f"{MAX_SESSIONS} conversations are open, which is the limit. /close one first.")

    def _show(self, session: Session) -> Session:
        session.redraw()
        self.switch(session)
        return session

    def _replace(self, session: Session, successor: Session) -> None:
        """What was sent after the command goes to the successor."""
        waiting = session.scheduler.take_queue()
        order = [successor if each is session else each for each in self.sessions() if each is not successor]
        if self.is_current(session):
            self._current[session.root] = successor
        reason = successor.source if successor.source in ("clear", "resume") else "other"
        self._close(session, successor.shell is session.shell, reason)
        self._sessions = {each.id: each for each in order}
        successor.redraw(replaces=session.id)
        for submission in waiting:
            self._dispatch(successor, submission)

    def _close(self, session: Session, keep_shell: bool = False, reason: str = "other") -> None:
        del self._sessions[session.id]
        self._for_actions = [each for each in self._for_actions if each is not session]
        self._closing[session.id] = task = session.close(keep_shell, reason)
        task.add_done_callback(lambda _: self._closing.pop(session.id, None))

    def _reopen(self, root: Path, resume: Sequence[str]) -> None:
        """The first becomes the current one."""
        first, checkout = self._current[root], self._checkouts[root]
        store = checkout.project.store
        wanted = [each for each in dict.fromkeys(resume) if store.last_id(each)][:MAX_SESSIONS]
        if not resume and checkout.settings.current().continue_last_conversation:
            wanted = list(filter(None, [self.latest_conversation(root)]))
        if not wanted:
            return conversations.offer_last(first)
        patience = _HANDOVER if resume else 0
        for conversation in wanted:
            if not (place := self._checkout_if_present(root, saved := Log.read(store, conversation))):
                text = f"A conversation was not reopened: its worktree {saved.choice('worktree')} is gone."
                offers = [Offer("Restore both", f"/resume {conversation}")]
                self._tell(root, Notice(text, "warning", "worktree", offers))
                continue
            session = self._take_up(conversation, place, patience, None if first.is_closed else first)
            patience = patience if session.id == conversation else 0  # Whoever has it is not leaving.
        return None

    async def _warm_up(self, session: Session) -> None:
        with suppress(UserError):  # The first prompt will meet it again, and report it.
            await session.checkout.client.warm(session.model)
            self._tell(session.root, StatusChanged())  # The server may have told a smaller window.
        for module in ("jsonschema", "bs4.dammit", "lsp_agent.system.reaper"):  # For a first call or cancel.
            await asyncio.to_thread(importlib.import_module, module)

    def _in_use(self) -> list[Checkout]:
        return [*self._checkouts.values(), *(each for open in self._worktrees.values() for each in open)]

    def _tell(self, root: Path, event: Event) -> None:
        if current := self._current.get(root):
            self._sink(current, event)

    def _relay(self, session: Session, event: Event) -> None:
        if isinstance(event, ReviewChanged):  # One conversation's edit moves the hunks of the others.
            for each in self.sessions(session.root):
                shares_files = not each.reviewed_paths().isdisjoint(session.reviewed_paths())  # By a merge.
                if each.checkout is session.checkout or shares_files:
                    self._sink(each, event if each is session else ReviewChanged(routine=True))
        elif session.is_closed and isinstance(event, Notice) and event.level == "error":
            self._tell(session.root, event)  # Its own chat is gone.
        elif not (session.is_closed and isinstance(event, StatusChanged)):
            self._sink(session, event)
