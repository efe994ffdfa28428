"""What an emulated robot reports besides its joints, its first IMU and the remote in LowState."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rtsim.base.arrays import Array
from rtsim.hardware.dds import Participant, Publication
from rtsim.hardware.emulated import Emulated
from rtsim.hardware.emulation import only_robot
from rtsim.hardware.unitree import messages, robots
from rtsim.hardware.unitree.messages import Message, imu_numbers
from rtsim.mechanism.transforms import rotation_from_quaternion
from rtsim.scene.drives import AMBIENT
from rtsim.scene.models import Scene
from rtsim.scene.schema import RobotSpec
from rtsim.scene.sensors import sensor_table
from rtsim.server.exchange import Sensed

_LEGS = ("FR", "FL", "RR", "RL")  # in the order of foot_force
_TORSO = "torso_link"
_FULL = 100  # per cent of the battery's charge
_MAX_INT16 = 32767


class _Topic:
    """One that is filled in and sent only while somebody reads it."""

    def __init__(
        self,
        participant: Participant,
        name: str,
        kind: np.dtype[Any],
        fill: Callable[[Message, Sensed], None],
    ) -> None:
        self.publication, self._message, self._fill = (
            Publication(participant, name, kind),
            Message(kind),
            fill,
        )

    def send(self, sensed: Sensed) -> None:
        self._fill(self._message, sensed)
        self.publication.write(self._message.pack())


class Extras:
    """Fills in the rest of `state`, a LowState, and publishes the topics that unitree_mujoco has too."""

    def __init__(
        self, participant: Participant, scene: Scene, model: robots.UnitreeModel, state: Message
    ) -> None:
        robot = only_robot(scene)
        assert isinstance(robot.spec, RobotSpec)
        self._imu, self._gravity = robot.spec.imu[0], np.array(scene.spec.gravity)
        self._state, self._is_hg = state.fields, model.is_hg
        self._remote = self._state["wireless_remote"].data
        links = {link.name: link for link in robot.mechanism.links}
        self._torso = _TORSO if _TORSO in links else self._imu.link
        self._torso_was: tuple[float, Array] | None = None
        self._feet = [
            (index, name)
            for index, leg in enumerate(_LEGS if model.name == "go2" else ())
            # A foot without a shape of its own is only a frame, and the calf touches the ground.
            for name in [
                each for each in (f"{leg}_foot", f"{leg}_calf") if each in links and links[each].shapes
            ][:1]
        ]
        self._topics = [
            _Topic(participant, "rt/sportmodestate", messages.SPORT_STATE, self._fill_sport_state),
            _Topic(participant, "rt/wirelesscontroller", messages.WIRELESS_CONTROLLER, self._fill_remote),
        ]
        if model.is_hg:
            self._topics += [
                _Topic(participant, "rt/secondary_imu", messages.HG_IMU, self._fill_second_imu),
                _Topic(participant, "rt/lf/bmsstate", messages.HG_BATTERY, self._fill_battery),
            ]
        else:
            self._state["bms_state"]["soc"] = _FULL
        self._heard: list[_Topic] = []
        spans = {row.name: row.span for row in sensor_table(robot.spec) if row.kind == "contact_sensor"}
        self._contact_sensors = {each.link: spans[each.name] for each in robot.spec.contact_sensor}

    def start(self, robot: Emulated, simulated_slots: list[int], all_slots: list[int]) -> None:
        self._robot, self._slots, self._torso_was = robot, simulated_slots, None
        self._state["motor_state"]["temperature"][all_slots] = AMBIENT
        self.tend()

    def tend(self) -> None:
        self._heard = [topic for topic in self._topics if topic.publication.reader_count()]
        # A simulated motor has one temperature, for its casing and its winding alike.
        degrees, temperatures = (
            np.rint(self._robot.model.temperature),
            self._state["motor_state"]["temperature"],
        )
        if self._is_hg:
            temperatures[self._slots] = degrees.clip(-_MAX_INT16, _MAX_INT16)[:, None]
        else:
            temperatures.view(np.int8)[self._slots] = degrees.clip(-128, 127)

    def fill_feet(self, sensed: Sensed) -> None:
        for index, link in self._feet:
            span = self._contact_sensors.get(link)
            force = sensed.readings.sensors[span] if span else self._robot.model.link(link).contact_force
            newtons = round(min(_MAX_INT16, math.hypot(*force.tolist())))
            self._state["foot_force"][index] = self._state["foot_force_est"][index] = newtons

    def send(self, sensed: Sensed) -> None:
        """This follows the LowState."""
        for topic in self._heard:
            topic.send(sensed)

    def _fill_sport_state(self, message: Message, sensed: Sensed) -> None:
        """Where the IMU truly is, and how it moves, in world axes."""
        fields, link = message.fields, self._robot.model.link(self._imu.link)
        arm = rotation_from_quaternion(link.orientation) @ self._imu.position
        fields["stamp"] = divmod(round(1e9 * sensed.seq * self._robot.dt), 10**9)
        fields["position"] = link.position + arm
        fields["velocity"] = link.velocity + np.cross(link.angular_velocity, arm)
        fields["yaw_speed"] = link.angular_velocity[2]
        first = message.index("imu_state")
        message.floats[first : first + 13] = imu_numbers(sensed.readings.imu)
        if self._feet:
            fields["foot_force"] = self._state["foot_force"]

    def _fill_remote(self, message: Message, sensed: Sensed) -> None:
        message.fields["keys"], lx, rx, ry, ly = robots.REMOTE.unpack_from(self._remote)
        message.floats[:4] = lx, ly, rx, ry

    def _fill_second_imu(self, message: Message, sensed: Sensed) -> None:
        reading = sensed.readings.imu[10:]
        message.floats[:13] = imu_numbers(reading if len(reading) else self._ideal_torso_imu())

    def _ideal_torso_imu(self) -> Array:
        link, now = self._robot.model.link(self._torso), self._robot.time
        then, velocity = self._torso_was or (now, link.velocity)
        self._torso_was = now, link.velocity
        acceleration = (link.velocity - velocity) / (now - then) if now > then else 0.0
        rotation = rotation_from_quaternion(link.orientation)
        felt = (acceleration - self._gravity) @ rotation
        return np.concatenate((link.orientation, link.angular_velocity @ rotation, felt))

    def _fill_battery(self, message: Message, sensed: Sensed) -> None:
        message.fields["soc"] = message.fields["soh"] = _FULL
