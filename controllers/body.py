"""The controllers' own model of the built-in humanoid and biped: a rigid trunk on two six-joint legs.

Arrays over the legs have the left one first.
"""

import math
import tomllib
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

import rtsim

from .base import Array, Description, find

ROBOTS = ("humanoid", "biped")
SIDES = ("left", "right")
LEG_JOINTS = ("hip_yaw", "hip_roll", "hip_pitch", "knee", "ankle_pitch", "ankle_roll")
KNEE, ANKLE = 3, 4
MAX_REACH = 0.997  # of the straight leg, whose knee would need an infinite speed

_IDENTITY = np.eye(3)
_LEVI_CIVITA = np.cross(_IDENTITY[:, None], _IDENTITY[None, :])


def cross(a: Array, b: Array) -> Array:
    """As np.cross, which is several times slower on arrays this small."""
    pairs = a[..., :, None] * b[..., None, :]
    return pairs.reshape(*pairs.shape[:-2], 9) @ _LEVI_CIVITA.reshape(9, 3)


class Hinges:
    """Turns angles about fixed unit axes into rotation matrices."""

    def __init__(self, axes: Array) -> None:
        self._skew = np.einsum("ijk,...i->...kj", _LEVI_CIVITA, axes)
        self._skew_squared = self._skew @ self._skew

    def turn(self, angles: Array) -> Array:
        angles = angles[..., None, None]
        matrices: Array = _IDENTITY + np.sin(angles) * self._skew + (1 - np.cos(angles)) * self._skew_squared
        return matrices


class Posture(NamedTuple):
    """The legs' axes and origins, and the centre of mass, in world axes and relative to the pelvis."""

    axes: Array  # (2, 6, 3)
    origins: Array  # (2, 6, 3)
    moments: Array  # (2, 6, 3): mass times lever, of all that each joint carries below it
    com: Array  # (3,)


