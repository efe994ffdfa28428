"""The X series' models, from ROBOTIS's e-Manual, and how each turns a current into a torque."""

import math
from typing import Annotated, NamedTuple

from msgspec import Meta

from rtsim.base.names import no_such
from rtsim.base.values import Positive
from rtsim.hardware.dynamixel.table import FULL_LOAD, MAX_OFFSET
from rtsim.hardware.servos.motor import Motor
from rtsim.hardware.servos.registers import RPM
from rtsim.hardware.servos.settings import ServoSettings

_HOLD_ANGLE = 0.5  # the error in radians at which the default gains ask for the stall torque


class ServoModel(NamedTuple):
    """Stall torque, stall current and no-load speed are those at the recommended voltage."""

    name: str
    amperes_per_unit: float  # zero without current control
    stall_torque: float
    stall_current: float
    no_load_rpm: float
    volts: float = 12.0

    @property
    def measures_supply(self) -> bool:
        """Its current is the supply's: the winding's times the duty cycle."""
        return "330" in self.name

    @property
    def motor(self) -> Motor:
        return Motor(self.stall_torque, self.no_load_rpm * RPM)

    @property
    def stiffness(self) -> float:
        return self.stall_torque / _HOLD_ANGLE


# By model number
MODELS = {
    1000: ServoModel("XH430-W350", 2.69e-3, 3.4, 1.3, 30),
    1010: ServoModel("XH430-W210", 2.69e-3, 2.5, 1.3, 50),
    1020: ServoModel("XM430-W350", 2.69e-3, 4.1, 2.3, 46),
    1030: ServoModel("XM430-W210", 2.69e-3, 3.0, 2.3, 77),
    1060: ServoModel("XL430-W250", 0.0, 1.4, 1.3, 57, 11.1),
    1070: ServoModel("XC430-W150", 0.0, 1.6, 1.4, 106),
    1080: ServoModel("XC430-W240", 0.0, 1.9, 1.4, 70),
    1100: ServoModel("XH540-W270", 2.69e-3, 9.9, 4.9, 39),
    1110: ServoModel("XH540-W150", 2.69e-3, 7.1, 4.9, 70),
    1120: ServoModel("XM540-W270", 2.69e-3, 10.6, 4.4, 30),
    1130: ServoModel("XM540-W150", 2.69e-3, 7.3, 4.4, 53),
    1190: ServoModel("XL330-M077", 1e-3, 0.215, 1.47, 383, 5.0),
    1200: ServoModel("XL330-M288", 1e-3, 0.52, 1.47, 103, 5.0),
    1210: ServoModel("XC330-T181", 1e-3, 0.76, 0.80, 104, 11.1),
    1220: ServoModel("XC330-T288", 1e-3, 0.92, 0.80, 65, 11.1),
    1230: ServoModel("XC330-M181", 1e-3, 0.60, 1.80, 129, 5.0),
    1240: ServoModel("XC330-M288", 1e-3, 0.93, 1.80, 81, 5.0),
}
NUMBERS = {model.name: number for number, model in MODELS.items()}


class DynamixelServo(ServoSettings):
    torque_constant: Positive | None = None
    model: str | None = None
    return_delay_time: Annotated[int, Meta(ge=0, le=254)] = 250  # of an emulated one

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model is not None and self.model not in NUMBERS:
            raise ValueError(f"there is {no_such('model', self.model, NUMBERS)}")
        if abs(self.homing_offset) > MAX_OFFSET:
            raise ValueError(f"homing_offset is at most {MAX_OFFSET} either way")


class Winding:
    """Converts between a servo's units of current and its torque, at a speed."""

    def __init__(self, model: ServoModel, torque_constant: float | None) -> None:
        self._of_supply, self._no_load_speed = model.measures_supply, model.motor.no_load_speed
        self._stall_torque = torque_constant * model.stall_current if torque_constant else model.stall_torque
        per_unit = model.amperes_per_unit
        self._stall_units = model.stall_current / per_unit if per_unit else FULL_LOAD

    def torque(self, units: float, speed: float) -> float:
        share = units / self._stall_units
        if self._of_supply and units:
            # The current's share is the torque's times the duty cycle, and that is the torque's plus `emf`.
            emf = speed / self._no_load_speed
            share = (math.copysign(math.sqrt(emf * emf + 4 * abs(share)), units) - emf) / 2
        return share * self._stall_torque

    def units(self, torque: float, speed: float) -> int:
        share = torque / self._stall_torque
        if not self._of_supply:
            return round(share * self._stall_units)
        # It cannot brake with less than its shorted winding does, so no current may be the nearest.
        duty, sign = share + speed / self._no_load_speed, 1 if torque > 0 else -1
        below = math.floor(max(share * duty, 0.0) * self._stall_units)
        return min(sign * below, sign * (below + 1), key=lambda each: abs(self.torque(each, speed) - torque))
