"""A coding agent that is a language server."""
