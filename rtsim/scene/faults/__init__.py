"""The kinds of fault. Each is one class with its keys, its effect and an example."""
