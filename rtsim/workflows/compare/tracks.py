"""Two recordings of a robot, laid over each other joint by joint."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.errors import FileError, UsageError
from rtsim.base.names import some
from rtsim.protocol.manifest import TIMING, RobotFacts
from rtsim.recording.arrays import require_ticks, sensors_of
from rtsim.recording.reader import Reader

SIGNALS = ("q", "dq", "tau")
MAX_NUMBERS = 50_000_000  # of one recording


@dataclass(frozen=True)
class Track:
    """What a robot's joints read in one episode. `time` counts from its first command."""

    dt: float
    joints: list[str]
    time: Array
    signals: dict[str, Array]

    def at(self, times: Array, signal: str, joints: list[str]) -> Array:
        values = self.signals[signal]
        return np.column_stack([np.interp(times, self.time, values[:, self.joints.index(j)]) for j in joints])


def track_of(reader: Reader, robot: RobotFacts, duration: float | None) -> Track:
    """Of the first episode in the file."""
    require_ticks(reader)
    dt, pieces = reader.manifest.dt, list[dict[str, Any]]()
    episode, last, count = None, math.inf, 0
    for block in reader.blocks():
        table = sensors_of(block, robot) | block.table(TIMING)
        if episode is None and len(table["tick"]):
            episode, last = table["episode"][0], table["tick"][0] + (duration or math.inf) / dt + 1e-6
        kept = (table["episode"] == episode) & (table["tick"] <= last)
        pieces.append({key: table[key][kept] for key in ("tick", *SIGNALS)})
        count += len(SIGNALS) * pieces[-1]["q"].size
        if count > MAX_NUMBERS:
            seconds = MAX_NUMBERS // (len(SIGNALS) * len(robot.joints)) * dt
            raise UsageError(
                f"{reader.path} is too long to compare whole; give a --duration below {seconds:.0f}"
            )
        if not kept.all():
            break
    if episode is None:
        raise FileError(f"{reader.path}: the recording holds no tick")
    joined = {key: np.concatenate([piece.pop(key) for piece in pieces]) for key in ("tick", *SIGNALS)}
    return Track(dt, robot.joints, joined.pop("tick") * dt, joined)


def common_joints(a: Track, b: Track) -> list[str]:
    if not (joints := [name for name in a.joints if name in b.joints]):
        raise UsageError(f"they have no joint in common: {some(a.joints)}; against {some(b.joints)}")
    return joints


def best_shift(a: Track, b: Track) -> float:
    """How much later B is, by the least mean square error in q over at least half of the shorter."""
    from scipy.signal import correlate, correlation_lags

    dt, joints = min(a.dt, b.dt), common_joints(a, b)
    grids = [np.arange(each.time[0], each.time[-1] + dt / 2, dt) for each in (a, b)]
    x, y = (each.at(grid, "q", joints) for each, grid in zip((a, b), grids, strict=True))
    middle = x.mean(axis=0)
    x, y = np.nan_to_num(x - middle), np.nan_to_num(y - middle)
    every_x, every_y = np.ones(len(x)), np.ones(len(y))
    overlap = np.round(correlate(every_y, every_x))
    squares = correlate((y * y).sum(axis=1), every_x) + correlate(every_y, (x * x).sum(axis=1))
    for column in range(len(joints)):
        squares -= 2 * correlate(y[:, column], x[:, column])
    error = np.where(2 * overlap >= min(len(x), len(y)), squares / overlap, np.inf)
    shifts = correlation_lags(len(y), len(x)) * dt + b.time[0] - a.time[0]
    # A motion that repeats fits at every period, and stillness anywhere: of the near-best, the nearest wins.
    beside = np.pad(error, 1, constant_values=np.inf)
    is_dip = (error <= beside[:-2] + 1e-15) & (error <= beside[2:] + 1e-15)
    good = np.flatnonzero(is_dip & (error <= 1.2 * abs(error.min()) + 1e-3 * x.var(axis=0).sum() + 1e-15))
    return round(float(shifts[good[np.abs(shifts[good]).argmin()]]), 9)


@dataclass(frozen=True)
class Comparison:
    shift: float
    joints: list[str]
    time: Array  # A's
    a: dict[str, Array]
    b: dict[str, Array]

    def errors(self) -> dict[str, dict[str, dict[str, float]]]:
        """By joint and signal, of B less A: the root mean square, the largest size, and its time."""
        found: dict[str, dict[str, dict[str, float]]] = {joint: {} for joint in self.joints}
        for signal in SIGNALS:
            for joint, size in zip(self.joints, np.abs(self.b[signal] - self.a[signal]).T, strict=True):
                found[joint][signal] = {
                    "rms": float(np.sqrt(np.mean(size * size))),
                    "max": float(size.max()),
                    "time": float(self.time[size.argmax()]),
                }
        return found


def compare(a: Track, b: Track, shift: float) -> Comparison:
    """On the ticks of the one with the longer dt, so that it is the finer one that is interpolated."""
    joints, slack = common_joints(a, b), 1e-9
    time = a.time if a.dt >= b.dt else b.time - shift
    begin, end = max(a.time[0], b.time[0] - shift), min(a.time[-1], b.time[-1] - shift)
    time = time[(time >= begin - slack) & (time <= end + slack)]
    if not len(time):
        spans = " and ".join(f"{each.time[0]:g} to {each.time[-1]:g} s" for each in (a, b))
        raise UsageError(f"they cover {spans}, which a shift of {shift:g} s does not bring together")
    return Comparison(
        shift,
        joints,
        time,
        {signal: a.at(time, signal, joints) for signal in SIGNALS},
        {signal: b.at(time + shift, signal, joints) for signal in SIGNALS},
    )
