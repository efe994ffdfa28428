"""Unitree's messages: their layouts, their CRC, and their bytes on the wire.

A message is held as the vendor's padded C struct, since that is what the CRC covers. The wire carries XCDR1,
which is as long but pads elsewhere. The DDS binding's own serializer is too slow for 500 Hz.
"""

import array
import math
import struct
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtsim.base.arrays import Array

MEASURED = ("q", "dq", "tau_est")
XCDR1_LITTLE_ENDIAN = b"\0\1\0\0"
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def _struct(name: str, fields: str, **nested: np.dtype[Any]) -> np.dtype[Any]:
    """`fields` are words of the form name:type or name:type*count. Every name enters the DDS type hash."""
    members: list[Any] = []
    for field in fields.split():
        member, _, kind = field.partition(":")
        kind, _, count = kind.partition("*")
        members.append((member, nested.get(kind, f"<{kind}"), (int(count),) if count else ()))
    return np.dtype(members, align=True, metadata={"name": name})


def _hg(name: str, fields: str, **nested: np.dtype[Any]) -> np.dtype[Any]:
    return _struct(f"unitree_hg.msg.dds_.{name}_", fields, **nested)


def _go(name: str, fields: str, **nested: np.dtype[Any]) -> np.dtype[Any]:
    return _struct(f"unitree_go.msg.dds_.{name}_", fields, **nested)


_MOTOR_COMMAND = "mode:u1 q:f4 dq:f4 tau:f4 kp:f4 kd:f4"
_MOTOR_STATE = "mode:u1 q:f4 dq:f4 ddq:f4 tau_est:f4"
_IMU = "quaternion:f4*4 gyroscope:f4*3 accelerometer:f4*3 rpy:f4*3"
_GO_HEADER = "head:u1*2 level_flag:u1 frame_reserve:u1 sn:u4*2 version:u4*2 bandwidth:u2"

HG_IMU, _GO_IMU = _hg("IMUState", f"{_IMU} temperature:i2"), _go("IMUState", f"{_IMU} temperature:u1")
HG_COMMAND = _hg(
    "LowCmd",
    "mode_pr:u1 mode_machine:u1 motor_cmd:motor*35 reserve:u4*4 crc:u4",
    motor=_hg("MotorCmd", f"{_MOTOR_COMMAND} reserve:u4"),
)
HG_STATE = _hg(
    "LowState",
    """version:u4*2 mode_pr:u1 mode_machine:u1 tick:u4 imu_state:imu motor_state:motor*35
    wireless_remote:u1*40 reserve:u4*4 crc:u4""",
    imu=HG_IMU,
    motor=_hg("MotorState", f"{_MOTOR_STATE} temperature:i2*2 vol:f4 sensor:u4*2 motorstate:u4 reserve:u4*4"),
)
GO_COMMAND = _go(
    "LowCmd",
    f"""{_GO_HEADER} motor_cmd:motor*20 bms_cmd:battery wireless_remote:u1*40 led:u1*12 fan:u1*2 gpio:u1
    reserve:u4 crc:u4""",
    motor=_go("MotorCmd", f"{_MOTOR_COMMAND} reserve:u4*3"),
    battery=_go("BmsCmd", "off:u1 reserve:u1*3"),
)
GO_STATE = _go(
    "LowState",
    f"""{_GO_HEADER} imu_state:imu motor_state:motor*20 bms_state:battery foot_force:i2*4 foot_force_est:i2*4
    tick:u4 wireless_remote:u1*40 bit_flag:u1 adc_reel:f4 temperature_ntc1:u1 temperature_ntc2:u1
    power_v:f4 power_a:f4 fan_frequency:u2*4 reserve:u4 crc:u4""",
    imu=_GO_IMU,
    motor=_go(
        "MotorState", f"{_MOTOR_STATE} q_raw:f4 dq_raw:f4 ddq_raw:f4 temperature:u1 lost:u4 reserve:u4*2"
    ),
    battery=_go(
        "BmsState",
        """version_high:u1 version_low:u1 status:u1 soc:u1 current:i4 cycle:u2 bq_ntc:u1*2 mcu_ntc:u1*2
        cell_vol:u2*15""",
    ),
)
HG_BATTERY = _hg(
    "BmsState",
    """version_high:u1 version_low:u1 fn:u1 cell_vol:u2*40 bmsvoltage:u4*3 current:i4 soc:u1 soh:u1
    temperature:i2*12 cycle:u2 manufacturer_date:u2 bmsstate:u4*5 reserve:u4*3""",
)
WIRELESS_CONTROLLER = _go("WirelessController", "lx:f4 ly:f4 rx:f4 ry:f4 keys:u2")
SPORT_STATE = _go(
    "SportModeState",
    """stamp:time error_code:u4 imu_state:imu mode:u1 progress:f4 gait_type:u1 foot_raise_height:f4
    position:f4*3 body_height:f4 velocity:f4*3 yaw_speed:f4 range_obstacle:f4*4 foot_force:i2*4
    foot_position_body:f4*12 foot_speed_body:f4*12 path_point:point*10""",
    time=_go("TimeSpec", "sec:i4 nanosec:u4"),
    imu=_GO_IMU,
    point=_go("PathPoint", "t_from_start:f4 x:f4 y:f4 yaw:f4 vx:f4 vy:f4 vyaw:f4"),
)


