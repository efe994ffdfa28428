"""A scene's models, placed as they are at one moment."""

import functools

import numpy as np

from rtsim.base.arrays import Array
from rtsim.protocol.manifest import Manifest
from rtsim.scene.models import Scene
from rtsim.scene.schema import RobotSpec
from rtsim.scene.units import Units
from rtsim.view.moment import RobotMoment
from rtsim.view.shapes import ShapeMeshes, unit_sphere
from rtsim.view.skeleton import Indices, Poses, Skeleton, rotations

_FOOT_HEIGHT = 0.02  # m above the robot's lowest point, in its starting pose


class PosedScene:
    """The models to draw, their skeleton, and their poses at the start."""

    def __init__(self, scene: Scene | None, manifest: Manifest) -> None:
        """A real robot's scene only lends it a model, and it may have none."""
        self.scene, self.manifest, self.shapes = scene, manifest, ShapeMeshes()
        self.units = Units(scene)
        self.models = list(scene.models if scene else ())
        self.joint_names = [model.joints for model in manifest.models]
        if not manifest.models:
            served = {robot.name for robot in manifest.robots}
            self.models = [model for model in self.models if model.spec.name in served]
            self.joint_names = [[joint.name for joint in model.joints] for model in self.models]
        self.names = [model.spec.name for model in self.models]
        self.robots = [index for index, model in enumerate(self.models) if isinstance(model.spec, RobotSpec)]
        self.skeleton = Skeleton(self.models, self.joint_names)
        self.movable: list[int] = np.unique(self.skeleton.model_of[self.skeleton.movable]).tolist()
        q = []
        for model, names in zip(self.models, self.joint_names, strict=True):
            pose = dict(zip((joint.name for joint in model.joints), model.pose, strict=True))
            q += [pose[name] for name in names]
        self._position = np.reshape([model.mechanism.position for model in self.models], (-1, 3))
        self._rotation = rotations(np.reshape([each.mechanism.orientation for each in self.models], (-1, 4)))
        self._q = np.array(q)
        self.start = self.skeleton.poses(self._position, self._rotation, self._q)

    def outline(self, model: int) -> tuple[Indices, Array]:
        """The outermost points of the model's links, and the link of each."""
        links, points = [], []
        for link in self.skeleton.links_of(model).tolist():
            each = [self.shapes.part(shape).points() for shape in self.skeleton.links[link].shapes]
            cloud = np.vstack(each) if each else np.zeros((1, 3))
            points.append(cloud[np.unique((unit_sphere().vertices @ cloud.T).argmax(axis=1))])
            links += [link] * len(points[-1])
        return np.array(links), np.vstack(points)

    def feet(self, model: int) -> list[int]:
        """The links with soles, or else those that a floating robot starts on."""
        skeleton, spec = self.skeleton, self.models[model].spec
        if soles := getattr(spec, "sole", ()):
            return [skeleton.numbers[model, sole.link] for sole in soles]
        links, points = self.outline(model)
        solid = np.array([bool(skeleton.links[link].shapes) for link in links])
        if not self.models[model].mechanism.floats or not solid.any():
            return []
        heights = self.start.place(links[solid], points[solid])[:, 2]
        return sorted(set(links[solid][heights < heights.min() + _FOOT_HEIGHT].tolist()))

    @functools.cached_property
    def _real_outline(self) -> tuple[Indices, Array]:
        return self.outline(0)

    def sensed(self, robots: list[RobotMoment]) -> Poses:
        """A real robot's poses, from its encoders and its first IMU.

        Nothing measures where it is, so a floating robot stays in place, standing on its lowest point.
        """
        if not self.models:
            return self.start
        (model,), (robot,), (state,) = self.models, self.manifest.robots, robots
        q = dict(zip(self.joint_names[0], self._q, strict=True))
        measured = zip(robot.joints, state.readings["q"], strict=True)
        q |= {name: value for name, value in measured if name in q and np.isfinite(value)}
        for joint in model.joints:
            if mimic := joint.mimic:
                q[joint.name] = mimic.multiplier * q[mimic.leader] + mimic.offset
        angles = np.array(list(q.values()))
        if not model.mechanism.floats:
            return self.skeleton.poses(self._position, self._rotation, angles)
        rotation, quaternion = self._rotation, state.readings["imu"][:4]
        if 0.5 < np.linalg.norm(quaternion) < 2:
            rotation = rotations(quaternion[None])
            specs = {imu.name: imu for imu in getattr(model.spec, "imu", ())}
            if imu := specs.get(robot.imus[0]):
                upright = self.skeleton.poses(self._position, np.eye(3)[None], angles)
                mount = upright.rotation[self.skeleton.numbers[0, imu.link]]
                rotation = rotation @ (mount @ rotations(np.array(imu.orientation))).T
        poses = self.skeleton.poses(self._position, rotation, angles)
        poses.position[:, 2] -= poses.place(*self._real_outline)[:, 2].min()
        return poses
