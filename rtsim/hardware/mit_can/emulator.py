"""The simulator in the place of a bus of drives, for a program or a board that speaks their frames."""

import math
import time
from collections import deque
from dataclasses import replace
from pathlib import Path

import numpy as np

from rtsim.base.console import warn
from rtsim.base.names import some
from rtsim.hardware.device import Address
from rtsim.hardware.emulation import Emulation, only_robot, with_wired_joints
from rtsim.hardware.mit_can import settings
from rtsim.hardware.mit_can.drive import EmulatedDrive
from rtsim.hardware.mit_can.frames import Frame, seconds_on_bus
from rtsim.hardware.mit_can.loss import commands_spared, is_lost
from rtsim.hardware.mit_can.makers import OVERHEATED, TIMED_OUT, Maker
from rtsim.hardware.mit_can.ports import MAX_BATCH, Adapter, Port, SlcanTerminal, split_interface
from rtsim.hardware.terminal import is_free
from rtsim.protocol.robot import ACTIVE, SAFE
from rtsim.scene.models import Scene
from rtsim.server.exchange import Sensed

_MAX_BACKLOG = 0.05  # seconds of frames that an adapter's queue holds
_PROMPT_BACKLOG = 0.002  # a frame that is due sooner than this does not wait for a tick
_MAX_STALE_BATCHES = 64
_CAUSES = {
    "malformed": "were rejected: they were cut, or had a wrong length or checksum",
    "overload": "were rejected: they came faster than the bus can carry them",
    "other_mode": "were rejected: only MIT mode is emulated",
    "register": "were for a register that is not emulated",
    "disabled": "were ignored by a drive that was not enabled",
    "unsent": "got no reply, because the adapter had no room for it",
}
_HARMLESS = ("register", "disabled")


def _load(address: Address, scene: Scene) -> tuple[Maker, settings.Settings, list[settings.Drive]]:
    return settings.load(address, [joint.name for joint in only_robot(scene).joints if not joint.passive])


