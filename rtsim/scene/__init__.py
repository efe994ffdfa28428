"""The tables of a scene file, checked against its models."""
