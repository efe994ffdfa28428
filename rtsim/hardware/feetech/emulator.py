"""STS3215 servos, for `--as feetech`."""

import math

from rtsim.hardware.feetech import table
from rtsim.hardware.feetech.packets import FRAMING
from rtsim.hardware.servos import packets
from rtsim.hardware.servos.emulator import ServoEmulation
from rtsim.hardware.servos.firmware import LIMP, Firmware, Law, Refusal, Shaft, angle_of, clip
from rtsim.hardware.servos.motor import Motor
from rtsim.hardware.servos.registers import (
    CENTER_STEP,
    RETURN_DELAY_UNIT,
    STEPS_PER_TURN,
    Item,
    Registers,
)
from rtsim.hardware.servos.settings import ServoSettings

_SIZE = 87
_WRITABLE = frozenset([*range(5, 56), *range(80, _SIZE)])
_MAX_OFFSET = 2047
_STILL_STEPS = 50  # in a second
_FACTORY: dict[Item, float] = {
    table.FIRMWARE_MAJOR: 3,
    table.FIRMWARE_MINOR: 10,
    table.MODEL_NUMBER: table.STS3215,
    table.RESPONSE_LEVEL: 1,
    table.MAX_TEMPERATURE: 70,
    table.MAX_VOLTAGE: 80,
    table.MIN_VOLTAGE: 40,
    table.MAX_TORQUE: table.FULL_DUTY,
    table.PHASE: table.FINE_SPEED | table.ZERO_IS_FULL_SPEED,
    table.UNLOADING: 44,
    table.P_COEFFICIENT: table.FACTORY_P,
    table.D_COEFFICIENT: 32,
    table.CW_DEAD_ZONE: 1,
    table.CCW_DEAD_ZONE: 1,
    table.PROTECTION_CURRENT: 511,
    table.RESOLUTION: 1,
    table.PROTECTIVE_TORQUE: 20,
    table.PROTECTION_TIME: 200,
    table.OVERLOAD_TORQUE: 80,
    table.OVER_CURRENT_TIME: 200,
    table.TORQUE_LIMIT: table.FULL_DUTY,
    table.LOCK: 1,
    table.PRESENT_VOLTAGE: 10 * table.VOLTS,
}
_GOALS = table.GOAL_POSITION, table.GOAL_VELOCITY, table.GOAL_PWM  # by mode


class FeetechServo(ServoSettings):
    def __post_init__(self) -> None:
        super().__post_init__()
        if abs(self.homing_offset) > _MAX_OFFSET:
            raise ValueError(f"homing_offset is at most {_MAX_OFFSET} either way")


