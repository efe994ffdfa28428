"""A batch over a grid or random samples, and the map of which runs pass."""
