"""The simulator in a Franka's place, for programs that are written against libfranka."""

import select
import struct
import time
from contextlib import ExitStack, closing

import numpy as np

from rtsim.base.errors import UsageError
from rtsim.hardware.device import Address
from rtsim.hardware.emulation import Emulation, only_robot
from rtsim.hardware.franka import protocol
from rtsim.hardware.franka.adapting import as_franka
from rtsim.hardware.franka.arm import Arm
from rtsim.hardware.franka.channel import Channel
from rtsim.hardware.franka.config import allowed_reflexes
from rtsim.hardware.franka.control import MAX_LOST, Control
from rtsim.hardware.franka.dynamics import load_all
from rtsim.hardware.franka.generators import DT
from rtsim.hardware.franka.hand import Gripper
from rtsim.hardware.franka.link import OwnNetwork, Way
from rtsim.hardware.franka.protocol import Command
from rtsim.hardware.franka.state import StateWriter
from rtsim.mechanism.transforms import rotation_from_quaternion
from rtsim.protocol.robot import COMMAND_ROWS
from rtsim.scene.models import Scene
from rtsim.server.exchange import Sensed

_CAUSES = {
    "malformed": "were rejected: they were cut short, of a wrong length, of no known kind or out of turn",
    "version": f"to connect were refused: only libfranka's protocol {protocol.ARM.version} is spoken",
    "busy": "to connect were refused, since another program was connected",
    "lost": "were due in a motion, but did not come within their millisecond",
    "late": "were dropped, since they did not answer the newest state, or it had its answer",
    "reflex": "ended in a reflex that --config allows",
    "blocked": "to move the hand met something, which holds a real one up for 100 s; to grip, use grasp",
}
# libfranka leaves a motion's first state unanswered, and maybe more. So until the first command, lockstep
# sends another after each of these waits. They grow, so that a new state seldom crosses an answer, but stay
# below the library's timeout of 1 s.
_FIRST_WAITS = (0.005, 0.1, 0.5)
# Between motions, lockstep repeats the state for this long, so that a run does not depend on how quick the
# program is. After that the program may be waiting for something to happen, and time runs.
_SECONDS_TO_THINK = 2.0
_LONGEST_SLEEP = 0.02
_SETTLING_CYCLES = 100