class Sts3215(Firmware):
    def __init__(self, servo: ServoSettings, motor: Motor, shaft: Shaft, baud: int | None) -> None:
        super().__init__(motor, shaft)
        registers = self.registers = Registers(_SIZE)
        registers.update(_FACTORY)
        registers[table.ID], registers[table.HOMING_OFFSET] = servo.id, servo.homing_offset
        registers[table.MIN_POSITION], registers[table.MAX_POSITION] = servo.min_position, servo.max_position
        registers[table.BAUD_RATE] = table.BAUD_RATES.index(baud) if baud in table.BAUD_RATES else 0
        self._mounting = servo.homing_offset  # the steps at the horn's centre, past 2048, without an offset
        self._strained_for = 0.0
        self._plan()

    @property
    def id(self) -> int:
        return self.registers[table.ID]

    @property
    def error(self) -> int:
        return self.registers[table.STATUS]

    @property
    def return_delay(self) -> float:
        return self.registers[table.RETURN_DELAY] * RETURN_DELAY_UNIT

    @property
    def is_on(self) -> bool:
        return self._switch == table.TORQUE_ON

    @property
    def runs_away(self) -> bool:
        return self._mode != table.POSITION_MODE and self._goal != 0

    def replies_to(self, code: int) -> bool:
        return code in packets.READS or self.registers[table.RESPONSE_LEVEL] > 0

    def _steps(self, shaft: Shaft) -> int:
        return shaft.steps + self._mounting - self.registers[table.HOMING_OFFSET]

    def read(self, address: int, size: int) -> bytes:
        if address + size > _SIZE:
            raise Refusal("refused")
        registers, sensed = self.registers, self.sensed
        steps, phase = self._steps(sensed), registers[table.PHASE]
        is_moving = abs(sensed.speed) > _STILL_STEPS * table.speed_unit(table.FINE_SPEED)
        registers.update(
            {
                table.PRESENT_POSITION: steps if phase & table.COUNTS_TURNS else steps % STEPS_PER_TURN,
                table.PRESENT_VELOCITY: sensed.speed / table.speed_unit(phase),
                table.PRESENT_LOAD: table.FULL_DUTY * self.duty_at(sensed),
                table.PRESENT_CURRENT: abs(sensed.torque) / table.TORQUE_CONSTANT / table.AMPERES_PER_UNIT,
                table.PRESENT_TEMPERATURE: sensed.temperature,
                table.REGISTERED: self.registered is not None,
                table.MOVING: self.is_on and (is_moving or not self.profile.has_arrived),
            }
        )
        return bytes(registers.memory[address : address + size])

    def write(self, address: int, data: bytes) -> None:
        registers, span = self.registers, range(address, address + len(data))
        if not _WRITABLE.issuperset(span):
            raise Refusal("refused")
        before = bytes(registers.memory)
        registers.memory[span.start : span.stop] = data
        mode = registers[table.OPERATING_MODE]
        if mode >= len(_GOALS) or registers[table.RESOLUTION] != 1 or self.id >= packets.BROADCAST:
            cause = "refused" if self.id >= packets.BROADCAST else "unsupported"
            registers.memory[:] = before
            raise Refusal(cause)
        has_goal = _GOALS[mode].address in span
        if has_goal:  # which also ends the protection from an overload
            registers[table.TORQUE_ENABLE] = table.TORQUE_ON
            registers[table.STATUS] &= ~table.OVERLOADED
        is_centered = registers[table.TORQUE_ENABLE] == table.CENTER_HERE
        if is_centered:
            registers[table.HOMING_OFFSET] = (
                self.shaft.steps + self._mounting
            ) % STEPS_PER_TURN - CENTER_STEP
            registers[table.TORQUE_ENABLE] = self._switch
        if not self.is_on or is_centered or mode != self._mode:
            self.profile.stop_at(self.shaft.angle)
            if registers[table.TORQUE_ENABLE] == table.TORQUE_ON and not has_goal:
                registers[table.GOAL_POSITION] = self._steps(self.shaft) - self._whole_turns()
        self._plan()

    def _whole_turns(self) -> int:
        """In steps. It forgets them, unless its limits are off."""
        is_limited = self.registers[table.MAX_POSITION] > 0
        return self._steps(self.shaft) // STEPS_PER_TURN * STEPS_PER_TURN if is_limited else 0

    def _plan(self) -> None:
        """Work out from the registers what each tick needs."""
        registers, profile = self.registers, self.profile
        status, phase = registers[table.STATUS] & registers[table.UNLOADING], registers[table.PHASE]
        if status & table.OVERHEATED:
            registers[table.TORQUE_ENABLE] = 0
        self._switch, self._mode = registers[table.TORQUE_ENABLE], registers[table.OPERATING_MODE]
        self._goal = registers[_GOALS[self._mode]]
        self._gain = registers[table.P_COEFFICIENT] * table.DUTY_PER_RADIAN
        self._max_duty = registers[table.TORQUE_LIMIT] / table.FULL_DUTY
        if status & table.OVERLOADED:
            self._max_duty = min(self._max_duty, registers[table.PROTECTIVE_TORQUE] / 100)
        self._speed = clip(registers[table.GOAL_VELOCITY] * table.speed_unit(phase), table.MAX_SPEED)
        profile.max_speed = abs(self._speed) or (table.MAX_SPEED if phase & table.ZERO_IS_FULL_SPEED else 0.0)
        profile.max_acceleration = registers[table.ACCELERATION] * table.ACCELERATION_UNIT or math.inf
        if self._mode == table.POSITION_MODE and self.is_on:
            goal = self._goal
            if highest := registers[table.MAX_POSITION]:
                goal = min(max(goal, registers[table.MIN_POSITION]), highest)
            profile.goal = angle_of(
                goal + self._whole_turns() + registers[table.HOMING_OFFSET] - self._mounting
            )

    def advance(self, dt: float) -> None:
        if self.is_on and self._mode == table.POSITION_MODE:
            self.profile.approach(dt)
        elif self.is_on and self._mode == table.VELOCITY_MODE:
            self.turn(self._speed, self._gain, dt)
        memory = self.registers.memory  # each of these is one byte, and this runs on every tick
        is_strained = 100 * abs(self.duty_at(self.shaft)) > memory[table.OVERLOAD_TORQUE.address]
        self._strained_for = self._strained_for + dt if is_strained else 0.0
        status = before = memory[table.STATUS.address]
        if self._strained_for > memory[table.PROTECTION_TIME.address] * table.PROTECTION_TIME_UNIT:
            status, self._strained_for = status | table.OVERLOADED, 0.0
        is_hot = self.shaft.temperature > memory[table.MAX_TEMPERATURE.address]
        status = status & ~table.OVERHEATED | table.OVERHEATED * is_hot
        if status != before:
            memory[table.STATUS.address] = status
            self._plan()

    def law(self) -> Law:
        if not self.is_on:
            return self.at_duty(0.0) if self._switch == table.DAMPING else LIMP
        if self._mode == table.PWM_MODE:
            return self.at_duty(clip(self._goal / table.FULL_DUTY, self._max_duty))
        return self.following(self._gain, self._max_duty)


class Emulator(ServoEmulation):
    framing, settings = FRAMING, FeetechServo

    @staticmethod
    def motor_of(servo: ServoSettings) -> Motor:
        return table.MOTOR

    @staticmethod
    def firmware_of(servo: ServoSettings, motor: Motor, shaft: Shaft, baud: int | None) -> Firmware:
        return Sts3215(servo, motor, shaft, baud)
