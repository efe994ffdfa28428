"""The control table of the X series, from ROBOTIS's e-Manual."""

from rtsim.hardware.servos.registers import RPM, Item

# In EEPROM, and locked while the torque is on
MODEL_NUMBER, FIRMWARE_VERSION = Item(0, "H"), Item(6, "B")
ID, BAUD_RATE, RETURN_DELAY_TIME = Item(7, "B"), Item(8, "B"), Item(9, "B")
DRIVE_MODE, OPERATING_MODE = Item(10, "B"), Item(11, "B")
SECONDARY_ID, PROTOCOL_TYPE = Item(12, "B"), Item(13, "B")
HOMING_OFFSET, MOVING_THRESHOLD, TEMPERATURE_LIMIT = Item(20, "i"), Item(24, "I"), Item(31, "B")
MAX_VOLTAGE_LIMIT, MIN_VOLTAGE_LIMIT = Item(32, "H"), Item(34, "H")
PWM_LIMIT, CURRENT_LIMIT, VELOCITY_LIMIT = Item(36, "H"), Item(38, "H"), Item(44, "I")
MAX_POSITION_LIMIT, MIN_POSITION_LIMIT, SHUTDOWN = Item(48, "I"), Item(52, "I"), Item(63, "B")

TORQUE_ENABLE, LED, STATUS_RETURN_LEVEL = Item(64, "B"), Item(65, "B"), Item(68, "B")
REGISTERED_INSTRUCTION, HARDWARE_ERROR_STATUS = Item(69, "B"), Item(70, "B")
VELOCITY_I_GAIN, VELOCITY_P_GAIN = Item(76, "H"), Item(78, "H")
POSITION_D_GAIN, POSITION_I_GAIN, POSITION_P_GAIN = Item(80, "H"), Item(82, "H"), Item(84, "H")
FEEDFORWARD_2ND_GAIN, FEEDFORWARD_1ST_GAIN = Item(88, "H"), Item(90, "H")
BUS_WATCHDOG = Item(98, "b")  # -1 once it has tripped, which locks the goals until 0 is written
GOAL_PWM, GOAL_CURRENT = Item(100, "h"), Item(102, "h")  # a change of mode sets each to its limit
GOAL_VELOCITY, PROFILE_ACCELERATION, PROFILE_VELOCITY = Item(104, "i"), Item(108, "I"), Item(112, "I")
GOAL_POSITION = Item(116, "i")
REALTIME_TICK, MOVING, MOVING_STATUS = Item(120, "H"), Item(122, "B"), Item(123, "B")
PRESENT_PWM = Item(124, "h")
PRESENT_CURRENT = Item(126, "h")  # without current control it is the load, in thousandths
PRESENT_VELOCITY, PRESENT_POSITION = Item(128, "i"), Item(132, "i")
VELOCITY_TRAJECTORY, POSITION_TRAJECTORY = Item(136, "i"), Item(140, "i")
PRESENT_INPUT_VOLTAGE, PRESENT_TEMPERATURE = Item(144, "H"), Item(146, "B")
# The bus watchdog, then the present current, velocity, position and temperature.
PRESENT = Item(98, "b27xhii10xB")

CURRENT_MODE, VELOCITY_MODE, POSITION_MODE, EXTENDED_MODE, CURRENT_POSITION_MODE, PWM_MODE = 0, 1, 3, 4, 5, 16
POSITION_MODES = POSITION_MODE, EXTENDED_MODE, CURRENT_POSITION_MODE
REVERSE, TIMED_PROFILE, ON_BY_GOAL = 1, 4, 8  # in DRIVE_MODE
# In a status packet's error byte. The alert says that the hardware error is set.
INSTRUCTION_ERROR, RANGE_ERROR, LENGTH_ERROR, LIMIT_ERROR, ACCESS_ERROR, ALERT = 2, 4, 5, 6, 7, 0x80
HARDWARE_ERRORS = {0: "input voltage", 2: "overheating", 3: "encoder", 4: "electrical shock", 5: "overload"}
OVERHEATED = 4

BAUD_RATES = (9600, 57_600, 115_200, 1_000_000, 2_000_000, 3_000_000, 4_000_000, 4_500_000)
FACTORY_BAUD, FACTORY_RETURN_DELAY = 57_600, 250
FULL_PWM, FULL_LOAD = 885, 1000
P_GAIN_DIVISOR = 128  # the PWM is the error in steps, times the gain over this
VELOCITY_UNIT, ACCELERATION_UNIT = 0.229 * RPM, 214.577 * RPM / 60
BUS_WATCHDOG_UNIT, MAX_BUS_WATCHDOG = 0.02, 127
MAX_OFFSET, MAX_OFFSET_IN_POSITION_MODE = 1_044_479, 1024


def offset_in_force(offset: int, mode: int) -> int:
    return 0 if mode == POSITION_MODE and abs(offset) > MAX_OFFSET_IN_POSITION_MODE else offset
