"""Whether a file's text may go to the model without a question, in one conversation."""

from pathlib import Path

from lsp_agent.agent.conversation import Conversation


def may_quote(conversation: Conversation, *paths: Path) -> bool:
    """Ask this before a note, a diff or a diagnostic quotes a file. For a moved file, pass every name it had.

    False for a secret, and for a file under a deny or ask rule. An earlier yes to one call does not count:
    the user may have typed a key into the file since. The model may still be told that the file changed.
    """
    policy = conversation.project.policy
    return not policy.rules_lost and all(map(policy.reader(conversation.rules), paths))
