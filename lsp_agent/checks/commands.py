"""Whether a shell command runs what a `forbid_command` check forbids."""

from pathlib import Path

from lsp_agent.checks.check import Check
from lsp_agent.permissions.call import Call
from lsp_agent.permissions.rule_checks import policy_of


def forbidden_part(check: Check, command: str, root: Path) -> str | None:
    """The text that breaks the check, to quote. It may look at files, so call it off the event loop."""
    verdict = policy_of(root, "deny", [f"Bash({check.value})"]).judge(
        Call("Bash", command=command), "bypassPermissions"
    )
    return command if verdict.decision == "deny" else None
