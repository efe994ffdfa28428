"""One module for each benchmark that tools/benchmark.py runs."""
