"""A chain of X-series servos in current control, with the drive's law computed here on each cycle."""

import math
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from rtsim.base.arrays import Array
from rtsim.base.errors import Error, UsageError
from rtsim.base.place import Place
from rtsim.base.settings import load_settings
from rtsim.base.values import Name, Number, Positive
from rtsim.hardware.device import Address, Device, State
from rtsim.hardware.dynamixel import table
from rtsim.hardware.dynamixel.bus import Bus

_SECONDS_TO_ANSWER = 0.1
_BLIND_CYCLES = 3  # missed readings after which a servo gets no current: old feedback would be a steady push
_BYTES_PER_SERVO, _BYTES_PER_CYCLE, _BITS_PER_BYTE = 53, 28, 10
_HOLD_ANGLE = 0.5  # the error in radians at which the default hold_kp asks for the stall torque


class Servo(msgspec.Struct, forbid_unknown_fields=True):
    """One [[servo]] table of the --config file."""

    joint: Name
    id: Annotated[int, Meta(ge=0, le=252)]
    zero: Number = 0.0
    reverse: bool = False
    torque_constant: Positive | None = None


class DynamixelSettings(msgspec.Struct, forbid_unknown_fields=True):
    servo: Annotated[list[Servo], Meta(min_length=1, max_length=253)]
    baud: Annotated[int, Meta(gt=0)] = 1_000_000
    rate: Annotated[float, Meta(ge=10, le=1000)] = 100.0


def _load(path: Path) -> DynamixelSettings:
    settings, place = load_settings(path, DynamixelSettings), Place(path)
    (place / "servo").require_distinct("joint", [servo.joint for servo in settings.servo])
    (place / "servo").require_distinct("id", [str(servo.id) for servo in settings.servo])
    most = settings.baud / _BITS_PER_BYTE / (_BYTES_PER_CYCLE + _BYTES_PER_SERVO * len(settings.servo))
    if settings.rate > most:
        raise (place / "rate").error(f"at {settings.baud} baud these servos allow {most:.0f} Hz at the most")
    return settings


