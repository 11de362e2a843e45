"""Which conversation a project has open."""

from pathlib import Path

from lsp_agent.agent.briefing import pending
from lsp_agent.agent.calls import close_open_calls
from lsp_agent.agent.conversation import Conversation
from lsp_agent.agent.events import Notice, Reset, ReviewChanged
from lsp_agent.agent.project import Project
from lsp_agent.agent.replay import replay
from lsp_agent.agent.roles import main_role
from lsp_agent.agent.thread import Thread
from lsp_agent.context.breakdown import Breakdown, break_down
from lsp_agent.conversation.log import Log
from lsp_agent.conversation.store import Listing
from lsp_agent.system.errors import UserError

_SHORTEST_ID = 4


class Current:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.focused: Path | None = None
        self.thread = self._thread(Log(project.store), "startup")
        project.ratio = lambda: self.thread.window.ratio

    @property
    def conversation(self) -> Conversation:
        return self.thread.conversation

    @property
    def log(self) -> Log:
        return self.thread.log

    def _thread(self, log: Log, began: str) -> Thread:
        return Thread(Conversation(self.project, log, began), log, main_role(self.project.options))

    def _switch(self, log: Log, began: str) -> None:
        try:
            thread = self._thread(log, began)
        except UserError:
            log.close()
            raise
        self.log.close()
        self.thread = thread
        self.redraw()

    def redraw(self) -> None:
        """After the conversation has been swapped or rewound."""
        project = self.project
        project.emit(ReviewChanged())
        project.emit(Reset(self.log.id))
        for event in replay(self.log) if project.options.editor else []:
            project.emit(event)
        project.status_changed()

    def clear(self) -> None:
        """Begins a new conversation, in the same mode and with the same model."""
        kept = {key: self.log.choice(key) for key in ("mode", "model", "effort")}
        self._switch(Log(self.project.store), "clear")
        self.conversation.choose(name="", **kept)

    def look_at(self, conversation: str) -> None:
        """Opens it without taking it from whoever has it."""
        self._switch(Log.read(self.project.store, conversation), "resume")

    def resume(self, conversation: str, patience: float = 0) -> None:
        if conversation == self.log.id:
            return self.redraw()
        log = Log.resume(self.project.store, conversation, patience)
        self._switch(log, "resume")
        if log.id != conversation:
            text = "That conversation is open in another editor or run, so this one goes on in a copy."
            self.project.emit(Notice(text, "warning", "resume"))
        else:
            close_open_calls(self.thread)
        # What the command line says now beats what was chosen then.
        flags = self.project.settings.flags
        limited = flags.allowed_tools is not None
        overridden = {
            "model": flags.model,
            "mode": flags.permission_mode or (limited and log.choice("mode") != "plan"),
            "rules": limited,
        }
        self.conversation.choose(
            **{key: None for key, given in overridden.items() if given and log.choice(key)}
        )
        return None

    def saved(self) -> list[Listing]:
        """The project's conversations that have something in them, the latest first."""
        return [listing for listing in self.project.store.conversations() if listing.name]

    def find(self, wanted: str) -> Listing | None:
        """The latest with this name, or the one with this id or start of an id."""
        listings = self.project.store.conversations()
        by_id = [each for each in listings if len(wanted) >= _SHORTEST_ID and each.id.startswith(wanted)]
        by_name = [each for each in listings if wanted and each.name.casefold() == wanted.casefold()]
        return by_name[0] if by_name else by_id[0] if len(by_id) == 1 else None

    def breakdown(self, path: Path | None = None) -> Breakdown:
        thread = self.thread
        return break_down(thread.window, pending(thread, path or self.focused), thread.budget)
