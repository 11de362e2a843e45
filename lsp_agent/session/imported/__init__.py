"""Claude Code's conversations, copied into the log. Its files are only ever read."""
