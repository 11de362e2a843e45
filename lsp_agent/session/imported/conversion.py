"""The rows of a conversation as our entries. Thinking is left out: it is signed for another prompt."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from lsp_agent.context.items import first_line, text_block
from lsp_agent.log.entries import Attachment, Entry, Note, Prompt, Reply, SkillUse, Summary
from lsp_agent.session.imported.calls import Calls, Step, images_in
from lsp_agent.session.imported.chain import Chain, Compacted
from lsp_agent.session.imported.private_text import WITHHELD, PrivateText, files_of_command
from lsp_agent.session.imported.rows import blocks, command_in, get, tagged, text_of, typed_words
from lsp_agent.system.files import absolute_path, shown
from lsp_agent.system.json import Json


@dataclass
class _Message:
    """The user's words, until the rows that came with them have been read."""

    words: str
    is_command: bool
    may_load_skill: bool
    body: str = ""
    attachments: list[Attachment] = field(default_factory=list)


@dataclass
class _Answer:
    """The model's message, until all its blocks have been read."""

    id: str
    model: str
    blocks: list[Json] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)


class Conversion:
    def __init__(self, chain: Chain, calls: Calls, private: PrivateText, folder: Path) -> None:
        self._chain = chain
        self._calls = calls
        self._private = private
        self._folder = folder
        self._message: _Message | None = None
        self._answer: _Answer | None = None
        self._shell_command = ""

    def __iter__(self) -> Iterator[Entry | Compacted]:
        for each in self._chain:
            if isinstance(each, Compacted):
                yield from self._finished()
                yield Compacted(_summary(each.summary))
                continue
            start, row = each
            self._folder = Path(get(str, row, "cwd").replace("\0", "") or self._folder)
            if row.get("type") == "assistant":
                yield from self._from_model(start, row)
            elif words := typed_words(row):
                yield from self._finished()
                is_command = bool(command_in(row))
                self._message = _Message(words, is_command, is_command, attachments=_pictures(row))
            else:
                yield from self._from_program(row)
        yield from self._finished()

    def _from_model(self, start: int, row: Json) -> Iterator[Entry]:
        message = get(dict, row, "message")
        model, reply_id = get(str, message, "model"), get(str, message, "id")
        if model == "<synthetic>" or row.get("isApiErrorMessage"):
            return
        if not (self._answer and reply_id and self._answer.id == reply_id):
            yield from self._finished(is_answered=True)
        answer = self._answer = self._answer or _Answer(reply_id, model)
        if (text := text_of(row)).strip():
            answer.blocks.append(text_block(text))
        for call in blocks(row, "tool_use"):
            step = self._calls.step(call, self._chain.result_of(get(str, call, "id"), start), self._folder)
            answer.steps.append(step)
            answer.blocks += [step.call] if step.call else []

    def _from_program(self, row: Json) -> Iterator[Entry]:
        text, message = text_of(row), self._message
        if blocks(row, "tool_result"):
            return
        if message and (text or get(str, row, "content")).startswith("<local-command-"):
            message.may_load_skill = False
        elif get(str, row, "attachment", "type") == "file":
            if message and (attachment := self._mentioned(get(dict, row, "attachment"))):
                message.attachments.append(attachment)
        elif row.get("isMeta") and not row.get("origin"):
            self._take_skill(text, get(str, row, "sourceToolUseID"))
        elif row.get("type") != "system" and (entries := self._other(row, text.strip())):
            yield from self._finished()
            yield from entries

    def _other(self, row: Json, text: str) -> list[Entry]:
        if row.get("isCompactSummary"):
            return [Summary(_summary(text))]
        if text.startswith("[Request interrupted by user"):
            return [Note("The user interrupted the turn here.")]
        if text.startswith("<bash-input>"):
            self._shell_command = tagged(text, "bash-input")
            return []
        if text.startswith("<bash-std"):
            return [self._shell_output(text)]
        if text.startswith(("<local-command-", "<system-reminder>", "<ide_")) or not text:
            return [*_pictures(row)]
        return [Attachment(text, "A notification, not from the user", self._calls.cap(text))]

    def _shell_output(self, text: str) -> Attachment:
        command = self._shell_command
        printed, written = files_of_command(command, self._folder)
        output = "\n".join(filter(None, [tagged(text, "bash-stdout"), tagged(text, "bash-stderr")]))
        output = self._private.without_matches(output, self._folder)
        if self._private.covers([*printed, *written]):
            return Attachment(WITHHELD, "A command that the user ran")
        title, paths = f"The user ran: {first_line(command)}", [str(path) for path in printed]
        return Attachment(output, title, self._calls.cap(output), paths=paths)

    def _mentioned(self, attachment: Json) -> Attachment | None:
        name, text = get(str, attachment, "filename"), get(str, attachment, "content", "file", "content")
        if not (name and text) or "\0" in name:
            return None
        path = absolute_path(name, self._folder)
        text = WITHHELD if self._private.covers([path]) else text
        return Attachment(text, shown(path, self._folder), self._calls.cap(text), paths=[str(path)])

    def _take_skill(self, body: str, call_id: str) -> None:
        """A skill's text follows the command or the call that loaded it."""
        if self._answer:
            for at, step in enumerate(self._answer.steps):
                if (step.result.tool, step.result.call_id) == ("Skill", call_id) and body.strip():
                    result = replace(step.result, text=body, lasting=True, cap=self._calls.cap(body))
                    use = SkillUse(body, result.title.removeprefix("Skill "))
                    self._answer.steps[at] = replace(step, result=result, facts=[*step.facts, use])
        elif (message := self._message) and message.may_load_skill:
            message.body = message.body or body

    def _finished(self, is_answered: bool = False) -> Iterator[Entry]:
        message, answer, self._message, self._answer = self._message, self._answer, None, None
        if answer:
            yield from [Reply(answer.blocks, answer.model)] if answer.blocks else []
            steps = sorted(answer.steps, key=lambda step: step.result.as_text)
            yield from (step.result for step in steps)
            yield from (fact for step in steps for fact in step.facts)
        # A command that the model never got, such as /model, is no part of the conversation.
        if message and (message.body or is_answered or not message.is_command):
            name = message.words[1:].partition(" ")[0]
            lead: list[Entry] = [
                *message.attachments,
                *([SkillUse(message.body, name)] if message.body else []),
            ]
            task = message.body and f"The user invoked the skill {name}. Follow it:\n\n{message.body}"
            yield from lead
            yield Prompt(message.words, task, len(lead), attachments=[a.title for a in message.attachments])


def _pictures(row: Json) -> list[Attachment]:
    images = images_in(blocks(row, "image"))
    return [Attachment("A pasted image.", "Pasted image", images=[image]) for image in images]


def _summary(text: str) -> str:
    """Without the words around it, which send the model to Claude Code's files."""
    if text.startswith("This session is being continued"):
        text = text.partition("Summary:\n")[2] or text.partition("\n\n")[2] or text
    return text.partition("\n\nIf you need specific details from before compaction")[0].strip()
