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
from rtsim.base import embedded
from rtsim.recording.reader import Reader
from rtsim.recording.settings import RecordingSettings
from rtsim.scene.builtin import find_scene
from rtsim.scene.loading import load_scene
from rtsim.server.exchange import Exchange
from rtsim.server.recorder import Recorder
from rtsim.server.simulated import SimulatedBackend
from rtsim.workflows.replay.simulate import Replay

WALK = shlex.join([*RTSIM, "control", "walk"])
DURATION = 10.0


class Silent(Exchange):
    def publish(self, seq: int, time: float) -> None:
        pass

    def read_one(self) -> bool:
        return False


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


def work_in_a_tick(path: Path) -> dict[str, float]:
    """Holding its pose, with a command on every tick."""
    with embedded.collecting() as files:
        backend = SimulatedBackend(load_scene(find_scene("humanoid")), lambda: None)
    session, costs = Silent(backend.robots[0], backend.dt), []
    command = session.safety.command.copy()
    command[1], command[3], command[4] = backend.robots[0].readings.q, 2000.0, 50.0
    with Recorder(RecordingSettings(path), backend, files) as recorder:
        recorder.begin(backend, [session], 0, 0.0)
        for tick in range(5000):
            session.safety.drive(command)
            backend.step()
            start = time.perf_counter()
            recorder.before_step(tick)
            recorder.after_step(tick + 1, tick + 1, 0, start, 0.0, 0.0)
            costs.append(1e6 * (time.perf_counter() - start))
    return {
        "in a tick, us": statistics.median(costs),
        "with a snapshot, us": statistics.median(costs[999::1000]),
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
        } | work_in_a_tick(path)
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
