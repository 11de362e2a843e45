"""What an editor or CI can say about instruction files, with no model call."""
