"""A robot in its scene, for a controller that tries a motion in the simulator before it makes it."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from rtsim.base.arrays import Array
from rtsim.base.console import note_compiling, warn
from rtsim.base.errors import ModelWarning, UsageError
from rtsim.base.names import some
from rtsim.base.place import Place
from rtsim.mechanism.transforms import rotation_from_quaternion
from rtsim.mechanism.tree import Cylinder, Geometry, Hull
from rtsim.scene.description import limits_of
from rtsim.scene.models import Scene, SceneModel
from rtsim.scene.schema import RobotSpec
from rtsim.sim.overlaps import Overlap
from rtsim.sim.simulation import Simulation

_COMMAND_INTERVAL = 0.01
_SETTLING = 0.3  # seconds; what touches this early was touching from the start
_SLACK = 1e-3  # m that bodies which touch at the start may sink further
_MAX_TILT = 0.25


def _grown(shape: Geometry, by: float) -> Geometry:
    if isinstance(shape, Cylinder):
        return replace(shape, radius=shape.radius + by, length=shape.length + 2 * by)
    return Hull(shape.points, shape.radius + by) if isinstance(shape, Hull) else shape


def _padded(robot: SceneModel, by: float) -> SceneModel:
    links = [
        replace(link, shapes=tuple(_grown(s, by) for s in link.shapes)) for link in robot.mechanism.links
    ]
    return replace(robot, mechanism=replace(robot.mechanism, links=tuple(links)))


class Rehearsal:
    """The `Stage` of controllers/excitation.py. The robot collides with itself, whatever its scene says."""

    def __init__(self, scene: Scene, name: str, clearance: float) -> None:
        robots = {model.spec.name: model for model in scene.models[: len(scene.spec.robots)]}
        if len(robots) != 1:
            Place(scene.path).require_known("robot", [name], robots)
        robot = robots.get(name) or scene.models[0]
        spec, joints = robot.spec, robot.joints[: robot.visible]
        assert isinstance(spec, RobotSpec)
        self.floats = robot.mechanism.floats
        if self.floats and (spec.gantry is None or spec.gantry.move or spec.gantry.release is not None):
            raise robot.place.error(
                "excite does not balance, so the robot must hang from a gantry with no move or release"
            )
        if not any(link.shapes for link in robot.mechanism.links):
            warn(f"{spec.name} has no collision shapes, so nothing checks where its links go")
        elif spec.meshes == "ignore":
            warn(f'{spec.name} has meshes = "ignore", so only its other shapes are checked for collisions')
        if held := [joint.name for joint in robot.joints[robot.visible :] if not joint.passive]:
            warn(f"collisions are checked as if these held joints were in the scene's pose: {some(held)}")
        self.joints = [joint.name for joint in joints]
        self.slides: Sequence[bool] = [joint.kind == "prismatic" for joint in joints]
        self.lower, self.upper, self.speed, self.torque = (
            np.array([getattr(joint, key) for joint in joints])
            for key in ("lower", "upper", "velocity", "effort")
        )
        self.speed[self.speed <= 0] = math.inf  # model files write 0 for unknown
        self._tilt = _MAX_TILT
        if limits := limits_of(robot):
            self.lower = np.maximum(self.lower, limits.lower[: len(joints)])
            self.upper = np.minimum(self.upper, limits.upper[: len(joints)])
            self.speed = np.minimum(self.speed, limits.speed[: len(joints)])
            self.torque = np.minimum(self.torque, limits.torque[: len(joints)])
            self._tilt = min(_MAX_TILT, (limits.tilt or math.inf) / 2)

        self._name, self._clearance, self._gravity = spec.name, clearance, np.array(scene.spec.gravity)
        self._links = [link for link in robot.mechanism.links if link.inertia.mass]
        changed = replace(robot, spec=structs.replace(spec, self_collision=True))
        # Links that are near each other in the scene's pose never collide once padded, so both are asked.
        self._exact, self._roomy = (
            self._load(scene, robot, each) for each in (changed, _padded(changed, clearance))
        )
        if spec.gantry is not None:
            for sim in (self._exact, self._roomy):
                sim[self._name].position += [0.0, 0.0, spec.gantry.lift]
        self._robot, self._at_rest = self._exact[self._name], self._exact.snapshot()
        self.pose = self._robot.q
        self._others = [other for other in robots if other != self._name]

    @staticmethod
    def _load(scene: Scene, robot: SceneModel, changed: SceneModel) -> Simulation:
        models = tuple(changed if model is robot else model for model in scene.models)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ModelWarning)  # of overlaps, which the padding causes
            return Simulation(
                replace(scene, spec=structs.replace(scene.spec, fault=[], check=[]), models=models),
                note_compiling,
            )

    def _overlaps(self, sim: Simulation, q: Array) -> dict[Overlap, float]:
        sim[self._name].q = q
        return sim[self._name]._overlaps()

    def begin_at(self, q: Array) -> None:
        """Bodies that are within the clearance already may close half of their distance."""
        self._start, self._allowed = q, list[tuple[Simulation, dict[Overlap, float]]]()
        for sim, padding in ((self._exact, 0.0), (self._roomy, self._clearance)):
            allowed = {}
            for pair, depth in self._overlaps(sim, q).items():
                if self.floats and not pair.is_self:
                    raise UsageError(
                        f"{pair.body} is within {self._clearance:g} m of {pair.other}; hang the robot "
                        "higher, and say how high with the gantry's lift"
                    )
                allowed[pair] = depth + max((padding * (1 + pair.is_self) - depth) / 2, _SLACK)
            self._allowed.append((sim, allowed))

    def intrusions(self, q: Array) -> dict[str, float]:
        return {
            f"{pair.body} and {pair.other}": excess
            for sim, allowed in self._allowed
            for pair, depth in self._overlaps(sim, q).items()
            if (excess := depth - allowed.get(pair, 0.0)) > 0
        }

    def gravity(self, q: Array) -> Array:
        robot = self._robot
        robot.q = q
        weights = np.outer([link.inertia.mass * (1 - link.gravcomp) for link in self._links], self._gravity)
        levers = [
            rotation_from_quaternion(robot.link(link.name).orientation) @ link.inertia.center
            for link in self._links
        ]
        wrenches = np.hstack([weights, np.cross(levers, weights)])
        jacobians = np.array([robot.jacobian(link.name)[:, -len(q) :] for link in self._links])
        torques: Array = -np.einsum("lw,lwj->j", wrenches, jacobians)
        return torques

    def play(
        self, command: Callable[[float], Sequence[Array]], duration: float, error: Array, torque: Array
    ) -> tuple[int | None, str] | None:
        """`command` gives q, dq, tau, kp and kd. Return what goes wrong first, with its joint."""
        sim, robot = self._exact, self._robot
        robot.q = self._start
        for other in map(sim.__getitem__, self._others):
            other.command(q=other.q, kp=1e4, kd=1e2)
        ticks, touching = max(round(_COMMAND_INTERVAL / sim.dt), 1), set[str]()
        lower, upper = (
            np.minimum(self.lower, self._start - error),
            np.maximum(self.upper, self._start + error),
        )
        upright = rotation_from_quaternion(robot.orientation)[2]
        try:
            while sim.time < duration:
                q, dq, tau, kp, kd = command(sim.time + ticks * sim.dt / 2)
                robot.command(q=q, dq=dq, tau=tau, kp=kp, kd=kd)
                sim.step(ticks)
                now = robot.q
                for is_wrong, words in (
                    (abs(robot.tau) > torque, "needs more than its share of the torque"),
                    (abs(now - q) > error, "does not follow its path"),
                    ((now < lower) | (now > upper), "leaves its range"),
                ):
                    if is_wrong.any():
                        return int(is_wrong.argmax()), f"{self.joints[is_wrong.argmax()]} {words}"
                if sim.time < _SETTLING:
                    touching |= self._contacts()
                elif new := self._contacts() - touching:
                    return None, f"{min(new)} touch"
                if self.floats and upright @ rotation_from_quaternion(robot.orientation)[2] < math.cos(
                    self._tilt
                ):
                    return None, "the robot swings too far"
            return None
        finally:
            sim.restore(self._at_rest)

    def _contacts(self) -> set[str]:
        sim = self._exact
        found, names = sim.contacts(), list(sim)
        sides = (zip(found[f"{side}model"], found[f"{side}link"], strict=True) for side in ("", "other_"))
        return {
            " and ".join(
                sim[names[model]].link_names[link] if model >= 0 else "the ground" for model, link in pair
            )
            for pair in zip(*sides, strict=True)
            if names.index(self._name) in (pair[0][0], pair[1][0])
        }
