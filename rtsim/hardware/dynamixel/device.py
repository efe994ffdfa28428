"""A chain of X-series servos. Those with current control get the drive's law from here, on each cycle."""

import math

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.errors import Error, UsageError
from rtsim.hardware.device import Address, State
from rtsim.hardware.dynamixel import table
from rtsim.hardware.dynamixel.bus import DynamixelBus
from rtsim.hardware.dynamixel.models import MODELS, NUMBERS, DynamixelServo, Winding
from rtsim.hardware.servos.bus import Bus
from rtsim.hardware.servos.chain import BLIND_CYCLES, Chain, Mask, Steps
from rtsim.hardware.servos.registers import STEPS_PER_TURN, Item

_INSTRUCTION_BYTES, _STATUS_BYTES = 14, 11  # of a sync instruction and a reply, beside their data
_MAX_LEAD = 163  # steps, or 0.25 rad


class Dynamixel(Chain[DynamixelServo]):
    """A position always includes the Homing Offset here, also where the servo's mode ignores it."""

    factory_baud = table.FACTORY_BAUD

    def __init__(self, address: Address) -> None:
        super().__init__(address, DynamixelServo)
        self._steps, self._turns, self._errors = np.zeros((3, len(self.ids)), int)
        self._q, self._dq, self._tau, self._temperature = np.zeros((4, len(self.ids)))
        self._holds, self._alerts = np.zeros((2, len(self.ids)), bool)
        self._bus_watchdog = 0
        self._is_engaged = False

    def open_bus(self, path: str, baud: int) -> Bus:
        return DynamixelBus(path, baud)

    def survey(self) -> None:
        names = ", ".join(NUMBERS)
        models = [MODELS[self.identify(table.MODEL_NUMBER, servo, MODELS, names)] for servo in self.servos]
        for servo, model in zip(self.servos, models, strict=True):
            if servo.model not in (None, model.name):
                raise UsageError(f"the servo of {servo.joint} is an {model.name}, not an {servo.model}")
        by_current = self._by_current = np.array([model.amperes_per_unit > 0 for model in models])
        self.position_only = [self.joints[index] for index in np.flatnonzero(~by_current).tolist()]
        self._modes, self._offsets = self.each(table.OPERATING_MODE), self.each(table.HOMING_OFFSET)
        self._found_modes = self._modes.copy()
        self._lowest, self._highest = self.each(table.MIN_POSITION_LIMIT), self.each(table.MAX_POSITION_LIMIT)

        size = _INSTRUCTION_BYTES + len(models) * (1 + _STATUS_BYTES + table.PRESENT.size)
        for item, which in ((table.GOAL_CURRENT, by_current), (table.GOAL_POSITION, ~by_current)):
            size += int(_INSTRUCTION_BYTES * which.any() + (1 + item.size) * which.sum())
        self.require_rate(size, table.RETURN_DELAY_TIME)

        self._limits = np.full(len(models), table.FULL_LOAD)
        self._limits[by_current] = self.each(table.CURRENT_LIMIT, by_current)
        self._windings = [
            Winding(model, servo.torque_constant) for servo, model in zip(self.servos, models, strict=True)
        ]
        at_limit = [each.torque(limit, 0.0) for each, limit in zip(self._windings, self._limits, strict=True)]
        self._stall_torques = np.array([model.stall_torque for model in models])
        self.effort = np.minimum(at_limit, self._stall_torques)
        # A scene's default gains would make a small servo chatter at this rate.
        damping = np.array([model.motor.damping for model in models])
        stiffness = np.array([model.stiffness for model in models])
        self.gains = {"safe_kd": damping, "hold_kd": damping, "hold_kp": stiffness}

    def claim(self, watchdog: float) -> None:
        """Refuse what is not safe to switch on, and choose the servos' own bus watchdog."""
        self.require_no_error(table.HARDWARE_ERROR_STATUS, table.HARDWARE_ERRORS, "restart it")
        for joint, mode, by_current in zip(self.joints, self._modes, self._by_current, strict=True):
            if not by_current and mode not in table.POSITION_MODES:
                raise UsageError(f"the servo of {joint} is in operating mode {mode}, and rtsim needs 3 or 4")
        steps = self.each(table.PRESENT_POSITION)
        is_limited = ~self._by_current & (self._modes == table.POSITION_MODE)
        self.require_within(np.where(is_limited, steps, self._lowest), self._lowest, self._highest)
        # The servos' own watchdog is the last resort, so it leaves the guard time to act first.
        self._bus_watchdog = min(math.ceil(2 * watchdog / table.BUS_WATCHDOG_UNIT), table.MAX_BUS_WATCHDOG)

    def _shift(self, index: int) -> int:
        """What the servo's own count of steps lacks."""
        offset = int(self._offsets[index])
        return offset - table.offset_in_force(offset, self._modes[index]) + int(self._turns[index])

    def read(self, state: State) -> bool:
        has_large_offset = np.abs(self._offsets).max() > table.MAX_OFFSET_IN_POSITION_MODE
        if has_large_offset and not self._is_engaged:  # the bridge or its guard may have changed the modes
            modes = self.bus.read(table.OPERATING_MODE, self.ids, self.dt)
            if len(modes) < len(self.ids):
                self.missed += 1
                self.failed_reads += 1
                return False
            self._modes[:] = [reply.values[0] for reply in modes.values()]
        replies = self.bus.read(table.PRESENT, self.ids, self.dt)
        self.missed += 1
        trouble = None
        for index, (servo, reply) in enumerate(replies.items()):
            bus_watchdog, current, velocity, steps, self._temperature[index] = reply.values
            sign, speed = self.sign[index], velocity * table.VELOCITY_UNIT
            self._steps[index], self._dq[index] = steps + self._shift(index), sign * speed
            self._tau[index], self.missed[index] = sign * self._windings[index].torque(current, speed), 0
            self._alerts[index] = reply.error & table.ALERT
            if self._alerts[index]:
                trouble = f"servo-{servo}-error"
                self._errors[index] = self._errors[index] or self._error_of(servo)
                continue
            self._errors[index] = 0
            if self._is_engaged and bus_watchdog != self._bus_watchdog:
                # Its watchdog has tripped, or it has lost power: either way it ignores its goal.
                trouble, self._is_engaged = f"servo-{servo}-stopped", False
        self._q[:] = self.angles(self._steps)
        if not self.is_whole(len(replies), trouble, state):
            return False
        state.q[:], state.dq[:], state.tau[:] = self._q, self._dq, self._tau
        state.temperature[:], state.error[:] = self._temperature, self._errors
        return True

    def _error_of(self, servo: int) -> int:
        reply = self.bus.read(table.HARDWARE_ERROR_STATUS, [servo], self.dt).get(servo)
        return reply.values[0] if reply else 0

    def write(self, command: Array) -> None:
        """Compute each joint's torque from the last reading, and send it as a current."""
        if not self._is_engaged and not self.missed.any():
            self._engage(~self._alerts)
        tau, q, dq, kp, kd = command
        torques = np.clip(tau + kp * (q - self._q) + kd * (dq - self._dq), -self.effort, self.effort)
        by_servo = zip(self._windings, self.sign * torques, self.sign * self._dq, strict=True)
        units = np.array([winding.units(torque, speed) for winding, torque, speed in by_servo])
        is_heard, self._holds = self.missed < BLIND_CYCLES, kp > 0
        units = np.where(is_heard, np.clip(units, -self._limits, self._limits), 0)
        self.bus.write(table.GOAL_CURRENT, self.by_id(units, self._by_current))
        if (follows := ~self._by_current & self._holds & is_heard).any():
            self._send_positions(self.steps(q), follows)

    def _send_positions(self, steps: Steps, which: Mask) -> None:
        self._send_goals(steps - np.array([self._shift(index) for index in range(len(steps))]), which)

    def _send_goals(self, goals: Steps, which: Mask) -> None:
        """In each servo's own count of steps."""
        np.clip(goals, self._lowest, self._highest, out=goals, where=self._modes == table.POSITION_MODE)
        self.bus.write(table.GOAL_POSITION, self.by_id(goals, which))

    def _engage(self, which: Mask) -> None:
        by_current = which & self._by_current
        self._modes = self.each(table.OPERATING_MODE)
        self._stop_currents()
        if (others := by_current & (self._modes != table.CURRENT_MODE)).any():
            self._set_modes(np.full(len(which), table.CURRENT_MODE), others)
            # Whatever the change has done to a servo's count of turns, its joint has not made one.
            after = self.each(table.PRESENT_POSITION, others) + self._turns[others]
            self._turns[others] += STEPS_PER_TURN * np.rint(
                (self._steps[others] - after) / STEPS_PER_TURN
            ).astype(int)
        self._ensure(table.GOAL_CURRENT, 0, by_current)  # or the torque would come on at its limit
        self._send_positions(self._steps, which & ~by_current)
        self.bus.write(table.BUS_WATCHDOG, self.by_id(self._bus_watchdog, which))
        self._ensure(table.TORQUE_ENABLE, 1, which)
        self._is_engaged = True

    def _stop_currents(self) -> None:
        """What follows can fail, and no watchdog would then end the last current."""
        self.bus.write(table.GOAL_CURRENT, self.by_id(0, self._by_current))
        self.bus.write(table.BUS_WATCHDOG, dict.fromkeys(self.ids, 0))

    def _set_modes(self, modes: Steps, which: Mask) -> None:
        self.bus.write(table.TORQUE_ENABLE, self.by_id(0, which))
        self.bus.ensure(table.OPERATING_MODE, self.by_id(modes, which))
        self._modes[which] = modes[which]

    def _ensure(self, item: Item, value: int, which: Mask) -> None:
        self.bus.ensure(item, self.by_id(value, which))

    def release(self) -> None:
        """Each servo gets its mode back. Where a joint is held, the servo's own loop goes on holding it."""
        heard = len(self.bus.read(table.PRESENT, self.ids, self.bus.patience))
        self._stop_currents()
        places, failures = np.arange(len(self.ids)), []
        # One that is silent must not keep the others from holding, so it comes last.
        for which in (places < heard, *(places == place for place in places[heard:][::-1])):
            try:
                self._hand_over(which)
            except Error as error:
                failures.append(error)
        if failures:
            raise failures[0]

    def _hand_over(self, which: Mask) -> None:
        which = which & self._by_current  # the others are holding already
        held, modes = which & self._holds & ~self._alerts, self._found_modes.copy()
        modes[held & np.isin(modes, (table.CURRENT_MODE, table.PWM_MODE))] = table.CURRENT_POSITION_MODE
        self._set_modes(modes, which)
        steps = np.zeros_like(modes)
        steps[held] = self.each(table.PRESENT_POSITION, held)
        outside = held & (modes == table.POSITION_MODE) & ((steps < self._lowest) | (steps > self._highest))
        if outside.any():  # that mode would refuse the goal
            modes[outside] = table.EXTENDED_MODE
            self._set_modes(modes, outside)
            steps[outside] = self.each(table.PRESENT_POSITION, outside)
        self.bus.write(table.GOAL_CURRENT, self.by_id(self._limits, held))  # in mode 5 it limits the hold
        turns = held & (modes == table.VELOCITY_MODE)
        self._ensure(table.GOAL_VELOCITY, 0, turns)
        self.bus.ensure(table.GOAL_POSITION, self.by_id(steps, held & ~turns))
        self._ensure(table.TORQUE_ENABLE, 1, held)
        self._lead(steps, held & ~turns & (self.missed < BLIND_CYCLES))

    def _lead(self, steps: Steps, which: Mask) -> None:
        """A servo's loop bears a load only with an error, so its goal must lead by that, or it would sag."""
        gains = np.maximum(self.each(table.POSITION_P_GAIN, which), 1) / table.P_GAIN_DIVISOR
        pwm = table.FULL_PWM * (self.sign * self._tau / self._stall_torques)[which]
        goals = steps.copy()
        goals[which] += np.clip(pwm / gains, -_MAX_LEAD, _MAX_LEAD).astype(int)
        self._send_goals(goals, which)
