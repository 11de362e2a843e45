"""MCP servers: connecting, listing, calling and signing in."""
