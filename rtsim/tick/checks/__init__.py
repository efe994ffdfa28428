"""Bounds on a run's signals, judged after every step."""
