"""What can be plotted. The names are those of a scene's checks."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from rtsim.base.arrays import Array
from rtsim.protocol.manifest import RobotFacts
from rtsim.scene.signals import quantities_of
from rtsim.view.moment import Moment
from rtsim.view.skeleton import rotations
from rtsim.view.world import PosedScene

Read = Callable[[Moment], float]
TIMING = "timing"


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


def _measured(number: int, robot: RobotFacts) -> dict[str, Read]:
    found: dict[str, Read] = {}
    for key in ("q", "dq", "tau"):
        found |= {f"{key}.{name}": partial(_reading, number, key, i) for i, name in enumerate(robot.joints)}
    for row in robot.sensors:
        for (quantity, part), span in quantities_of(row).items():
            name = f"{row.group}.{row.name}.{quantity}"
            if part:
                found[f"{name}.{part}"] = partial(_reading, number, "sensors", span.start)
            elif quantity == "tilt":
                found[name] = partial(_sensed_tilt, number, span)
    return found


def _true(world: PosedScene, model: int) -> dict[str, Read]:
    links, axes = world.skeleton.links_of(model).tolist(), list(enumerate("xyz"))
    found: dict[str, Read] = {f"position.{axis}": partial(_position, links[0], i) for i, axis in axes}
    found["tilt"] = partial(_root_tilt, links[0])
    spans = {"": (links[0], links[-1] + 1)}
    for number in links if len(links) > 1 else ():
        if (link := world.skeleton.links[number]).shapes:
            spans[f"link.{link.name}."] = number, number + 1
    for prefix, span in spans.items():
        found |= {f"{prefix}contact_force.{axis}": partial(_contact_force, *span, i) for i, axis in axes}
    first = sum(map(len, world.joint_names[:model]))
    for key in ("q", "dq"):
        names = enumerate(world.joint_names[model], first)
        found |= {f"{key}.{name}": partial(_joint, key, index) for index, name in names}
    return found


def owners(world: PosedScene) -> list[str]:
    """The names that a signal can begin with."""
    return list(dict.fromkeys([*(robot.name for robot in world.manifest.robots), *world.names, TIMING]))


def signals_of(world: PosedScene, owner: str) -> dict[str, Read]:
    """A reader for each signal of this owner, by the rest of its name."""
    found: dict[str, Read] = {}
    for number, robot in enumerate(world.manifest.robots):
        if robot.name == owner:
            found = _measured(number, robot)
    if world.manifest.models and owner in world.names:
        true = _true(world, world.names.index(owner))
        found = true | {name: read for name, read in found.items() if name not in true}
    if owner == TIMING:
        keys = ("lateness", "overruns", "real_time_factor", "command_success")
        found |= {key: partial(_health, key) for key in keys}
    return found
