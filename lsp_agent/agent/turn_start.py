"""What is settled before a turn's first request: trust, servers, the tool list and SessionStart hooks."""

import asyncio
from collections.abc import Awaitable

from lsp_agent.agent.config_guard import check_config
from lsp_agent.agent.git_damage import ReportedHistory
from lsp_agent.agent.git_note import WAIT, git_note
from lsp_agent.agent.guards import Guards
from lsp_agent.agent.hook_events import start_session, watch_files
from lsp_agent.agent.main_role import settle_role
from lsp_agent.agent.own_servers import start_own_servers
from lsp_agent.agent.requester import Requester
from lsp_agent.agent.resumed_frame import follow_flags
from lsp_agent.agent.sandboxing import warm_up
from lsp_agent.agent.server_notes import warn_about_servers
from lsp_agent.agent.state import AgentState
from lsp_agent.log.entries import Choice, Frame, Note
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.text import digest
from lsp_agent.workspace.git import branch
from lsp_agent.workspace.rescue import rescued

SANDBOX_WAIT = 3.0  # The note on the mode says whether there is one. A later finding corrects it.
_COMPARED_FILES = 200


class TurnStart:
    def __init__(self, state: AgentState, guards: Guards, requester: Requester, source: str | None) -> None:
        self._state = state
        self._guards = guards
        self._requester = requester
        self._source = source  # startup, resume, clear or fork. Cleared after the SessionStart hooks run.

    async def settle(self) -> None:
        state, checkout, hooks = self._state, self._state.checkout, self._guards.hooks
        catalog, warn = checkout.catalog, state.session.warn_once
        checkout.checks.look_around()
        state.environment.check_progress.from_files = []
        await ReportedHistory(state).check_after_crash()
        for note in rescued(checkout.project.root) if self._source else ():
            warn(note)
        catalog.refresh()
        catalog.visit(state.log.seen if self._source == "resume" else ())
        await check_config(state, hooks)
        await self._guards.checks.update()
        if await self._guards.trust.ask():
            await check_config(state, hooks)  # It may have brought ConfigChange hooks.
        for problem in [
            *map(str, checkout.policy.problems()),
            *catalog.problems(),
            *catalog.plugin_problems(),
        ]:
            warn(problem, "settings")
        catalog.make_data_folders()
        settle_role(state)
        state.choices.keep_model_flag()
        sandbox = warm_up(state) if state.mode == "auto" else None
        git = await self._git_beside(self._requester.ready())
        checkout.mcp.sync()
        if self._source or not state.log.all(Frame):
            await checkout.mcp.settle()
        warn_about_servers(state)
        if sandbox:
            await asyncio.wait([sandbox], timeout=SANDBOX_WAIT)
        await start_own_servers(state)
        state.refresh_tools()
        state.window.freeze()
        follow_flags(state)
        state.add_usable_tools()
        if source := self._source:
            started = await start_session(state, hooks, source)
            notes = [git, *started, *(await self._changes_since() if source == "resume" else [])]
            state.window.append(*(Note(note) for note in notes if note))
            self._source = None
        watch_files(state, hooks)
        if (name := branch(state.root)) != state.log.choice("branch"):
            state.log.append(Choice("branch", name))

    async def _git_beside(self, work: Awaitable[object]) -> str:
        """The note for a new conversation. Git runs while the client library loads."""
        state = self._state
        wanted = state.checkout.settings.current().preferences.git_status
        if not (self._source and wanted) or state.log.all(Frame):
            await work
            return ""
        # The user decides whether a prompt names the file that they have open.
        may_quote, is_open = self._guards.files.for_many(), state.checkout.workspace.buffers()
        note = asyncio.create_task(git_note(state.root, lambda path: path not in is_open and may_quote(path)))
        try:
            await work
            await asyncio.wait([note], timeout=WAIT)
            return note.result() if note.done() else ""
        finally:
            note.cancel()
            await asyncio.gather(note, return_exceptions=True)

    async def _changes_since(self) -> list[str]:
        state, changed = self._state, []
        for path, known in list(state.log.seen.items())[-_COMPARED_FILES:]:
            try:
                text = await state.checkout.workspace.read(path)
            except UserError:
                continue  # An image, or too large to have been read whole.
            if text is None or digest(text) != known:
                changed.append(shown(path, state.root) + (" (deleted)" if text is None else ""))
        notes = []
        if (was := state.log.choice("branch")) != (now := branch(state.root)) and was:
            notes.append(f"Meanwhile, the git branch changed from {was} to {now or 'none'}.")
        if changed:
            notes.append(
                f"These files changed since you last saw them. Read them again: {', '.join(changed)}."
            )
        return notes
