"""What rtsim adds to Numba: records, vectors, stages and the cache of machine code."""
