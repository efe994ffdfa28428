"""A real robot's commands played into the simulator, and the two held against each other."""

import math
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from rtsim.base.arrays import Array
from rtsim.base.console import note_compiling, say, warn, warnings_so_far
from rtsim.base.errors import DivergenceError, FileError, UsageError
from rtsim.base.names import some
from rtsim.protocol.robot import COMMAND_ROWS
from rtsim.run.files import each_by_itself, write_report
from rtsim.scene.builtin import find_scene
from rtsim.scene.choosing import chosen_robot
from rtsim.scene.family import cycle_of
from rtsim.scene.loading import load_scene
from rtsim.scene.models import Scene, SceneModel
from rtsim.scene.schema import RobotSpec
from rtsim.scene.units import Units
from rtsim.sim.model import Model
from rtsim.sim.simulation import Simulation
from rtsim.workflows.compare.showing import table_lines, write_page
from rtsim.workflows.compare.tracks import Comparison
from rtsim.workflows.fit.dynamics import Chain
from rtsim.workflows.fit.root import has_pose, imu_of, root_states
from rtsim.workflows.logs.log import Commands, Log, LogOptions
from rtsim.workflows.logs.reading import read_log

METRES_PER_RADIAN = 0.1  # of the tolerance, for a joint that slides
_SMOOTHING = 0.02  # s on each side of a start, for a log without speeds
_TAU, _Q, _KP, _KD = (COMMAND_ROWS.index(row) for row in ("tau", "q", "kp", "kd"))


class _Player:
    def __init__(self, scene: Scene, model: SceneModel, log: Log) -> None:
        assert isinstance(model.spec, RobotSpec)
        self._log, self._speeds = log, log.speeds()
        if scene.spec.fault:
            warn("the scene's faults are left out, since the log's robot did not have them")
        self._sim = Simulation(
            replace(scene, spec=structs.replace(scene.spec, fault=[])),
            note_compiling,
        )
        self._robot: Model = self._sim[model.spec.name]
        self._fresh = self._sim.snapshot()
        names = self._robot.joint_names
        self._columns = [names.index(joint) for joint in log.joints]
        if lacking := [name for name in names if name not in log.joints]:
            warn(f"{log.path} lacks these joints, which are held in the scene's pose: {some(lacking)}")
        self._command = np.zeros((len(COMMAND_ROWS), len(names)))
        self._command[_Q] = self._robot.q
        self._command[_KP:] = [model.by_joint(key)[: len(names)] for key in ("hold_kp", "hold_kd")]
        self._chain = Chain(model, log.joints)
        # An IMU tells the root's height only of a robot that is on the ground.
        is_grounded = model.spec.gantry is None and scene.spec.ground is not None
        tells_root = has_pose(log) or (is_grounded and imu_of(self._chain, log) is not None)
        self._places_root = model.mechanism.floats and tells_root
        if model.mechanism.floats and not tells_root:
            warn(f"{log.path} lacks the root's place, so the robot starts where the scene puts it")
        self._delay = model.spec.link.sensor.delay + model.spec.link.command.delay + (cycle_of(model) or 0.0)
        self._hangs = model.spec.gantry is not None
        self._commands = log.commands or self._torques_as_commands()

    def _torques_as_commands(self) -> Commands:
        log = self._log
        if log.tau is None:
            raise FileError(f"{log.path}: it has neither commands nor torques, so there is nothing to play")
        warn(f"{log.path} has no commands, so its torques are played, with no feedback; try --window 0.2")
        rows = np.zeros((len(log.time) - 1, len(COMMAND_ROWS), len(log.joints)))
        rows[:, _TAU], self._delay = log.tau[1:], 0.0  # a row has the torque that led to it
        return Commands(log.time[:-1], rows)

    def _speed_at(self, row: int) -> Array:
        """The difference of two rows would carry their noise into all that follows."""
        log, reach = self._log, max(round(_SMOOTHING / self._log.period), 3)
        stretch = next(rows for rows in log.stretches if row < rows.stop)
        near = slice(max(row - reach, stretch.start), min(row + reach + 1, stretch.stop))
        if log.dq is not None or near.stop - near.start < 4:
            return np.array(self._speeds[row])
        return np.array(np.polynomial.polynomial.polyfit(log.time[near] - log.time[row], log.q[near], 2)[1])

    def _place(self, row: int) -> None:
        robot, log = self._robot, self._log
        if row in log.restarts:
            self._sim.restore(self._fresh)
        if self._hangs:  # a gantry's moves go on through what is not played
            began = log.time[max(each for each in (0, *log.restarts) if each <= row)]
            self._sim.step(max(round((log.time[row] - began - self._sim.time) / self._sim.dt), 0))
        q, dq = robot.q, robot.dq
        q[self._columns], dq[self._columns] = log.q[row], self._speed_at(row)
        robot.q, robot.dq = q, dq
        if self._places_root:
            first = min(row, len(log.time) - 2)
            rows = slice(first, first + 2)
            states = root_states(self._chain, log, rows, self._speeds[rows])
            if not has_pose(log):
                states["position"][:, :2] = robot.position[:2]
            for key, values in states.items():
                setattr(robot, key, values[row - first])

    def play(self, rows: range, out: Array) -> int:
        """From the state of the first row. Fill in q, dq and tau, and return how many rows were reached."""
        sim, robot, log, dt = self._sim, self._robot, self._log, self._sim.dt
        self._place(rows[0])
        times = log.time[rows.start : rows.stop]
        ticks = np.rint((times - times[0]) / dt).astype(int)
        # Each acts from the tick that is nearest to its arrival, and the first from the start.
        arrivals = np.ceil((self._commands.time + self._delay - times[0]) / dt - 0.5 - 1e-6)
        newest = max(int(np.searchsorted(arrivals, 0, "right")) - 1, 0)
        tick, in_force = 0, -1
        out[:, 0] = (
            log.q[rows[0]],
            self._speeds[rows[0]],
            0.0 * log.q[0] if log.tau is None else log.tau[rows[0]],
        )
        for row, due in enumerate(ticks[1:].tolist(), 1):
            while tick < due:
                while newest + 1 < len(arrivals) and arrivals[newest + 1] <= tick:
                    newest += 1
                if newest != in_force:
                    self._command[:, self._columns], in_force = self._commands.rows[newest], newest
                    robot._drive(self._command)
                until = min(due, int(arrivals[newest + 1])) if newest + 1 < len(arrivals) else due
                try:
                    sim.step(until - tick)
                except DivergenceError:
                    return row
                tick = until
            q, dq = robot.encoders()
            ahead = times[row] - times[0] - due * dt
            out[:, row] = np.array([q + ahead * dq, dq, robot.measured_tau])[:, self._columns]
        return len(rows)


