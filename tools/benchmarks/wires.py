"""Round trips and late commands of the G1 on both wires, each beside the floor of a bare exchange.

The G1 has 29 joints, every kind of limit and ten checks. The cases and their floors take turns, and each
figure is the median of the rounds. It needs RTSIM_UNITREE, and what the C client needs.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from measuring import count, print_table
from wire_parts import PYTHON_HOLDER, c_holder, floor, guarded_g1

from benchmarks.bridge import running
from benchmarks.loop import measure_rtsim

CASES = {  # the rate, the wire, the client, and further options
    "zmq": (1000, "zmq", "Python", ""),
    "awake": (1000, "zmq", "Python", "--spin 0.001"),  # as the floor, which never sleeps
    "memory": (10_000, "memory", "Python", ""),
    "memory-c": (10_000, "memory", "C", ""),
    "record": (10_000, "memory", "Python", "--record"),
    "record-c": (10_000, "memory", "C", "--record"),
}


def real_time(folder: Path, holders: dict[str, str], case: str, seconds: float) -> list[float]:
    rate, wire, client, more = CASES[case]
    options = ["--transport", wire, *more.split(), *[str(folder / "run.mcap")] * (more == "--record")]
    report = measure_rtsim(str(guarded_g1(folder, rate)), holders[client], seconds, options)
    assert report["robots"]["g1"]["transport"] == wire
    trip, own_floor = report["round_trip_us"]["p50"], floor(wire, rate, seconds)
    zmq_floor = (own_floor if wire == "zmq" else floor("zmq", 1000, 1))[0]
    shares = (100 * each / report["ticks"] for each in (report["commands"]["late"], report["overruns"]))
    late, overruns, lost = *shares, report.get("recording", {"lost": 0})["lost"]
    return [
        trip,
        zmq_floor,
        trip / zmq_floor,
        late,
        own_floor[1],
        overruns,
        lost,
        report["passed"],
    ]


def lockstep(folder: Path, controller: str, wire: str) -> float:
    scene = str(guarded_g1(folder, 1000, guarded=False))
    report = measure_rtsim(scene, controller, 30, ["--lockstep", "--transport", wire])
    return report["ticks"] / report["wall_time"]


def share_of_a_core(folder: Path, wire: str, spin: str) -> float:
    """Of rtsim's whole process at 1 kHz, in percent."""
    options = "--endpoint", "tcp://127.0.0.1:*", "--controller", PYTHON_HOLDER, "--transport", wire
    with running("run", guarded_g1(folder, 1000), *options, "--spin", spin) as process:
        time.sleep(3)
        return psutil.Process(process.pid).cpu_percent(3)


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cases", nargs="*", default=[*CASES, "lockstep", "core"], help="by default, all")
    parser.add_argument("--duration", type=float, default=5.0, help="seconds for each measurement")
    parser.add_argument("--rounds", type=count, default=3)
    arguments = parser.parse_args()
    rounds, timed = range(arguments.rounds), [case for case in arguments.cases if case in CASES]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        holders = {"Python": PYTHON_HOLDER, "C": c_holder(folder)}
        figures = [[real_time(folder, holders, case, arguments.duration) for case in timed] for _ in rounds]
        head = ["Round trip, µs", "ZeroMQ's floor, µs", "Ratio", "Late, %", "The floor's, %", "Overruns, %"]
        rows = []
        for case, each in zip(timed, np.transpose(figures, (1, 0, 2)) if timed else (), strict=True):
            rate, wire, client, more = CASES[case]
            medians = (f"{value:.2f}" for value in np.median(each[:, :6], axis=0))
            label = f"{client}, {wire}, {rate / 1000:g} kHz" + (more and f", `{more}`")
            rows.append([label, *medians, int(each[:, 6].sum()), f"{each[:, 7].sum():g} of {len(each)}"])
        print_table(["", *head, "Ticks lost", "Passed"], rows)
        if "lockstep" in arguments.cases:
            pairs = [(client, wire) for client in holders for wire in ("zmq", "memory")]
            rates = np.median(
                [[lockstep(folder, holders[c], wire) for c, wire in pairs] for _ in rounds], axis=0
            )
            print_table(
                ["Lockstep", "Ticks a second"],
                [[", ".join(p), f"{r:.0f}"] for p, r in zip(pairs, rates, strict=True)],
            )
        if "core" in arguments.cases:
            spins = "0.00015", "0"
            shares = [
                [wire, *(f"{share_of_a_core(folder, wire, spin):.0f}" for spin in spins)]
                for wire in ("zmq", "memory")
            ]
            print_table(["Share of a core at 1 kHz, %", *(f"--spin {spin}" for spin in spins)], shares)
