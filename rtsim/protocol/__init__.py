"""The packets between a robot and its controller, and the client. Nothing here imports Numba."""