def _pieces(log: Log, start: float | None, end: float | None, window: float | None) -> list[range]:
    first = max(int(np.searchsorted(log.time, (start or 0.0) - 1e-9)), log.first_commanded)
    stop = int(np.searchsorted(log.time, (math.inf if end is None else end) + 1e-9))
    extent = f"lasts {log.time[-1]:g} s"
    if log.first_commanded:
        extent += f", with commands from {log.time[log.first_commanded]:g} s"
    if stop - first < 2:
        raise UsageError(f"{log.path} {extent}, and has fewer than two rows in that span")
    cuts = {first, stop, *(rows.start for rows in log.stretches if first < rows.start < stop)}
    if window is not None:
        if window < 2 * log.period:
            raise UsageError(f"--window must span two of the log's rows, which are {log.period:g} s apart")
        numbers = (log.time[first:stop] - log.time[first] + 1e-9) // window
        cuts |= set((first + 1 + np.flatnonzero(np.diff(numbers))).tolist())
    return [range(*ends) for ends in pairwise(sorted(cuts))]


def _partings(result: Comparison, model: SceneModel, tolerance: float) -> list[dict[str, Any]]:
    """When each joint's position first differs by more than the tolerance, the earliest first."""
    slides = {joint.name for joint in model.joints if joint.kind == "prismatic"}
    found = []
    for joint, real, simulated in zip(result.joints, result.a["q"].T, result.b["q"].T, strict=True):
        is_apart = abs(simulated - real) > tolerance * (METRES_PER_RADIAN if joint in slides else 1.0)
        if is_apart[row := int(is_apart.argmax())]:
            values = {"time": result.time[row], "logged": real[row], "simulated": simulated[row]}
            found.append({"joint": joint} | {key: float(value) for key, value in values.items()})
    return sorted(found, key=lambda each: each["time"])


def play_log(
    path: Path,
    scene_name: str,
    options: LogOptions,
    span: tuple[float | None, float | None],
    window: float | None,
    tolerance: float,
    report: Path | None,
    page: Path | None,
) -> bool:
    """Return whether the two stayed together."""
    scene = load_scene(find_scene(scene_name))
    model = chosen_robot(scene, options.robot)
    log = read_log(path, model, options)
    if not log.joints:
        raise FileError(f"{path}: it has none of the joints of {model.spec.name}")
    pieces, player = _pieces(log, *span, window), _Player(scene, model, log)
    first, failures = pieces[0].start, []
    simulated, stop = np.zeros((3, pieces[-1].stop - first, len(log.joints))), first
    for piece in pieces:
        stop = piece.start + player.play(piece, simulated[:, piece.start - first :])
        if stop < piece.stop:
            failures.append(f"the simulation blew up at {log.time[stop]:.6g} s")
            break
    signals = {"q": log.q, "dq": log.speeds(), "tau": log.tau}
    logged = {key: values[first:stop] for key, values in signals.items() if values is not None}
    played = dict(zip(logged, simulated[:, : stop - first], strict=False))
    result = Comparison(0.0, log.joints, log.time[first:stop], logged, played)

    partings, begin, end = _partings(result, model, tolerance), float(result.time[0]), float(result.time[-1])
    failures += [
        f"{each['joint']} parts at {each['time']:.6g} s: {each['logged']:.4g} in the log, "
        f"{each['simulated']:.4g} in the simulator"
        for each in partings
    ]
    remarks = [f"Errors of the simulator against {path}, from {begin:.3f} to {end:.3f} s."]
    if len(pieces) > 1:
        remarks.append(f"The simulator started again from the log's state {len(pieces) - 1} times.")
    verdict = (
        [f"FAILED: the two part by more than {tolerance:g} rad", *(f"  - {each}" for each in failures)]
        if failures
        else [f"PASSED: every joint stays within {tolerance:g} rad of the log"]
    )
    unit_of = partial(Units(scene).of_joint, model.spec.name)
    say("\n".join([*remarks, *table_lines(result, unit_of), *verdict]))
    with each_by_itself() as attempt:
        if report is not None:
            facts = {"passed": not failures, "failures": failures, "warnings": warnings_so_far()}
            facts |= {"start": begin, "end": end, "parted": partings, "joints": result.errors()}
            attempt(write_report, facts, report)
        if page is not None:
            title, labels = "A log, played in the simulator", ("log", "simulator")
            attempt(write_page, result, unit_of, title, labels, remarks, page, [verdict[0], *failures])
    return not failures
