"""Two logs of a robot, laid over each other joint by joint."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtsim.base.arrays import Array
from rtsim.base.errors import FileError, UsageError
from rtsim.base.names import some
from rtsim.protocol.manifest import TIMING, RobotFacts
from rtsim.recording.arrays import require_ticks, sensors_of
from rtsim.recording.reader import Reader
from rtsim.workflows.logs.log import Log

SIGNALS = ("q", "dq", "tau")
MAX_NUMBERS = 50_000_000  # of one recording
_SLACK = 1e-9


@dataclass(frozen=True)
class Track:
    """What a robot's joints read in one episode. `time` counts from its first command or row."""

    dt: float
    joints: list[str]
    time: Array
    signals: dict[str, Array]  # a log may lack tau
    gaps: tuple[int, ...] = ()  # the rows that follow one

    def covers(self, times: Array) -> NDArray[np.bool_]:
        """Whether each is in none of its gaps."""
        before = np.searchsorted(self.time, times + _SLACK, "right")
        return ~np.isin(before, self.gaps) | (times - self.time[before - 1] <= _SLACK)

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


def track_of_log(log: Log, duration: float | None) -> Track:
    count = int(np.searchsorted(log.time, (duration or math.inf) + _SLACK, "right"))
    if max(count, log.time[count - 1] / log.period) * len(SIGNALS) * len(log.joints) > MAX_NUMBERS:
        seconds = MAX_NUMBERS // (len(SIGNALS) * len(log.joints)) * log.period
        raise UsageError(f"{log.path} is too long to compare whole; give a --duration below {seconds:.0f}")
    signals = {"q": log.q, "dq": log.speeds(), "tau": log.tau}
    kept = {key: values[:count] for key, values in signals.items() if values is not None}
    gaps = tuple(rows.start for rows in log.stretches[1:])
    return Track(log.period, log.joints, log.time[:count], kept, gaps)


def common_joints(a: Track, b: Track) -> list[str]:
    if not (joints := [name for name in a.joints if name in b.joints]):
        raise UsageError(f"they have no joint in common: {some(a.joints)}; against {some(b.joints)}")
    return joints


def best_shift(a: Track, b: Track) -> float:
    """How much later B is, by the least mean square error in q over at least half of the shorter."""
    from scipy.signal import correlate, correlation_lags

    joints = common_joints(a, b)
    longest = max(each.time[-1] - each.time[0] for each in (a, b))
    dt = max(min(a.dt, b.dt), len(joints) * longest / MAX_NUMBERS)
    grids = [np.arange(each.time[0], each.time[-1] + dt / 2, dt) for each in (a, b)]
    x, y = (each.at(grid, "q", joints) for each, grid in zip((a, b), grids, strict=True))
    middle = x.mean(axis=0)
    every_x, every_y = (1.0 * each.covers(grid) for each, grid in zip((a, b), grids, strict=True))
    x, y = np.nan_to_num(x - middle) * every_x[:, None], np.nan_to_num(y - middle) * every_y[:, None]
    overlap = np.round(correlate(every_y, every_x))
    squares = correlate((y * y).sum(axis=1), every_x) + correlate(every_y, (x * x).sum(axis=1))
    for column in range(len(joints)):
        squares -= 2 * correlate(y[:, column], x[:, column])
    enough = min(every_x.sum(), every_y.sum(), 2 * overlap.max())
    error = np.where(2 * overlap >= enough, squares / np.maximum(overlap, 1), np.inf)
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
        for signal in self.a:
            for joint, size in zip(self.joints, np.abs(self.b[signal] - self.a[signal]).T, strict=True):
                found[joint][signal] = {
                    "rms": float(np.sqrt(np.mean(size * size))),
                    "max": float(size.max()),
                    "time": float(self.time[size.argmax()]),
                }
        return found


def compare(a: Track, b: Track, shift: float) -> Comparison:
    """On the ticks of the one with the longer dt, so that it is the finer one that is interpolated."""
    joints, signals = common_joints(a, b), [key for key in a.signals if key in b.signals]
    time = a.time if a.dt >= b.dt else b.time - shift
    begin, end = max(a.time[0], b.time[0] - shift), min(a.time[-1], b.time[-1] - shift)
    time = time[(time >= begin - _SLACK) & (time <= end + _SLACK)]
    time = time[a.covers(time) & b.covers(time + shift)]
    if not len(time):
        spans = " and ".join(f"{each.time[0]:g} to {each.time[-1]:g} s" for each in (a, b))
        raise UsageError(f"they cover {spans}, which a shift of {shift:g} s does not bring together")
    return Comparison(
        shift,
        joints,
        time,
        {signal: a.at(time, signal, joints) for signal in signals},
        {signal: b.at(time + shift, signal, joints) for signal in signals},
    )
