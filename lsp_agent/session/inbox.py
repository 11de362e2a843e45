"""The messages that have arrived and not yet joined. The log keeps their words through a crash."""

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.message import Message
from lsp_agent.api.requests import Request
from lsp_agent.log.entries import Choice, Drop, Queued
from lsp_agent.system.errors import UserError


class Inbox:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._log = agent.state.log
        self._messages: dict[int, Message] = {}  # With what came with them, by `Queued` entry.

    def messages(self) -> list[Message]:
        """Oldest first."""
        self._messages = {
            record.id: self._messages.get(record.id) or _from_words(record.entry.text, record.id)
            for record in self._log.unsettled()
        }
        return list(self._messages.values())

    def add(self, message: Message) -> None:
        if not message.queued:
            self._check(message)
            resumable = [Choice("name", "")] if self._log.choice("name") is None else []
            message.queued = self._log.append(Queued(message.words), *resumable)[0].id
            self._messages[message.queued] = message

    def remove(self, message: Message) -> None:
        if message.queued:
            self._log.append(Drop(message.queued))

    def replace(self, old: Message, new: Message) -> None:
        """The later messages are logged again too, so that the order stays."""
        self._check(new)
        if old.queued:
            later = [each for each in self.messages() if each.queued > old.queued]
            drops = [Drop(each.queued) for each in (old, *later)]
            records = self._log.append(*(Queued(each.words) for each in (new, *later)), *drops)
            for message, record in zip((new, *later), records, strict=False):
                message.queued = record.id
                self._messages[record.id] = message

    def _check(self, message: Message) -> None:
        for block in self._agent.state.checkout.settings.current().blocks:
            if block.what == "prompts":
                raise UserError(block.reason)
        self._agent.check_size(message.words)


def _from_words(words: str, entry: int) -> Message:
    return Message(Request(words, id=f"entry-{entry}"), words, queued=entry)
