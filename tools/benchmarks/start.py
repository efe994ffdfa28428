"""Seconds from a new process to the end of the humanoid's first step: with an empty cache, then with it."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time

from measuring import print_table

START = "import rtsim; rtsim.Simulation.from_file('humanoid').step()"


def start(cache: str) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", START], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
    return time.perf_counter() - began


def main(parser: argparse.ArgumentParser) -> None:
    parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cold, warm = start(folder), statistics.median(start(folder) for _ in range(3))
    print_table(["Cold start", "Warm start"], [[f"{cold:.1f} s", f"{warm:.1f} s"]])
