"""Language features for instruction, skill, memory and settings files."""

IGNORE_FILE = "lspAgent.ignoreFile"
OPEN_CHECK = "lspAgent.openCheck"
COMMANDS: tuple[str, ...] = (IGNORE_FILE, OPEN_CHECK)
