"""A coding agent that is a language server."""

__version__ = "0.2.0"
