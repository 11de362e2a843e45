"""A conversation's changes to files."""

from collections.abc import Sequence
from dataclasses import asdict

from lsp_agent.agent.events import ReviewChanged
from lsp_agent.agent.project import Project
from lsp_agent.conversation.entries import Change
from lsp_agent.conversation.log import Log
from lsp_agent.workspace.checkpoints import FileChange
from lsp_agent.workspace.review import Review


class Changes:
    def __init__(self, project: Project, log: Log) -> None:
        self._project = project
        self._log = log
        self.review = Review(project.workspace, project.checkpoints)

    def record(self, changes: Sequence[FileChange]) -> None:
        if changes:
            self._log.append(Change([asdict(change) for change in changes]))

    def by_tool(self, changes: Sequence[FileChange], first_of_turn: bool, subagent: Log | None) -> None:
        self.record(changes)
        if changes and subagent:  # For its own compactions.
            subagent.append(Change([asdict(change) for change in changes]))
        if changes and self._project.options.editor:
            if first_of_turn:
                self.review.clear()
            self.review.add(changes)
            self._project.emit(ReviewChanged())
