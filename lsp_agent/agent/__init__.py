"""The loop, slash commands, modes and subagents."""
