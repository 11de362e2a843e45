"""The git commands by which a worktree would change what it shares with the user's checkout."""

import re
from collections.abc import Sequence

from lsp_agent.permissions.words import Word
from lsp_agent.permissions.wrappers import program, split_git

_READS_CONFIG = re.compile(r"--get.*|--list|-l|get|list")
_CHANGES_CONFIG = re.compile(r"--(unset|remove|rename|edit).*|-e|unset|edit")
_REPLACING = {
    "branch": r"-[a-zA-Z]*[dDfmMC][a-zA-Z]*|--(delete|force|move)",
    "checkout": r"-[qf]*B.*|--ignore-other-worktrees",
    "switch": r"-[qf]*C.*|--force-create.*|--ignore-other-worktrees",
    "tag": r"-[a-z]*[df][a-z]*|--(delete|force)",
    "rebase": r"--update-refs",
    "update-ref": r".*",
}


def shared_part_changed(words: Sequence[Word]) -> str | None:
    """Making a branch or a commit takes nothing from the user, so it does not count."""
    if program(list(words)) != "git" or not (command := split_git(words)[1]):
        return None
    name, *rest = (word.text for word in command)
    operands = [each for each in rest if not each.startswith("-")]
    if name == "stash" and rest[:1] not in (["list"], ["show"], ["create"]):
        return "stash"
    if name == "config" and not any(map(_READS_CONFIG.fullmatch, rest)):
        return "git configuration" if len(operands) > 1 or any(map(_CHANGES_CONFIG.fullmatch, rest)) else None
    if name == "remote" and operands[:1] not in ([], ["show"], ["get-url"], ["update"]):
        return "git configuration"
    if name in _REPLACING and any(re.fullmatch(_REPLACING[name], each) for each in rest):
        return "branches or tags"
    return None
