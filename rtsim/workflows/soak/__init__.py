"""Long runs in episodes: what disturbs them, what watches their processes, and their totals."""
