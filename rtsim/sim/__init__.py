"""The simulation: the Python interface, and all that touches the kernels' records."""
