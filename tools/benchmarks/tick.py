"""What the tick around the physics costs for the G1, beside a step of that physics.

The ticks run back to back, with no system call. A compiled stand-in for the controller answers through shared
memory, from inside the step. It needs RTSIM_UNITREE.
"""

import argparse
import functools
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numba
import numpy as np
from measuring import parse_repeats, print_table
from numba.core.compiler import CompileResult
from wire_parts import LINK, guarded_g1

from rtsim.base import embedded
from rtsim.compiler.jit import EXACT_OPTIONS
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
SEGMENT = 200  # ticks between snapshots, where they are timed
PUSHES = '[[fault]]\nkind = "push"\nmagnitude = 5.0\nduration = 0.002\nmean_interval = 0.01'


SHARED = np.zeros(1024, np.int64)


@functools.cache
def answering(step: int) -> CompileResult:
    """What goes in the place of the physics: it answers the last frame, and calls the physics if given."""
    sensor, command = (SHARED[at:].ctypes.data for at in (memory.SENSOR_AT, COMMAND_AT))

    def answer(worlds, ticks):
        store_word(command + 8 * memory.COMMAND_SEQ, load_word(sensor + 8 * memory.SEQ))
        store_word(command, load_word(command) + 2)
        return step_physics(step, worlds, ticks) if step else 0

    kinds = numba_type(Array[int]), numba.int64
    return numba.njit(kinds, **EXACT_OPTIONS)(answer).overloads[kinds]


def run(
    scene: Path, *, steps: bool, record: Path | None = None, is_itemized: bool = False
) -> tuple[list[float], float]:
    """The µs of each call of the loop, which may be for one tick; and the median of the physics."""
    with embedded.collecting() as files, ExitStack() as stack:
        backend = SimulatedBackend(load_scene(scene), lambda: None)
        robot, physics, shared = backend.robots[0], backend.physics, SHARED
        shared[:] = 0
        rows = shared[COMMAND_AT + memory.ROWS :][: robot.drives.size].view(float).reshape(5, -1)
        rows[1], rows[3], rows[4], shared[COMMAND_AT + memory.GIVEN] = robot.readings.q, 500.0, 10.0, 31
        robot.drive(rows)
        backend.sim.step(0 if steps else 500)  # onto its feet
        if record:
            record.unlink(missing_ok=True)
        recorder = record and stack.enter_context(Recorder(RecordingSettings(record), backend, files))
        port, timing = stack.enter_context(Port(ANY_FREE_PORT)), Timing(TICKS * backend.dt, speed=1e6)
        loop = Loop(backend, [port], timing, SystemClock(), lambda loop: None, recorder=recorder)
        record_of, t = loop.sessions[0].record, loop.core.t
        stand_in = answering(physics.step * steps)
        t.plant.step = stand_in.library.get_pointer_to_function(stand_in.fndesc.llvm_func_name)
        fill(record_of.controller, number=1, period=1, is_open=True, has_commanded=True)
        fill(record_of.wire.memory, address=shared.ctypes.data, command_at=shared[COMMAND_AT:].ctypes.data)
        record_of.wire.socket = 0  # ZeroMQ refuses it at once
        loop.sessions[0]._peer = b"stand-in"
        loop.sessions[0].safety.offer(rows)
        t.next_tend, t.calls_each_tick, spans = np.inf, is_itemized, []
        if is_itemized:
            recorder._record.segment_ticks = SEGMENT
        while not t.end:
            start = time.perf_counter()
            loop.core.run()
            spans.append(1e6 * (time.perf_counter() - start))
            loop.attend()
        report = build_report(loop.run(), None, loop.statistics, {})
        assert report["commands"]["received"] > 0.5 * TICKS and loop.sessions[0].mode == "active"
        if recorder:
            recorder.finish(report)
            assert not report["recording"]["lost"]
    return spans, report["step_us"]["p50"]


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
                sum(run(guarded_g1(folder, 10_000, **keys), steps=False, record=record)[0]) / TICKS
                for _ in repeats
            )
            rows.append([label, f"{cost:.2f}", f"{cost / step:.2f}"])
        print_table(["The tick without physics", "Mean, µs", "Steps"], rows)

        scene = guarded_g1(folder, 10_000, robot=LINK, tables=PUSHES)
        spans = np.array([run(scene, steps=True, record=path, is_itemized=True)[0] for _ in repeats]).min(
            axis=0
        )
        faults = [each["tick"] for each in read(path).events if each["event"] == "fault"]
    kinds = {
        "Any": spans,
        "With a fault's start": spans[faults],
        "With a snapshot": spans[SEGMENT - 1 :: SEGMENT],
    }
    rows = [[label, f"{np.median(each):.1f}", f"{each[1:].max():.1f}"] for label, each in kinds.items()]
    print_table(["A whole tick with all of them, called from Python", "Median, µs", "Worst, µs"], rows)
