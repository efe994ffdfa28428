"""A chain of STS3215 servos, each of which follows a position with its own loop."""

import time
from collections.abc import Mapping, Sequence

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.errors import UsageError
from rtsim.base.extras import import_extra
from rtsim.hardware.device import Address, State
from rtsim.hardware.feetech import table
from rtsim.hardware.feetech.packets import FRAMING, OVERHEAD
from rtsim.hardware.servos.bus import Bus, Reply, sync_data
from rtsim.hardware.servos.chain import BLIND_CYCLES, Chain
from rtsim.hardware.servos.packets import BROADCAST, SYNC_READ, SYNC_WRITE, Splitter
from rtsim.hardware.servos.registers import STEPS_PER_TURN, Item, signed
from rtsim.hardware.servos.settings import ServoSettings

_MAX_SERVOS = 83  # whose goals fit into one packet


class FeetechBus(Bus):
    bad_replies = 0

    def read(self, item: Item, ids: Sequence[int], seconds: float) -> dict[int, Reply]:
        replies, splitter, deadline = dict[int, Reply](), Splitter(FRAMING), time.monotonic() + seconds
        with self.talking():
            self.port.reset_input_buffer()
            self.port.write(FRAMING.encode(BROADCAST, SYNC_READ, bytes([item.address, item.size, *ids])))
            is_late = False
            while len(replies) < len(ids) and not is_late:
                is_late = time.monotonic() > deadline  # before the read, in case it is we who are late
                missing = (len(ids) - len(replies)) * (OVERHEAD + item.size) - len(splitter.rest)
                for found in splitter.split(self.port.read(max(missing, 1))):
                    if isinstance(found, str):
                        self.bad_replies += 1
                    elif [found.id] == ids[len(replies) :][:1] and len(found.parameters) == item.size:
                        replies[found.id] = Reply(found.code, item.unpack(found.parameters))
        return replies

    def write(self, item: Item, values: Mapping[int, int]) -> None:
        if values:
            data = bytes([item.address, item.size]) + sync_data(item, values)
            with self.talking():
                self.port.write(FRAMING.encode(BROADCAST, SYNC_WRITE, data))


class Feetech(Chain[ServoSettings]):
    position_only, factory_baud = True, 1_000_000
    bus: FeetechBus

    def __init__(self, address: Address) -> None:
        super().__init__(address, ServoSettings)
        self._is_on, self._is_sound = np.zeros((2, len(self.ids)), bool)

    def open_bus(self, path: str, baud: int) -> Bus:
        if len(self.ids) > _MAX_SERVOS:
            raise UsageError(f"feetech drives at most {_MAX_SERVOS} servos on one bus")
        return FeetechBus(import_extra("serial", "feetech", "a Feetech bus").Serial(path, baud))

    def survey(self) -> None:
        for servo in self.servos:
            self.identify(table.MODEL_NUMBER, servo, [table.STS3215], "STS3215")
        size = OVERHEAD + table.PRESENT.size + 2 + table.GOAL_POSITION.size
        self.require_rate(2 * (OVERHEAD + 2) + size * len(self.ids), table.RETURN_DELAY)
        self._speed_unit = np.array([table.speed_unit(phase) for phase in self.each(table.PHASE)])
        self._lowest, highest = self.each(table.MIN_POSITION), self.each(table.MAX_POSITION)
        self._highest = np.where(highest > 0, highest, STEPS_PER_TURN - 1)
        duty = np.minimum(self.each(table.TORQUE_LIMIT) / table.FULL_DUTY, table.MAX_DUTY)
        self.effort = duty * table.MOTOR.stall_torque

    def claim(self, watchdog: float) -> None:
        self.require_no_error(table.STATUS, table.ERRORS, "switch it off and on")
        for joint, mode in zip(self.joints, self.each(table.OPERATING_MODE), strict=True):
            if mode != table.POSITION_MODE:
                raise UsageError(f"the servo of {joint} is in operating mode {mode}, and rtsim needs mode 0")
        self.require_within(self.each(table.PRESENT_POSITION), self._lowest, self._highest)

    def read(self, state: State) -> bool:
        replies = self.bus.read(table.PRESENT, self.ids, self.dt)
        self.missed += 1
        self.missed[: len(replies)] = 0
        trouble = None
        for index, (servo, reply) in enumerate(replies.items()):
            switch, *_, status = reply.values
            # A new goal relieves one that is overloaded, but would switch on one that is too hot.
            self._is_sound[index] = not status & ~table.OVERLOADED
            if status:
                trouble = f"servo-{servo}-error"
            elif self._is_on[index] and switch != table.TORQUE_ON:
                trouble = f"servo-{servo}-stopped"
            self._is_on[index] = switch == table.TORQUE_ON
        if not self.is_whole(len(replies), trouble, state):
            return False
        rows = [
            (signed(position, 15), signed(velocity, 15), signed(load, 10), *rest)
            for _, (_, position, velocity, load, *rest) in replies.values()
        ]
        steps, velocity, load, state.temperature[:], state.error[:] = np.array(rows).T
        state.q[:], state.dq[:] = self.angles(steps), self.sign * velocity * self._speed_unit
        driven = self.sign * load / table.FULL_DUTY * table.MOTOR.stall_torque
        state.tau[:] = self._is_on * (driven - table.MOTOR.damping * state.dq)
        return True

    def write(self, command: Array) -> None:
        _, q, _, kp, _ = command
        which = (kp > 0) & self._is_sound & (self.missed < BLIND_CYCLES)
        goals = np.clip(self.steps(q), self._lowest, self._highest)
        self.bus.write(table.GOAL_POSITION, self.by_id(goals, which))
        # After the goal, so that it does not make for an old one.
        self.bus.write(table.TORQUE_ENABLE, self.by_id(table.TORQUE_ON, which & ~self._is_on))

    def counts(self) -> dict[str, int]:
        return super().counts() | {"bad_replies": self.bus.bad_replies}
