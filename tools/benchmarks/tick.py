"""What the tick around the physics costs for the G1, beside a step of that physics.

The ticks run back to back, with no system call. A compiled stand-in for the controller answers through shared
memory, from inside the step. It needs RTSIM_UNITREE.
"""

import argparse
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from measuring import parse_repeats, print_table
from wire_parts import LINK, guarded_g1

from rtsim.base import embedded
from rtsim.compiler.loading import stage_address
from rtsim.compiler.machine import load_word, store_word
from rtsim.compiler.records import Array, numba_type
from rtsim.protocol import memory
from rtsim.protocol.endpoints import ANY_FREE_PORT
from rtsim.recording import read
from rtsim.recording.settings import RecordingSettings
from rtsim.run.report import build_report
from rtsim.scene.loading import load_scene
from rtsim.server.loop import Loop
from rtsim.server.port import Port
from rtsim.server.recorder import Recorder
from rtsim.server.simulated import SimulatedBackend
from rtsim.tick.clock import SystemClock
from rtsim.tick.compiled.system import step_physics
from rtsim.tick.mirror import fill
from rtsim.tick.timing import Timing

TICKS, COMMAND_AT = 4000, 512  # so few that the recorder's ring holds them all
PUSHES = '[[fault]]\nkind = "push"\nmagnitude = 5.0\nduration = 0.002\nmean_interval = 0.01'


def answer(places, ticks):
    """In the place of the step: `places` has the shared memory, and the true step and its world, or zeros."""
    command = places[0] + 8 * COMMAND_AT
    store_word(command + 8 * memory.COMMAND_SEQ, load_word(places[0] + 8 * (memory.SENSOR_AT + memory.SEQ)))
    store_word(command, load_word(command) + 2)
    return 0 if not places[1] else step_physics(places[1], places[3:][places[2] :], ticks)


def run(scene: Path, *, steps: bool, record: Path | None = None) -> tuple[float, float]:
    """The mean µs of a tick, and the median of the physics in it."""
    with embedded.collecting() as files, ExitStack() as stack:
        backend = SimulatedBackend(load_scene(scene), lambda: None)
        robot, physics, shared = backend.robots[0], backend.physics, np.zeros(1024, np.int64)
        rows = shared[COMMAND_AT + memory.ROWS :][: robot.drives.size].view(float).reshape(5, -1)
        rows[1], rows[3], rows[4], shared[COMMAND_AT + memory.GIVEN] = robot.readings.q, 500.0, 10.0, 31
        robot.drive(rows)
        backend.sim.step(0 if steps else 500)  # onto its feet
        recorder = record and stack.enter_context(Recorder(RecordingSettings(record), backend, files))
        if recorder:
            recorder._record.segment_ticks = 200
        port, timing = stack.enter_context(Port(ANY_FREE_PORT)), Timing(TICKS * backend.dt, speed=1e6)
        loop = Loop(backend, [port], timing, SystemClock(), lambda loop: None, recorder=recorder)
        record_of, t = loop.sessions[0].record, loop.core.t
        places = np.array([shared.ctypes.data, physics.step * steps, 0, 0])
        places[2] = (physics.worlds.ctypes.data - places[3:].ctypes.data) // 8
        fill(t.plant, step=stage_address(answer, numba_type(Array[int]), numba_type(int)), worlds=places)
        fill(record_of.controller, number=1, period=1, is_open=True, has_commanded=True)
        fill(record_of.wire.memory, address=places[0], command_at=places[0] + 8 * COMMAND_AT)
        record_of.wire.socket = 0  # ZeroMQ refuses it at once
        loop.sessions[0].safety.offer(rows)
        t.next_tend, start = np.inf, time.perf_counter()
        while not loop.core.run():
            pass
        seconds = time.perf_counter() - start
        report = build_report(loop.run(), None, loop.statistics, {})
        assert report["commands"]["received"] > 0.5 * TICKS and loop.sessions[0].mode == "active"
        if recorder:
            recorder.finish(report)
    return 1e6 * seconds / TICKS, report["step_us"]["p50"]


def main(parser: argparse.ArgumentParser) -> None:
    repeats = range(parse_repeats(parser))
    with tempfile.TemporaryDirectory() as name:
        folder, path = Path(name), Path(name, "run.mcap")
        cases = {
            "Alone": ({"guarded": False}, None),
            "With limits and ten checks": ({}, None),
            "With the link too": ({"robot": LINK}, None),
            "With a recording too": ({"robot": LINK}, path),
        }
        step = min(run(guarded_g1(folder, 10_000), steps=True)[1] for _ in repeats)
        rows = [["One step of the physics", f"{step:.2f}", ""]]
        for label, (keys, record) in cases.items():
            cost = min(
                run(guarded_g1(folder, 10_000, **keys), steps=False, record=record)[0] for _ in repeats
            )
            rows.append([label, f"{cost:.2f}", f"{cost / step:.2f}"])
        print_table(["The tick without physics", "Mean, µs", "Steps"], rows)

        run(guarded_g1(folder, 10_000, robot=LINK, tables=PUSHES), steps=True, record=path)
        recording = read(path)
    spans = 1e6 * np.diff(recording.timing["wall_time"])  # from the start of each step to the next one's
    faults = [
        each["tick"] + 1 for each in recording.events if each["event"] == "fault" and each["tick"] < TICKS - 1
    ]
    kinds = {"Any": spans[1:], "With a fault's start": spans[faults], "With a snapshot": spans[200::200]}
    rows = [
        [label, f"{np.median(each):.1f}", f"{np.percentile(each, 90):.1f}"] for label, each in kinds.items()
    ]
    print_table(["A whole tick with all of them", "p50, µs", "p90, µs"], rows)
