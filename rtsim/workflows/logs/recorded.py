"""One of rtsim's own recordings as a log."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.errors import FileError
from rtsim.base.names import some
from rtsim.protocol.manifest import TIMING
from rtsim.protocol.robot import COMMAND_ROWS
from rtsim.recording.arrays import commands_of, require_ticks, sensors_of
from rtsim.recording.reader import Reader, choose_robot
from rtsim.workflows.logs.log import MAX_NUMBERS, Commands, Log
from rtsim.workflows.logs.series import continuous_signs

_ROOT = ("position", "orientation", "velocity", "angular_velocity")
_IMU = {"imu.orientation": slice(0, 4), "imu.gyro": slice(4, 7), "imu.accel": slice(7, 10)}


def read_recorded(path: Path, wanted: Sequence[str] | None, name: str | None, hint: str | None) -> Log:
    """Of the robot `name`; else of the robot or object `hint`, if it has that, or of its only robot."""
    reader = Reader(path)
    require_ticks(reader)
    robots, models = (
        [each.name for each in kind] for kind in (reader.manifest.robots, reader.manifest.models)
    )
    if name is None or (name == hint and name not in robots and len(robots) == 1):
        name = hint if hint in (*robots, *models) else None  # a real robot may not go by its model's name
    robot = None if name in models and name not in robots else choose_robot(reader, name)
    name, found = (robot.name, robot.joints) if robot else (name, [])
    joints = found if wanted is None else [joint for joint in wanted if joint in found]
    if wanted and not joints:
        raise FileError(f"{path}: its joints are {some(found) or 'none'}, but the scene's are {some(wanted)}")
    chosen, pieces, count = [found.index(joint) for joint in joints], defaultdict[str, list[Array]](list), 0
    for block in reader.blocks():
        timing = block.table(TIMING)
        tables = {key: timing[key] for key in ("index", "episode")}
        if robot is not None:
            sensors, sent = sensors_of(block, robot), commands_of(block, robot)
            tables |= {key: sensors[key][:, chosen] for key in ("q", "dq", "tau")} | {"seq": sensors["seq"]}
            tables |= {key: sensors["imu"][:, span].copy() for key, span in _IMU.items() if robot.imus}
            tables |= {"acted": sent["index"], "answered": sent["seq"]}
            tables["commands"] = np.stack([sent[key][:, chosen] for key in COMMAND_ROWS], axis=1)
        if name in models:
            state = block.states()[str(name)]
            tables |= {key: state[key] for key in _ROOT}
        for key, table in tables.items():
            pieces[key].append(table.copy())  # a view would keep the whole block
        if (count := count + sum(table.size for table in tables.values())) > MAX_NUMBERS:
            raise FileError(f"{path}: it has more than the limit of {MAX_NUMBERS:,} numbers")
    whole = {key: np.concatenate(pieces.pop(key)) for key in list(pieces)}
    if len(index := whole.get("index", np.zeros(0))) < 2:
        raise FileError(f"{path}: the recording holds fewer than two ticks")
    dt, commands = reader.manifest.dt, None
    if len(whole.get("acted", ())):
        commands = Commands((whole["acted"] - _latency(whole) - index[0]) * dt, whole["commands"])
    vectors = {key: whole[key] for key in (*_ROOT, *_IMU) if key in whole}
    for key in vectors.keys() & {"orientation", "imu.orientation"}:
        vectors[key] *= continuous_signs(vectors[key])[:, None]
    q = whole.get("q", np.zeros((len(index), 0)))
    restarts = tuple((np.flatnonzero(np.diff(whole["episode"])) + 1).tolist())
    time = (index - index[0]) * dt
    return Log(path, joints, time, q, whole.get("dq"), whole.get("tau"), commands, vectors, restarts)


def _latency(whole: dict[str, Array]) -> float:
    """The ticks from a packet to the step that a prompt answer drove.

    A recording has when each command acted. Less this, a late one stays late, and the rest is the delay.
    """
    rows = np.minimum(np.searchsorted(whole["seq"], whole["answered"]), len(whole["seq"]) - 1)
    ticks = (whole["acted"] - whole["index"][rows])[whole["seq"][rows] == whole["answered"]]
    return max(float(np.quantile(ticks, 0.1, method="lower")), 0.0) if len(ticks) else 0.0
