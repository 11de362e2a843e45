"""Language features for instruction, skill, memory and settings files."""

DENY_EDITS = "lspAgent.denyEdits"
IGNORE_FILE = "lspAgent.ignoreFile"
COMMANDS: tuple[str, ...] = (DENY_EDITS, IGNORE_FILE)
