"""The simulator in a Unitree robot's place, for programs that are written against the vendor's SDK."""

import math
from dataclasses import replace

import numpy as np

from rtsim.base.errors import UsageError
from rtsim.base.place import Place
from rtsim.hardware.unitree import robots
from rtsim.hardware.unitree.dds import Participant, Publication, Subscription, wait_for
from rtsim.hardware.unitree.messages import GO_STATE, HG_STATE, MEASURED, Message
from rtsim.hardware.unitree.switcher import SwitcherServer
from rtsim.hardware.wiring import match_joints
from rtsim.protocol.robot import COMMAND_ROWS
from rtsim.scene.models import Scene
from rtsim.scene.remote import listed
from rtsim.scene.schema import RobotSpec
from rtsim.server.exchange import ForeignExchange, Sensed
from rtsim.tick.compiled import requests
from rtsim.tick.robot import Robot

# In the go family, these targets mean that there is none.
_NO_POSITION, _NO_VELOCITY = 2.146e9, 16000.0
_TICKS_WRAP_AT = 1 << 32
_SECONDS_OF_LISTENING = 0.3
_REMARKS = {
    "malformed": "were rejected: they were not encoded as little-endian XCDR1",
    "bad_crc": "were rejected for a wrong CRC; --ignore-crc accepts them",
    "invalid": "were rejected for a NaN, an infinity or a negative gain",
    "motion_service": "were rejected while a motion service was selected",
    "latched": "were rejected after a breached limit or a stop",
    "ab_mode": "were in AB mode, which is not simulated: their ankles and waist were only damped",
}


def require_no_robot(participant: Participant) -> None:
    """Refuse if a robot's state is on the wire, since its program must never get a simulated one's."""
    listeners = [Subscription(participant, robots.STATE_TOPIC, kind) for kind in (HG_STATE, GO_STATE)]
    if wait_for(lambda: any(listener.take() for listener in listeners), _SECONDS_OF_LISTENING):
        raise UsageError(f"a robot or a simulator is on {participant.place} already; choose another --domain")


def adapt(scene: Scene, model: robots.UnitreeModel) -> Scene:
    """The scene with every joint that the real robot has made driven, since the vendor's wire holds none."""
    if len(scene.spec.robots) != 1:
        raise Place(scene.path).error(f"--as needs a scene with one robot, not {len(scene.spec.robots)}")
    robot, *objects = scene.models
    spec = robot.spec
    assert isinstance(spec, RobotSpec)
    if not spec.imu:
        raise robot.place.error(f"the {model.name} has an IMU; add a [[robot.imu]]")
    for event in spec.remote.event if spec.remote else ():
        pressed = listed(event.press)
        (robot.place / "remote").require_known(f"{model.name} button", pressed, robots.BUTTONS)
        (robot.place / "remote").require_known(f"{model.name} axis", event.axes, robots.AXES)
    wired = list(match_joints(robot, model.name, model.slots, robots.ALIASES).values())
    order = list(dict.fromkeys([*wired, *range(len(robot.joints))]))
    joints = tuple(robot.joints[index] for index in order)
    robot = replace(robot, joints=joints, visible=len(wired), pose=robot.pose[order])
    return replace(scene, models=(robot, *objects))


