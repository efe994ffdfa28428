"""One emulated servo of the X series."""

import math
from collections.abc import Container

from rtsim.hardware.dynamixel import table
from rtsim.hardware.dynamixel.factory import FACTORY
from rtsim.hardware.dynamixel.models import NUMBERS, DynamixelServo, ServoModel, Winding
from rtsim.hardware.servos import packets
from rtsim.hardware.servos.firmware import LIMP, Firmware, Law, Refusal, Shaft, angle_of, clip
from rtsim.hardware.servos.motor import Motor
from rtsim.hardware.servos.registers import (
    CENTER_STEP,
    RADIANS_PER_STEP,
    RETURN_DELAY_UNIT,
    STEPS_PER_TURN,
    Item,
    Registers,
)

_SIZE, _RAM = 662, 64
# Two banks of indirect addresses, and where their data are
_BANKS, _BANK_SIZE = {168: 224, 578: 634}, 28
_POINTERS = {
    data + index: Item(first + 2 * index, "H")
    for first, data in _BANKS.items()
    for index in range(_BANK_SIZE)
}
_GAINS, _ANY = range(16384), range(-(1 << 31), 1 << 32)
_GOALS = table.GOAL_PWM, table.GOAL_CURRENT, table.GOAL_VELOCITY, table.GOAL_POSITION
_MAX_STEPS = 256 * STEPS_PER_TURN - 1
_RANGES: dict[Item, Container[int]] = {
    table.ID: range(253),
    table.BAUD_RATE: range(len(table.BAUD_RATES)),
    table.RETURN_DELAY_TIME: range(255),
    table.DRIVE_MODE: range(16),
    table.OPERATING_MODE: (*table.POSITION_MODES, table.CURRENT_MODE, table.VELOCITY_MODE, table.PWM_MODE),
    table.SECONDARY_ID: [255],
    table.PROTOCOL_TYPE: [2],
    table.HOMING_OFFSET: range(-table.MAX_OFFSET, table.MAX_OFFSET + 1),
    table.MOVING_THRESHOLD: range(1024),
    table.TEMPERATURE_LIMIT: range(101),
    table.MAX_VOLTAGE_LIMIT: _ANY,
    table.MIN_VOLTAGE_LIMIT: _ANY,
    table.PWM_LIMIT: range(table.FULL_PWM + 1),
    table.CURRENT_LIMIT: _ANY,
    table.VELOCITY_LIMIT: range(2048),
    table.MAX_POSITION_LIMIT: range(STEPS_PER_TURN),
    table.MIN_POSITION_LIMIT: range(STEPS_PER_TURN),
    table.SHUTDOWN: _ANY,
    table.TORQUE_ENABLE: range(2),
    table.LED: range(2),
    table.STATUS_RETURN_LEVEL: range(3),
    **{Item(address, "H"): _GAINS for address in (76, 78, 80, 82, 84, 88, 90)},
    table.BUS_WATCHDOG: range(table.MAX_BUS_WATCHDOG + 1),
    **dict.fromkeys(_GOALS, range(-_MAX_STEPS, _MAX_STEPS + 1)),
    table.PROFILE_ACCELERATION: range(32768),
    table.PROFILE_VELOCITY: range(32768),
    **dict.fromkeys(_POINTERS.values(), range(_RAM, _SIZE)),
}
_ITEM_AT = {item.address + offset: item for item in _RANGES for offset in range(item.size)}
_LIMITS = {
    table.GOAL_PWM: table.PWM_LIMIT,
    table.GOAL_CURRENT: table.CURRENT_LIMIT,
    table.GOAL_VELOCITY: table.VELOCITY_LIMIT,
}


