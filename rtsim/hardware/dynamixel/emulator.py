"""X-series servos, for `--as dynamixel`."""

from rtsim.hardware.dynamixel.firmware import XSeries
from rtsim.hardware.dynamixel.models import MODELS, NUMBERS, DynamixelServo, ServoModel
from rtsim.hardware.dynamixel.packets import FRAMING, DynamixelInstructions
from rtsim.hardware.servos.emulator import ServoEmulation
from rtsim.hardware.servos.firmware import Firmware, Shaft
from rtsim.hardware.servos.motor import Motor

_DEFAULT_MODEL = "XM430-W350"


def _model_of(servo: DynamixelServo) -> ServoModel:
    return MODELS[NUMBERS[servo.model or _DEFAULT_MODEL]]


class Emulator(ServoEmulation):
    framing, settings, instructions = FRAMING, DynamixelServo, DynamixelInstructions

    @staticmethod
    def motor_of(servo: DynamixelServo) -> Motor:
        return _model_of(servo).motor

    @staticmethod
    def firmware_of(servo: DynamixelServo, motor: Motor, shaft: Shaft, baud: int | None) -> Firmware:
        return XSeries(servo, _model_of(servo), motor, shaft, baud)
