"""The simulator in the place of a robot's ROS 2 driver."""

from collections.abc import Sequence
from contextlib import ExitStack, closing

import numpy as np
from lxml import etree

from rtsim.base.arrays import Array
from rtsim.base.console import warn
from rtsim.base.errors import UsageError
from rtsim.base.names import some
from rtsim.base.values import IDENTITY_QUATERNION, ORIGIN
from rtsim.hardware.dds import Participant, Publication, Subscription, wait_for
from rtsim.hardware.device import Address
from rtsim.hardware.emulation import Emulation, only_robot, with_wired_joints
from rtsim.hardware.ros2 import cdr, messages
from rtsim.hardware.ros2.commands import Commands, RejectedError
from rtsim.hardware.ros2.description import (
    THRESHOLD,
    declared_interfaces,
    falls_silent,
    undeclared_states,
    urdf_of,
)
from rtsim.hardware.ros2.settings import USUAL_DOMAIN, Config
from rtsim.protocol.robot import ACTIVE, SAFE
from rtsim.scene.description import loose_joints
from rtsim.scene.models import Scene, SceneModel
from rtsim.scene.sensors import SensorSpec, sensor_table, sensors_in
from rtsim.server.exchange import Sensed

ODOMETRY_FRAME = "odom"
_QUEUED = 16  # several nodes may each command their own joints
_SECONDS_OF_LISTENING = 0.3
_CAUSES = {
    "malformed": f"were rejected: they were no JointState in XCDR1, of up to {cdr.MAX_BYTES} bytes",
    "name": "were rejected for an unknown or repeated joint",
    "length": "were rejected for an array that does not fit the names; see `interfaces` of --config",
    "nan": "were rejected for a NaN; if no controller claims that joint, see `interfaces` of --config",
    "interface": "were rejected: their joints take no such command; see `interfaces` of --config",
    "spare": "had a number for an interface that its joint does not take, which was ignored",
    "empty": "had no number for any joint",
    "unclaimed": "had an interface that was all NaN, which was taken as unclaimed",
    "flood": "came faster than they were read, and some may have been dropped",
}


class _Sensor:
    """Publishes one sensor of the scene."""

    def __init__(self, participant: Participant, topic: str, spec: SensorSpec, span: slice) -> None:
        self._message, self._span = messages.SENSORS[spec.kind], span
        self.publication = self._message.type.publication(participant, topic)
        self._numbers = np.zeros(self._message.size)
        for key, places in self._message.variances.items():
            self._numbers[places] = getattr(spec, key) ** 2
        # One that is not at its link's origin needs a frame of its own.
        link = spec.link or getattr(spec, "object", "")
        self.mounts: list[tuple[str, str, Array]] = []
        frame = link
        if (spec.position, spec.orientation) != (ORIGIN, IDENTITY_QUATERNION):
            frame, turn = f"{spec.name}_{self._message.topic}_frame", np.roll(spec.orientation, -1)
            self.mounts = [(link, frame, np.concatenate((spec.position, turn / np.linalg.norm(turn))))]
        self._frames = (ODOMETRY_FRAME, frame)[-self._message.frames :]

    def send(self, nanoseconds: int, sensors: Array) -> None:
        self._numbers[self._message.places] = sensors[self._span]
        self.publication.write(cdr.encode_stamped(nanoseconds, self._frames, self._numbers))


