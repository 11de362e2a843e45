"""One window's line of work: the conversation's own, or a subagent's."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from lsp_agent.agent.conversation import Conversation
from lsp_agent.agent.events import Notice
from lsp_agent.agent.role import Role
from lsp_agent.context.budget import Budget
from lsp_agent.context.instructions import InstructionTracker
from lsp_agent.context.window import Window
from lsp_agent.conversation.entries import Frame
from lsp_agent.conversation.log import Log
from lsp_agent.model.types import ModelRequest, OnUpdate, Response, Update, Waiting
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Tool
from lsp_agent.workspace.checkpoints import FileChange


class Thread:
    def __init__(self, conversation: Conversation, log: Log, role: Role) -> None:
        self.conversation = conversation
        self.project = project = conversation.project
        self.emit = project.emit
        self.log = log
        self.role = role
        self.window = Window(log, project.counter, lambda: self._draft)
        self.instructions = InstructionTracker(self.window, project.instructions, conversation.approved)
        self.active: Path | None = None  # The file in front of the user at their last prompt.
        self.in_progress: set[int] = set()  # The prompts being worked on, and what came with them.
        self.marks_passed: set[str] = set()  # How full the user has been told that it is.

    @cached_property
    def tools(self) -> dict[str, Tool]:
        return {tool.name: tool for tool in self.role.tools(self)}

    @cached_property
    def _draft(self) -> Frame:
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
            for tool in self.tools.values()
        ]
        return Frame(self.role.system, tools)

    def refresh_tools(self) -> None:
        """Takes in what is available now. Once the frame is frozen, the model's list stays as it is."""
        for name in ("tools", "_draft"):
            vars(self).pop(name, None)

    def offers(self, tool: str) -> bool:
        return any(offered["name"] == tool for offered in self.window.frame.tools)

    @property
    def model(self) -> str:
        return self.role.model or self.conversation.model

    @property
    def budget(self) -> Budget:
        with self.project.settings.steady():
            return Budget.of(
                self.project.client.limits(self.model), self.project.settings.current().context_window
            )

    def result_cap(self, text: str) -> int:
        """How many characters of a tool's result are sent, or 0 if all."""
        budget = self.budget
        return self.window.cap(text, budget.result_tokens, budget.result_bytes)

    def changed_by_tool(self, changes: Sequence[FileChange]) -> None:
        self.conversation.changes.by_tool(changes, self.log if self.role.parent else None)
        self.conversation.turn.has_changes |= bool(changes)

    def show_wait(self, update: Update) -> None:
        if isinstance(update, Waiting):
            self.emit(Notice(update.text, "warning", "retry"))

    async def ask(
        self, frame: Frame, messages: list[Json], on_update: OnUpdate | None = None, step: bool = False
    ) -> Response:
        """One request, with its cost entered in the log."""
        project, conversation = self.project, self.conversation
        with project.settings.steady():
            conversation.check_cap(model := self.model)
            request = ModelRequest(
                model=model,
                system=frame.system,
                tools=frame.tools,
                messages=messages,
                max_tokens=self.budget.reply,
                effort=conversation.effort_for(model),
                # A subagent never waits for a person's next prompt.
                cache_ttl=project.settings.current().cache_ttl
                or ("5m" if self.role.parent else project.options.cache_ttl),
            )
        response = await project.client.respond(request, on_update or self.show_wait, conversation.spend)
        conversation.spend(response.usage, response.cost_usd, step and not self.role.parent)
        return response