class Dynamixel(Device):
    def __init__(self, address: Address) -> None:
        if address.config is None:
            raise UsageError("dynamixel needs --config FILE, which gives each joint's servo")
        if address.domain is not None:
            raise UsageError("dynamixel takes no --domain")
        settings = _load(address.config)
        servos = settings.servo
        self.dt = 1 / settings.rate
        self.joints, self._ids = [servo.joint for servo in servos], [servo.id for servo in servos]
        self._bus = Bus(address.interface, settings.baud)
        try:
            models = [self._identify(servo, settings.baud) for servo in servos]
            limits = self._bus.get(table.CURRENT_LIMIT, self._ids, _SECONDS_TO_ANSWER + self.dt)
        except BaseException:
            self._bus.close()
            raise
        self._sign = np.array([-1.0 if servo.reverse else 1.0 for servo in servos])
        self._zero = np.array([servo.zero for servo in servos])
        self._torque_per_unit = np.array(
            [
                model.amperes_per_unit * (servo.torque_constant or model.stall_torque / model.stall_current)
                for servo, model in zip(servos, models, strict=True)
            ]
        )
        self._current_limit = np.array(list(limits.values()))
        self.effort = self._current_limit * self._torque_per_unit
        # A scene's default gains would make a small servo chatter at this rate. This is its motor's damping.
        damping = np.array([model.stall_torque / (model.no_load_rpm * table.RPM) for model in models])
        stiffness = np.array([model.stall_torque / _HOLD_ANGLE for model in models])
        self.gains = {"safe_kd": damping, "hold_kd": damping, "hold_kp": stiffness}

        self._pulses = np.zeros(len(servos), int)
        self._q, self._dq, self._tau = np.zeros((3, len(servos)))
        self._missed = np.full(len(servos), _BLIND_CYCLES)
        self._holds = np.zeros(len(servos), bool)
        self._bus_watchdog = 0
        self._is_engaged = False
        self._has_alert = False
        self._failed_reads = 0

    def _identify(self, servo: Servo, baud: int) -> table.ServoModel:
        which = f"the servo of {servo.joint}, ID {servo.id},"
        try:
            number = self._bus.get(table.MODEL_NUMBER, [servo.id], _SECONDS_TO_ANSWER)[servo.id]
        except Error:
            raise UsageError(f"{which} does not answer at {baud} baud; check its power and ID") from None
        if number not in table.MODELS:
            names = ", ".join(model.name for model in table.MODELS.values())
            raise UsageError(f"{which} has the model number {number}; rtsim can drive only the {names}")
        return table.MODELS[number]

    def claim(self, watchdog: float) -> None:
        """Refuse if a servo reports a hardware error, and choose the servos' own bus watchdog."""
        errors = self._bus.get(table.HARDWARE_ERROR, self._ids, _SECONDS_TO_ANSWER + self.dt)
        for joint, error in zip(self.joints, errors.values(), strict=True):
            if error:
                causes = ", ".join(name for bit, name in table.HARDWARE_ERRORS.items() if error >> bit & 1)
                raise UsageError(f"the servo of {joint} reports an error ({causes or error}); restart it")
        # The servos' own watchdog is the last resort, so it leaves the guard time to act first.
        self._bus_watchdog = min(math.ceil(2 * watchdog / table.BUS_WATCHDOG_UNIT), table.MAX_BUS_WATCHDOG)

    def read(self, state: State) -> bool:
        replies = self._bus.read(table.PRESENT, self._ids, self.dt)
        self._missed += 1
        trouble = None
        for index, (servo, reply) in enumerate(replies.items()):
            bus_watchdog, current, velocity, self._pulses[index] = reply.values
            self._tau[index] = self._sign[index] * current * self._torque_per_unit[index]
            self._dq[index] = self._sign[index] * velocity * table.VELOCITY_UNIT
            self._missed[index] = 0
            if reply.error & table.ALERT:
                trouble = f"servo-{servo}-error"
            elif self._is_engaged and bus_watchdog != self._bus_watchdog:
                # Its watchdog has tripped, or it has lost power: either way it ignores its goal.
                trouble, self._is_engaged = f"servo-{servo}-stopped", False
        angles = (self._pulses - table.CENTER_PULSE) * table.RADIANS_PER_PULSE
        self._q[:] = self._sign * (angles - self._zero)
        is_whole = len(replies) == len(self._ids)
        if is_whole or trouble:
            state.trouble = trouble
            self._has_alert = any(reply.error & table.ALERT for reply in replies.values())
        if not is_whole:
            self._failed_reads += 1
            return False
        state.q[:], state.dq[:], state.tau[:] = self._q, self._dq, self._tau
        return True

    def write(self, command: Array) -> None:
        """Compute each joint's torque from the last reading, and send it as a current."""
        if not self._is_engaged and not self._has_alert and not self._missed.any():
            self._engage()
        tau, q, dq, kp, kd = command
        units = self._sign * (tau + kp * (q - self._q) + kd * (dq - self._dq)) / self._torque_per_unit
        units = np.rint(np.clip(units, -self._current_limit, self._current_limit)).astype(int)
        units[self._missed >= _BLIND_CYCLES] = 0
        self._holds = kp > 0
        self._bus.write(table.GOAL_CURRENT, dict(zip(self._ids, units.tolist(), strict=True)))

    def _engage(self) -> None:
        self._set_mode(self._ids, table.CURRENT_CONTROL)
        self._ensure(table.GOAL_CURRENT, self._ids, 0)  # or the torque would come on at its limit
        self._bus.write(table.BUS_WATCHDOG, dict.fromkeys(self._ids, self._bus_watchdog))
        self._ensure(table.TORQUE_ENABLE, self._ids, 1)
        self._is_engaged = True

    def _set_mode(self, ids: list[int], mode: int) -> None:
        # What follows can fail, and no watchdog would then end the last current.
        self._bus.write(table.GOAL_CURRENT, dict.fromkeys(ids, 0))
        self._bus.write(table.BUS_WATCHDOG, dict.fromkeys(ids, 0))
        modes = self._bus.get(table.OPERATING_MODE, ids, _SECONDS_TO_ANSWER)
        if others := [servo for servo in ids if modes[servo] != mode]:
            self._bus.write(table.TORQUE_ENABLE, dict.fromkeys(others, 0))
            self._ensure(table.OPERATING_MODE, others, mode)

    def _ensure(self, item: table.Item, ids: list[int], value: int) -> None:
        self._bus.ensure(item, dict.fromkeys(ids, value), _SECONDS_TO_ANSWER)

    def release(self) -> None:
        """Joints that safe mode holds are handed to their servos' own position loops. The others go limp."""
        holds = self._holds & (self._missed < _BLIND_CYCLES) & (not self._has_alert)
        held = {self._ids[index]: int(self._pulses[index]) for index in np.flatnonzero(holds)}
        limp = [servo for servo in self._ids if servo not in held]
        if limp:
            self._bus.write(table.TORQUE_ENABLE, dict.fromkeys(limp, 0))
        if held:
            self._set_mode(list(held), table.CURRENT_BASED_POSITION_CONTROL)
            self._bus.ensure(table.GOAL_POSITION, held, _SECONDS_TO_ANSWER)
            self._ensure(table.TORQUE_ENABLE, list(held), 1)
        if limp:
            self._ensure(table.TORQUE_ENABLE, limp, 0)

    def close(self) -> None:
        self._bus.close()

    def counts(self) -> dict[str, int]:
        return {"failed_reads": self._failed_reads}
