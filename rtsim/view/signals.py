"""What can be plotted. The names are those of a scene's checks."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from rtsim.base.arrays import Array
from rtsim.protocol.manifest import RobotFacts
from rtsim.protocol.sensors import INPUT, MOTORS, OUTPUT
from rtsim.scene.signals import Signal, quantities_of
from rtsim.view.moment import Moment
from rtsim.view.skeleton import rotations
from rtsim.view.world import PosedScene

Read = Callable[[Moment], float]
TIMING = "timing"


class Plottable(NamedTuple):
    read: Read
    unit: str


def _joint(key: str, index: int, moment: Moment) -> float:
    return float(moment.joints[key][index])


def _position(link: int, axis: int, moment: Moment) -> float:
    return float(moment.poses.position[link, axis])


def _tilt(rotation: Array) -> float:
    return math.acos(np.clip(rotation[2, 2], -1.0, 1.0))


def _root_tilt(link: int, moment: Moment) -> float:
    return _tilt(moment.poses.rotation[link])


def _sensed_tilt(robot: int, span: slice, moment: Moment) -> float:
    quaternion = moment.robots[robot].readings["sensors"][span]
    return _tilt(rotations(quaternion)) if 0 < np.linalg.norm(quaternion) < math.inf else math.nan


def _contact_force(first: int, end: int, axis: int, moment: Moment) -> float:
    return float(moment.contacts.sides(first, end) @ moment.contacts.force[:, axis])


def _reading(robot: int, key: str, index: int, moment: Moment) -> float:
    return float(moment.robots[robot].readings[key][index])


def _health(key: str, moment: Moment) -> float:
    value = getattr(moment.health, key)
    return math.nan if value is None else float(value)


def _measured(number: int, robot: RobotFacts) -> dict[Signal, Read]:
    found: dict[Signal, Read] = {}
    for key in ("q", "dq", "tau"):
        for index, joint in enumerate(robot.joints):
            found[Signal(robot.name, key, joint, "")] = partial(_reading, number, key, index)
    for row in robot.sensors:
        for (quantity, part), span in quantities_of(row).items():
            signal = Signal(robot.name, row.group, row.name, quantity, part)
            if row.kind in (MOTORS, INPUT, OUTPUT):  # of a real robot, named as a check names them
                signal = Signal(
                    robot.name, *((row.name, quantity) if row.kind == MOTORS else (row.kind, row.name)), ""
                )
            if part:
                found[signal] = partial(_reading, number, "sensors", span.start)
            elif quantity == "tilt":
                found[signal] = partial(_sensed_tilt, number, span)
    return found


def _true(world: PosedScene, model: int) -> dict[Signal, Read]:
    links, axes = world.skeleton.links_of(model).tolist(), list(enumerate("xyz"))
    named = partial(Signal, world.names[model])
    found: dict[Signal, Read] = {
        named("", "", "position", axis): partial(_position, links[0], i) for i, axis in axes
    }
    found[named("", "", "tilt")] = partial(_root_tilt, links[0])
    spans = {("", ""): (links[0], links[-1] + 1)}
    for number in links if len(links) > 1 else ():
        if (link := world.skeleton.links[number]).shapes:
            spans["link", link.name] = number, number + 1
    for item, span in spans.items():
        found |= {named(*item, "contact_force", axis): partial(_contact_force, *span, i) for i, axis in axes}
    first = sum(map(len, world.joint_names[:model]))
    for key in ("q", "dq"):
        names = enumerate(world.joint_names[model], first)
        found |= {named(key, name, ""): partial(_joint, key, index) for index, name in names}
    return found


def owners(world: PosedScene) -> list[str]:
    """The names that a signal can begin with."""
    return list(dict.fromkeys([*(robot.name for robot in world.manifest.robots), *world.names, TIMING]))


def signals_of(world: PosedScene, owner: str) -> dict[str, Plottable]:
    """Each signal of this owner, by the rest of its name."""
    found: dict[Signal, Read] = {}
    for number, robot in enumerate(world.manifest.robots):
        if robot.name == owner:
            found = _measured(number, robot)
    if world.manifest.models and owner in world.names:
        true = _true(world, world.names.index(owner))
        found = true | {signal: read for signal, read in found.items() if signal not in true}
    if owner == TIMING:
        keys = ("lateness", "overruns", "real_time_factor", "command_success")
        found |= {Signal(TIMING, "", "", key): partial(_health, key) for key in keys}
    return {
        signal._replace(owner="").name: Plottable(read, world.units.of(signal))
        for signal, read in found.items()
    }
