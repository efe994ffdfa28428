"""Where every link of a scene is. All links at one depth of their trees are placed at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from rtsim.base.arrays import Array
from rtsim.mechanism.transforms import Transform
from rtsim.scene.models import SceneModel

Indices = NDArray[np.intp]


class Poses(NamedTuple):
    """A row for each link of the scene."""

    rotation: Array
    position: Array

    def place(self, links: Indices | int, points: Array) -> Array:
        """Take points from their links' frames to the world."""
        placed: Array = np.einsum("...ij,...j->...i", self.rotation[links], points) + self.position[links]
        return placed

    def within(self, links: Indices | int, points: Array) -> Array:
        """Take points from the world to these links' frames."""
        local: Array = np.einsum("...ji,...j->...i", self.rotation[links], points - self.position[links])
        return local


def rotations(quaternions: Array) -> Array:
    return Rotation.from_quat(quaternions, scalar_first=True).as_matrix()


def quaternions(matrices: Array) -> Array:
    return Rotation.from_matrix(matrices).as_quat(scalar_first=True)


class Skeleton:
    """Links are numbered through all models, and so are joints, in the order of `joint_names`."""

    def __init__(self, models: Sequence[SceneModel], joint_names: Sequence[Sequence[str]]) -> None:
        self.models = models
        self.links = [link for model in models for link in model.mechanism.links]
        counts = [len(model.mechanism.links) for model in models]
        self.roots = np.cumsum([0, *counts])[:-1]
        self.model_of = np.repeat(np.arange(len(models)), counts)
        self.masses = np.array([link.inertia.mass for link in self.links])
        self.centres = np.reshape([link.inertia.center for link in self.links], (-1, 3))
        names = ((model, name) for model, each in enumerate(joint_names) for name in each)
        columns = {key: column for column, key in enumerate(names)}
        owners = self.model_of.tolist()
        self.numbers = {(owners[i], link.name): i for i, link in enumerate(self.links)}
        count = len(self.links)
        self._parents, depths = np.zeros(count, np.intp), np.zeros(count, np.intp)
        self._columns = np.full(count, -1)  # the last one is a zero
        self._turns, self._slides = np.zeros((2, count, 3))
        self.movable = np.array([models[owner].mechanism.floats for owner in owners], bool)
        for i, link in enumerate(self.links):
            if joint := link.joint:
                parent = self._parents[i] = self.numbers[owners[i], joint.parent]
                depths[i] = depths[parent] + 1
                self.movable[i] = self.movable[parent] or joint.kind != "fixed"
                if joint.kind != "fixed":
                    self._columns[i] = columns[owners[i], joint.name]
                    (self._slides if joint.kind == "prismatic" else self._turns)[i] = joint.axis
        origins = [link.joint.origin if link.joint else Transform() for link in self.links]
        self._mounts = Poses(
            np.reshape([each.rotation for each in origins], (-1, 3, 3)),
            np.reshape([each.position for each in origins], (-1, 3)),
        )
        self._levels = [np.flatnonzero(depths == depth) for depth in range(1, depths.max(initial=0) + 1)]

    def poses(self, position: Array, rotation: Array, q: Array) -> Poses:
        """Forward kinematics of all models, from their roots' poses and all joint positions."""
        values = np.append(q, 0.0)[self._columns, None]
        turned = self._mounts.rotation @ Rotation.from_rotvec(self._turns * values).as_matrix()
        poses = Poses(turned, self._mounts.place(np.arange(len(values)), self._slides * values))
        poses.rotation[self.roots], poses.position[self.roots] = rotation, position
        for links in self._levels:
            parents = self._parents[links]
            poses.position[links] = poses.place(parents, poses.position[links])
            poses.rotation[links] = poses.rotation[parents] @ poses.rotation[links]
        return poses

    def links_of(self, model: int) -> Indices:
        return np.arange(len(self.models[model].mechanism.links)) + int(self.roots[model])

    def centre_of_mass(self, poses: Poses, model: int) -> Array:
        links = self.links_of(model)
        weights = self.masses[links] if self.masses[links].any() else None
        centre: Array = np.average(poses.place(links, self.centres[links]), axis=0, weights=weights)
        return centre
