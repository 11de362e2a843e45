"""The messages that have arrived and not yet joined. The log keeps their words through a crash."""

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.message import Message
from lsp_agent.agent.user_command import NOT_RUN
from lsp_agent.api.requests import Request
from lsp_agent.log.entries import Choice, Drop, Prompt, Queued, Record
from lsp_agent.system.errors import UserError


class Inbox:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._log = agent.state.log
        self._messages: dict[int, Message] = {}  # With what came with them, by `Queued` entry.
        self._entries: dict[str, int] = {}  # The `Queued` entry of each, by the id that front ends know.

    def messages(self) -> list[Message]:
        """Oldest first."""
        self._messages = {
            record.id: self._messages.get(record.id) or self._restored(record)
            for record in self._log.unsettled()
        }
        return list(self._messages.values())

    def add(self, message: Message) -> None:
        if not message.queued:
            self._check(message)
            resumable = [Choice("name", "")] if self._log.choice("name") is None else []
            message.queued = self._log.append(_entry(message), *resumable)[0].id
            self._hold(message)

    def remove(self, message: Message) -> None:
        self._log.append(Drop(message.queued))

    def replace(self, old: Message, new: Message) -> None:
        """The later messages are logged again too, so that the order stays."""
        self._check(new)
        later = [each for each in self.messages() if each.queued > old.queued]
        drops = [Drop(each.queued) for each in (old, *later)]
        records = self._log.append(*(_entry(each) for each in (new, *later)), *drops)
        for message, record in zip((new, *later), records, strict=False):
            message.queued = record.id
            self._hold(message)

    def entry_of(self, id: str) -> int:
        """The `Prompt` entry of a message that has joined, by its id in a live or replayed event."""
        for record in self._log.live(Prompt):
            queued = record.entry.queued
            if self._entries.get(id) == queued or id in (f"entry-{record.id}", f"entry-{queued}"):
                return record.id
        raise UserError("That prompt is not part of this conversation, so it cannot be rewound.")

    def _hold(self, message: Message) -> None:
        self._messages[message.queued] = message
        self._entries[message.request.id] = message.queued

    def _check(self, message: Message) -> None:
        for block in self._agent.state.checkout.settings.current().blocks:
            if block.what == "prompts":
                raise UserError(block.reason)
        self._agent.check_size(message.words)

    def _restored(self, record: Record[Queued]) -> Message:
        """After a restart. What was attached is gone."""
        entry = record.entry
        message = Message(Request(entry.text, id=f"entry-{record.id}"), entry.text, entry.task)
        message.proposes, message.queued = entry.proposes, record.id
        for skill in self._agent.state.checkout.catalog.skills() if entry.skill else ():
            if skill.name == entry.skill and skill.user_invocable:
                message.skill = skill, "".join(entry.text.split(maxsplit=1)[1:]).strip()
        return message


def _entry(message: Message) -> Queued:
    task = NOT_RUN if message.command else message.task  # It is read after a crash.
    return Queued(message.words, task, message.proposes, message.skill[0].name if message.skill else "")