class Emulator(Emulation):
    causes = _CAUSES

    @classmethod
    def adapt(cls, address: Address, scene: Scene) -> Scene:
        """No joint is stronger than its drive's range of torque."""
        robot, (_, _, drives) = only_robot(scene), _load(address, scene)
        movable = [joint.name for joint in robot.joints if not joint.passive]
        robot.place.require_known("joint for a drive", [drive.joint for drive in drives], movable)
        efforts = {drive.joint: drive.ranges.tau * abs(drive.ratio) for drive in drives}
        if lacking := [each.name for each in robot.joints[: robot.visible] if each.name not in efforts]:
            raise robot.place.error(f"--config has no drive for {some(lacking)}; add it, or shorten `joints`")
        weakened = [each.name for each in robot.joints if efforts.get(each.name, math.inf) < each.effort]
        if not weakened:
            return scene
        warn(f"the drives of {some(weakened)} give less than the scene's effort; --config names their model")
        joints = {
            each.name: replace(each, effort=efforts[each.name]) if each.name in weakened else each
            for each in robot.joints
        }
        robot = replace(robot, joints=tuple(joints.values()), mechanism=robot.mechanism.with_joints(joints))
        return replace(scene, models=(robot, *scene.models[1:]))

    def __init__(self, address: Address, scene: Scene) -> None:
        self._maker, self._settings, self._wiring = _load(address, scene)
        names = [joint.name for joint in only_robot(scene).joints]
        self.scene = with_wired_joints(scene, [names.index(drive.joint) for drive in self._wiring])
        self.dt, self.place = scene.spec.dt, address.interface
        interface, channel = split_interface(address.interface)
        makes_terminal = interface == "slcan" and "://" not in channel and is_free(Path(channel))
        self._port: Port = SlcanTerminal(channel) if makes_terminal else Adapter(self.place, self._settings)
        self.descriptor = self._port.descriptor
        self._has_rival = self._has_run = False

    def start(self) -> None:
        for _ in range(_MAX_STALE_BATCHES * self._has_run):  # what the last episode's program left unread
            self._port.take()
        self._has_run = True
        self._drives = {each.id: EmulatedDrive(each, self._settings.timeout) for each in self._wiring}
        for drive, q in zip(self._drives.values(), self.robot.model.encoders().q.tolist(), strict=True):
            drive.measure(0.0, q, 0.0)  # a program may ask before the first readings have come
        self._queue = deque[tuple[float, Frame | None]]()  # what the bus has yet to carry, and by when
        self._replies = deque[tuple[float, Frame]]()
        self._empty_at = self._busy_until = time.monotonic()
        self._is_flooded = self._has_begun = self._is_resting = False

    @property
    def _now(self) -> float:
        """The watchdog's time, which leaves out what a program lost while the simulator caught up."""
        return self.robot.safety.record.fair_ticks * self.robot.dt

    def send(self, sensed: Sensed) -> None:
        readings, robot, now = sensed.readings, self.robot, self._now
        measured = zip(readings.tau.tolist(), readings.q.tolist(), readings.dq.tolist(), strict=True)
        rests = robot.mode == SAFE and not self._is_resting
        self._is_resting, has_stopped = robot.mode == SAFE, False
        for index, (drive, values) in enumerate(zip(self._drives.values(), measured, strict=True)):
            drive.measure(*values)
            if rests:
                drive.rest(robot.description.safe_kp[index], robot.description.safe_kd[index])
            if drive.coming_faults and self._has_begun and robot.time >= drive.coming_faults[0].time:
                drive.stop(drive.coming_faults.popleft().kind)
                has_stopped = True
            elif drive.is_enabled and 0 < drive.timeout < now - drive.heard_at:
                self._trip(drive, TIMED_OUT, "watchdog")
                has_stopped = True
        if has_stopped:
            self._command(is_own=True)
        self._deliver()

    def tend(self) -> None:
        for drive, degrees in zip(self._drives.values(), self.robot.model.temperature.tolist(), strict=True):
            drive.temperature = degrees
            if drive.is_enabled and degrees >= self._maker.hottest:
                self._trip(drive, OVERHEATED, "safety")
                self._command(is_own=True)

    def _trip(self, drive: EmulatedDrive, fault: str, kind: str) -> None:
        drive.stop(fault)
        self.robot.fail(kind, f"the drive of {drive.drive.joint} stopped at {self.robot.time:.6g} s: {fault}")

    def _command(self, *, is_own: bool = False) -> None:
        if self._has_begun:
            drives = self._drives.values()
            rows = np.array([drive.joint_command() for drive in drives]).T
            needs_watchdog = not all(drive.is_unattended for drive in drives)
            with commands_spared(self.robot):
                self.robot.command(rows, needs_watchdog=needs_watchdog, is_own=is_own)

    def receive(self) -> bool:
        now, frames = time.monotonic(), self._port.take()
        if not frames:
            self._empty_at = now
            self._deliver()
            return False
        # They may have waited while the simulator was held up, and the bus had all of that time for them.
        self._busy_until = max(self._busy_until, self._empty_at)
        self._is_flooded &= self._busy_until > now
        for frame in frames:
            self._occupy(frame or Frame(0, b""), now)
            self._queue.append((self._busy_until - _PROMPT_BACKLOG, frame))
        if self._is_flooded:
            self.robot.reject("overload")  # once, since that takes longer than a frame does
            for _ in range(len(self._queue) - 1):
                self.robot.count("overload")
            self._queue.clear()
        elif len(frames) < MAX_BATCH // 2:  # or more may be waiting, and show these to be a flood
            self._deliver()
        return True

    def _deliver(self) -> None:
        """The drives get the frames that the bus has carried by now."""
        now, requests = time.monotonic(), set[str]()
        while self._queue and self._queue[0][0] <= now:
            if request := self._answer(self._queue.popleft()[1], now):
                requests.add(request)
        self._send_replies()  # first, since some programs wait only 1 ms
        # In safe mode, a program that only asks does not take over.
        if requests and (self.robot.mode == ACTIVE or requests & {"command", "disable"}):
            self._command()

    def _occupy(self, frame: Frame, now: float) -> None:
        """Without stuff bits, so that no real bus is ever found to be too fast."""
        self._busy_until += seconds_on_bus(
            frame, self._settings.bitrate, self._settings.data_bitrate, stuffed=False
        )
        if self._busy_until > now + _MAX_BACKLOG:
            self._busy_until, self._is_flooded = now + _MAX_BACKLOG, True

    def _answer(self, frame: Frame | None, now: float) -> str | None:
        """Obey a frame and queue its reply. Return the request's name if one of the drives took it."""
        if self._has_rival:
            return None
        for protocol in self._maker.protocols if frame else ():
            assert frame is not None
            for name, layout in protocol.requests:
                if (codes := layout.match(frame)) and (drive := self._drives.get(codes["id"])):
                    if is_lost(self.robot, "command"):
                        return None
                    drive.heard_at = self._now
                    cause = drive.obey(protocol, name, layout, codes)
                    if cause in _HARMLESS:
                        self.robot.count(cause)
                    elif cause:
                        self.robot.reject(cause)
                        return None
                    self._has_begun |= name == "command" and drive.is_enabled
                    if cause != "register" or layout.is_extended:  # the others have no way to say no
                        reply = drive.reply(protocol, name, codes, is_fd=frame.is_fd)
                        self._occupy(reply, now)
                        if not is_lost(self.robot, "sensor"):
                            self._replies.append((self._busy_until - _PROMPT_BACKLOG, reply))
                    return name
        if frame is not None and self._is_a_reply(frame):
            # Whoever drives a real motor must never be given a simulated one's state.
            self._has_rival = True
            self.robot.fail("invalid", f"a real drive answers on {self.place}, so the emulation fell silent")
        elif frame is None or (self._is_addressed(frame) and len(frame.data) != 8):
            self.robot.reject("malformed")
        elif frame.is_extended and self._is_addressed(frame):
            self.robot.count("register")
        return None

    def _is_addressed(self, frame: Frame) -> bool:
        """Other devices may share the bus, and their frames are no error."""
        if frame.is_extended:
            speaks = any(each.replies["state"].is_extended for each in self._maker.protocols)
            return speaks and frame.id & 0xFF in self._drives
        return (int.from_bytes(frame.data[:2], "little") if frame.id == 0x7FF else frame.id) in self._drives

    def _is_a_reply(self, frame: Frame) -> bool:
        for layout in (protocol.replies["state"] for protocol in self._maker.protocols):
            if codes := layout.match(frame):
                for drive in self._wiring:
                    is_to_host = layout.is_extended or codes["host"] == drive.reply_id
                    if is_to_host and codes["id"] == drive.id & layout.largest("id"):
                        return True
        return False

    def _send_replies(self) -> None:
        """No sooner than the bus could, so that a program that waits for them keeps within its capacity."""
        now = time.monotonic()
        while self._replies and self._replies[0][0] <= now:
            if not self._port.send(self._replies.popleft()[1]):
                for _ in range(1 + len(self._replies)):  # each further try might wait too
                    self.robot.count("unsent")
                self._replies.clear()

    def conclude(self, *, had_duration: bool) -> None:
        if had_duration:
            self.robot.fail_if_abandoned()

    def close(self) -> None:
        self._port.close()
