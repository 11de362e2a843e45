"""The snapshot behind every meter and status line."""

import asyncio
from dataclasses import dataclass
from typing import Literal

from lsp_agent.agent.briefing import pending
from lsp_agent.agent.current import Current
from lsp_agent.context.budget import Level
from lsp_agent.conversation.entries import Instruction, Spend
from lsp_agent.extensions.status_line import StatusLine
from lsp_agent.model import catalog
from lsp_agent.system.json import Json
from lsp_agent.system.tasks import Tasks
from lsp_agent.workspace.git import GitStatus, git_status

State = Literal["idle", "working", "waiting"]
_GIT_PAUSE = 1.0  # Seconds between two runs of git, however often files change.


@dataclass(frozen=True)
class Named:
    id: str
    name: str


@dataclass(frozen=True)
class Meter:
    used: int
    window: int
    percent: int
    level: Level
    compacts_at: int


@dataclass(frozen=True)
class Pending:
    id: str
    title: str


@dataclass(frozen=True)
class Status:
    state: State
    mode: str
    model: str
    conversation: Named
    root: str
    folder: str
    git: GitStatus | None
    context: Meter
    instructions: list[str]
    pending: list[Pending]
    cost_usd: float
    line: str


class StatusSource:
    """Whatever is slow, git and the user's script, runs in the background and is shown when it is there."""

    def __init__(self, current: Current, tasks: Tasks) -> None:
        self._current = current
        self._tasks = tasks
        self._git: GitStatus | None = None
        self._git_stale = False
        self._git_task: asyncio.Task[None] | None = None
        self._script = StatusLine(current.project.settings, current.project.status_changed)

    def refresh_git(self) -> None:
        self._git_stale = True
        if not self._git_task or self._git_task.done():
            self._git_task = self._tasks.start(self._read_git())

    async def _read_git(self) -> None:
        project = self._current.project
        while self._git_stale:
            self._git_stale = False
            if (git := await git_status(project.root)) != self._git:
                self._git = git
                project.status_changed()
            await asyncio.sleep(_GIT_PAUSE)

    def snapshot(self, busy: bool) -> Status:
        current = self._current
        thread, conversation, project = current.thread, current.conversation, current.project
        coming, budget = pending(thread, current.focused), thread.budget
        used = thread.window.used + thread.window.tokens(coming)
        meter = Meter(used, budget.window, budget.percent(used), budget.level(used), budget.compacts_at)
        files = thread.instructions.in_force()
        files |= {item.key: item.entry for item in coming if isinstance(item.entry, Instruction)}
        questions = project.questions.open()
        if project.settings.current().status_line:
            self._script.update(self._script_input(meter))
            if self._script.problem:
                project.warn_once(self._script.problem, "settings")
        return Status(
            state="waiting" if questions else "working" if busy else "idle",
            mode=conversation.mode,
            model=conversation.model,
            conversation=Named(thread.log.id, conversation.name),
            root=str(project.root),
            folder=project.root.name,
            git=self._git,
            context=meter,
            instructions=[path for path, entry in files.items() if entry.change != "removed"],
            pending=[Pending(question.id, question.title) for question in questions],
            cost_usd=thread.log.cost,
            line=(project.settings.current().status_line and self._script.text) or self._line(meter),
        )

    def _line(self, meter: Meter) -> str:
        conversation, git = self._current.conversation, self._git
        parts = [conversation.name, conversation.project.root.name]
        if git:
            counts = [f"{sign}{count}" for sign, count in (("~", git.edited), ("+", git.untracked)) if count]
            parts += [
                " ".join([git.branch or "no branch", *counts]),
                f"worktree {git.worktree}" if git.worktree else "",
            ]
        return " · ".join(filter(None, [*parts, conversation.model, conversation.mode, f"{meter.percent}%"]))

    def _script_input(self, meter: Meter) -> Json:
        conversation, git = self._current.conversation, self._git
        log, root, model = conversation.log, str(conversation.project.root), conversation.model
        known = catalog.find(model)
        worktree = (
            {"name": git.worktree, "path": root, "branch": git.branch} if git and git.worktree else None
        )
        return {
            "cwd": root,
            "session_id": log.id,
            "session_name": conversation.name,
            "model": {"id": model, "display_name": known.name if known else model},
            "workspace": {"current_dir": root, "project_dir": root},
            **({"worktree": worktree} if worktree else {}),
            "cost": {"total_cost_usd": log.cost},
            "context_window": {
                "context_window_size": meter.window,
                "used_percentage": meter.percent,
                "remaining_percentage": max(0, 100 - meter.percent),
                "total_input_tokens": meter.used,
                "total_output_tokens": sum(record.entry.output for record in log.all(Spend)),
            },
        }

    async def close(self) -> None:
        await self._script.close()
