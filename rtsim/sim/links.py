"""A model's links, Jacobians and mass matrix, from what the last step left in its bodies."""

from typing import NamedTuple

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.errors import UnknownNameError
from rtsim.base.names import no_such
from rtsim.compiler.records import Table, columns
from rtsim.kernels.links import LINK_VALUES
from rtsim.kernels.world import NONE, MountedSensor
from rtsim.sim.engine import Engine


class LinkState(NamedTuple):
    """A link's origin at one moment, in world axes. The orientation is (w, x, y, z)."""

    position: Array
    orientation: Array
    velocity: Array
    angular_velocity: Array
    contact_force: Array


class Links:
    """A model's *speeds* are those of its root, if it floats, and then those of its visible joints."""

    def __init__(self, engine: Engine, index: int) -> None:
        self._engine, self._tree = engine, engine.layout.trees[index]
        arrays, record = engine.arrays, engine.arrays["trees"][index]
        first_dof, first_joint = record["first_dof"], record["first_joint"]
        self._bodies = arrays["bodies"][record["first_body"] : record["end_body"]]
        self._dofs = arrays["dofs"][first_dof : record["end_dof"]]
        self._joints = arrays["joints"][first_joint : first_joint + len(self._tree.joints)]
        self._joint_dofs = self._joints["dof"] - first_dof
        self._to_dofs = self._dofs_by_speed()
        self._moves = np.zeros((len(self._bodies), len(self._dofs)))  # which dofs move each body
        for row, body in zip(self._moves, self._bodies, strict=True):
            if body["parent"] != NONE:
                row[:] = self._moves[body["parent"] - record["first_body"]]
            row[body["first_dof"] - first_dof : body["end_dof"] - first_dof] = 1.0
        self._mounts: dict[str, Table] = {}

    def _dofs_by_speed(self) -> Array:
        """A hidden joint moves with its leader if it mimics one, and else stands still."""
        model = self._tree.model
        root = 6 * model.mechanism.floats
        matrix = np.zeros((len(self._dofs), root + model.visible))
        matrix[:root, :root] = np.eye(root)
        visible = {joint.name: root + k for k, joint in enumerate(model.joints[: model.visible])}
        for joint, dof in zip(model.joints, self._joint_dofs, strict=True):
            if joint.name in visible:
                matrix[dof, visible[joint.name]] = 1.0
            elif joint.mimic and joint.mimic.leader in visible:
                matrix[dof, visible[joint.mimic.leader]] = joint.mimic.multiplier
        return matrix

    def _mount(self, name: str) -> Table:
        if name not in self._mounts:
            tree = self._tree
            if name not in tree.members:
                raise UnknownNameError(no_such("link", name, tree.members))
            member = tree.members[name]
            fields = {"body": tree.first_body + member.body, "link": member.index}
            frame = {"rotation": columns(member.frame.rotation), "position": member.frame.position}
            self._mounts[name] = self._engine.layout.builder.table_of(MountedSensor, [fields | frame])
        return self._mounts[name]

    def state(self, name: str) -> LinkState:
        mount, values = self._mount(name), np.zeros(LINK_VALUES)
        self._engine.read_link(self._engine.worlds, mount, values)
        return LinkState(values[:3], values[3:7], values[7:10], values[10:13], values[13:])

    def _jacobians(self, bodies: slice, points: Array) -> tuple[Array, Array]:
        """Linear and angular, as [body, axis, speed], for a point of each, from the root's origin."""
        turning, sliding = self._dofs["motion"][:, 0, :3], self._dofs["motion"][:, 1, :3]
        linear = (sliding + np.cross(turning, points[:, None])).transpose(0, 2, 1)
        moves = self._moves[bodies, None]
        return (moves * linear) @ self._to_dofs, (moves * turning.T) @ self._to_dofs

    def jacobian(self, name: str) -> Array:
        mount = self._mount(name)[0]
        index = mount["body"] - self._tree.first_body
        body = self._bodies[index]
        point = body["position"] + mount["position"] @ body["rotation"][:, :3]
        linear, angular = self._jacobians(slice(index, index + 1), point[None])
        return np.vstack([linear[0], angular[0]])

    def mass_matrix(self) -> Array:
        bodies, rotors = self._bodies, self._to_dofs[self._joint_dofs]
        linear, angular = self._jacobians(slice(None), bodies["center"])
        over_bodies_and_axes = (0, 1), (0, 1)
        matrix = np.tensordot(linear, bodies["mass"][:, None, None] * linear, over_bodies_and_axes)
        matrix += np.tensordot(angular, bodies["inertia"][..., :3] @ angular, over_bodies_and_axes)
        matrix += (rotors.T * self._joints["armature"]) @ rotors
        return np.asarray((matrix + matrix.T) / 2)