class Emulator(Emulation):
    dt, watchdog, causes, has_lockstep = DT, MAX_LOST * DT, _CAUSES, True

    @classmethod
    def adapt(cls, address: Address, scene: Scene) -> Scene:
        return as_franka(scene)

    def __init__(self, address: Address, scene: Scene) -> None:
        self.scene, self._arm = scene, Arm(only_robot(scene))
        if address.domain is not None:
            raise UsageError("a franka takes no --domain")
        self._allowed = allowed_reflexes(address.config)
        host = protocol.host_of(address.interface)
        services = [protocol.ARM, protocol.HAND] if self._arm.fingers else [protocol.ARM]
        with ExitStack() as stack:
            self._poller = stack.enter_context(select.epoll())
            self._channels = [
                stack.enter_context(closing(Channel(each, host, self._poller, self._refuse)))
                for each in services
            ]
            self._sockets = stack.pop_all()
        self.place = f"{host}, port {' and '.join(str(each.port) for each in services)}"
        self.descriptor = self._poller.fileno()
        self._message_id = 1000
        load_all()

    def start(self) -> None:
        robot, arm, model = self.robot, self._arm, only_robot(self.scene)
        for channel in self._channels:
            channel.hang_up()
            channel.has_lost_program = False
        base = rotation_from_quaternion(model.mechanism.orientation) @ arm.base.rotation
        gravity, q = np.array(self.scene.spec.gravity) @ base, robot.model.q
        self._control = Control(arm, gravity, q[:7], self._channels[0].answer, self._note_reflex)
        self._writer = StateWriter(self._control, arm.tool)
        self._hand = Gripper(arm.fingers, q[7:], self._channels[1].answer) if arm.fingers else None
        self._link = OwnNetwork(robot)
        self._states = Way[tuple[int, bytes]](self._link, "sensor")
        self._commands = Way[Command](self._link, "command")
        self._target: Command | None = None  # of an asynchronous motion, for the next cycle
        self._rows = np.zeros((len(COMMAND_ROWS), len(q)))
        self._finger_q = q[7:]
        self._is_driving = False  # until a program first moves something, which starts the scene's time
        self._settling = 0  # cycles that the arm gets to come to rest, once the program has left
        self._has_stepped = False  # in this cycle
        self._was_heard = False  # in this cycle
        self._awaited: int | None = None  # the newest state that the program has, until it answers
        self._newest = self._first_of_motion = self._message_id
        self._sent_at = self._busy_at = time.monotonic()
        self._left_at = 0.0
        self.is_waiting = True

    def _refuse(self, cause: str) -> None:
        self.robot.reject(cause, fails=cause != "busy")

    def _note_reflex(self, errors: tuple[str, ...]) -> None:
        robot = self.robot
        if self._allowed.issuperset(errors):
            robot.count("reflex")
        else:
            robot.fail("reflex", f"{robot.name} had the reflex {', '.join(errors)} at {robot.time:.6g} s")

    @property
    def _has_program(self) -> bool:
        return any(channel.is_connected for channel in self._channels)

    def send(self, sensed: Sensed) -> None:
        control, readings = self._control, sensed.readings
        self._allow_for_answer()
        if not self._has_stepped:
            self._step(None)
        is_stopped = self.robot.safety.latched
        control.sense(readings.q[:7].copy(), readings.dq[:7].copy(), readings.tau[:7], is_stopped)
        self._finger_q = readings.q[7:].copy()
        if is_stopped and self._hand is not None:
            self._hand.stop()
        self._publish(through_link=True)
        if self._is_busy:
            self._busy_at = self._sent_at
        for command in self._commands.carry(None):
            self._obey(command)
        if self._awaited != self._message_id and not self._has_stepped:  # no answer can be in time
            target, self._target = self._target, None
            self._step(target)
        self._note_waiting()

    def _publish(self, *, through_link: bool) -> None:
        """Begin a cycle."""
        self._message_id += 1
        self._has_stepped, self._awaited = False, None
        states = [(self._message_id, self._writer.encode(self._message_id))]
        # Of those that arrive together libfranka would take the newest, unless it was quick.
        arrived = max(self._states.carry(states[0]) if through_link else states, default=None)
        if arrived and arrived[0] > self._newest:
            self._newest, motion = arrived[0], self._control.running
            self._channels[0].publish(arrived[1])
            if motion is not None and motion.is_periodic and self._newest > self._first_of_motion:
                self._awaited = self._newest
        self._sent_at = time.monotonic()

    def _allow_for_answer(self) -> None:
        """A simulator that is catching up must not take the program's millisecond from it."""
        motion = self._control.running
        if motion is not None and motion.has_heard and not self.robot.is_lockstep:
            while self._awaited is not None and (rest := self._sent_at + DT - time.monotonic()) > 0:
                select.select([self._poller], [], [], rest)
                self._read()

    def _step(self, command: Command | None) -> None:
        """Control's one step in this cycle."""
        control, robot, motion = self._control, self.robot, self._control.running
        if command is None and motion is not None and motion.is_periodic and motion.has_heard:
            robot.count("lost")
        is_left = not self._has_program and control.is_at_rest
        control.step(command, self._rows[:, :7])
        if self._hand is not None:
            self._hand.step(self._finger_q, self._rows[:, 7:])
            if self._hand.has_just_been_blocked:
                robot.count("blocked")
        self._is_driving |= command is not None
        self._settling = max(self._settling - 1, 0) if is_left else _SETTLING_CYCLES
        if self._is_driving and self._is_abandoned():
            robot.let_go()
            self._is_driving = False
        if self._is_driving and not control.is_stopped:
            robot.command(self._rows, needs_watchdog=False, is_own=not self._was_heard)
        self._has_stepped, self._was_heard = True, False

    def _is_abandoned(self) -> bool:
        """Safe mode holds the arm as Control does, but would drop what the hand grips, and forget a load."""
        control = self._control
        is_carrying = control.settings.load.mass > 0 or (self._hand is not None and self._hand.is_pressing)
        return not (self._has_program or is_carrying or self._settling)

    def _obey(self, command: Command) -> None:
        """A command has come through the simulated network."""
        if (motion := self._control.running) is None:
            return  # libfranka repeats its last one until the arm stands still
        motion.has_heard = True
        if not motion.is_periodic:
            self._target, self._was_heard = command, True
        elif self._has_stepped or command.message_id != self._message_id:
            self.robot.count("late")
        else:
            self._was_heard = True
            self._step(command)

    def receive(self) -> bool:
        self._link.take_over()
        found = self._read()
        self._note_waiting()
        if self.robot.is_over or not (self.is_waiting and self.robot.is_lockstep):
            return found
        rest = self._sent_at + self._patience() - time.monotonic()
        if rest <= 0 and self._repeats_state():
            self._publish(through_link=False)
            self._has_stepped = self._awaited is None  # the last step's rows stay
        elif found or rest > _LONGEST_SLEEP:
            return found
        else:  # the tick's own sleep would be too long
            select.select([self._poller], [], [], max(rest, 0.0))
            self._note_waiting()
        return True

    def _read(self) -> bool:
        ready = {descriptor for descriptor, _ in self._poller.poll(0)}
        if not ready:
            return False
        arm = self._channels[0]
        if (data := arm.read(ready)) is not None:
            self._take_command(data)
        # A program's last command comes before its hanging up, but a flood must not hold up a stop.
        if (data is None or self._awaited is None) and (call := arm.serve(ready)) is not None:
            motion, self._was_heard = self._control.motion, True
            if not self._control.serve(call):
                self._refuse("invalid")
            self._writer.note_settings()
            if self._control.motion is not motion:
                self._first_of_motion, self._target = self._message_id, None
        if self._hand is not None:
            self._read_hand(self._hand, self._channels[1], ready)
        if arm.has_lost_program:
            self._control.lose_program()
            arm.has_lost_program, self._left_at = False, self.robot.time
        if self._control.running is None:
            self._awaited = None
        return True

    def _read_hand(self, hand: Gripper, channel: Channel, ready: set[int]) -> None:
        if channel.read(ready) is not None:
            self._refuse("malformed")
        if (call := channel.serve(ready)) is not None:
            self._was_heard = True
            if not hand.serve(call):
                self._refuse("invalid")
            self._is_driving |= hand.call is not None
        if channel.has_lost_program:
            if hand.call is not None:  # a grasp that has succeeded goes on
                hand.stop()
            channel.has_lost_program, self._left_at = False, self.robot.time

    def _take_command(self, data: bytes) -> None:
        try:
            command = Command(data)
        except struct.error:
            self._refuse("malformed")
            return
        if command.message_id == self._awaited:
            self._awaited = None
        if not command.is_finite:
            self._refuse("invalid")
        for arrived in self._commands.carry(command if command.is_finite else None):
            self._obey(arrived)
        if command.message_id == self._message_id and not self._has_stepped:
            self._step(None)

    @property
    def _is_busy(self) -> bool:
        control, hand = self._control, self._hand
        is_moving = control.motion is not None or not control.is_at_rest
        return is_moving or control.is_stopped or (hand is not None and hand.call is not None)

    def _patience(self) -> float:
        """How long after the last state lockstep sends the next, unless an answer comes."""
        control = self._control
        motion = control.running
        if motion is not None and motion.is_periodic:
            if self._awaited is None:
                return 0.0
            states = self._message_id - self._first_of_motion
            return np.inf if motion.has_heard else _FIRST_WAITS[min(states, len(_FIRST_WAITS)) - 1]
        is_settling = self._is_driving and self._settling and not self._has_program
        if motion is None and (is_settling or not control.is_at_rest):
            return 0.0
        return DT if self._has_program else np.inf

    def _repeats_state(self) -> bool:
        """Whether that next state is the same again, with time standing still."""
        if (motion := self._control.running) is not None and motion.is_periodic:
            is_first = self._message_id == self._first_of_motion
            return not motion.has_heard and (is_first or self._awaited is not None)
        is_thinking = time.monotonic() < self._busy_at + _SECONDS_TO_THINK
        return self._has_program and is_thinking and not self._is_busy

    def _note_waiting(self) -> None:
        self.is_waiting = self._repeats_state() or time.monotonic() < self._sent_at + self._patience()

    def tend(self) -> None:
        self._link.take_over()
        if self._hand is not None:
            self._channels[1].publish(self._hand.encode(self._message_id))
        self._note_waiting()

    def conclude(self, *, had_duration: bool) -> None:
        robot = self.robot
        if had_duration and robot.safety.record.was_driven and not self._has_program:
            robot.fail("left", f"the program left {robot.name} at {self._left_at:.3g} s", self._left_at)

    def close(self) -> None:
        self._sockets.close()
