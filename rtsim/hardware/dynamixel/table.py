"""The control table of the X series and the data of its models, from ROBOTIS's e-Manual."""

import math
from typing import NamedTuple


class Item(NamedTuple):
    """An entry of the control table."""

    address: int
    format: str  # for `struct`, little-endian


MODEL_NUMBER = Item(0, "H")
OPERATING_MODE = Item(11, "B")  # in EEPROM, and locked while the torque is on
CURRENT_LIMIT = Item(38, "H")
TORQUE_ENABLE = Item(64, "B")
HARDWARE_ERROR = Item(70, "B")
BUS_WATCHDOG = Item(98, "b")  # -1 once it has tripped, which locks the goals until 0 is written
GOAL_CURRENT = Item(102, "h")  # a change of mode sets it to the current limit
GOAL_POSITION = Item(116, "i")
# The bus watchdog, then Present Current (126), Present Velocity (128) and Present Position (132).
PRESENT = Item(98, "b27xhii")

CURRENT_CONTROL, CURRENT_BASED_POSITION_CONTROL = 0, 5
ALERT = 0x80  # in a status packet's error byte: the hardware error is set
HARDWARE_ERRORS = {0: "input voltage", 2: "overheating", 3: "encoder", 4: "electrical shock", 5: "overload"}

RADIANS_PER_PULSE = math.tau / 4096
CENTER_PULSE = 2048
RPM = math.tau / 60
VELOCITY_UNIT = 0.229 * RPM
BUS_WATCHDOG_UNIT = 0.02
MAX_BUS_WATCHDOG = 127


class ServoModel(NamedTuple):
    """Stall torque, stall current and no-load speed are those at the recommended voltage."""

    name: str
    amperes_per_unit: float
    stall_torque: float
    stall_current: float
    no_load_rpm: float


# By model number. Servos without current control, such as the XL430 and XC430, cannot take a torque.
MODELS = {
    1000: ServoModel("XH430-W350", 2.69e-3, 3.4, 1.3, 30),
    1010: ServoModel("XH430-W210", 2.69e-3, 2.5, 1.3, 50),
    1020: ServoModel("XM430-W350", 2.69e-3, 4.1, 2.3, 46),
    1030: ServoModel("XM430-W210", 2.69e-3, 3.0, 2.3, 77),
    1100: ServoModel("XH540-W270", 2.69e-3, 9.9, 4.9, 39),
    1110: ServoModel("XH540-W150", 2.69e-3, 7.1, 4.9, 70),
    1120: ServoModel("XM540-W270", 2.69e-3, 10.6, 4.4, 30),
    1130: ServoModel("XM540-W150", 2.69e-3, 7.3, 4.4, 53),
    1190: ServoModel("XL330-M077", 1e-3, 0.215, 1.47, 383),
    1200: ServoModel("XL330-M288", 1e-3, 0.52, 1.47, 103),
    1210: ServoModel("XC330-T181", 1e-3, 0.76, 0.80, 104),
    1220: ServoModel("XC330-T288", 1e-3, 0.92, 0.80, 65),
    1230: ServoModel("XC330-M181", 1e-3, 0.60, 1.80, 129),
    1240: ServoModel("XC330-M288", 1e-3, 0.93, 1.80, 81),
}
