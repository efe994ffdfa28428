"""What recording costs a real-time run of the built-in humanoid, beside the same run without it."""

import argparse
import resource
import shlex
import statistics
import tempfile
import time
from pathlib import Path

from measuring import RTSIM, count, print_table

from benchmarks.loop import measure_rtsim
from rtsim.recording.reader import Reader
from rtsim.workflows.replay.simulate import Replay

WALK = shlex.join([*RTSIM, "control", "walk"])
DURATION = 10.0


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(options: list[str]) -> dict[str, float]:
    before = children_seconds()
    report = measure_rtsim("humanoid", WALK, DURATION, options)
    return {
        "overruns, %": 100 * report["overruns"] / report["ticks"],
        "lateness p99, us": report["lateness_us"]["p99"],
        "CPU of all processes, s": children_seconds() - before,
    }


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rounds", type=count, default=3, help="alternate the two, and print medians")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.mcap")
        rounds = [(run([]), run(["--record", str(path)])) for _ in range(arguments.rounds)]
        replay, start = Replay(Reader(path), None, lambda: None), time.perf_counter()
        replay.run()
        more = {
            "replay, times real time": DURATION / (time.perf_counter() - start),
            "file, MB/s": path.stat().st_size / DURATION / 1e6,
        }
    table = [
        [
            label,
            *(
                f"{statistics.median(each[label] for each in column):.2f}"
                for column in zip(*rounds, strict=True)
            ),
        ]
        for label in rounds[0][0]
    ]
    print_table(
        ["", "Without", "Recording"], table + [[key, "", f"{value:.2f}"] for key, value in more.items()]
    )
