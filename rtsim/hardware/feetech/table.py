"""The STS3215's memory table, and its motor as Rhoban's BAM project measured it at 7.4 V."""

from rtsim.hardware.servos.motor import Motor
from rtsim.hardware.servos.registers import RADIANS_PER_STEP, Item

FIRMWARE_MAJOR, FIRMWARE_MINOR, MODEL_NUMBER = Item(0, "B"), Item(1, "B"), Item(3, "H")
ID, BAUD_RATE, RETURN_DELAY, RESPONSE_LEVEL = Item(5, "B"), Item(6, "B"), Item(7, "B"), Item(8, "B")
MIN_POSITION, MAX_POSITION = Item(9, "H"), Item(11, "H")  # both are 0 for many turns
MAX_TEMPERATURE, MAX_VOLTAGE, MIN_VOLTAGE = Item(13, "B"), Item(14, "B"), Item(15, "B")
MAX_TORQUE = Item(16, "H")  # TORQUE_LIMIT at power-up
PHASE, UNLOADING = Item(18, "B"), Item(19, "B")
P_COEFFICIENT, D_COEFFICIENT = Item(21, "B"), Item(22, "B")
CW_DEAD_ZONE, CCW_DEAD_ZONE, PROTECTION_CURRENT = Item(26, "B"), Item(27, "B"), Item(28, "H")
RESOLUTION = Item(30, "B")
HOMING_OFFSET = Item(31, "H", 11)  # it is taken off the position
OPERATING_MODE = Item(33, "B")
PROTECTIVE_TORQUE, PROTECTION_TIME, OVERLOAD_TORQUE = Item(34, "B"), Item(35, "B"), Item(36, "B")
OVER_CURRENT_TIME = Item(38, "B")
TORQUE_ENABLE, ACCELERATION = Item(40, "B"), Item(41, "B")
GOAL_POSITION, GOAL_PWM, GOAL_VELOCITY = Item(42, "H", 15), Item(44, "H", 10), Item(46, "H", 15)
TORQUE_LIMIT, LOCK = Item(48, "H"), Item(55, "B")
PRESENT_POSITION, PRESENT_VELOCITY = Item(56, "H", 15), Item(58, "H", 15)
PRESENT_LOAD = Item(60, "H", 10)  # the duty cycle
PRESENT_VOLTAGE, PRESENT_TEMPERATURE = Item(62, "B"), Item(63, "B")
REGISTERED, STATUS, MOVING, PRESENT_CURRENT = Item(64, "B"), Item(65, "B"), Item(66, "B"), Item(69, "H")
# Torque Enable, then the present position, velocity, load and temperature, and the status.
PRESENT = Item(40, "B15xHHHxBxB")

STS3215 = 777
BAUD_RATES = (1_000_000, 500_000, 250_000, 128_000, 115_200, 76_800, 57_600, 38_400)
POSITION_MODE, VELOCITY_MODE, PWM_MODE = range(3)
TORQUE_ON, DAMPING, CENTER_HERE = 1, 2, 128  # for TORQUE_ENABLE
FINE_SPEED, ZERO_IS_FULL_SPEED, COUNTS_TURNS = 4, 8, 16  # in PHASE
OVERHEATED, OVERLOADED = 4, 32  # in STATUS and UNLOADING
ERRORS = {0: "voltage", 1: "encoder", 2: "overheating", 3: "current", 5: "overload"}

FULL_DUTY = 1000
ACCELERATION_UNIT = 100 * RADIANS_PER_STEP
AMPERES_PER_UNIT = 0.0065
PROTECTION_TIME_UNIT = 0.01

VOLTS, TORQUE_CONSTANT, OHMS, MAX_DUTY = 7.4, 1.2116, 2.6762, 0.97
MOTOR = Motor(
    peak_torque=MAX_DUTY * VOLTS * TORQUE_CONSTANT / OHMS,
    no_load_speed=MAX_DUTY * VOLTS / TORQUE_CONSTANT,
    max_duty=MAX_DUTY,
    armature=0.0284,
    dry_friction=0.0524,
    viscous_friction=0.0591,
)
DUTY_PER_RADIAN = 0.166  # for each unit of P_COEFFICIENT
MAX_SPEED = 3400 * RADIANS_PER_STEP  # of the profile
FACTORY_P = 32
STIFFNESS = FACTORY_P * DUTY_PER_RADIAN * MOTOR.stall_torque


def speed_unit(phase: int) -> float:
    return RADIANS_PER_STEP * (1 if phase & FINE_SPEED else 50)
