"""One open conversation: its queue, questions, changes and status."""
