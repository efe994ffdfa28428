"""One emulated drive's firmware: its registers, its state, and what each request does to them."""

import math
import struct
from collections import deque

from rtsim.hardware.mit_can.frames import Frame, Layout
from rtsim.hardware.mit_can.makers import TIMED_OUT, TIMEOUT_UNIT, Protocol
from rtsim.hardware.mit_can.settings import Drive
from rtsim.protocol.robot import COMMAND_ROWS

_LIMP = [0.0] * len(COMMAND_ROWS)
_ROOM_TEMPERATURE = 25.0
_FLOAT = struct.Struct("<f")
_RANGES = ("q", "dq", "tau")


def float_of(word: int) -> float:
    value: float = _FLOAT.unpack(word.to_bytes(4, "little"))[0]
    return value


def _word_of(value: float) -> int:
    return int.from_bytes(_FLOAT.pack(min(max(value, -3e38), 3e38)), "little")


class EmulatedDrive:
    """Its angles, torques and gains are those at its own shaft, and its angles count from its own zero."""

    def __init__(self, drive: Drive, timeout: float) -> None:
        self.drive, self.ranges = drive, drive.ranges
        self.timeout = timeout
        self.is_enabled = False
        self.fault: str | None = None
        self.coming_faults = deque(drive.faults)
        self.heard_at = 0.0
        self.is_unattended = True  # it does nothing that would need a living program
        self.temperature = _ROOM_TEMPERATURE
        self._command = _LIMP
        self._tau = self._angle = self._speed = self._origin = 0.0
        self._host = drive.reply_id

    def measure(self, tau: float, q: float, dq: float) -> None:
        if math.isfinite(tau + q + dq):  # a frame has no code for a NaN, so the last reading stands
            self._tau, self._angle, self._speed, _, _ = self.drive.to_drive(tau, q, dq, 0.0, 0.0)

    def joint_command(self) -> list[float]:
        if not self.is_enabled:
            return _LIMP
        tau, q, dq, kp, kd = self._command
        return self.drive.to_joint(tau, q + self._origin, dq, kp, kd)

    def stop(self, fault: str | None = None) -> None:
        self.is_enabled, self.is_unattended, self._command = False, True, _LIMP
        self.fault = self.fault or fault

    def rest(self, kp: float, kd: float) -> None:
        """Take these gains of the joint's where it stands, in place of a dead program's last command."""
        if self.is_enabled:
            *_, kp, kd = self.drive.to_drive(0.0, 0.0, 0.0, kp, kd)
            self._command, self.is_unattended = [0.0, self._angle - self._origin, 0.0, kp, kd], True

    def obey(self, protocol: Protocol, name: str, layout: Layout, codes: dict[str, int]) -> str | None:
        """Carry out a request. Return the cause if it is refused."""
        self._host = codes.get("host", self._host)
        if self.fault == TIMED_OUT and TIMED_OUT not in protocol.faults:
            self.fault = None
        match name:
            case "command":
                # The middle of a range falls between two codes, and both stand for nothing.
                is_damping = not codes["kp"] and all(
                    abs(codes[key] - layout.largest(key) / 2) < 1 for key in ("tau", "dq")
                )
                if not self.is_enabled:
                    return None if is_damping else "disabled"
                self._command = [layout.value_of(key, codes[key], self.ranges) for key in COMMAND_ROWS]
                self.is_unattended = is_damping
            case "enable":
                self.is_enabled = self.fault is None
            case "disable":
                self.stop()
            case "clear":
                self.fault = None
                if layout.is_extended:  # there it is a variant of the request to stop
                    self.stop()
            case "zero":
                self._origin = self._angle
            case "read" if codes["register"] not in protocol.registers.values():
                return "register"
            case "write":
                return self._write(protocol, codes["register"], codes["value"])
            case "other_mode":
                return name
        return None

    def _registers(self, protocol: Protocol) -> dict[int, int]:
        words = {key: _word_of(getattr(self.ranges, key)) for key in _RANGES} | {
            "id": self.drive.id,
            "reply_id": self.drive.reply_id,
            "mode": protocol.mit_mode,
            "timeout": round(self.timeout / TIMEOUT_UNIT),
            "position": _word_of(self._angle - self._origin),
            "speed": _word_of(self._speed),
        }
        return {number: words[key] for key, number in protocol.registers.items()}

    def _write(self, protocol: Protocol, register: int, word: int) -> str | None:
        key = next((key for key, number in protocol.registers.items() if number == register), None)
        if key == "timeout":
            # Only a program that means to leave the drive holding takes its timeout away.
            self.is_unattended |= self.timeout > 0 and word == 0
            self.timeout = word * TIMEOUT_UNIT
        elif key in _RANGES:
            if not 1e-3 <= float_of(word) <= 1e6:
                return "invalid"
            self.ranges = self.ranges._replace(**{key: float_of(word)})
        elif word != self._registers(protocol).get(register):
            return "other_mode" if key == "mode" else "register"
        return None

    def reply(self, protocol: Protocol, name: str, asked: dict[str, int], *, is_fd: bool) -> Frame:
        status = protocol.enabled if self.is_enabled else protocol.faults.get(self.fault or "", 0)
        codes = {"id": self.drive.id, "host": self._host, "status": status, "serial": self.drive.id}
        if layout := protocol.replies.get(name):
            register = asked.get("register", -1)
            word = self._registers(protocol).get(register)
            codes |= {"register": register, "value": word or 0, "failed": word is None}
            return layout.build(codes, is_fd=is_fd)
        layout, ranges = protocol.replies["state"], self.ranges
        angle = (self._angle - self._origin + ranges.q) % (2 * ranges.q) - ranges.q
        measured = {"q": angle, "dq": self._speed, "tau": self._tau}
        codes |= {key: layout.code_of(key, value, ranges) for key, value in measured.items()}
        winding = round(self.temperature / protocol.degrees_per_unit)
        codes |= {"winding": min(max(winding, 0), layout.largest("winding")), "board": int(_ROOM_TEMPERATURE)}
        return layout.build(codes, is_fd=is_fd)
