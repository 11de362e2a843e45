"""What a conversation changed in files: recording it, reviewing it and taking it back."""
