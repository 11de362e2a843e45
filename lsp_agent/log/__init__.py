"""The log: entry types, storage, search."""
