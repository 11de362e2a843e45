"""The loop for one window: instructions, compaction, requests, tool calls and subagents."""
