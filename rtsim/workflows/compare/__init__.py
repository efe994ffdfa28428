"""Two logs laid over each other."""
