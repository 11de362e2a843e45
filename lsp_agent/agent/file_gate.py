"""Whether a file's text may go to the model without a question, in one conversation."""

from collections.abc import Callable
from pathlib import Path

from lsp_agent.agent.conversation import Conversation


def may_quote(conversation: Conversation, *paths: Path) -> bool:
    """Ask this before a note, a diff or a diagnostic quotes a file. For a moved file, pass every name it had.

    False for a secret, and for a file under a deny or ask rule. An earlier yes to one call does not count:
    the user may have typed a key into the file since. The model may still be told that the file changed.
    """
    return all(map(file_gate(conversation), paths))


def file_gate(conversation: Conversation) -> Callable[[Path], bool]:
    """`may_quote` for many files in a row."""
    policy = conversation.project.policy
    return (lambda path: False) if policy.rules_lost else policy.reader(conversation.rules)
