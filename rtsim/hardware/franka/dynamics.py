"""The robot's own model of its arm, in the base's frame. Poses are 4 x 4 matrices."""

import functools
from collections.abc import Callable
from typing import Any, get_type_hints

import numpy as np

from rtsim.base.arrays import Array
from rtsim.compiler.loading import entry_point
from rtsim.compiler.records import numba_type
from rtsim.hardware.franka import compiled
from rtsim.hardware.franka.arm import FLANGE, Arm, matrix_of
from rtsim.mechanism.tree import Inertia, combined

_STILL, _NO_GRAVITY = np.zeros(7), np.zeros(3)
_MAX_DISTORTION = 1e-4


@functools.cache
def loaded(function: Callable[..., Any]) -> Callable[..., Any]:
    """One of `compiled`, as machine code."""
    hints = [hint for name, hint in get_type_hints(function).items() if name != "return"]
    return entry_point(function, *map(numba_type, hints))


def load_all() -> None:
    """So that no cycle waits for the compiler."""
    for name, function in vars(compiled).items():
        if getattr(function, "__module__", "") == compiled.__name__ and not name.startswith("_"):
            loaded(function)


def _result(function: Callable[..., None], shape: int | tuple[int, int], *arguments: Array) -> Array:
    result = np.empty(shape)
    loaded(function)(*map(np.ascontiguousarray, arguments), result)
    return result


def peak(values: Array) -> float:
    return float(loaded(compiled.find_peak)(values))


def displacement(start: Array, end: Array) -> Array:
    """From one pose to another: a translation, and a rotation vector."""
    return _result(compiled.find_displacement, 6, start, end)


def displaced(pose: Array, step: Array) -> Array:
    return _result(compiled.displace, (4, 4), pose, step)


def is_pose(matrix: Array) -> bool:
    return bool(loaded(compiled.find_distortion)(np.ascontiguousarray(matrix)) < _MAX_DISTORTION)


def solve_gram(rows: Array, vector: Array, damping: float = 1e-12) -> tuple[Array, float]:
    """(rows rows' + damping)⁻¹ vector, and that matrix's determinant."""
    solution = vector.copy()
    return solution, loaded(compiled.solve_gram)(rows, damping, solution, np.empty((7, 7)))


def speed_limits(arm: Arm, q: Array, direction: Array) -> Array:
    return _result(compiled.find_speed_limits, 7, arm.limits, q, direction)


def excess(arm: Arm, q: Array, dq: Array, tau: Array = _STILL) -> list[float]:
    """How far the worst joint is past its limit of position, of speed and of torque."""
    return list(_result(compiled.find_excess, 3, arm.limits, q, dq, tau).tolist())


class Chain:
    """The kinematics at one position of the joints."""

    def __init__(self, arm: Arm) -> None:
        self._origins = np.array([matrix_of(origin).ravel() for origin in arm.origins])
        self._frames = np.tile(np.eye(4).ravel(), (8, 1))
        self._last = self._frames[7].reshape(4, 4)

    def place(self, q: Array) -> None:
        loaded(compiled.place)(self._origins, q, self._frames)

    def pose(self, mount: Array) -> Array:
        """Of a frame that has this pose in the last link's."""
        pose: Array = self._last.dot(mount)
        return pose

    def jacobian(self, pose: Array) -> Array:
        return _result(compiled.find_jacobian, (6, 7), self._frames, pose)


def _rows(inertias: list[Inertia]) -> Array:
    return np.array([[each.mass, *each.center, *each.moments.ravel()] for each in inertias])


class Dynamics(Chain):
    """With the tool and the configured load, but without the rotors."""

    def __init__(self, arm: Arm, gravity: Array) -> None:
        super().__init__(arm)
        self._arm, self._gravity = arm, gravity
        self._own = _rows([*arm.inertias[:6], combined([arm.inertias[6], arm.tool.moved(FLANGE)])])
        self.set_load(Inertia())

    def set_load(self, load: Inertia) -> None:
        """In the flange's frame."""
        arm = self._arm
        last = combined([arm.inertias[6], arm.tool.moved(FLANGE), load.moved(FLANGE)])
        self._loaded, self._load = (
            _rows([*arm.inertias[:6], last]),
            _rows([Inertia()] * 6 + [load.moved(FLANGE)]),
        )

    def _torques(self, inertias: Array, gravity: Array, dq: Array, ddq: Array) -> Array:
        return _result(compiled.find_torques, 7, self._frames, inertias, gravity, dq, ddq)

    def own_weight(self) -> Array:
        return self._torques(self._own, self._gravity, _STILL, _STILL)

    def load_weight(self) -> Array:
        return self._torques(self._load, self._gravity, _STILL, _STILL)

    def torques(self, dq: Array, ddq: Array, *, with_gravity: bool) -> Array:
        return self._torques(self._loaded, self._gravity if with_gravity else _NO_GRAVITY, dq, ddq)
