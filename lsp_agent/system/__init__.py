"""Plumbing that every floor shares: text, files, folders, processes."""
