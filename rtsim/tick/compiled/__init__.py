"""The tick as compiled code. It needs no interpreter, allocates nothing, and reports in codes."""
