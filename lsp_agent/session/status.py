"""Builds a session's status. The user's script runs in the background, and is shown when it has answered."""

from collections.abc import Sequence

from lsp_agent.agent.agent import Agent
from lsp_agent.api.events import Question, StatusChanged
from lsp_agent.api.status import (
    MODE_LABELS,
    ConversationName,
    Meter,
    OpenConversation,
    PendingQuestion,
    State,
    Status,
)
from lsp_agent.extensions.status_line import StatusLine
from lsp_agent.log.entries import Instruction, Spend
from lsp_agent.model import catalog
from lsp_agent.system.json import Json


class StatusSource:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._state = state = agent.state
        self._checkout = state.checkout
        self._script = StatusLine(state.checkout.settings, lambda: state.session.emit(StatusChanged()))
        self._coming = 0  # Tokens that the next prompt will bring, as of the last whole status.

    def summary(self, activity: State) -> OpenConversation:
        """Much cheaper than `snapshot`."""
        state, checkout = self._state, self._checkout
        percent = state.budget.percent(state.window.used + (self._coming if activity == "idle" else 0))
        root = str(checkout.project.root)
        return OpenConversation(state.log.id, state.choices.name, activity, root, checkout.worktree, percent)

    def snapshot(self, activity: State, questions: Sequence[Question], unreviewed: int) -> Status:
        state, checkout, project = self._state, self._checkout, self._checkout.project
        coming, budget = self._agent.pending(checkout.active_file), state.budget
        self._coming = state.window.tokens(coming)
        used = state.window.used + self._coming
        meter = Meter(used, budget.window, budget.percent(used), budget.level(used), budget.compacts_at)
        files = state.instructions.in_force()
        files |= {item.key: item.entry for item in coming if isinstance(item.entry, Instruction)}
        if has_script := checkout.settings.current().status_line:
            self._script.update(self._script_input(meter))
            if self._script.problem:
                state.session.warn_once(self._script.problem, "settings")
        return Status(
            state=activity,
            mode=state.mode,
            mode_label=MODE_LABELS[state.mode],
            model=state.model,
            effort=state.effort,
            conversation=ConversationName(state.log.id, state.choices.name),
            root=str(project.root),
            cwd=str(checkout.root),
            folder=project.root.name,
            git=checkout.git.status,
            context=meter,
            instructions=[path for path, entry in files.items() if entry.change != "removed"],
            pending=[PendingQuestion(question.id, question.title) for question in questions],
            unreviewed=unreviewed,
            cost_usd=state.log.cost,
            line=(has_script and self._script.text) or self._line(meter),
        )

    async def close(self) -> None:
        await self._script.close()

    @property
    def _worktree(self) -> str | None:
        """One of ours, or one that the user opened as their project."""
        git = self._checkout.git.status
        return self._checkout.worktree or (git.worktree if git else None)

    def _line(self, meter: Meter) -> str:
        state, git = self._state, self._checkout.git.status
        parts = [state.choices.name, self._checkout.project.root.name]
        if git:
            counts = [f"{sign}{count}" for sign, count in (("~", git.edited), ("+", git.untracked)) if count]
            parts.append(" ".join([git.branch or "no branch", *counts]))
        if worktree := self._worktree:
            parts.append(f"worktree {worktree}")
        effort = state.effort
        model = f"{state.model} ({effort})" if effort else state.model
        return " · ".join(filter(None, [*parts, model, MODE_LABELS[state.mode].lower(), f"{meter.percent}%"]))

    def _script_input(self, meter: Meter) -> Json:
        state, git = self._state, self._checkout.git.status
        log, root, model = state.log, str(state.root), state.model
        known = catalog.find(model)
        worktree = self._worktree and {"name": self._worktree, "path": root, "branch": git and git.branch}
        return {
            "cwd": root,
            "session_id": log.id,
            "session_name": state.choices.name,
            "model": {"id": model, "display_name": known.name if known else model},
            **({"effort": {"level": effort}} if (effort := state.effort) else {}),
            "workspace": {"current_dir": root, "project_dir": str(self._checkout.project.root)},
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
