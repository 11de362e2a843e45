"""Whether a file's text may go to the model without a question."""

from collections.abc import Callable
from pathlib import Path

from lsp_agent.agent.hooks import HookRunner
from lsp_agent.agent.limits import Limits
from lsp_agent.agent.state import AgentState


class FileGate:
    def __init__(self, state: AgentState, hooks: HookRunner) -> None:
        self._state = state
        self._hooks = hooks

    def may_quote(self, *paths: Path) -> bool:
        """Ask this before a note, a diff or a diagnostic quotes a file. For a moved file, pass all its names.

        False for a secret, and for a file under a deny or ask rule. An earlier yes to one call does not
        count: the user may have typed a key into the file since. The model may still hear that it changed.
        """
        return all(map(self.for_many(), paths))

    def may_volunteer(self, *paths: Path) -> bool:
        """`may_quote` for text that nobody asked for, and that so would pass no hook."""
        return self.may_quote(*paths) and not self.reads_are_hooked()

    def reads_are_hooked(self) -> bool:
        """Whether a hook might refuse or redact a `Read`."""
        events = ("PreToolUse", "PostToolUse")
        return any(hook.is_guard for event in events for hook in self._hooks.select(event, "Read"))

    def for_many(self) -> Callable[[Path], bool]:
        """`may_quote` for many files in a row. It is closed while some deny rules cannot be read."""
        return (lambda path: False) if self._state.checkout.policy.rules_lost else self.within_call()

    def within_call(self) -> Callable[[Path], bool]:
        """If some rules cannot be read, the user has been asked about the call."""
        state = self._state
        return Limits(state).reader(state.checkout.policy.reader(state.choices.rules))
