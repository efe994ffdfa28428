"""The four robots: which joint is in which motor slot, and what is on the remote."""

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from rtsim.hardware.unitree.messages import GO_COMMAND, GO_STATE, HG_COMMAND, HG_STATE

COMMAND_TOPIC, STATE_TOPIC = "rt/lowcmd", "rt/lowstate"
STATE_INTERVAL = 0.002
USUAL_DOMAIN = "a real Unitree robot is on domain 0"
ADVICE_ON_TYPES = (
    "it is for another kind of robot, or it is Unitree's Python SDK on another cyclonedds than the 0.10.2 "
    "that the SDK pins"
)
GO_HEAD, GO_LOW_LEVEL = (0xFE, 0xEF), 0xFF

AXES = ("lx", "ly", "rx", "ry")  # positive to the right and up
BUTTONS = (
    *("R1", "L1", "Start", "Select", "R2", "L2", "F1", "F2"),
    *("A", "B", "X", "Y", "Up", "Right", "Down", "Left"),
)
STOP_BUTTONS, REARM_BUTTONS = ("Select",), ("L1", "Start")
REMOTE = struct.Struct("<2xHfff4xf")  # buttons, lx, rx, ry, ly
REMOTE_HEADER = b"\x55\x51"  # nobody reads it, but a remote that is all zeros counts as lost

# The joints of the hg family that two motors move together. In AB mode their slots mean those motors.
LINKAGE_JOINTS = ("left_ankle", "right_ankle", "waist_roll", "waist_pitch")

# Other names under which Unitree's own files know a joint.
ALIASES = {
    f"{side}_{alias}_joint": f"{side}_{name}_joint"
    for side in ("left", "right")
    for alias, name in (("elbow_pitch", "elbow"), ("elbow_roll", "wrist_roll"))
}


@dataclass(frozen=True)
class UnitreeModel:
    """A kind of robot: its message types, and the motor slot of each joint."""

    name: str
    command: np.dtype[Any]
    state: np.dtype[Any]
    slots: dict[str, int]  # by joint, in the order of the robot's URDF file
    geared_slots: int = 0  # the first slots of an H1 are enabled by the mode 0x0A, all others by 0x01

    @property
    def is_hg(self) -> bool:
        """Whether it uses the messages of `unitree_hg`, and not those of `unitree_go`."""
        return self.command is HG_COMMAND


def _both(joints: str) -> list[str]:
    return [f"{side}_{joint}" for side in ("left", "right") for joint in joints.split()]


def _slots(joints: list[str], slots: list[int] | None = None) -> dict[str, int]:
    return {f"{joint}_joint": slot for joint, slot in zip(joints, slots or range(len(joints)), strict=True)}


_SHOULDER = "shoulder_pitch shoulder_roll shoulder_yaw elbow"
_ARMS = _both(f"{_SHOULDER} wrist_roll wrist_pitch wrist_yaw")
_G1_LEGS = _both("hip_pitch hip_roll hip_yaw knee ankle_pitch ankle_roll")
_G1 = _slots([*_G1_LEGS, "waist_yaw", "waist_roll", "waist_pitch", *_ARMS])
_H1_2 = _slots([*_both("hip_yaw hip_pitch hip_roll knee ankle_pitch ankle_roll"), "torso", *_ARMS])
_H1 = _slots(
    [*_both("hip_yaw hip_roll hip_pitch knee ankle"), "torso", *_both(_SHOULDER)],
    [7, 3, 4, 5, 10, 8, 0, 1, 2, 11, 6, 16, 17, 18, 19, 12, 13, 14, 15],
)
_GO2 = _slots(
    [f"{leg}_{joint}" for leg in ("FL", "FR", "RL", "RR") for joint in ("hip", "thigh", "calf")],
    [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8],
)

MODELS = {
    "unitree-g1": UnitreeModel("g1", HG_COMMAND, HG_STATE, _G1),
    "unitree-h1-2": UnitreeModel("h1-2", HG_COMMAND, HG_STATE, _H1_2),
    "unitree-go2": UnitreeModel("go2", GO_COMMAND, GO_STATE, _GO2),
    "unitree-h1": UnitreeModel("h1", GO_COMMAND, GO_STATE, _H1, geared_slots=10),
}
