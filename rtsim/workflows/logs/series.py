"""From columns that each have their own times and holes to a log."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtsim.base.arrays import Array
from rtsim.base.console import warn
from rtsim.base.errors import FileError
from rtsim.base.names import some
from rtsim.protocol.robot import COMMAND_ROWS
from rtsim.workflows.logs.log import GAP_PERIODS, GAP_SECONDS, VECTORS, Commands, Log

Key = tuple[str, str]  # a quantity such as "command.kp" or "imu.gyro", and its joint or component
_LATE = 1.0  # s
_CURE = "; --column NAME= leaves out a column, or a bag's joint"


class Series(NamedTuple):
    time: Array  # it never falls
    values: Array  # NaN where there is none

    def known(self) -> "Series":
        """Of values with one time stamp, the last."""
        kept = np.isfinite(self.values)
        time, values = (self.time, self.values) if kept.all() else (self.time[kept], self.values[kept])
        kept = np.diff(time, append=np.inf) > 0
        return Series(time, values) if kept.all() else Series(time[kept], values[kept])

    def covers(self, times: Array) -> NDArray[np.bool_]:
        """Which of these times lie in none of its gaps."""
        period = float(np.median(np.diff(self.time))) if len(self.time) > 1 else 0.0
        after = np.searchsorted(self.time, times - 1e-9)
        ends = np.concatenate([[self.time[0] - period], self.time, [self.time[-1] + period]])
        begin, end = ends[after], ends[after + 1]
        is_bridged = end - begin <= max(GAP_PERIODS * period, GAP_SECONDS)
        return np.asarray((is_bridged & (begin <= times) & (times <= end)) | (np.abs(end - times) < 1e-9))


def log_of(path: Path, columns: Mapping[Key, Series], wanted: Sequence[str] | None) -> Log:
    """On the times of the position that has the most. Of the joints, only the `wanted` ones are kept."""
    series = {key: known for key, each in columns.items() if len((known := each.known()).time)}
    found = [part for quantity, part in series if quantity == "q"]
    joints = found if wanted is None else [name for name in wanted if name in found]
    if found and not joints and wanted:
        raise FileError(f"{path}: its joints are {some(found)}, but the scene's are {some(wanted)}")
    if others := [name for name in found if name not in joints]:
        warn(f"{path}: left out, as the robot has no such driven joint: {some(others)}")
    clocks = [("q", name) for name in joints] or [("position", "x")]
    if clocks[0] not in series:
        raise FileError(f"{path}: it has no joint's position, and no position of a root")

    def parts_of(quantity: str, names: Sequence[str]) -> list[Series]:
        missing = [name for name in names if (quantity, name) not in series]
        if missing and len(missing) < len(names):
            raise FileError(f"{path}: it has {quantity} for some, but not for {some(missing)}{_CURE}")
        return [] if missing else [series[quantity, name] for name in names]

    measured = {key: parts_of(key, joints) for key in ("q", "tau")}
    measured |= {key: parts_of(key, list(names)) for key, names in VECTORS.items()}
    if all(("dq", name) in series for name in joints):
        measured["dq"] = parts_of("dq", joints)
    time = max((series[key].time for key in clocks), key=len)
    for part in (part for parts in measured.values() for part in parts):
        if len(part.time) != len(time) or part.time[0] != time[0]:
            time = time[part.covers(time)]
    if len(time) < 2:
        raise FileError(f"{path}: it has fewer than two rows with all its measurements")
    tables = {key: _table(key, parts, time) for key, parts in measured.items() if parts}
    return Log(
        path,
        joints,
        time - time[0],
        tables.pop("q", np.zeros((len(time), 0))),
        tables.pop("dq", None),
        tables.pop("tau", None),
        _commands(path, series, joints, time[0]),
        tables,
    )


def _table(quantity: str, parts: list[Series], time: Array) -> Array:
    if quantity.endswith("orientation") and len({len(part.time) for part in parts}) == 1:
        signs = continuous_signs(np.column_stack([part.values for part in parts]))
        parts = [Series(part.time, part.values * signs) for part in parts]
    table = np.empty((len(time), len(parts)))
    for column, part in enumerate(parts):
        table[:, column] = np.interp(time, *part)
    return table


def continuous_signs(quaternions: Array) -> Array:
    """q and -q are one rotation. With these signs, neighbours can be interpolated."""
    flips = np.einsum("ij,ij->i", quaternions[1:], quaternions[:-1]) < 0
    return np.concatenate([[1.0], np.cumprod(np.where(flips, -1.0, 1.0))])


def _commands(path: Path, series: Mapping[Key, Series], joints: list[str], start: float) -> Commands | None:
    """A gain that is needed but not given is NaN."""
    given = {
        (row, column): series[key]
        for row, name in enumerate(COMMAND_ROWS)
        for column, joint in enumerate(joints)
        if (key := (f"command.{name}", joint)) in series
    }
    if not given:
        return None
    time = np.zeros(0)
    for part in given.values():
        time = time if np.array_equal(time, part.time) else np.union1d(time, part.time)
    time = time[time >= max(part.time[0] for part in given.values())]  # an earlier one is not whole
    if time[0] > start + _LATE:
        warn(f"{path}: its commands are not all there before {time[0] - start:g} s")
    rows = np.zeros((len(time), len(COMMAND_ROWS), len(joints)))
    for (row, column), part in given.items():
        rows[:, row, column] = part.values[np.searchsorted(part.time, time, "right") - 1]
    for column, joint in enumerate(joints):
        has = {name for row, name in enumerate(COMMAND_ROWS) if (row, column) in given}
        if not has:
            raise FileError(f"{path}: it has commands for some joints, but none for {joint}{_CURE}")
        if "q" not in has and rows[:, 3, column].any():
            raise FileError(f"{path}: it has command.kp.{joint}, but no command.q.{joint}")
        if "q" in has and "kp" not in has:
            rows[:, 3, column] = np.nan
        if has & {"q", "dq"} and "kd" not in has:
            rows[:, 4, column] = np.nan
    return Commands(time - start, rows)
