"""A batch that searches for the harshest conditions that a controller survives."""
