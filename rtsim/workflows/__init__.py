"""What is built from runs and recordings: one module or package for each command."""
