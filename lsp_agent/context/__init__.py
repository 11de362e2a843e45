"""The window: build it from the log, measure it, compact it."""