class Body:
    """Masses and lengths, read from the files of the built-in robot that has the same joints."""

    def __init__(self, robot: Description) -> None:
        models = {name: ElementTree.fromstring(_read(f"{name}.urdf")) for name in ROBOTS}
        names = {name: [joint.attrib["name"] for joint in models[name].iter("joint")] for name in ROBOTS}
        name = max(ROBOTS, key=lambda name: _likeness(set(names[name]), set(robot.joints)))
        try:
            find(names[name], robot.joints, "joint", robot)
        except rtsim.Error as error:
            raise rtsim.Error(f"this controller is for the built-in humanoid or biped: {error}") from None
        if extra := [joint for joint in robot.joints if joint not in names[name]]:
            raise rtsim.Error(f"the built-in {name} has no joint named {', '.join(extra)}")

        self.name = name
        pose = tomllib.loads(_read(f"{name}.toml"))["robot"][0]["pose"]
        self.standing_pose: Array = np.array([pose.get(joint, 0.0) for joint in robot.joints])
        legs = [f"{side}_{joint}" for side in SIDES for joint in LEG_JOINTS]
        self.legs = find(legs, robot.joints, "joint", robot).reshape(2, 6)
        self._weigh(models[name], robot)

        foot = models[name].find("link[@name='left_foot']/collision")
        size, centre = _numbers(foot, "geometry/box", "size"), _numbers(foot, "origin", "xyz")
        self.sole_half_size = (float(size[0]) / 2, float(size[1]) / 2)
        self.sole_ahead = float(centre[0])  # of the ankle
        self.ankle_height = float(size[2] / 2 - centre[2])
        self.half_width = float(self._offsets[0, 0, 1])
        self._thigh, self._shin = (-float(self._offsets[0, joint, 2]) for joint in (KNEE, ANKLE))
        standing = self.posture(self.standing_pose[self.legs], _IDENTITY)
        self.standing_height = float(standing.com[2] - standing.origins[0, ANKLE, 2]) + self.ankle_height
        self.swing_mass, self.swing_place = self._swinging_leg(standing)

    def _swinging_leg(self, standing: Posture) -> tuple[float, float]:
        """A swinging leg as one mass that moves with the foot, and its place from hip (0) to ankle (1).

        Each link moves by the fraction of the foot's motion that is its own place along that line.
        """
        hip, ankle = standing.origins[0, (0, ANKLE), 2]
        masses = self._own_mass[0, :, 0]
        carried = (standing.moments + self._carried * standing.origins)[0, :, 2]
        places = np.minimum((-np.diff(carried, append=0.0) / masses - hip) / (ankle - hip), 1.0)
        return float(masses @ places), float(masses @ places**2 / (masses @ places))

    def _weigh(self, urdf: ElementTree.Element, robot: Description) -> None:
        """Lump every link, as it lies when standing, into the leg joint or the pelvis that carries it."""
        count = len(robot.joints)
        axes, origins, moments = np.zeros((3, count, 3))
        frames, masses = np.zeros((count, 3, 3)), np.zeros(count)

        def weigh_from(link: str, frame: Array, origin: Array) -> tuple[float, Array]:
            inertial = urdf.find(f"link[@name='{link}']/inertial")
            mass = float(_numbers(inertial, "mass", "value")[0])
            moment = mass * (origin + frame @ _numbers(inertial, "origin", "xyz"))
            for joint in urdf.findall(f"joint/parent[@link='{link}']/.."):
                j = robot.joints.index(joint.attrib["name"])
                axis, offset = _numbers(joint, "axis", "xyz"), _numbers(joint, "origin", "xyz")
                axes[j], origins[j] = frame @ axis, origin + frame @ offset
                frames[j] = frame @ Hinges(axis).turn(np.asarray(self.standing_pose[j]))
                masses[j], moments[j] = weigh_from(_text(joint, "child", "link"), frames[j], origins[j])
                mass, moment = mass + masses[j], moment + moments[j]
            return mass, moment

        self.mass, moment = weigh_from("pelvis", _IDENTITY, np.zeros(3))
        # Times the acceleration that the trunk feels, this is the torque that holds each joint still.
        self.holding: Array = cross(axes, moments - masses[:, None] * origins)

        def in_frame(frame: Array, vector: Array) -> Array:
            return np.asarray(np.einsum("...ji,...j->...i", frame, vector))

        legs = self.legs
        self._carried = masses[legs][..., None]
        self._trunk_moment = moment - moments[legs[:, 0]].sum(axis=0)
        own_mass = -np.diff(self._carried, axis=1, append=0.0)
        own_moment = -np.diff(moments[legs], axis=1, append=0.0) - own_mass * origins[legs]
        offsets = np.diff(origins[legs], axis=1, prepend=0.0)
        offsets[:, 1:] = in_frame(frames[legs[:, :-1]], offsets[:, 1:])
        self._offsets = offsets
        self._own_mass, self._own_moment = own_mass, in_frame(frames[legs], own_moment)
        self._axes = in_frame(frames[legs], axes[legs])
        self._hinges = Hinges(self._axes)

    def posture(self, q: Array, pelvis: Array) -> Posture:
        """Forward kinematics, from the legs' angles (2, 6) and the pelvis's rotation matrix."""
        turns = self._hinges.turn(q)
        frames = np.empty((2, 7, 3, 3))
        frames[:, 0] = pelvis
        for joint in range(6):
            np.matmul(frames[:, joint], turns[:, joint], out=frames[:, joint + 1])
        origins = (frames[:, :-1] @ self._offsets[..., None])[..., 0].cumsum(axis=1)
        own = (frames[:, 1:] @ self._own_moment[..., None])[..., 0] + self._own_mass * origins
        carried = own[:, ::-1].cumsum(axis=1)[:, ::-1]
        return Posture(
            axes=(frames[:, 1:] @ self._axes[..., None])[..., 0],
            origins=origins,
            moments=carried - self._carried * origins,
            com=(pelvis @ self._trunk_moment + carried[0, 0] + carried[1, 0]) / self.mass,
        )

    def leg_angles(self, ankles: Array, yaws: Sequence[float]) -> Array:
        """Inverse kinematics for level feet, with the ankles given from an upright pelvis.

        A leg that cannot reach its ankle's place points toward it.
        """
        thigh, shin = self._thigh, self._shin
        angles = []
        for (x, y, z), yaw in zip((ankles - self._offsets[:, 0]).tolist(), yaws, strict=True):
            ahead, aside = x * math.cos(yaw) + y * math.sin(yaw), y * math.cos(yaw) - x * math.sin(yaw)
            roll, below = math.atan2(aside, -z), math.hypot(aside, z)
            reach = min(math.hypot(ahead, below), MAX_REACH * (thigh + shin))
            knee = math.acos(max((reach**2 - thigh**2 - shin**2) / (2 * thigh * shin), -1.0))
            hip = -math.atan2(ahead, below) - math.atan2(shin * math.sin(knee), thigh + shin * math.cos(knee))
            angles.append((yaw, roll, hip, knee, -hip - knee, -roll))
        return np.array(angles)


def _likeness(a: set[str], b: set[str]) -> float:
    return len(a & b) / len(a | b)


def _read(name: str) -> str:
    return (files("rtsim.robots") / name).read_text(encoding="utf-8")


def _text(element: ElementTree.Element | None, path: str, attribute: str) -> str:
    child = None if element is None else element.find(path)
    assert child is not None, f"a built-in robot lacks <{path}>"
    return child.attrib[attribute]


def _numbers(element: ElementTree.Element | None, path: str, attribute: str) -> Array:
    return np.array(_text(element, path, attribute).split(), dtype=np.float64)
