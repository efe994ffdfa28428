"""Two recordings laid over each other."""
