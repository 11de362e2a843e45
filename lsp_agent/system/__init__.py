"""Plumbing that every layer shares: text, files, folders, processes."""
