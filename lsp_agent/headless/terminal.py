"""A run's progress on standard error, and its questions on the terminal."""

import re
import sys
from typing import BinaryIO

from lsp_agent.api import events
from lsp_agent.api.events import Event, Question
from lsp_agent.api.requests import Answer
from lsp_agent.headless.inputs import blocking
from lsp_agent.workspace.terminal_text import last_frames

_ALWAYS_TOLD = ("memory", "compaction", "worktree", "check")
_MARKS = {"done": "✓", "failed": "✗", "denied": "⊘", "cancelled": "⊘", "held": "…"}
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Text from files or the model cannot move the cursor, and so cannot hide part of a command."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str, end: str = "\n") -> None:
    print(inert(text), end=end, file=sys.stderr, flush=True)


def show_markdown(text: str) -> None:
    """On standard output: rendered for a terminal, and as it is for a program."""
    if not sys.stdout.isatty():
        print(text, flush=True)
        return
    from rich.console import Console
    from rich.markdown import Markdown

    Console().print(Markdown(inert(text), hyperlinks=False))


class Progress:
    """Warnings, errors, and what was remembered or compacted are always shown; the rest if `verbose`."""

    def __init__(self, verbose: bool) -> None:
        self._verbose = verbose
        self._said = ""
        self._calls: dict[str, events.ToolCall] = {}  # Those that have not ended.
        self._streamed: set[str] = set()  # Those of them whose output has been shown.
        self._last = ""  # The call that the last line is about.
        self._mid_line = False

    def show(self, event: Event) -> None:
        if self._mid_line and isinstance(event, events.Notice | events.ToolCall | events.ToolResult):
            self._mid_line = False
            say("")
        match event:
            case events.Notice() if event.level != "info" or self._verbose or event.topic in _ALWAYS_TOLD:
                say(event.text if event.level == "info" else f"lsp-agent: {event.text}")
            case _ if not self._verbose:
                pass
            case events.Text(parent=None):
                self._said += (
                    event.text
                )  # Held back: the last reply is the answer, and goes to standard output.
            case events.ToolCall():
                if self._said.strip():
                    say(self._said.strip())
                self._said = ""
                say(f"{'    ' if event.parent else ''}● {event.title}")
                self._calls[event.id], self._last = event, event.id
            case events.ToolOutput() if text := last_frames(event.text):
                say(text, end="")
                self._streamed.add(event.id)
                self._mid_line = not text.endswith("\n")
            case events.ToolResult() if call := self._calls.pop(event.id, None):
                for line in self._ending(call, event):
                    say(f"{'    ' if call.parent else ''}  {line}")
                self._streamed.discard(event.id)
            case events.TurnEnd():
                self._said = ""

    def _ending(self, call: events.ToolCall, result: events.ToolResult) -> list[str]:
        below = [] if call.id in self._streamed else result.preview.splitlines()
        for edit in (edit for edit in result.edits if edit.diff):
            below += [edit.path.name] * (len(result.edits) > 1) + edit.diff.removesuffix("\n").split("\n")
            below += [f"… {edit.omitted:,} more line{'s' * (edit.omitted > 1)}"] * bool(edit.omitted)
        if result.state == "done" and not (result.summary or below):
            return []
        words = " · ".join(filter(None, [call.title * (call.id != self._last), result.summary]))
        self._last = call.id
        return [f"{_MARKS[result.state]} {words}".rstrip(), *(f"  {line}" for line in below)]


class Keyboard:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    @classmethod
    def find(cls) -> "Keyboard | None":
        """The terminal, even where standard input is a pipe. None if there is none."""
        device = "CONIN$" if sys.platform == "win32" else "/dev/tty"
        try:
            source = sys.stdin.fileno() if sys.stdin and sys.stdin.isatty() else device
            return cls(open(source, "rb", buffering=0, closefd=source == device))
        except OSError:
            return None

    async def line(self, prompt: str) -> str | None:
        """None at the end of input."""
        say(prompt, end="")
        data = await blocking(self._stream.readline)
        return data.decode(errors="replace").strip() if data else None

    async def answer(self, question: Question) -> Answer:
        if question.options:
            say(f"\n{question.title}{question.header and f' ({question.header})'}\n{question.detail}")
            typed = await self.line(f"Type {question.keys_hint} or your own answer. Enter skips: ")
            return Answer("allow", typed) if typed else Answer("deny")
        detail = "" if question.title == f"Bash {question.detail}" else question.detail.rstrip()
        say("\n".join(filter(None, [question.title, detail, question.reason])))
        always = f", [a]lways {question.rule}" if question.rule else ""
        if question.kind == "plan" and any(button.choice == "always" for button in question.buttons):
            always = ", [a]pprove and auto-accept edits"
        may_save = bool(question.rule)
        always += ", [s]ave that rule" if may_save else ""
        while (typed := await self.line(f"Allow? [y]es{always}, [n]o (add feedback after it): ")) is not None:
            word, _, rest = typed.partition(" ")
            word = word.lower().rstrip(",.:")
            if word in ("y", "yes") and not rest:
                return Answer("allow")
            if word in ("n", "no"):
                return Answer("deny", feedback=rest.strip())
            if word in ("a", "always") and always:
                return Answer("always", rule=rest.strip() or None)
            if word in ("s", "save") and may_save:
                return Answer("always", rule=rest.strip() or None, save=True)
        return Answer("deny")
