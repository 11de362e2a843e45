"""Slash commands, which work alike in every front end."""
