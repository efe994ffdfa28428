"""A recording as moments, in any order. Only a few of its chunks are in memory at once."""

import bisect
import functools
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from rtsim.base.arrays import Named
from rtsim.base.errors import FileError
from rtsim.protocol.manifest import CONTACTS, EVENTS, MODES, TIMING
from rtsim.protocol.robot import Readings
from rtsim.recording.arrays import require_ticks, sensors_of
from rtsim.recording.reader import Block, Reader
from rtsim.view.moment import GROUND, Contacts, LoopHealth, Moment, RobotMoment
from rtsim.view.skeleton import Poses, rotations
from rtsim.view.world import PosedScene

SLIDING = 0.01  # m/s

_CACHED_CHUNKS = 4
_INSTANT = 1e-6  # s, for velocities by difference
_OF_ROOTS = ("position", "orientation", "velocity", "angular_velocity")


def _contacts(world: PosedScene, state: Named, poses: Poses, table: Named) -> Contacts:
    """A recording does not say which points slide, but its velocities do."""
    roots, at, force = world.skeleton.roots, table["position"].astype(float), table["force"].astype(float)
    link, on_ground = roots[table["model"]] + table["link"], table["other_model"] < 0
    other = np.where(on_ground, GROUND, roots[table["other_model"]] + table["other_link"])
    later = world.skeleton.poses(
        state["position"] + state["velocity"] * _INSTANT,
        Rotation.from_rotvec(state["angular_velocity"] * _INSTANT).as_matrix() @ poses.rotation[roots],
        state["q"] + state["dq"] * _INSTANT,
    )
    own, others = (later.place(links, poses.within(links, at)) for links in (link, other))
    slip = (own - np.where(on_ground[:, None], at, others)) / _INSTANT
    # Along the force, a point may be closing its last gap.
    slides = np.linalg.norm(np.cross(slip, force), axis=1) > SLIDING * np.linalg.norm(force, axis=1)
    return Contacts(link, other, at, force, slides)


class _Chunk:
    def __init__(self, world: PosedScene, block: Block) -> None:
        self._world, self._timing = world, block.table(TIMING)
        self.indices = self._timing["index"]
        self._sensors = [sensors_of(block, robot) for robot in world.manifest.robots]
        self._state: Named = {}
        if states := list(block.states().values()):
            self._state = {key: np.stack([state[key] for state in states], axis=1) for key in _OF_ROOTS}
            self._state |= {key: np.hstack([state[key] for state in states]) for key in ("q", "dq")}
            self._contacts = block.table(CONTACTS)

    def moment(self, index: int, success: float | None) -> Moment:
        """Its arrays are copies, so that a plot's moments do not keep whole chunks alive."""
        world, timing, dt = self._world, self._timing, self._world.manifest.dt
        row = max(int(np.searchsorted(self.indices, index, "right")) - 1, 0)
        robots = [
            RobotMoment(
                MODES[table["mode"][row]], "", {key: table[key][row].copy() for key in Readings._fields}
            )
            for table in self._sensors
        ]
        wall_time = float(timing["wall_time"][-1] - timing["wall_time"][0])
        factor = int(self.indices[-1] - self.indices[0]) * dt / wall_time if wall_time > 0 else None
        health = LoopHealth(
            factor, float(timing["lateness"][row]), None, int(timing["overruns"][row]), success
        )
        index = int(self.indices[row])
        common = int(timing["tick"][row]) * dt, int(timing["episode"][row]), health, robots
        if not self._state:
            return Moment(*common, world.sensed(robots))
        state = {key: column[row].copy() for key, column in self._state.items()}
        poses = world.skeleton.poses(state["position"], rotations(state["orientation"]), state["q"])
        first, end = np.searchsorted(self._contacts["index"], (index, index + 1))
        table = {key: column[first:end] for key, column in self._contacts.items()}
        return Moment(*common, poses, state, _contacts(world, state, poses, table))


class Timeline:
    """Gives the moment at any `index` of a recording, which is the tick counted over all episodes."""

    def __init__(self, reader: Reader, world: PosedScene) -> None:
        require_ticks(reader)
        self._reader, self._world, self._places = reader, world, reader.chunks()
        self._chunk = functools.lru_cache(_CACHED_CHUNKS)(self._read)
        numbers = range(len(self._places))
        self._first_full = next((number for number in numbers if len(self._chunk(number).indices)), -1)
        if self._first_full < 0:
            raise FileError(f"{reader.path}: the recording holds no tick")
        self.first = int(self._chunk(self._first_full).indices[0])
        self.last = int(self._holding(max(place.last for place in self._places)).indices[-1])
        with reader.explaining():
            self._success = self._command_success()

    def _read(self, number: int) -> _Chunk:
        return _Chunk(self._world, self._reader.block_at(self._places[number]))

    def _holding(self, index: int) -> _Chunk:
        """In a gap, the chunk before it."""
        number = bisect.bisect_right(self._places, index, key=lambda place: place.first) - 1
        while number > self._first_full and not (self._chunk(number).indices[:1] <= index).any():
            number -= 1
        return self._chunk(max(number, self._first_full))

    def _command_success(self) -> float | None:
        """Of the whole run, from the report at its end."""
        for _, event in self._reader.block_at(self._places[-1]).documents(EVENTS, dict[str, Any]):
            if event["event"] == "end" and (commands := event["report"]["commands"])["received"]:
                missed = commands["late"] + commands["rejected"]
                return float(commands["received"] / (commands["received"] + missed))
        return None

    def at(self, index: int) -> Moment:
        """The moment at this index, or the last one before it if ticks were lost there."""
        with self._reader.explaining():
            return self._holding(index).moment(index, self._success)
