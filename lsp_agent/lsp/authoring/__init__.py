"""Language features for instruction, skill, memory and settings files."""

IGNORE_FILE = "lspAgent.ignoreFile"
OPEN_CHECK = "lspAgent.openCheck"
APPLY_FIX = "lspAgent.applyFix"
COMMANDS: tuple[str, ...] = (IGNORE_FILE, OPEN_CHECK, APPLY_FIX)
