"""Rules that code can test: their files, and what breaks them."""
