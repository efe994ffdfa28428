"""A recording simulated again, or fed to a live controller."""
