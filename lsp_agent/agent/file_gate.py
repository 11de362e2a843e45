"""Whether a file's text may go to the model without a question."""

from collections.abc import Callable
from pathlib import Path

from lsp_agent.agent.hooks import hooks_for
from lsp_agent.agent.limits import Limits
from lsp_agent.agent.thread import Thread


def may_quote(thread: Thread, *paths: Path) -> bool:
    """Ask this before a note, a diff or a diagnostic quotes a file. For a moved file, pass every name it had.

    False for a secret, and for a file under a deny or ask rule. An earlier yes to one call does not count:
    the user may have typed a key into the file since. The model may still be told that the file changed.
    """
    return all(map(file_gate(thread), paths))


def may_volunteer(thread: Thread, *paths: Path) -> bool:
    """`may_quote` for text that nobody asked for, and that so would pass no hook."""
    return may_quote(thread, *paths) and not reads_are_hooked(thread)


def reads_are_hooked(thread: Thread) -> bool:
    """Whether a hook might refuse or redact a `Read`."""
    events = ("PreToolUse", "PostToolUse")
    return any(hook.is_guard for event in events for hook in hooks_for(thread, event, "Read"))


def file_gate(thread: Thread) -> Callable[[Path], bool]:
    """`may_quote` for many files in a row. It is closed while some deny rules cannot be read."""
    return (lambda path: False) if thread.project.policy.rules_lost else readable(thread)


def readable(thread: Thread) -> Callable[[Path], bool]:
    """The gate within a tool call. If rules cannot be read, the user has been asked about that call."""
    return Limits(thread).reader(thread.project.policy.reader(thread.conversation.rules))
