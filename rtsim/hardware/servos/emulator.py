"""A chain of servos in front of a simulated robot."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.extras import require_extra
from rtsim.base.place import Place
from rtsim.hardware.device import Address
from rtsim.hardware.emulation import Emulation, only_robot, with_wired_joints
from rtsim.hardware.servos.drives import motors_of, with_motors, with_safe_gains
from rtsim.hardware.servos.firmware import Firmware, Shaft
from rtsim.hardware.servos.instructions import Instructions
from rtsim.hardware.servos.line import Line, Replies
from rtsim.hardware.servos.motor import Motor
from rtsim.hardware.servos.packets import READS, Framing, Packet
from rtsim.hardware.servos.settings import ChainSettings, ServoSettings, load_chain
from rtsim.hardware.wiring import match_joints
from rtsim.protocol.robot import SAFE
from rtsim.scene.models import Scene
from rtsim.server.exchange import Sensed

_INTERVAL = 0.001
_SECONDS_TO_BE_GONE = 1.0  # with the port open at the end of a run, unless the watchdog is longer
# A real servo keeps its goal when its program is gone. Safe mode holds the place that it has sagged to, and
# must be stiff so as not to sag again: radians under the peak torque, and times the motor's own damping.
_SAFE_SAG, _SAFE_DAMPING = 0.01, 5.0
_CAUSES = {
    "bad_checksum": "were rejected for a wrong checksum",
    "malformed": "were rejected for a wrong length",
    "flood": "began a flood, more than the baud rate carries, which was dropped",
    "unsupported": "were rejected, since they ask for something that is not emulated",
    "cut": "were rejected, since they were cut short",
    "noise": "were only bytes outside any packet",
    "wrong_baud": "were not heard, since the port was not at the baud rate of --config",
    "refused": "were refused by a servo, for their address or value",
}
_MUST_NOT_HAPPEN = ("bad_checksum", "malformed", "flood", "unsupported")  # a scan of the bus causes the rest


class ServoEmulation(Emulation):
    causes = _CAUSES
    framing: ClassVar[Framing]
    settings: ClassVar[type[ServoSettings]]
    instructions: ClassVar[type[Instructions]] = Instructions

    @staticmethod
    @abstractmethod
    def motor_of(servo: Any) -> Motor: ...

    @staticmethod
    @abstractmethod
    def firmware_of(servo: Any, motor: Motor, shaft: Shaft, baud: int | None) -> Firmware: ...

    @classmethod
    def _chain(cls, address: Address, scene: Scene) -> ChainSettings[ServoSettings]:
        joints = [joint.name for joint in only_robot(scene).joints if not joint.passive]
        chain = load_chain(address, cls.settings, joints)
        wired = [servo.joint for servo in chain.servo]
        (Place(address.config or scene.path) / "servo").require_known("joint with a drive", wired, joints)
        return chain

    @classmethod
    def adapt(cls, address: Address, scene: Scene) -> Scene:
        """The servos' joints come first, in the chain's order, and have the servos' motors."""
        robot, servos = only_robot(scene), cls._chain(address, scene).servo
        motors = {servo.joint: cls.motor_of(servo) for servo in servos}
        places = match_joints(robot, f"{address.kind} bus", motors, {})
        for joint in robot.joints:
            if joint.name in motors and joint.kind == "prismatic":
                raise robot.place.error(f"{joint.name} is prismatic, and a servo turns")
        gains = {
            "safe_kp": {name: motor.peak_torque / _SAFE_SAG for name, motor in motors.items()},
            "safe_kd": {name: _SAFE_DAMPING * motor.damping for name, motor in motors.items()},
        }
        robot = with_safe_gains(with_motors(robot, motors), gains)
        scene = replace(scene, models=(robot, *scene.models[1:]))
        return with_wired_joints(scene, [places[name] for name in motors])

    def __init__(self, address: Address, scene: Scene) -> None:
        require_extra("serial", address.kind, f"--as {address.kind}")
        chain = self._chain(address, scene)
        if doubt := chain.doubt(only_robot(scene)):
            only_robot(scene).place.warn(doubt)
        self._wiring, self._baud = chain.servo, chain.baud
        self._motors = motors_of(only_robot(scene), {each.joint: self.motor_of(each) for each in chain.servo})
        self._sign = np.array([servo.sign for servo in chain.servo])
        self._zero = np.array([servo.zero for servo in chain.servo])
        self._line = Line(address.interface, chain.baud, self.framing, self._obey, self._reject)
        self.scene, self.dt, self.descriptor = scene, _INTERVAL, self._line.terminal.descriptor
        ids = ", ".join(f"{servo.id} {servo.joint}" for servo in chain.servo)
        self.place = f"{address.interface}, with the IDs {ids}"

    def start(self) -> None:
        self._line.clear()
        self._switch_on()

    def _switch_on(self) -> None:
        self.servos = [
            self.firmware_of(*each, self._baud)
            for each in zip(self._wiring, self._motors, self._own_shafts(), strict=True)
        ]
        self._instructions = self.instructions(self.framing, self.servos, self._reject)
        self._sensed: Sequence[Array] | None = None
        self._sent: Array | None = None
        self._time = self._open_at = self.robot.time

    def _shafts(self, q: Array, dq: Array, tau: Array) -> list[Shaft]:
        rows = self._zero + self._sign * q, self._sign * dq, self._sign * tau, self.robot.model.temperature
        return [Shaft(*each) for each in zip(*(row.tolist() for row in rows), strict=True)]

    def _own_shafts(self) -> list[Shaft]:
        model = self.robot.model
        return self._shafts(*model.encoders(), model.tau)

    def send(self, sensed: Sensed) -> None:
        readings = sensed.readings
        self._sensed = readings.q.copy(), readings.dq.copy(), readings.tau.copy()
        self._advance()

    def receive(self) -> bool:
        self._advance()  # also while the network loses the readings
        return self._line.serve()

    def _advance(self) -> None:
        robot = self.robot
        now, is_safe = robot.time, robot.mode == SAFE
        if now < self._time:  # the scene has been reset
            self._switch_on()
        if (dt := now - self._time) < _INTERVAL / 2:
            return
        self._time = now
        for servo, shaft in zip(self.servos, self._own_shafts(), strict=True):
            servo.shaft, servo.time = shaft, now
            if is_safe:  # so that it does not leap when the program goes on
                servo.profile.angle, servo.profile.speed = shaft.angle, 0.0
            servo.advance(dt)
        if self._line.terminal.is_open:
            self._open_at = now
        if not is_safe:
            self._drive()

    def _drive(self) -> None:
        """The servos' own commands, between the program's."""
        driving = [servo for servo in self.servos if servo.is_on]
        is_closed = self._time - self._open_at >= self.robot.description.watchdog
        if is_closed and driving and all(each.profile.has_arrived and not each.runs_away for each in driving):
            self.robot.let_go()
        else:
            self._command(is_own=True)

    def _command(self, *, is_own: bool) -> bool:
        """Return false if the simulated network has lost it."""
        rows = np.array([servo.law() for servo in self.servos]).T
        rows[1] -= self._zero
        rows[:3] *= self._sign
        ways = [network.command for network in self.robot.record.network]
        # Over a network each tick has one, since an older one may have come last.
        if is_own and not ways and self._sent is not None and (rows == self._sent).all():
            return True
        self._sent, lost = rows, [way.lost for way in ways]
        needs_watchdog = any(servo.is_on and servo.runs_away for servo in self.servos)
        self.robot.command(rows, needs_watchdog=needs_watchdog, is_own=is_own)
        return lost == [way.lost for way in ways]

    def _obey(self, packet: Packet) -> Replies:
        """Any packet is a sign of life, and takes its chance on the simulated network as a command."""
        robot, is_read = self.robot, packet.code in READS
        has_begun = robot.safety.record.was_driven
        if has_begun and not (is_read and robot.safety.latched) and not self._command(is_own=False):
            return ()
        sensed = self._shafts(*self._sensed) if self._sensed and is_read else None
        for index, servo in enumerate(self.servos):
            servo.heard_at, servo.sensed = self._time, sensed[index] if sensed else servo.sensed
        replies = self._instructions.obey(packet)
        if not has_begun and any(servo.is_on for servo in self.servos):
            self._command(is_own=False)
        elif has_begun and not is_read and not robot.safety.latched:
            self._command(is_own=True)
        return replies

    def _reject(self, cause: str) -> None:
        self.robot.reject(cause, fails=cause in _MUST_NOT_HAPPEN)

    def conclude(self, *, had_duration: bool) -> None:
        robot, terminal = self.robot, self._line.terminal
        terminal.read(1)  # the program may have closed the port since the last tick
        # Closing the port is a program's bye. A real port does not show that, so it may have been one.
        must_speak = had_duration or (terminal.is_pseudo and terminal.is_open)
        patience = max(robot.description.watchdog, _SECONDS_TO_BE_GONE * terminal.is_open)
        if must_speak and robot.is_in_control and robot.silence > patience:
            left_at = robot.time - robot.silence
            robot.fail("left", f"the program of {robot.name} was silent from {left_at:.3g} s on", left_at)

    def close(self) -> None:
        self._line.terminal.close()
