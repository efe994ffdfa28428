"""The simulator in a Unitree robot's place, for programs that are written against the vendor's SDK."""

from contextlib import ExitStack, closing

import numpy as np

from rtsim.base.console import warn
from rtsim.base.errors import UsageError
from rtsim.hardware.dds import Participant, Publication, Subscription, wait_for
from rtsim.hardware.device import Address
from rtsim.hardware.emulation import Emulation, only_robot, with_wired_joints
from rtsim.hardware.unitree import identity, robots
from rtsim.hardware.unitree.device import settings_of
from rtsim.hardware.unitree.extras import Extras
from rtsim.hardware.unitree.messages import GO_STATE, HG_STATE, MEASURED, Message, imu_numbers
from rtsim.hardware.unitree.switcher import SwitcherServer
from rtsim.hardware.wiring import match_joints
from rtsim.protocol.robot import COMMAND_ROWS
from rtsim.scene.models import Scene
from rtsim.scene.remote import listed
from rtsim.scene.schema import RobotSpec
from rtsim.server.exchange import Sensed

# In the go family, these targets mean that there is none.
_NO_POSITION, _NO_VELOCITY = 2.146e9, 16000.0
_TICKS_WRAP_AT = 1 << 32
_SECONDS_OF_LISTENING = 0.3
_CAUSES = {
    "malformed": "were rejected: they were cut off, or not encoded as little-endian XCDR1",
    "bad_crc": "were rejected for a wrong CRC; --ignore-crc accepts them",
    "mode_machine": "were rejected for another mode_machine than the state's",
    "motion_service": "were rejected while a motion service was selected",
    "ab_mode": "were in AB mode, which is not simulated: their ankles and waist were only damped",
}


def require_no_robot(participant: Participant) -> None:
    """Refuse if a robot's state is on the wire, since its program must never get a simulated one's."""
    listeners = [Subscription(participant, robots.STATE_TOPIC, kind) for kind in (HG_STATE, GO_STATE)]
    if wait_for(lambda: any(listener.take() for listener in listeners), _SECONDS_OF_LISTENING):
        raise UsageError(f"a robot or a simulator is on {participant.place} already; choose another --domain")


def adapt(scene: Scene, model: robots.UnitreeModel) -> Scene:
    """The scene with every joint that the real robot has made driven, since the vendor's wire holds none."""
    robot = only_robot(scene)
    spec = robot.spec
    assert isinstance(spec, RobotSpec)
    if not spec.imu:
        raise robot.place.error(f"the {model.name} has an IMU; add a [[robot.imu]]")
    for event in spec.remote.event if spec.remote else ():
        pressed = listed(event.press)
        (robot.place / "remote").require_known(f"{model.name} button", pressed, robots.BUTTONS)
        (robot.place / "remote").require_known(f"{model.name} axis", event.axes, robots.AXES)
    return with_wired_joints(
        scene, list(match_joints(robot, model.name, model.slots, robots.ALIASES).values())
    )


class Emulator(Emulation):
    """Publishes a simulated robot as LowState, and applies the LowCmd that it receives."""

    dt, causes = robots.STATE_INTERVAL, _CAUSES

    def __init__(self, address: Address, scene: Scene) -> None:
        self._model = robots.MODELS[address.kind]
        self._is_hg, self._check_crc = self._model.is_hg, not address.ignore_crc
        self.scene = adapt(scene, self._model)
        given, mechanism = settings_of(address).mode_machine, only_robot(scene).mechanism
        self._mode_machine = identity.variant_of(self._model, mechanism) if given is None else given
        self._participant = Participant(address.interface, address.domain, robots.USUAL_DOMAIN)
        self.place = self._participant.place
        with ExitStack() as stack:
            stack.enter_context(closing(self._participant))
            require_no_robot(self._participant)
            self._open(self._model, self._participant)
            stack.pop_all()

    def _open(self, model: robots.UnitreeModel, participant: Participant) -> None:
        self._state, self._command = Message(model.state), Message(model.command)
        self._switcher = SwitcherServer(participant)
        self._commands = Subscription(participant, robots.COMMAND_TOPIC, model.command)
        self._states = Publication(participant, robots.STATE_TOPIC, model.state)
        self._extras = Extras(participant, self.scene, model, self._state)

    def start(self) -> None:
        model, description = self._model, self.robot.description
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

        state = self._state.fields
        state["motor_state"]["mode"][self._slots] = 1
        if model.is_hg:
            state["mode_machine"] = self._mode_machine
        else:
            state["head"] = robots.GO_HEAD
        joints = self._state.motor_indices("motor_state", MEASURED, slots)
        self._measured = np.append(joints, self._state.index("imu_state") + np.arange(13))
        self._tick_index, self._remote = self._state.index("tick"), state["wireless_remote"].data
        self._commanded = self._command.motor_indices("motor_cmd", COMMAND_ROWS, slots)
        self._modes = self._command.fields["motor_cmd"]["mode"]

        is_known = self._mode_machine in identity.G1_VARIANTS
        motors = identity.slots_of(model, self._mode_machine) if is_known else model.slots
        self._extras.start(self.robot, slots, list(motors.values()))
        self._switcher.service = ""
        self._commands.take()  # of the last episode's program
        self._commands.dropped()

    def send(self, sensed: Sensed) -> None:
        seq, pressed, readings = sensed
        measured = np.concatenate((readings.q, readings.dq, readings.tau, imu_numbers(readings.imu)))
        self._state.floats.put(self._measured, measured)
        # Milliseconds, which also pass while the scene waits: programs wait for a tick that is not zero.
        self._state.words[self._tick_index] = round(1000 * seq * self.robot.dt) % _TICKS_WRAP_AT or 1
        buttons = sum(wire for bit, wire in self._bits.items() if pressed & bit) if pressed else 0
        axes = (0.0 if index is None else readings.axes[index] for index in self._axes)
        robots.REMOTE.pack_into(self._remote, 0, buttons, *axes)
        self._remote[:2] = robots.REMOTE_HEADER
        self._extras.fill_feet(sensed)
        self._states.write(self._state.encode())
        self._extras.send(sensed)

    def receive(self) -> bool:
        if (data := self._commands.take()) is None:
            return False
        if (rejection := self._obey(data)) is not None:
            self.robot.reject(rejection, fails=rejection != "motion_service")
        return True

    def _obey(self, data: bytes) -> str | None:
        """Send a command on its way. Return why it was rejected before that, or None."""
        if not self._command.decode(data):
            return "malformed"
        if self._check_crc and not self._command.has_valid_crc():
            return "bad_crc"
        if self._is_hg and self._mode_machine not in (
            identity.SIMULATOR,
            self._command.fields["mode_machine"],
        ):
            return "mode_machine"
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
            self.robot.count("ab_mode")
            command[:, self._linkages] = 0.0
            kd[self._linkages] = self.robot.description.safe_kd[self._linkages]
        # This interface has no bye: a program leaves by damping the robot.
        is_passive = not (np.count_nonzero(kp) or np.count_nonzero(tau) or np.count_nonzero(dq))
        self.robot.command(command, needs_watchdog=not is_passive)
        return None

    def tend(self) -> None:
        self._switcher.serve_one()
        self._extras.tend()
        for _ in range(self._commands.dropped()):
            self.robot.reject("malformed")
        for topic in (self._commands, self._states, self._switcher):
            if mismatch := topic.mismatch(robots.ADVICE_ON_TYPES):
                warn(mismatch)

    def conclude(self, *, had_duration: bool) -> None:
        if had_duration:
            self.robot.fail_if_abandoned()

    def close(self) -> None:
        self._participant.close()
