"""Programs that the user plugs in: hooks, MCP servers, the status line script."""
