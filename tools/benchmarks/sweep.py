"""Time a sweep of the walking humanoid on one worker and on two, beside single lockstep runs."""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import RTSIM, print_table

WALK = ["humanoid", "--controller", shlex.join([*RTSIM, "control", "walk"]), "--duration=3"]


def timed_report(*arguments: str) -> tuple[float, dict]:
    """Seconds for the whole command, with its start."""
    with tempfile.TemporaryDirectory() as folder:
        report, start = Path(folder, "report.json"), time.perf_counter()
        subprocess.run([*RTSIM, *arguments, *WALK, f"--report={report}"], check=True, capture_output=True)
        return time.perf_counter() - start, json.loads(report.read_text())


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--runs", type=int, default=24)
    runs = parser.parse_args().runs
    alone = [timed_report("run", "--lockstep", "--endpoint=tcp://127.0.0.1:*") for _ in range(3)]
    grid = f"--set=ground.friction=1..0.6:{runs}"
    (one, first), (two, second) = (timed_report("sweep", grid, f"--workers={count}") for count in (1, 2))
    hashes = [[run["state_hash"] for run in report["runs"]] for report in (first, second)]
    if hashes[0] != hashes[1] or hashes[0][0] != alone[0][1]["state_hash"]:
        sys.exit("The runs differ.")
    each = {"`rtsim run`": min(seconds for seconds, _ in alone), "One worker": one / runs, "Two": two / runs}
    rows = [[label, f"{seconds:.2f}", f"{one / runs / seconds:.2f}"] for label, seconds in each.items()]
    print_table(["", "Seconds for each run", "Speed against one worker"], rows)
