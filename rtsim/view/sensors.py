"""Height scans, rays and odometry, drawn from the readings that the controller gets."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rtsim.base.arrays import Array
from rtsim.scene.sensors import HeightScanSpec, OdometrySpec, RaysSpec, sensors_in
from rtsim.view.moment import Moment
from rtsim.view.skeleton import rotations
from rtsim.view.world import PosedScene

VELOCITY_SECONDS = 0.5  # odometry's line is as long as the way that it would go in this time


class Sensed(NamedTuple):
    """In the world. A line is its two ends."""

    points: Array = np.zeros((0, 3))  # of scans, and where rays hit
    rays: Array = np.zeros((0, 2, 3))
    axes: Array = np.zeros((0, 2, 3))  # x, y and z of each odometry
    velocities: Array = np.zeros((0, 2, 3))


class _Mounted(NamedTuple):
    spec: HeightScanSpec | RaysSpec | OdometrySpec
    robot: int
    link: int
    span: slice
    pattern: Array  # a scan's grid or the rays' directions, in the sensor's frame


class Sensors:
    """A reading is placed from where its sensor is now, so one that is delayed or noisy misses the world."""

    def __init__(self, world: PosedScene, size: float) -> None:
        self._mounted, self._length = list(_mounted(world)), size / 3

    def __bool__(self) -> bool:
        return bool(self._mounted)

    def at(self, moment: Moment) -> Sensed:
        points, rays, axes, velocities = ([each] for each in Sensed())
        for spec, robot, link, span, pattern in self._mounted:
            values = moment.robots[robot].readings["sensors"][span]
            if isinstance(spec, OdometrySpec):
                if np.isfinite(values).all() and values[3:7].any():
                    turn = rotations(values[3:7])
                    axes.append(_lines(values[:3], values[:3] + self._length * turn.T))
                    velocities.append(
                        _lines(values[:3], values[None, :3] + VELOCITY_SECONDS * turn @ values[7:10])
                    )
                continue
            origin, hits = moment.poses.place(link, np.array(spec.position)), np.abs(values) < spec.range
            turn = moment.poses.rotation[link] @ rotations(np.array(spec.orientation))
            if isinstance(spec, RaysSpec):
                points.append(origin + (values[hits, None] * pattern[hits]) @ turn.T)
                rays.append(_lines(origin, points[-1]))
            else:
                level = pattern[hits] * np.exp(1j * np.arctan2(turn[1, 0], turn[0, 0]))
                points.append(origin + np.column_stack([level.real, level.imag, -values[hits]]))
        return Sensed(*map(np.concatenate, (points, rays, axes, velocities)))


def _lines(start: Array, ends: Array) -> Array:
    return np.stack([np.broadcast_to(start, ends.shape), ends], axis=1)


def _mounted(world: PosedScene) -> Iterator[_Mounted]:
    for number, robot in enumerate(world.manifest.robots):
        if robot.name not in world.names:
            continue
        model, spans = (
            world.names.index(robot.name),
            {(row.kind, row.name): row.span for row in robot.sensors},
        )
        for spec in sensors_in(world.models[model].spec):
            if (span := spans.get((spec.kind, spec.name))) is None:
                continue
            link = world.skeleton.numbers.get((model, spec.link), 0)
            if isinstance(spec, HeightScanSpec):
                x, y = (
                    np.linspace(-size / 2, size / 2, count)
                    for size, count in zip(spec.size, spec.points, strict=True)
                )
                yield _Mounted(spec, number, link, span, (x + 1j * y[:, None]).ravel())
            elif isinstance(spec, RaysSpec):
                directions = np.array(spec.directions) / np.linalg.norm(
                    spec.directions, axis=1, keepdims=True
                )
                yield _Mounted(spec, number, link, span, directions)
            elif isinstance(spec, OdometrySpec) and world.manifest.models:  # a real robot is drawn in place
                yield _Mounted(spec, number, link, span, np.zeros(0))
