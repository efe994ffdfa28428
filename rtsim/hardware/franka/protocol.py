"""The packets of the Franka Control Interface, as the headers of libfranka-common lay them out."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

Request = IntEnum(
    "Request",
    "CONNECT MOVE STOP_MOVE SET_COLLISION_BEHAVIOR SET_JOINT_IMPEDANCE SET_CARTESIAN_IMPEDANCE "
    "SET_GUIDING_MODE SET_EE_TO_K SET_NE_TO_EE SET_LOAD RECOVER GET_MODEL",
    start=0,
)
HandRequest = IntEnum("HandRequest", "CONNECT HOMING GRASP MOVE STOP", start=0)
# These two are numbered as in a Move request. The state's generator is one higher, with 0 for none.
Generator = IntEnum("Generator", "JOINT_POSITION JOINT_VELOCITY POSE TWIST NONE", start=0)
Controller = IntEnum("Controller", "JOINT_IMPEDANCE CARTESIAN_IMPEDANCE EXTERNAL OTHER", start=0)
Mode = IntEnum("Mode", "OTHER IDLE MOVE GUIDING REFLEX USER_STOPPED RECOVERING", start=0)
MoveStatus = IntEnum(
    "MoveStatus",
    "SUCCESS STARTED PREEMPTED PREEMPTED_BY_SAFETY REJECTED_BY_SAFETY NOT_POSSIBLE SINGULAR INVALID "
    "REFLEX EMERGENCY INPUT_ERROR ABORTED",
    start=0,
)
HandStatus = IntEnum("HandStatus", "SUCCESS FAIL UNSUCCESSFUL ABORTED", start=0)
SUCCESS, NOT_POSSIBLE, INVALID_ARGUMENT = range(3)  # of the other requests
INCOMPATIBLE = 1  # of a Connect

EFFORT = np.array([87.0, 87.0, 87.0, 87.0, 12.0, 12.0, 12.0])
MAX_TORQUE_STEP = 1.0  # N m in a cycle

ERROR_COUNT = 41
# Those that the emulation raises, by the names that libfranka prints, with their places in the state.
ERRORS = {
    "joint_position_limits_violation": 0,
    "joint_velocity_violation": 3,
    "cartesian_velocity_violation": 4,
    "joint_reflex": 6,
    "cartesian_reflex": 7,
    "joint_position_motion_generator_start_pose_invalid": 11,
    "joint_motion_generator_position_limits_violation": 12,
    "joint_motion_generator_velocity_limits_violation": 13,
    "joint_motion_generator_velocity_discontinuity": 14,
    "joint_motion_generator_acceleration_discontinuity": 15,
    "cartesian_position_motion_generator_start_pose_invalid": 16,
    "cartesian_motion_generator_elbow_limit_violation": 17,
    "cartesian_motion_generator_velocity_limits_violation": 18,
    "cartesian_motion_generator_velocity_discontinuity": 19,
    "cartesian_motion_generator_acceleration_discontinuity": 20,
    "cartesian_motion_generator_elbow_sign_inconsistent": 21,
    "cartesian_motion_generator_start_elbow_invalid": 22,
    "start_elbow_sign_inconsistent": 24,
    "communication_constraints_violation": 25,
    "cartesian_motion_generator_joint_position_limits_violation": 27,
    "cartesian_motion_generator_joint_velocity_limits_violation": 28,
    "cartesian_motion_generator_joint_velocity_discontinuity": 29,
    "cartesian_motion_generator_joint_acceleration_discontinuity": 30,
    "cartesian_position_motion_generator_invalid_frame_flag": 31,
    "controller_torque_discontinuity": 32,
    "tau_J_range_violation": 34,
}


def host_of(interface: str) -> str:
    return "127.0.0.1" if interface == "lo" else interface


@dataclass(frozen=True)
class Service:
    """One of the two TCP ports. Request 0 connects: it brings a version and the client's UDP port."""

    port: int
    version: int
    header: struct.Struct  # the request, its number, and the size with the header
    status: struct.Struct
    bodies: Mapping[int, struct.Struct]


def _bodies(*formats: str) -> dict[int, struct.Struct]:
    return {request: struct.Struct(f"<{each}") for request, each in enumerate(formats)}


ARM = Service(
    1337,
    10,
    struct.Struct("<III"),
    struct.Struct("<B"),
    _bodies("HH", "II6d?7d", "", "52d", "7d", "6d", "7?", "16d", "16d", "13d", "", ""),
)
HAND = Service(1338, 3, struct.Struct("<HII"), struct.Struct("<H"), _bodies("HH", "", "5d", "2d", ""))
HAND_STATE = struct.Struct("<Idd?H")  # milliseconds, width, max_width, is_grasped, temperature


def _floats(size: int, names: str) -> list[tuple[str, str, int]]:
    return [(name, "<f4", (size,)) for name in names.split()]  # type: ignore[misc]


# Matrices are in column-major order.
STATE = np.dtype(
    [
        ("message_id", "<u8"),
        *_floats(16, "O_T_EE O_T_EE_d F_T_EE EE_T_K F_T_NE NE_T_EE"),
        *_floats(1, "m_ee"),
        *_floats(9, "I_ee"),
        *_floats(3, "F_x_Cee"),
        *_floats(1, "m_load"),
        *_floats(9, "I_load"),
        *_floats(3, "F_x_Cload"),
        *_floats(2, "elbow elbow_d"),
        *_floats(7, "tau_J tau_J_d dtau_J q q_d dq dq_d ddq_d joint_contact"),
        *_floats(6, "cartesian_contact"),
        *_floats(7, "joint_collision"),
        *_floats(6, "cartesian_collision"),
        *_floats(7, "tau_ext_hat_filtered"),
        *_floats(6, "O_F_ext_hat_K K_F_ext_hat_K O_dP_EE_d"),
        *_floats(3, "O_ddP_O"),
        *_floats(2, "elbow_c delbow_c ddelbow_c"),
        *_floats(16, "O_T_EE_c"),
        *_floats(6, "O_dP_EE_c O_ddP_EE_c"),
        *_floats(7, "theta dtheta"),
        *_floats(18, "accelerometer_top accelerometer_bottom"),
        ("motion_generator_mode", "u1"),
        ("controller_mode", "u1"),
        ("errors", "u1", (ERROR_COUNT,)),
        ("reflex_reason", "u1", (ERROR_COUNT,)),
        ("robot_mode", "u1"),
        ("control_command_success_rate", "<f4"),
    ]
)
_COMMAND = struct.Struct("<Q38d??7d?")
MAX_NUMBER = 1e9  # larger ones breach the same limits as this does, and could overflow


class Command:
    """The program's answer to one state. Raises `struct.error` for a wrong length."""

    def __init__(self, data: bytes) -> None:
        fields = _COMMAND.unpack(data)
        self.message_id: int = fields[0]
        self.has_elbow: bool = fields[39]
        self.is_last: bool = fields[40] or fields[48]
        numbers = np.array(fields[1:39] + fields[41:48])
        largest = np.abs(numbers).max()
        self.is_finite = bool(largest < np.inf)
        if largest > MAX_NUMBER:
            numbers = numbers.clip(-MAX_NUMBER, MAX_NUMBER)
        self.q, self.dq, self.pose = numbers[:7], numbers[7:14], numbers[14:30].reshape(4, 4).T.copy()
        self.twist, self.elbow, self.tau = numbers[30:36], numbers[36:38], numbers[38:]
