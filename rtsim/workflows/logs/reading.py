"""Reading a log of any kind, and checking its units."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from rtsim.base.console import warn
from rtsim.base.errors import FileError
from rtsim.base.names import some
from rtsim.base.reading import other_case
from rtsim.mechanism.tree import Joint
from rtsim.scene.models import SceneModel
from rtsim.workflows.logs.bag import read_bag
from rtsim.workflows.logs.log import Log, LogOptions, resampled
from rtsim.workflows.logs.recorded import read_recorded
from rtsim.workflows.logs.table import read_table

LARGEST = 1e9
_DEGREES = 180 / math.pi
_BEYOND_LIMIT = 1.0  # rad; no real joint gets so far past its model's
_FASTEST = 300.0  # rad/s, for a joint with no limit


def kind_of(path: Path) -> str:
    """ "recording", "bag" or "table"."""
    try:
        if path.is_dir() or path.name == "metadata.yaml":
            return "bag"
        with path.open("rb") as file:
            head = file.read(64)
    except OSError as error:
        raise FileError(f"{path}: cannot read it: {error.strerror}{other_case(path)}") from None
    if head.startswith(b"\x89MCAP"):
        return "bag" if head[21:25] == b"ros2" else "recording"  # the profile, in the first record
    return "bag" if head.startswith((b"SQLite format 3", b"#ROSBAG")) else "table"


def read_log(path: Path, model: SceneModel | None = None, options: LogOptions | None = None) -> Log:
    """Raises FileError or UsageError, with the cause and the option that settles it.

    With a `model`, the log has those of its driven joints that the file has, in the model's order, and gains
    that the file lacks are its `hold_kp` and `hold_kd`. Without one, such gains are NaN.
    """
    options, kind = options or LogOptions(), kind_of(path)
    joints = None if model is None else model.joints[: model.visible]
    names = None if joints is None else [joint.name for joint in joints]
    if kind == "recording":
        log = read_recorded(path, names, options.robot, model.spec.name if model else None)
    else:
        log = read_bag(path, names, options) if kind == "bag" else read_table(path, joints, options)
    tables = {"q": log.q, "dq": log.dq, "tau": log.tau, **log.vectors}
    for name, table in tables.items():
        if table is not None and table.size and not -LARGEST <= table.min() <= table.max() <= LARGEST:
            raise FileError(f"{path}: its {name} has a value that is not within ±{LARGEST:g}")
        if name.endswith("orientation") and table is not None:
            if np.abs((sizes := np.linalg.norm(table, axis=1, keepdims=True)) - 1).max() > 0.1:
                raise FileError(f"{path}: its {name} is not a unit quaternion in every row")
            table /= sizes
    if log.dq is not None and not log.dq.any():  # as a driver leaves what it does not measure
        log = replace(log, dq=None)
    if kind != "recording":
        _check_speeds(log)
    if kind == "table" and options.angle_unit is None:
        _check_angles(log, joints or ())
    if model is not None:
        _fill_gains(log, model)
    return log


def _check_angles(log: Log, joints: Sequence[Joint]) -> None:
    known = {joint.name: joint for joint in joints}
    for column, name in enumerate(log.joints):
        joint, q = known.get(name), log.q[:, column]
        low, high = (joint.lower, joint.upper) if joint else (-2 * math.pi, 2 * math.pi)
        if q.min() < low - _BEYOND_LIMIT or q.max() > high + _BEYOND_LIMIT:
            cause = f"reaches {q[np.maximum(low - q, q - high).argmax()]:g}"
        elif (speed := np.quantile(np.abs(np.diff(q)), 0.9) / log.period) > _FASTEST:
            cause = f"moves by {speed:.0f} in a second"
        else:
            continue
        if joint and joint.kind == "prismatic":
            raise FileError(
                f"{log.path}: q.{name} {cause}; if that is in millimetres, add [mm] to its header"
            )
        raise FileError(
            f"{log.path}: q.{name} {cause}, so its angles may be in degrees; "
            "say which with --angle-unit deg or --angle-unit rad"
        )


def _check_speeds(log: Log) -> None:
    """Over a tenth of a second, the integral of dq must be about the change of q."""
    rows = max(log.stretches, key=lambda rows: rows.stop - rows.start)
    stride = max(min(round(0.1 / log.period), (rows.stop - rows.start) // 20), 1)
    for column, name in enumerate(log.joints if log.dq is not None else ()):
        assert log.dq is not None
        dq, time = log.dq[rows, column], log.time[rows]
        travel = np.concatenate([[0.0], np.cumsum((dq[1:] + dq[:-1]) / 2 * np.diff(time))])
        told, moved = np.diff(travel[::stride]), np.diff(log.q[rows, column][::stride])
        if len(moved) < 10 or (told @ moved) ** 2 <= 0.9 * (told @ told) * (moved @ moved):
            continue
        if not 0.5 < (ratio := told @ moved / (moved @ moved)) < 2:
            causes = {_DEGREES: "dq in degrees", 1 / _DEGREES: "q in degrees", 30 / math.pi: "dq in rpm"}
            causes |= {1e3: "the time in milliseconds", -1.0: "the sign of dq reversed"}
            likely = next((f"; is {text}?" for at, text in causes.items() if abs(ratio / at - 1) < 0.2), "")
            raise FileError(f"{log.path}: dq.{name} is {ratio:.3g} times the rate of q.{name}{likely}")


def _fill_gains(log: Log, model: SceneModel) -> None:
    if log.commands is None:
        return
    names = [joint.name for joint in model.joints]
    if model.family and model.family.position_only:  # its servos keep their own gains, whatever was sent
        rows = log.commands.rows
        rows[:, 1] = np.where(rows[:, 3] == 0, resampled(log.commands.time, log.time, log.q), rows[:, 1])
        rows[:, 0] = rows[:, 2] = 0.0
        rows[:, 3:] = [
            model.by_joint(key)[list(map(names.index, log.joints))] for key in ("hold_kp", "hold_kd")
        ]
    for row, key in ((3, "kp"), (4, "kd")):
        gains = log.commands.rows[:, row]
        if len(lacking := np.flatnonzero(np.isnan(gains[0]))):
            joints = [log.joints[column] for column in lacking]
            gains[:, lacking] = model.by_joint(f"hold_{key}")[[names.index(joint) for joint in joints]]
            warn(f"{log.path}: it has no command.{key} for {some(joints)}, so the scene's hold_{key} is used")
        if (gains < 0).any():
            raise FileError(f"{log.path}: its command.{key} is negative")
