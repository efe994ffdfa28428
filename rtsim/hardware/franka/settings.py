"""What a program can set between motions. It lasts for the episode, as on a robot that stays switched on."""

import numpy as np

from rtsim.base.arrays import Array
from rtsim.hardware.franka.arm import FLANGE, Arm, matrix_of
from rtsim.hardware.franka.dynamics import is_pose
from rtsim.hardware.franka.protocol import Request
from rtsim.mechanism.tree import Inertia

JOINT_STIFFNESS = np.array(
    [3000.0, 3000.0, 3000.0, 2500.0, 2500.0, 2000.0, 2000.0]
)  # of libfranka's examples
_MAX_JOINT_STIFFNESS = 14250.0
_CARTESIAN_RANGE = np.repeat([[10.0, 1.0], [3000.0, 300.0]], 3, axis=1)
_MAX_LOAD = 3.0  # kg, with the end effector
_MAX_REACH = 10.0  # m; no offset or radius of gyration can be meant to be larger


class ArmSettings:
    def __init__(self, arm: Arm) -> None:
        self._spare_mass = max(_MAX_LOAD - arm.tool.mass, 0.0)
        self.joint_stiffness, self.cartesian_stiffness = JOINT_STIFFNESS, _CARTESIAN_RANGE[1]
        # By phase, accelerating or nominal; by level, contact or collision; for the joints, then the wrench
        self.thresholds = np.full((2, 2, 13), 20.0)
        self.F_T_NE, self.NE_T_EE, self.EE_T_K = matrix_of(arm.tip), np.eye(4), np.eye(4)
        self.load = Inertia()
        self._place_frames()

    def _place_frames(self) -> None:
        """The end effector and the stiffness frame, in the last link's."""
        self.F_T_EE = self.F_T_NE @ self.NE_T_EE
        self.ee_mount = matrix_of(FLANGE) @ self.F_T_EE
        self.k_mount = self.ee_mount @ self.EE_T_K

    def change(self, request: int, values: Array) -> bool:
        """Return false, with nothing changed, if the robot would not take these finite values."""
        match request:
            case Request.SET_COLLISION_BEHAVIOR if values.min() >= 0:
                self.thresholds = np.dstack([values[:28].reshape(2, 2, 7), values[28:].reshape(2, 2, 6)])
            case Request.SET_JOINT_IMPEDANCE if values.min() >= 0 and values.max() <= _MAX_JOINT_STIFFNESS:
                self.joint_stiffness = values
            case Request.SET_CARTESIAN_IMPEDANCE if (values == values.clip(*_CARTESIAN_RANGE)).all():
                self.cartesian_stiffness = values
            case Request.SET_EE_TO_K if _is_mount(values):
                self.EE_T_K = values.reshape(4, 4).T
            case Request.SET_NE_TO_EE if _is_mount(values):
                self.NE_T_EE = values.reshape(4, 4).T
            case Request.SET_LOAD if 0 <= values[0] <= self._spare_mass and _is_near(values[1:]):
                self.load = Inertia(values[0], values[1:4], values[4:].reshape(3, 3).T)
            case Request.SET_GUIDING_MODE:
                pass  # nobody can press the guiding button
            case _:
                return False
        self._place_frames()
        return True


def _is_near(values: Array) -> bool:
    return bool(np.abs(values).max() <= _MAX_REACH)


def _is_mount(values: Array) -> bool:
    return _is_near(values) and is_pose(values.reshape(4, 4).T)