class Emulator(ForeignExchange):
    """Publishes a simulated robot as LowState, and applies the LowCmd that it receives."""

    def __init__(
        self,
        robot: Robot,
        dt: float,
        model: robots.UnitreeModel,
        participant: Participant,
        *,
        check_crc: bool = True,
    ) -> None:
        super().__init__(robot, dt)
        self._counts = dict.fromkeys(_REMARKS, 0)
        self._is_hg, self._check_crc = model.is_hg, check_crc
        description = robot.description
        names = [name if name in model.slots else robots.ALIASES[name] for name in description.joints]
        slots = [model.slots[name] for name in names]
        self._slots = np.array(slots, np.intp)
        self._linkages = np.array([name.startswith(robots.LINKAGE_JOINTS) for name in names], bool)
        self._axes = [
            description.axes.index(axis) if axis in description.axes else None
            for axis in ("lx", "rx", "ry", "ly")
        ]
        self._bits = {
            1 << bit: 1 << robots.BUTTONS.index(name)
            for bit, name in enumerate(description.buttons)
            if name in robots.BUTTONS
        }
        self.period = max(1, round(robots.STATE_INTERVAL / dt))
        self._heard_at = 0.0

        self._state, self._command = Message(model.state), Message(model.command)
        state = self._state.fields
        state["motor_state"]["mode"][self._slots] = 1
        if model.is_hg:
            state["mode_machine"] = model.mode_machine
        else:
            state["head"] = robots.GO_HEAD
        joints = self._state.motor_indices("motor_state", MEASURED, slots)
        self._measured = np.append(joints, self._state.index("imu_state") + np.arange(13))
        self._tick_index, self._remote = self._state.index("tick"), state["wireless_remote"].data
        self._commanded = self._command.motor_indices("motor_cmd", COMMAND_ROWS, slots)
        self._modes = self._command.fields["motor_cmd"]["mode"]

        self._switcher = SwitcherServer(participant)
        self._commands = Subscription(participant, robots.COMMAND_TOPIC, model.command)
        self._states = Publication(participant, robots.STATE_TOPIC, model.state)

    def send(self, sensed: Sensed) -> None:
        seq, pressed, readings = sensed
        angles = _roll_pitch_yaw(*readings.imu[:4].tolist())
        measured = np.concatenate((readings.q, readings.dq, readings.tau, readings.imu[:10], angles))
        self._state.floats.put(self._measured, measured)
        # Milliseconds, which also pass while the scene waits: programs wait for a tick that is not zero.
        self._state.words[self._tick_index] = round(1000 * seq * self._dt) % _TICKS_WRAP_AT or 1
        buttons = sum(wire for bit, wire in self._bits.items() if pressed & bit) if pressed else 0
        axes = (0.0 if index is None else readings.axes[index] for index in self._axes)
        robots.REMOTE.pack_into(self._remote, 0, buttons, *axes)
        self._remote[:2] = robots.REMOTE_HEADER
        self._states.write(self._state.encode())

    def read_one(self) -> bool:
        data = self._commands.take()
        if data is None or self._core.t.is_closed:
            return False
        self._heard_at = self.safety.record.fair_ticks
        if (rejection := self._obey(data)) is not None:
            self._counts[rejection] += 1
            self.record.counts.heard += 1
            self._core.request(requests.REJECT, self._number)
            if rejection in ("malformed", "bad_crc", "invalid") and self._counts[rejection] == 1:
                sentence = (
                    f"commands for {self.name} {_REMARKS[rejection]}, the first at {self.safety.time:.6g} s"
                )
                self._blame(self.safety.time, "invalid", sentence)
        return True

    def _obey(self, data: bytes) -> str | None:
        """Send a command on its way. Return why it was rejected before that, or None."""
        if not self._command.decode(data):
            return "malformed"
        if self._check_crc and not self._command.has_valid_crc():
            return "bad_crc"
        if self._switcher.service:
            return "motion_service"
        command = self._command.floats.take(self._commanded).astype(np.float64)
        command[:, self._modes[self._slots] == 0] = 0.0
        if not np.isfinite(command).all() or np.count_nonzero(command[3:] < 0):
            return "invalid"
        tau, q, dq, kp, kd = command
        if not self._is_hg:
            for target, gain, none in ((q, kp, _NO_POSITION), (dq, kd, _NO_VELOCITY)):
                unset = target == none
                target[unset] = gain[unset] = 0.0
        elif self._command.fields["mode_pr"]:
            # These slots now mean the motors of a linkage that no model file describes.
            self._counts["ab_mode"] += 1
            command[:, self._linkages] = 0.0
            kd[self._linkages] = self._robot.description.safe_kd[self._linkages]
        # This interface has no bye: a program leaves by damping the robot.
        is_passive = not (np.count_nonzero(kp) or np.count_nonzero(tau) or np.count_nonzero(dq))
        self.safety.offer(command, is_passive=is_passive)
        return None

    def refresh(self) -> None:
        super().refresh()
        self._counts["latched"] = self.record.counts.latched

    def tend(self) -> None:
        self._switcher.serve_one()

    def conclude(self, *, had_duration: bool, was_awaited: bool) -> None:
        super().conclude(had_duration=had_duration, was_awaited=was_awaited)
        silence, is_passive = self.safety.record.fair_ticks - self._heard_at, self.safety.record.is_passive
        if had_duration and is_passive and self.is_in_control and silence > self.record.watchdog_ticks:
            left_at = self.safety.time - silence * self._dt
            self.statistics.fail(
                left_at, "left", f"the program damped {self.name} and left at {left_at:.3g} s"
            )

    def remarks(self) -> list[str]:
        """Warnings about rejected commands.

        This interface has no error packet, so the user is told instead.
        """
        return [f"{count} commands {_REMARKS[cause]}" for cause, count in self._counts.items() if count]


def _roll_pitch_yaw(w: float, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        math.atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y)),
        math.asin(max(-1.0, min(2 * (w * y - z * x), 1.0))),
        math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)),
    )
