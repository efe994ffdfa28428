"""A recording as NumPy arrays."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rtsim.base.arrays import Array, Named
from rtsim.base.errors import FileError
from rtsim.base.names import one_of
from rtsim.protocol.manifest import CONTACTS, EVENTS, INTERACTIONS, MODES, TIMING, RobotFacts
from rtsim.protocol.robot import COMMAND_ROWS, Readings
from rtsim.recording.reader import Block, Reader

_ROUNDING = 1e-6  # ticks


@dataclass(frozen=True, repr=False)
class Recording:
    """A recorded run, as `read` returns it. docs/recording.md lists the columns.

    A table is a dict of arrays, with a row for each entry of its `time`. `sensors` and `commands` have a
    table for each robot, and `state` has one for each robot and object. `joints` names the columns of the
    arrays by joint, with a robot's driven joints first, and `links` names the indices in `contacts`.
    """

    dt: float
    joints: dict[str, list[str]]
    links: dict[str, list[str]]
    sensors: dict[str, Named]
    commands: dict[str, Named]
    state: dict[str, Named]
    contacts: Named
    timing: Named
    events: list[dict[str, Any]]
    interactions: list[dict[str, Any]]
    _spans: dict[str, dict[str, slice]]

    def sensor(self, robot: str, name: str) -> Array:
        """The readings of one sensor of any kind, with a row for each entry of `sensors[robot]["time"]`."""
        spans = self._spans[one_of("robot", robot, list(self._spans))]
        readings: Array = self.sensors[robot]["sensors"][:, spans[one_of("sensor", name, list(spans))]]
        return readings


def sensors_of(block: Block, robot: RobotFacts) -> Named:
    """A file has a column for each kind of sensor. `sensors` joins them, as a packet does."""
    table = _completed(block.table(robot.topic("sensors")), Readings._fields)
    with block.explaining():
        return table | {"sensors": np.hstack([table[group] for group in robot.sensors.groups()])}


def commands_of(block: Block, robot: RobotFacts, topic: str = "commands") -> Named:
    """Or the "overruled" ones."""
    return _completed(block.table(robot.topic(topic)), COMMAND_ROWS)


def _completed(table: Named, keys: tuple[str, ...]) -> Named:
    """Add an empty column for each of `keys` that the messages lack, as for a robot with no IMU."""
    return table | {key: np.zeros((len(table["index"]), 0)) for key in keys if key not in table}


def require_ticks(reader: Reader) -> None:
    if TIMING not in reader.codecs:
        raise FileError(f"{reader.path}: the recording holds no tick")


def read(path: str | os.PathLike[str], start: float = -math.inf, end: float = math.inf) -> Recording:
    """Read a recording into NumPy arrays, or only its part from `start` to `end` seconds.

    Times are simulated, and run on through all episodes. A file that was cut short is read as far as it goes,
    and a damaged one raises rtsim.Error.
    """
    reader = Reader(Path(path))
    require_ticks(reader)
    manifest, dt = reader.manifest, reader.manifest.dt
    pieces: dict[tuple[str, str], list[Named]] = {}
    documents: dict[str, list[dict[str, Any]]] = {EVENTS: [], INTERACTIONS: []}

    def gather(block: Block) -> None:
        tables = {("state", name): table for name, table in block.states().items()}
        for robot in manifest.robots:
            tables["sensors", robot.name] = sensors_of(block, robot)
            tables["commands", robot.name] = commands_of(block, robot)
        tables |= {(topic, ""): block.table(topic) for topic in (TIMING, CONTACTS) if topic in reader.codecs}
        for key, table in tables.items():
            pieces.setdefault(key, []).append(table)
        for topic, found in documents.items():
            found.extend(each | {"time": tick * dt} for tick, each in block.documents(topic, dict[str, Any]))

    gather(Block(reader))  # so that an empty span still has every column
    for block in reader.blocks(start / dt - _ROUNDING, end / dt + _ROUNDING):
        gather(block)
    joined: dict[str, dict[str, Named]] = {"sensors": {}, "commands": {}, "state": {}, CONTACTS: {"": {}}}
    with reader.explaining():
        for (kind, name), tables in pieces.items():
            table = {key: np.concatenate([each.pop(key) for each in tables]) for key in list(tables[0])}
            if kind == "sensors":
                table["mode"] = np.array(MODES)[table["mode"]]
            joined.setdefault(kind, {})[name] = {"time": table.pop("index") * dt} | table
    return Recording(
        dt,
        {each.name: each.joints for each in manifest.robots}
        | {each.name: each.joints for each in manifest.models},
        {model.name: model.links for model in manifest.models},
        joined["sensors"],
        joined["commands"],
        joined["state"],
        joined[CONTACTS][""],
        joined[TIMING][""],
        documents[EVENTS],
        documents[INTERACTIONS],
        {
            each.name: {name: row.span for name, row in each.sensors.by_name().items()}
            for each in manifest.robots
        },
    )
