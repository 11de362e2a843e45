"""Running hooks, and reading what they answer."""
