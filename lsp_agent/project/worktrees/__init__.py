"""Git worktrees for conversations and subagents: create, merge, remove and restore them."""
