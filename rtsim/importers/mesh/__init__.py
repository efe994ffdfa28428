"""Mesh files, and the collision shapes that are made from them."""
