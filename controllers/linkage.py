"""The controllers' own kinematic model of a whole built-in robot, read from its files."""

import tomllib
from importlib.resources import files
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

import rtsim

from .base import Array, Description, find
from .body import Hinges, cross


class Placement(NamedTuple):
    """Where every link is. Its axis is that of the joint that carries it."""

    rotations: Array  # (links, 3, 3)
    origins: Array  # (links, 3)
    axes: Array
    centres: Array  # of mass


class Linkage:
    """The kinematics and masses of the built-in robot of this name.

    Links are in the file's order, parents first. A mimic joint's follower counts as fixed.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        folder = files("rtsim.robots")
        urdf = ElementTree.fromstring((folder / f"{name}.urdf").read_text(encoding="utf-8"))
        scene = tomllib.loads((folder / f"{name}.toml").read_text(encoding="utf-8"))["robot"][0]
        links, joints = urdf.findall("link"), urdf.findall("joint")
        self.links = [link.attrib["name"] for link in links]
        self.masses = np.array([_numbers(link, "inertial/mass", "value", "0")[0] for link in links])
        self.mass = float(self.masses.sum())
        self._centres = np.array([_numbers(link, "inertial/origin", "xyz") for link in links])

        # Joint i of the file carries link i + 1.
        self._parents = [self.links.index(joint.findall("parent")[0].attrib["link"]) for joint in joints]
        self._offsets = np.array([_numbers(joint, "origin", "xyz") for joint in joints])
        self._axes = np.array([np.zeros(3), *(_numbers(joint, "axis", "xyz") for joint in joints)])
        driven = {
            index + 1: joint
            for index, joint in enumerate(joints)
            if joint.attrib["type"] != "fixed" and joint.find("mimic") is None
        }
        self.joints = [joint.attrib["name"] for joint in driven.values()]
        self.lower, self.upper, self.top_speed = (
            np.array([_numbers(joint, "limit", key)[0] for joint in driven.values()])
            for key in ("lower", "upper", "velocity")
        )
        self._children = np.array(list(driven))
        self._slides = np.array([joint.attrib["type"] == "prismatic" for joint in driven.values()])
        self._hinges = Hinges(self._axes)
        below = np.eye(len(links), dtype=bool)
        for child, parent in enumerate(self._parents, 1):
            below[child] |= below[parent]
        self.moved_by = below[:, self._children]  # (links, joints)

        self.floats = scene.get("base") == "floating"
        self.rest_position = np.array(scene.get("position", [0.0, 0.0, 0.0]))
        self.rest_pose = np.array([scene["pose"].get(joint, 0.0) for joint in self.joints])

    def places(self, robot: Description, user: str) -> NDArray[np.intp]:
        """The index of each joint in a robot's packets. Raises unless it has exactly these joints."""
        try:
            places = find(self.joints, robot.joints, "joint", robot)
        except rtsim.Error as error:
            raise rtsim.Error(f"this {user} is for the built-in {self.name}: {error}") from None
        if extra := [joint for joint in robot.joints if joint not in self.joints]:
            raise rtsim.Error(f"the built-in {self.name} has no joint named {', '.join(extra)}")
        return places

    def place(self, position: Array, rotation: Array, q: Array) -> Placement:
        """Forward kinematics, from the root link's position and rotation matrix."""
        angles, slides = np.zeros((2, len(self.links)))
        angles[self._children], slides[self._children] = q * ~self._slides, q * self._slides
        local = np.zeros((len(self.links), 4, 4))
        local[:, :3, :3], local[:, 3, 3] = self._hinges.turn(angles), 1.0
        local[1:, :3, 3] = self._offsets + (slides[:, None] * self._axes)[1:]
        local[0, :3, :3], local[0, :3, 3] = rotation, position
        frames = [local[0]]
        for parent, frame in zip(self._parents, local[1:], strict=True):
            frames.append(frames[parent].dot(frame))
        stacked = np.array(frames)
        rotations, origins = stacked[:, :3, :3], stacked[:, :3, 3]
        axes, centres = ((rotations @ vectors[..., None])[..., 0] for vectors in (self._axes, self._centres))
        return Placement(rotations, origins, axes, origins + centres)

    def jacobians(self, placement: Placement) -> tuple[Array, Array]:
        """How each link's centre moves and how it turns, each (links, 6 + joints, 3).

        The first six motions are the root's: along the world's axes, then about them.
        """
        axes, pivots = placement.axes[self._children], placement.origins[self._children]
        slides = self._slides[:, None]
        turn = np.vstack([np.zeros((3, 3)), np.eye(3), axes * ~slides])
        shift = np.vstack([np.eye(3), np.zeros((3, 3)), axes * slides])
        shift -= cross(turn, np.vstack([np.tile(placement.origins[0], (6, 1)), pivots]))
        moved = np.hstack([np.ones((len(self.links), 6)), self.moved_by])[..., None]
        about = cross(np.eye(3), placement.centres[:, None])
        return moved * (shift + turn @ about), moved * turn


def _numbers(element: ElementTree.Element, path: str, attribute: str, default: str = "0 0 0") -> Array:
    child = element.find(path)
    return np.array((default if child is None else child.attrib[attribute]).split(), dtype=np.float64)
