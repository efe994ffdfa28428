"""Measure the loop's timing beside a bare pyzmq echo and an empty loop at the same rate.

    python tools/benchmark.py loop humanoid
    python tools/benchmark.py loop scene.toml --controller "./my-controller" --duration 20 -- --priority 50

Without --controller, one that holds the first pose answers every tick. Options after `--` go to `rtsim run`.
"""

import argparse
import json
import multiprocessing
import select
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import zmq
from measuring import RTSIM, count, parse_with_rest, print_table
from wire_parts import PYTHON_HOLDER

from rtsim.tick.clock import SPIN_SECONDS

LOOPBACK = "tcp://127.0.0.1:*"
EVENTS, POLLIN, SNDMORE = map(int, (zmq.EVENTS, zmq.POLLIN, zmq.SNDMORE))  # pyzmq's enums are slow
ECHO_BYTES = 900  # about a sensor packet of 29 joints

Figures = dict[str, Any]


def measure_rtsim(scene: str, controller: str, duration: float, options: list[str]) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.json")
        run = [*RTSIM, "run", scene, "--endpoint", LOOPBACK, "--report", str(path)]
        run += ["--controller", controller, "--duration", str(duration), *options]
        result = subprocess.run(run, capture_output=True, text=True)
        report: Figures = json.loads(path.read_text()) if path.exists() else {}
    if report.get("end_reason") != "duration":
        sys.exit(result.stderr + result.stdout)
    for failure in report["failures"]:
        print(f"rtsim's run failed: {failure}")
    if report["commands"]["received"] < report["ticks"] / 2:
        print(
            "The controller did not answer every tick, so its late share is not comparable with the echo's."
        )
    return report


def echo(endpoint: str) -> None:
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.connect(endpoint)
        socket.send(b"")
        while packet := socket.recv():
            socket.send(packet)


def measure_echo(ticks: int, interval: float) -> Figures:
    """The floor: the same sockets and the same way of waiting, with no encoding, checks or physics."""
    with zmq.Context() as context, context.socket(zmq.ROUTER) as socket:
        socket.bind(LOOPBACK)
        endpoint = socket.get_string(zmq.LAST_ENDPOINT)
        process = multiprocessing.get_context("spawn").Process(target=echo, args=(endpoint,), daemon=True)
        process.start()
        peer, _ = socket.recv_multipart()
        descriptor, now = int(socket.get(zmq.FD)), time.perf_counter
        sent, lateness, round_trips = np.zeros(ticks), np.zeros(ticks), []
        answered, late, overruns = -1, 0, 0

        def read() -> None:
            nonlocal answered
            while socket.get(EVENTS) & POLLIN:
                socket.recv()
                answered = int.from_bytes(socket.recv()[:8], "little")
                round_trips.append(now() - sent[answered])

        start = now()
        for tick in range(ticks):
            deadline = start + (tick + 1) * interval
            sent[tick] = now()
            socket.send(peer, SNDMORE)
            socket.send(tick.to_bytes(ECHO_BYTES, "little"))
            overruns += now() > deadline
            while now() < deadline - SPIN_SECONDS:
                read()
                select.select([descriptor], [], [], max(0.0, deadline - SPIN_SECONDS - now()))
            while (woke := now()) < deadline:
                pass
            lateness[tick] = woke - deadline
            read()
            late += answered != tick
        wall_time = now() - start
        socket.send_multipart([peer, b""])
        process.join()
    return {
        "ticks": ticks,
        "wall_time": wall_time,
        "overruns": overruns,
        "lateness_us": percentiles(lateness),
        "round_trip_us": percentiles(np.array(round_trips)),
        "commands": {"late": late},
    }


def measure_empty(ticks: int, interval: float) -> Figures:
    """The floor of the clock: a loop that waits as rtsim's does, and does nothing else."""
    now, lateness = time.perf_counter, np.zeros(ticks)
    start = now()
    for tick in range(ticks):
        deadline = start + (tick + 1) * interval
        while (rest := deadline - SPIN_SECONDS - now()) > 0:
            select.select((), (), (), rest)
        while (woke := now()) < deadline:
            pass
        lateness[tick] = woke - deadline
    timing = {"overruns": int((lateness > interval).sum()), "lateness_us": percentiles(lateness)}
    return {"ticks": ticks, "wall_time": woke - start, **timing}


def percentiles(seconds: "np.typing.NDArray[np.float64]") -> dict[str, float]:
    values = np.percentile(seconds * 1e6, [50, 99, 99.9, 100])
    return dict(zip(("p50", "p99", "p999", "max"), values.tolist(), strict=True))


def rows(figures: Figures, duration: float) -> dict[str, float]:
    table = {
        "wall - simulated time, ms": (figures["wall_time"] - duration) * 1e3,
        "overruns, %": 100 * figures["overruns"] / figures["ticks"],
    }
    if "commands" in figures:
        table["late commands, %"] = 100 * figures["commands"]["late"] / figures["ticks"]
    for key, label in (("lateness_us", "lateness"), ("round_trip_us", "round trip")):
        table |= {f"{label} {rank}, µs": value for rank, value in figures.get(key, {}).items()}
    return table


def floors(rounds: int, scene: str, controller: str, duration: float, options: list[str]) -> None:
    """The three take turns, and each figure is the median of its rounds."""
    measured = []
    for _ in range(rounds):
        report = measure_rtsim(scene, controller, duration, options)
        pace = report["ticks"], report["sim_time"] / report["ticks"]
        measured.append(
            [rows(each, report["sim_time"]) for each in (report, measure_echo(*pace), measure_empty(*pace))]
        )
    columns = list(zip(*measured, strict=True))
    table = [
        [
            label,
            *(
                f"{np.median([each[label] for each in side]):.2f}" if label in side[0] else ""
                for side in columns
            ),
        ]
        for label in measured[0][0]
    ]
    print_table(["", "rtsim", "Bare echo", "Empty loop"], table)


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scene", nargs="?", default="humanoid")
    parser.add_argument("--controller", default=PYTHON_HOLDER)
    parser.add_argument("--duration", type=float, default=10.0, help="seconds for each measurement")
    parser.add_argument("--rounds", type=count, default=1, help="take turns this often, and print medians")
    arguments, options = parse_with_rest(parser)
    floors(arguments.rounds, arguments.scene, arguments.controller, arguments.duration, options)
