"""Rigid transforms, for work that is done outside the tick."""

import math
from dataclasses import dataclass, field

import numpy as np

from rtsim.base.arrays import Array


@dataclass(frozen=True)
class Transform:
    """A frame's pose in its parent. `outer @ inner` composes two."""

    rotation: Array = field(default_factory=lambda: np.eye(3))
    position: Array = field(default_factory=lambda: np.zeros(3))

    def __matmul__(self, inner: "Transform") -> "Transform":
        return Transform(self.rotation @ inner.rotation, self.place(inner.position))

    def place(self, points: Array) -> Array:
        """Express points of this frame in its parent. It takes one point, or a row for each."""
        return points @ self.rotation.T + self.position


def quaternion_from_rpy(roll: float, pitch: float, yaw: float) -> Array:
    """From rotations about the fixed x, y and z axes in that order, as in URDF, to (w, x, y, z)."""
    (cr, sr), (cp, sp), (cy, sy) = ((math.cos(a / 2), math.sin(a / 2)) for a in (roll, pitch, yaw))
    w, x = cr * cp * cy + sr * sp * sy, sr * cp * cy - cr * sp * sy
    return np.array([w, x, cr * sp * cy + sr * cp * sy, cr * cp * sy - sr * sp * cy])


def rotation_from_quaternion(quaternion: Array) -> Array:
    """The matrix of a quaternion (w, x, y, z), which need not have unit length."""
    w, x, y, z = quaternion / np.linalg.norm(quaternion)
    skew = np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])
    rotation: Array = np.eye(3) + 2 * w * skew + 2 * skew @ skew
    return rotation


def rotation_with_z_along(axis: Array) -> Array:
    """Some rotation whose z axis is this unit vector."""
    x = np.cross(np.eye(3)[np.argmin(np.abs(axis))], axis)
    x /= np.linalg.norm(x)
    return np.column_stack([x, np.cross(axis, x), axis])


def quaternion_from_rotation(rotation: Array) -> Array:
    """The quaternion with w ≥ 0 of a matrix, or of each in a stack.

    Each row of the outer product q qᵀ is a multiple of q, and the largest is the most accurate.
    """
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = np.moveaxis(rotation, (-2, -1), (0, 1))
    rows = [
        [1 + xx + yy + zz, zy - yz, xz - zx, yx - xy],
        [zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx],
        [xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy],
        [yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz],
    ]
    outer = np.moveaxis(np.array(rows), (0, 1), (-2, -1))
    largest = np.diagonal(outer, axis1=-2, axis2=-1).argmax(axis=-1)
    row = np.take_along_axis(outer, largest[..., None, None], axis=-2)[..., 0, :]
    quaternion: Array = row / np.copysign(np.linalg.norm(row, axis=-1), row[..., 0])[..., None]
    return quaternion