def _mirrored_crc(data: bytes | bytearray) -> int:
    words = array.array("I", data.translate(_REVERSED_BITS))
    words.byteswap()
    return zlib.crc32(words) ^ 0xFFFFFFFF


def crc(data: bytes | bytearray) -> int:
    """Unitree's CRC: CRC-32/MPEG-2 over little-endian words. It is zlib's CRC with all bits reversed."""
    return int.from_bytes(_mirrored_crc(data).to_bytes(4, "little").translate(_REVERSED_BITS), "big")


def _numbers(kind: np.dtype[Any], offset: int = 0) -> Iterator[tuple[int, int]]:
    """The offset and size of each number in a struct, however deeply it is nested."""
    if kind.subdtype is not None:
        for start in range(offset, offset + kind.itemsize, kind.base.itemsize):
            yield from _numbers(kind.base, start)
    elif kind.fields is not None:
        for member, start, *_ in kind.fields.values():
            yield from _numbers(member, offset + start)
    else:
        yield offset, kind.itemsize


def _layouts(kind: np.dtype[Any]) -> tuple[struct.Struct, struct.Struct]:
    """The struct and the wire's payload, as the same runs of bytes with different padding between them."""
    runs: list[list[int]] = []  # padding in the struct, padding on the wire, length
    end = wire_end = 0
    for offset, size in _numbers(kind):
        gap, wire_gap = offset - end, -wire_end % size
        if gap or wire_gap or not runs:
            runs.append([gap, wire_gap, 0])
        runs[-1][2] += size
        end, wire_end = offset + size, wire_end + wire_gap + size
    image, payload = ("".join(f"{run[side]}x{run[2]}s" for run in runs) for side in (0, 1))
    return struct.Struct(image), struct.Struct(f"{payload}{-wire_end % 4}x")


class Message:
    """One message, reused. `fields`, `floats`, `words` and `image` are views of the same memory.

    Each cycle starts with cold caches, in which every NumPy call costs ten times its usual price. So `fields`
    is for setting up, and a cycle moves all its numbers at once, through indices into `floats`.
    """

    def __init__(self, kind: np.dtype[Any]) -> None:
        self.image = bytearray(kind.itemsize)
        self.fields: Any = np.frombuffer(self.image, kind)[0]
        self.floats = np.frombuffer(self.image, "<f4")
        self.words = memoryview(self.image).cast("I")
        self._kind = kind
        self._struct, self._payload = _layouts(kind)

    def encode(self) -> bytes:
        """Fill in the CRC, and return the bytes for the wire."""
        self.words[-1] = crc(self.image[:-4])
        return self.pack()

    def pack(self) -> bytes:
        """The bytes for the wire, of a message that has no CRC."""
        return XCDR1_LITTLE_ENDIAN + self._payload.pack(*self._struct.unpack_from(self.image))

    def decode(self, data: bytes) -> bool:
        """Take in bytes from the wire. Return false, and change nothing, for a wrong size or encoding."""
        header = len(XCDR1_LITTLE_ENDIAN)
        if len(data) != header + self._payload.size or data[:2] != XCDR1_LITTLE_ENDIAN[:2]:
            return False
        self._struct.pack_into(self.image, 0, *self._payload.unpack_from(data, header))
        return True

    def has_valid_crc(self) -> bool:
        return _mirrored_crc(self.image) == 0  # a message followed by its CRC leaves no remainder

    def index(self, field: str) -> int:
        """Where a field begins in `floats` and `words`."""
        return _offset(self._kind, field) // 4

    def motor_indices(self, field: str, members: Sequence[str], slots: Sequence[int]) -> NDArray[np.intp]:
        """Indices into `floats`: a row for each member of a motor's struct, and a column for each slot."""
        motor = self._kind[field].base
        offsets = [[slot * motor.itemsize + _offset(motor, name) for slot in slots] for name in members]
        return self.index(field) + np.array(offsets, np.intp) // 4

    def motor_bytes(self, members: Sequence[str], slots: Sequence[int]) -> NDArray[np.intp]:
        """Indices into `image`, of all that these members of a state's motors take up."""
        motor, first = self._kind["motor_state"].base, _offset(self._kind, "motor_state")
        inner = [_offset(motor, name) + byte for name in members for byte in range(motor[name].itemsize)]
        return np.add.outer(first + motor.itemsize * np.array(slots, np.intp), inner).ravel()


def imu_numbers(reading: Array) -> Array:
    """An IMU's ten numbers, and the roll, pitch and yaw that follow them in an IMUState."""
    w, x, y, z = reading[:4].tolist()
    angles = (
        math.atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y)),
        math.asin(max(-1.0, min(2 * (w * y - z * x), 1.0))),
        math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)),
    )
    return np.concatenate((reading[:10], angles))


def _offset(kind: np.dtype[Any], field: str) -> int:
    assert kind.fields is not None
    return kind.fields[field][1]
