"""The user's files: edits, search, git, checkpoints, review."""
