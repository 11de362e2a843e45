"""What is stored on disk: measuring it, and freeing old checkpoints."""