class XSeries(Firmware):
    def __init__(
        self, servo: DynamixelServo, model: ServoModel, motor: Motor, shaft: Shaft, baud: int | None
    ) -> None:
        super().__init__(motor, shaft)
        self._model, self._winding = model, Winding(model, servo.torque_constant)
        self._factory = FACTORY[model.name]
        self._mounting = -servo.homing_offset  # the steps at the horn's centre, past 2048, without an offset
        self.registers = Registers(_SIZE)
        self.registers.update(
            {
                table.MODEL_NUMBER: NUMBERS[model.name],
                table.FIRMWARE_VERSION: 46,
                table.ID: servo.id,
                table.BAUD_RATE: table.BAUD_RATES.index(baud) if baud in table.BAUD_RATES else 1,
                table.RETURN_DELAY_TIME: servo.return_delay_time,
                table.OPERATING_MODE: table.POSITION_MODE,
                table.SECONDARY_ID: 255,
                table.PROTOCOL_TYPE: 2,
                table.HOMING_OFFSET: servo.homing_offset,
                table.MOVING_THRESHOLD: 10,
                table.PWM_LIMIT: table.FULL_PWM,
                table.MAX_POSITION_LIMIT: servo.max_position,
                table.MIN_POSITION_LIMIT: servo.min_position,
                **self._factory,
            }
        )
        self.reboot()

    def reboot(self) -> None:
        registers = self.registers
        registers.memory[_RAM:], self.registered = bytes(_SIZE - _RAM), None
        registers.update({pointer: data for data, pointer in _POINTERS.items()})
        registers[table.STATUS_RETURN_LEVEL], registers[table.PRESENT_INPUT_VOLTAGE] = (
            2,
            10 * self._model.volts,
        )
        self._forget_turns()
        self._begin_mode()
        self._plan()

    def _forget_turns(self) -> None:
        self._turns = 0
        self._turns = self._raw_steps(self.shaft.angle) // STEPS_PER_TURN * STEPS_PER_TURN

    def _begin_mode(self) -> None:
        registers = self.registers
        registers.update({table.PROFILE_VELOCITY: 0, table.PROFILE_ACCELERATION: 0, table.GOAL_VELOCITY: 0})
        registers.update({goal: registers[_LIMITS[goal]] for goal in (table.GOAL_PWM, table.GOAL_CURRENT)})
        registers[table.POSITION_P_GAIN] = self._factory[table.POSITION_P_GAIN]
        if registers[table.OPERATING_MODE] == table.POSITION_MODE:
            self._forget_turns()
        self._stop()

    def _stop(self) -> None:
        self.profile.stop_at(self.shaft.angle)
        self.registers[table.GOAL_POSITION] = self._steps(self.shaft.angle)

    @property
    def _direction(self) -> int:
        return -1 if self.registers[table.DRIVE_MODE] & table.REVERSE else 1

    @property
    def _offset(self) -> int:
        return table.offset_in_force(
            self.registers[table.HOMING_OFFSET], self.registers[table.OPERATING_MODE]
        )

    def _raw_steps(self, angle: float) -> int:
        return CENTER_STEP + self._direction * round(angle / RADIANS_PER_STEP) + self._mounting - self._turns

    def _steps(self, angle: float) -> int:
        return self._raw_steps(angle) + self._offset

    @property
    def id(self) -> int:
        return self.registers[table.ID]

    @property
    def error(self) -> int:
        return table.ALERT if self.registers[table.HARDWARE_ERROR_STATUS] else 0

    @property
    def return_delay(self) -> float:
        return self.registers[table.RETURN_DELAY_TIME] * RETURN_DELAY_UNIT

    @property
    def is_on(self) -> bool:
        return self._is_on

    @property
    def runs_away(self) -> bool:
        return self._mode not in table.POSITION_MODES and self._goal != 0

    def replies_to(self, code: int) -> bool:
        level = 0 if code == packets.PING else 1 if code in packets.READS else 2
        return self.registers[table.STATUS_RETURN_LEVEL] >= level

    def _addresses(self, first: int, size: int) -> list[int]:
        if first + size > _SIZE:
            raise Refusal("refused", table.ACCESS_ERROR)
        span = range(first, first + size)
        return [self.registers[_POINTERS[address]] if address in _POINTERS else address for address in span]

    def read(self, address: int, size: int) -> bytes:
        registers, sensed, profile, direction = self.registers, self.sensed, self.profile, self._direction
        velocity = direction * sensed.speed / table.VELOCITY_UNIT
        is_under_way = self.is_on and self._mode in table.POSITION_MODES and not profile.has_arrived
        registers.update(
            {
                table.REGISTERED_INSTRUCTION: self.registered is not None,
                table.REALTIME_TICK: round(1000 * self.time) % 32768,
                table.MOVING: is_under_way or abs(velocity) > registers[table.MOVING_THRESHOLD],
                table.MOVING_STATUS: 2 if is_under_way else 1,
                table.PRESENT_PWM: direction * table.FULL_PWM * self.duty_at(sensed),
                table.PRESENT_CURRENT: direction * self._winding.units(sensed.torque, sensed.speed),
                table.PRESENT_VELOCITY: velocity,
                table.PRESENT_POSITION: self._steps(sensed.angle),
                table.VELOCITY_TRAJECTORY: direction * profile.speed / table.VELOCITY_UNIT,
                table.POSITION_TRAJECTORY: self._steps(profile.angle),
                table.PRESENT_TEMPERATURE: sensed.temperature,
            }
        )
        return bytes(registers.memory[each] for each in self._addresses(address, size))

    def write(self, address: int, data: bytes) -> None:
        given = dict(zip(self._addresses(address, len(data)), data, strict=True))
        if not given.keys() <= _ITEM_AT.keys():
            raise Refusal("refused", table.ACCESS_ERROR)
        values = {}
        for item in sorted({_ITEM_AT[each] for each in given}):
            span = range(item.address, item.address + item.size)
            if not given.keys() >= set(span):
                raise Refusal("refused", table.LENGTH_ERROR)
            (values[item],) = item.unpack(bytes(given[each] for each in span))
            if error := self._error_for(item, values[item]):
                raise Refusal("refused", error)
        for item, value in values.items():
            self._set(item, value)
        self._plan(is_new_goal=table.GOAL_POSITION in values)

    def _error_for(self, item: Item, value: int) -> int:
        registers, has_current = self.registers, self._model.amperes_per_unit > 0
        is_locked = self.is_on and (item.address < _RAM or item in _POINTERS.values())
        if is_locked or (item in (table.CURRENT_LIMIT, table.GOAL_CURRENT) and not has_current):
            return table.ACCESS_ERROR
        if item == table.TORQUE_ENABLE and value and registers[table.HARDWARE_ERROR_STATUS]:
            return table.ACCESS_ERROR
        needs_current = item == table.OPERATING_MODE and value in (
            table.CURRENT_MODE,
            table.CURRENT_POSITION_MODE,
        )
        has_tripped = registers[table.BUS_WATCHDOG] < 0 and (
            item in _GOALS or (item == table.BUS_WATCHDOG and value)
        )
        allowed = range(self._factory[item] + 1) if item == table.CURRENT_LIMIT else _RANGES[item]
        if value not in allowed or has_tripped or (needs_current and not has_current):
            return table.RANGE_ERROR
        if item == table.GOAL_POSITION and self._mode == table.POSITION_MODE:
            is_within = registers[table.MIN_POSITION_LIMIT] <= value <= registers[table.MAX_POSITION_LIMIT]
        else:
            is_within = item not in _LIMITS or abs(value) <= registers[_LIMITS[item]]
        return 0 if is_within else table.LIMIT_ERROR

    def _set(self, item: Item, value: int) -> None:
        registers = self.registers
        if item in _GOALS and registers[table.DRIVE_MODE] & table.ON_BY_GOAL and not self.error:
            self._set(table.TORQUE_ENABLE, 1)
        was, registers[item] = registers[item], value
        if item == table.OPERATING_MODE and value != was:
            self._begin_mode()
        elif item == table.TORQUE_ENABLE and value > was:
            if self._mode == table.POSITION_MODE:
                self._forget_turns()
            self._stop()

    def _plan(self, *, is_new_goal: bool = False) -> None:
        """Work out from the registers what each tick needs."""
        registers, profile, direction = self.registers, self.profile, self._direction
        self._is_on, self._mode = bool(registers[table.TORQUE_ENABLE]), registers[table.OPERATING_MODE]
        by_mode = {table.CURRENT_MODE: table.GOAL_CURRENT, table.VELOCITY_MODE: table.GOAL_VELOCITY}
        self._goal = direction * registers[by_mode.get(self._mode, table.GOAL_PWM)]
        self._patience = max(registers[table.BUS_WATCHDOG], 0) * table.BUS_WATCHDOG_UNIT or math.inf
        # Rhoban's BAM project measured half the manual's gain on the XL330.
        divisor = table.P_GAIN_DIVISOR * (2 if self._model.measures_supply else 1)
        self._gain = registers[table.POSITION_P_GAIN] / divisor / table.FULL_PWM / RADIANS_PER_STEP
        self._max_duty = abs(registers[table.GOAL_PWM]) / table.FULL_PWM
        if self._mode == table.CURRENT_POSITION_MODE:
            most = self._winding.torque(abs(registers[table.GOAL_CURRENT]), 0.0)
            self._max_duty = min(self._max_duty, most / self.motor.stall_torque)
        steps = registers[table.GOAL_POSITION] - self._offset - self._mounting + self._turns
        profile.goal = direction * angle_of(steps)
        speed, acceleration = registers[table.PROFILE_VELOCITY], registers[table.PROFILE_ACCELERATION]
        if not registers[table.DRIVE_MODE] & table.TIMED_PROFILE:
            profile.max_speed = speed * table.VELOCITY_UNIT or math.inf
            profile.max_acceleration = acceleration * table.ACCELERATION_UNIT or math.inf
        elif is_new_goal:  # they are then the milliseconds of the whole move, and of each ramp
            ramp = min(acceleration, speed / 2) / 1000
            way = max(abs(profile.goal - profile.angle), RADIANS_PER_STEP)
            profile.max_speed = way / (speed / 1000 - ramp) if speed else math.inf
            profile.max_acceleration = profile.max_speed / ramp if ramp else math.inf

    def advance(self, dt: float) -> None:
        registers = self.registers
        if self.shaft.temperature > registers.memory[table.TEMPERATURE_LIMIT.address] and not self.error:
            registers[table.HARDWARE_ERROR_STATUS] = registers[table.SHUTDOWN] & table.OVERHEATED
            registers[table.TORQUE_ENABLE] &= not self.error
            self._plan()
        if not self._is_on:
            return
        if self.time - self.heard_at > self._patience:
            registers.update({table.BUS_WATCHDOG: -1, table.GOAL_VELOCITY: 0})
            for mode, goal in ((table.CURRENT_MODE, table.GOAL_CURRENT), (table.PWM_MODE, table.GOAL_PWM)):
                registers[goal] *= mode != self._mode
            self._stop()
            self._plan()
        if self._mode in table.POSITION_MODES:
            self.profile.approach(dt)
        elif self._mode == table.VELOCITY_MODE:
            self.turn(self._goal * table.VELOCITY_UNIT, self._gain, dt)

    def law(self) -> Law:
        if not self._is_on:
            return LIMP
        if self._mode == table.CURRENT_MODE:
            return self._winding.torque(self._goal, self.shaft.speed), 0.0, 0.0, 0.0, 0.0
        if self._mode == table.PWM_MODE:
            return self.at_duty(clip(self._goal / table.FULL_PWM, 1.0))
        return self.following(self._gain, self._max_duty)