class Emulator(Emulation):
    """Publishes a simulated robot's JointState and sensors, and applies the JointState that it receives."""

    causes = _CAUSES

    def __init__(self, address: Address, scene: Scene) -> None:
        config, model = Config(address), only_robot(scene)
        loose = loose_joints(model)
        wired = [
            index for index, joint in enumerate(model.joints) if not (joint.passive or joint.name in loose)
        ]
        if not wired:
            raise model.place.error("it has no joint that a ROS node could command")
        self.scene = with_wired_joints(scene, wired)
        self.dt = max(1, round(1 / config.settings.rate / scene.spec.dt)) * scene.spec.dt
        model, urdf = only_robot(self.scene), urdf_of(model)
        given = {str(key): names for key, names in (config.settings.interfaces or {}).items()}
        for key, names in given.items():
            (config.place / f"interfaces.{key}").require_known("joint", names, [j.name for j in model.joints])
        self._commands = Commands(model, given or declared_interfaces(urdf))
        undeclared = undeclared_states(urdf, self._commands.names)
        self._undeclared = undeclared if undeclared.any() else None
        if falls_silent(urdf):
            warn(f"ros2_control will fall silent at its target, and trip the watchdog; set {THRESHOLD} to -1")
        self._nanoseconds = 0
        self._participant = Participant(address.interface, address.domain, USUAL_DOMAIN)
        self.place = self._participant.place
        with ExitStack() as stack:
            stack.enter_context(closing(self._participant))
            self._require_no_robot(config.states)
            self._open(config, model, etree.tostring(urdf, encoding="unicode"))
            stack.pop_all()

    def _require_no_robot(self, topic: str) -> None:
        """A real robot's controller must never get a simulated one's state, nor that robot these commands."""
        listener = messages.JOINT_STATE.subscription(self._participant, topic)
        if wait_for(listener.writer_count, _SECONDS_OF_LISTENING):
            raise UsageError(f"a robot or a simulator has {topic} on {self.place}; choose another --domain")
        listener.close()

    def _open(self, config: Config, model: SceneModel, urdf: str) -> None:
        participant = self._participant
        specs = list(zip(sensors_in(model.spec), sensor_table(model.spec), strict=True))
        topics = config.sensor_topics([(spec.kind, spec.name) for spec, _ in specs])
        self._sensors = [
            _Sensor(participant, topics[spec.kind, spec.name], spec, row.span)
            for spec, row in specs
            if (spec.kind, spec.name) in topics
        ]
        self._received = messages.JOINT_STATE.subscription(participant, config.commands, _QUEUED)
        self._states = messages.JOINT_STATE.publication(participant, config.states)
        self._clocks = [messages.CLOCK.publication(participant, config.clock)] if config.clock else []
        self._topics: list[Publication | Subscription] = [self._received, self._states, *self._clocks]
        self._topics += [sensor.publication for sensor in self._sensors]
        mounts = [mount for sensor in self._sensors for mount in sensor.mounts]
        for kind, topic, data in (
            (messages.STRING, config.description, cdr.encode_string(urdf)),
            (messages.TRANSFORMS, config.static_transforms if mounts else "", cdr.encode_transforms(mounts)),
        ):
            if topic:
                latched = kind.publication(participant, topic, is_latched=True)
                latched.write(data)
                self._topics.append(latched)

    def start(self) -> None:
        self._epoch = self._nanoseconds  # ROS's time goes on through a soak's episodes
        self._has_begun = self._is_driven = False
        self._in_a_row = 0
        self._commands.unclaim()
        self._received.dropped()
        for _ in range(_QUEUED):
            self._received.take()

    def send(self, sensed: Sensed) -> None:
        # It also passes while the scene waits, or a node on simulated time would never send a command.
        now = self._nanoseconds = self._epoch + round(1e9 * sensed.seq * self.robot.dt)
        readings = sensed.readings
        for clock in self._clocks:
            clock.write(cdr.encode_clock(now))
        for sensor in self._sensors:  # first, since a node acts on the joints' state
            sensor.send(now, readings.sensors)
        joints: Sequence[Array] = readings[:3]
        if self._undeclared is not None:
            joints = list(np.where(self._undeclared, np.nan, joints))
        self._states.write(cdr.encode_joint_state(now, self._commands.names, joints))

    def receive(self) -> bool:
        if (data := self._received.take()) is None:
            self._in_a_row = 0
            return False
        self._in_a_row += 1
        if self._in_a_row >= _QUEUED:
            self.robot.count("flood")
        try:
            self._obey(cdr.decode_joint_state(data))
        except cdr.MalformedError:
            self.robot.reject("malformed")
        except RejectedError as rejected:
            self._reject(rejected.cause, rejected.detail)
        return True

    def _reject(self, cause: str, detail: str) -> None:
        if cause == "empty" or (cause == "nan" and not self._has_begun):
            self.robot.count(cause)  # ros2_control sends these until its controllers are active
            return
        if detail and not self.robot.counts()[cause]:
            self.robot.fail("invalid", f"commands for {self.robot.name} {_CAUSES[cause]}: {detail}")
        self.robot.reject(cause, fails=not detail)

    def _obey(self, message: cdr.JointState) -> None:
        robot, commands = self.robot, self._commands
        q = robot.model.encoders().q
        if not self._is_driven or robot.mode == SAFE:
            commands.hold(q)
        commands.age(robot.silence)
        for cause in commands.take(message):
            robot.count(cause)
        if forgotten := commands.stop_forgotten(robot.description.watchdog, q):
            robot.fail("watchdog", f"the commands for {some(forgotten)} stopped at about {robot.time:.3g} s")
        self._has_begun = self._is_driven = True
        robot.command(commands.rows)

    def tend(self) -> None:
        for _ in range(self._received.dropped()):
            self.robot.reject("malformed")
        for topic in self._topics:
            if mismatch := topic.mismatch(messages.ADVICE_ON_TYPES):
                warn(mismatch)
        # A publisher that has never sent does not count: a bridge's guard leaves one behind.
        if self._is_driven and not self._received.has_sender() and not self.receive():
            self._is_driven = False  # the nodes have shut down, which is ROS's bye
            self._commands.unclaim()
            if self.robot.mode == ACTIVE:
                self.robot.let_go()

    def close(self) -> None:
        self._participant.close()
