"""ROS 2's message types as DDS sees them, and where a sensor's reading lies in each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtsim.hardware.dds import Participant, Policy, Publication, Subscription, idl_struct, types

ADVICE_ON_TYPES = "see docs/ros2.md for the message of each topic"
_DOUBLE = types.float64


def _message(name: str, /, **fields: Any) -> Any:
    package, _, kind = name.partition("/")
    return idl_struct(f"{package}.msg.dds_.{kind}_", fields)


_Time = _message("builtin_interfaces/Time", sec=types.int32, nanosec=types.uint32)
_Header = _message("std_msgs/Header", stamp=_Time, frame_id=str)
_Vector = _message("geometry_msgs/Vector3", **dict.fromkeys("xyz", _DOUBLE))
_Point = _message("geometry_msgs/Point", **dict.fromkeys("xyz", _DOUBLE))
_Quaternion = _message("geometry_msgs/Quaternion", **dict.fromkeys("xyzw", _DOUBLE))
_Pose = _message("geometry_msgs/Pose", position=_Point, orientation=_Quaternion)
_Twist = _message("geometry_msgs/Twist", linear=_Vector, angular=_Vector)
_Transform = _message("geometry_msgs/Transform", translation=_Vector, rotation=_Quaternion)
_Stamped = _message(
    "geometry_msgs/TransformStamped", header=_Header, child_frame_id=str, transform=_Transform
)
_Nine, _ThirtySix, _Doubles = types.array[_DOUBLE, 9], types.array[_DOUBLE, 36], types.sequence[_DOUBLE]


@dataclass(frozen=True)
class MessageType:
    idl: Any
    type_hash: str  # ROS's own. Since Iron, a node warns of a peer that does not announce it.

    def _announced(self) -> Any:
        return Policy.Userdata(f"typehash=RIHS01_{self.type_hash};".encode())

    def publication(self, participant: Participant, topic: str, *, is_latched: bool = False) -> Publication:
        latch = [Policy.Durability.TransientLocal] if is_latched else []
        return Publication(participant, f"rt{topic}", self.idl, self._announced(), *latch)

    def subscription(self, participant: Participant, topic: str, depth: int = 1) -> Subscription:
        return Subscription(participant, f"rt{topic}", self.idl, depth, self._announced())


JOINT_STATE = MessageType(
    _message(
        "sensor_msgs/JointState",
        header=_Header,
        name=types.sequence[str],
        position=_Doubles,
        velocity=_Doubles,
        effort=_Doubles,
    ),
    "a13ee3a330e346c9d87b5aa18d24e11690752bd33a0350f11c5882bc9179260e",
)
CLOCK = MessageType(
    _message("rosgraph_msgs/Clock", clock=_Time),
    "692f7a66e93a3c83e71765d033b60349ba68023a8c689a79e48078bcb5c58564",
)
STRING = MessageType(
    _message("std_msgs/String", data=str), "df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18"
)
TRANSFORMS = MessageType(
    _message("tf2_msgs/TFMessage", transforms=types.sequence[_Stamped]),
    "e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087",
)


@dataclass(frozen=True)
class SensorMessage:
    """A message that is a header, perhaps a child frame, and then only doubles."""

    type: MessageType
    topic: str  # the last part of its name
    frames: int
    size: int
    places: NDArray[np.intp]  # among the doubles, of each number of rtsim's reading; ROS has w last
    variances: dict[str, list[int]]  # where the square of each noise of the scene belongs


def _diagonal(first: int, side: int, rows: range) -> list[int]:
    return [first + row * (side + 1) for row in rows]


_FIRST, _LAST = range(3), range(3, 6)
SENSORS = {  # by the kind's table in a scene
    "imu": SensorMessage(
        MessageType(
            _message(
                "sensor_msgs/Imu",
                header=_Header,
                orientation=_Quaternion,
                orientation_covariance=_Nine,
                angular_velocity=_Vector,
                angular_velocity_covariance=_Nine,
                linear_acceleration=_Vector,
                linear_acceleration_covariance=_Nine,
            ),
            "7d9a00ff131080897a5ec7e26e315954b8eae3353c3f995c55faf71574000b5b",
        ),
        topic="imu",
        frames=1,
        size=37,
        places=np.array([3, 0, 1, 2, 13, 14, 15, 25, 26, 27]),
        variances={
            "orientation_noise": _diagonal(4, 3, _FIRST),
            "gyro_noise": _diagonal(16, 3, _FIRST),
            "accel_noise": _diagonal(28, 3, _FIRST),
        },
    ),
    "force_sensor": SensorMessage(
        MessageType(
            _message(
                "geometry_msgs/WrenchStamped",
                header=_Header,
                wrench=_message("geometry_msgs/Wrench", force=_Vector, torque=_Vector),
            ),
            "8dc3deaf06b2ab281f9f9a742a8961c328ca7cec16e3fd6586d3a5c83fa78f77",
        ),
        topic="wrench",
        frames=1,
        size=6,
        places=np.arange(6),
        variances={},
    ),
    "odometry": SensorMessage(
        MessageType(
            _message(
                "nav_msgs/Odometry",
                header=_Header,
                child_frame_id=str,
                pose=_message("geometry_msgs/PoseWithCovariance", pose=_Pose, covariance=_ThirtySix),
                twist=_message("geometry_msgs/TwistWithCovariance", twist=_Twist, covariance=_ThirtySix),
            ),
            "3cc97dc7fb7502f8714462c526d369e35b603cfc34d946e3f2eda2766dfec6e0",
        ),
        topic="odom",
        frames=2,
        size=85,
        places=np.array([0, 1, 2, 6, 3, 4, 5, *range(43, 49)]),
        variances={
            "position_noise": _diagonal(7, 6, _FIRST),
            "orientation_noise": _diagonal(7, 6, _LAST),
            "velocity_noise": _diagonal(49, 6, _FIRST),
            "angular_velocity_noise": _diagonal(49, 6, _LAST),
        },
    ),
}
IMU_ORIENTATION_VARIANCE = 4  # it is -1 if the IMU estimates no orientation
