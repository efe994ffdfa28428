"""A robot or an object of a running simulation."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rtsim.base.arrays import Array
from rtsim.base.errors import UnknownNameError, UsageError
from rtsim.base.names import no_such
from rtsim.kernels.world import KD, KP, Q
from rtsim.protocol.robot import COMMAND_ROWS, Readings
from rtsim.scene.schema import RobotSpec
from rtsim.sim.engine import Engine
from rtsim.sim.events import Events
from rtsim.sim.links import Links, LinkState
from rtsim.sim.overlaps import Overlap, overlaps_of

STATE = ("q", "dq", "position", "orientation", "velocity", "angular_velocity")


class ImuReading(NamedTuple):
    """The orientation in the world (w, x, y, z); then rad/s and m/s² in the IMU's own frame."""

    orientation: Array
    gyro: Array
    accel: Array


class EncoderReading(NamedTuple):
    """The joints' positions and speeds as measured, with the encoders' errors and delay."""

    q: Array
    dq: Array


def _array(name: str, value: ArrayLike, size: int, one_for_all: bool) -> Array:
    try:
        array = np.array(value, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise UsageError(f"{name} must be numbers") from None
    if one_for_all and array.ndim == 0:
        array = np.full(size, array)
    if array.shape != (size,):
        raise UsageError(f"{name} must be {size} numbers, not an array of shape {array.shape}")
    return array


def _numbers(name: str, value: ArrayLike, size: int, *, one_for_all: bool = False) -> Array:
    array = _array(name, value, size, one_for_all)
    if not np.isfinite(array).all():
        raise UsageError(f"{name} holds a NaN or an infinity")
    return array


class Model:
    """A robot or an object of a `Simulation`. Arrays by joint follow the order of `joint_names`.

    Every array that it returns is a copy. To change the state, assign a whole array to `q`, `dq`, `position`,
    `orientation`, `velocity` or `angular_velocity`.
    """

    _is_built = False

    def __init__(self, engine: Engine, events: Events, index: int) -> None:
        tree, devices = engine.layout.trees[index], engine.layout.devices
        model = tree.model
        self.name, self._events = model.spec.name, events
        self._role = "robot" if isinstance(model.spec, RobotSpec) else "object"
        self.joint_names = [joint.name for joint in model.joints[: model.visible]]
        self._lower, self._upper, self._effort = (
            np.array([getattr(joint, key) for joint in model.joints[: model.visible]])
            for key in ("lower", "upper", "effort")
        )
        self.mass = model.mechanism.mass
        self._engine, self._index, self._floats = engine, index, model.mechanism.floats
        arrays = engine.arrays
        self._tree = arrays["trees"][index]
        first = int(self._tree["first_joint"])
        visible = slice(first, first + model.visible)
        self._held = slice(visible.stop, first + len(model.joints))
        self._command = arrays["commands"][:, visible]
        self._visible, self._q, self._dq = visible, arrays["q"][visible], arrays["dq"][visible]
        self.imu_names, self.force_sensor_names = list(tree.imus), list(tree.force_sensors)
        self.link_names = [link.name for link in model.mechanism.links]
        measured = arrays["measured"]
        torques = measured[devices.torques] if devices.torques else arrays["tau"]
        self._sensors = devices.tables[index]
        self.sensor_names = list(self._sensors.by_name())
        self._spans = {name: row.span for name, row in self._sensors.by_name().items()}
        sensors, groups = measured[devices.vectors[index]], self._sensors.groups()
        self._readings = Readings(
            q=measured[visible],
            dq=measured[len(arrays["q"]) :][visible],
            tau=torques[visible],
            imu=sensors[groups["imu"]],
            wrench=sensors[groups["wrench"]],
            axes=np.zeros(0),
            sensors=sensors,
        )
        motors = slice(first, first + sum(not joint.passive for joint in model.joints))
        self._with_held = self._readings._replace(
            q=measured[motors], dq=measured[len(arrays["q"]) :][motors], tau=torques[motors]
        )
        self._was_commanded = False
        self._put_in_force: Callable[[Array], None] = partial(
            np.copyto, self._command
        )  # unless it has limits
        self._holding_gains = [model.by_joint(key)[model.visible :] for key in ("hold_kp", "hold_kd")]
        self._set_holding_gains()
        self._hold_where_they_stand()
        self._is_built = True

    def __setattr__(self, name: str, value: object) -> None:
        """A new `mass`, or a misspelt `position`, would change nothing in the physics."""
        if self._is_built and name not in STATE and not name.startswith("_"):
            raise UsageError(f"{name!r} cannot be assigned; only {', '.join(STATE)} can")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"<rtsim model {self.name!r}>"

    def _set_holding_gains(self) -> None:
        self._engine.arrays["commands"][KP : KD + 1, self._held] = self._holding_gains

    def _hold_where_they_stand(self) -> None:
        self._engine.arrays["commands"][Q, self._held] = self._engine.arrays["q"][self._held]

    def _overlaps(self) -> dict[Overlap, float]:
        return overlaps_of(self._engine, self._index)

    def _drive(self, command: Array) -> None:
        if not self._was_commanded:
            self._was_commanded = True
            self._hold_where_they_stand()
        self._put_in_force(command)

    def command(
        self,
        *,
        tau: ArrayLike | None = None,
        q: ArrayLike | None = None,
        dq: ArrayLike | None = None,
        kp: ArrayLike | None = None,
        kd: ArrayLike | None = None,
    ) -> None:
        """Drive the joints with `tau + kp (q - their q) + kd (dq - their dq)`, until the next call.

        The torque is clipped to each joint's effort. Each argument is a number for each joint, or one number
        for all, and one that is left out is zero. Raises rtsim.UsageError for a wrong length, a number that
        is not finite, a negative gain, or `kp` without `q`; and rtsim.LimitError after a breached limit.
        """
        command = np.zeros(self._command.shape)
        for row, name, value in zip(command, COMMAND_ROWS, (tau, q, dq, kp, kd), strict=True):
            if value is not None:
                row[:] = _numbers(name, value, len(row), one_for_all=True)
        if kp is not None and q is None:
            raise UsageError("kp is given without q, which would send every joint to zero")
        if (command[KP:] < 0).any():
            raise UsageError("kp and kd cannot be negative")
        self._drive(command)

    def _assign_joints(self, name: str, target: Array, value: ArrayLike) -> None:
        target[:] = _numbers(name, value, len(target), one_for_all=True)
        self._engine.relax_joints(self._index)
        self._engine.state_was_assigned(self._index)

    def _assign_root(self, name: str, value: ArrayLike) -> None:
        vector = _numbers(name, value, 3)
        if name != "position" and not self._floats and vector.any():
            raise UsageError(f"{self.name!r} is fixed, so it cannot have a {name}")
        self._tree[name] = vector
        self._engine.state_was_assigned(self._index)

    @property
    def lower(self) -> Array:
        """Each joint's lowest position, or minus infinity."""
        return self._lower.copy()

    @property
    def upper(self) -> Array:
        """Each joint's highest position, or infinity."""
        return self._upper.copy()

    @property
    def effort(self) -> Array:
        """The largest torque or force of each joint's drive, or infinity."""
        return self._effort.copy()

    @property
    def q(self) -> Array:
        """The joints' true positions, in radians or metres. `encoders` gives the measured ones."""
        return self._q.copy()

    @q.setter
    def q(self, value: ArrayLike) -> None:
        self._assign_joints("q", self._q, value)

    @property
    def dq(self) -> Array:
        """The joints' true speeds, in rad/s or m/s."""
        return self._dq.copy()

    @dq.setter
    def dq(self, value: ArrayLike) -> None:
        self._assign_joints("dq", self._dq, value)

    @property
    def tau(self) -> Array:
        """The torques or forces that the drives delivered in the last step."""
        return np.array(self._engine.arrays["tau"][self._visible])

    @property
    def measured_tau(self) -> Array:
        """The same as a sensor packet gives them, with the errors of the torque sensors."""
        return self._readings.tau.copy()

    @property
    def temperature(self) -> Array:
        """The temperature of each joint's motor, in °C."""
        return np.array(self._engine.arrays["motors"]["temperature"][self._visible])

    @property
    def position(self) -> Array:
        """Where the root link's origin is in the world."""
        return np.array(self._tree["position"])

    @position.setter
    def position(self, value: ArrayLike) -> None:
        self._assign_root("position", value)

    @property
    def orientation(self) -> Array:
        """The root link's orientation in the world, as a unit quaternion (w, x, y, z)."""
        return np.array([self._tree["quaternion_w"], *self._tree["quaternion_v"]])

    @orientation.setter
    def orientation(self, value: ArrayLike) -> None:
        quaternion = _numbers("orientation", value, 4)
        size = np.linalg.norm(quaternion)
        if size < 1e-6:
            raise UsageError("orientation cannot be zero; no rotation is [1, 0, 0, 0]")
        self._tree["quaternion_w"], self._tree["quaternion_v"] = quaternion[0] / size, quaternion[1:] / size
        self._engine.state_was_assigned(self._index)

    @property
    def velocity(self) -> Array:
        """The velocity of the root link's origin, in world axes."""
        return np.array(self._tree["velocity"])

    @velocity.setter
    def velocity(self, value: ArrayLike) -> None:
        self._assign_root("velocity", value)

    @property
    def angular_velocity(self) -> Array:
        """The root link's angular velocity, in world axes."""
        return np.array(self._tree["angular_velocity"])

    @angular_velocity.setter
    def angular_velocity(self, value: ArrayLike) -> None:
        self._assign_root("angular_velocity", value)

    @property
    def contact_force(self) -> Array:
        """The sum of all contact forces in the last step, in world axes."""
        return np.array(self._tree["contact_force"])

    @cached_property
    def _links(self) -> Links:
        return Links(self._engine, self._index)

    def link(self, name: str) -> LinkState:
        """The true state of one of `link_names` now, and the contact force on it in the last step."""
        return self._links.state(name)

    def jacobian(self, link: str) -> Array:
        """Six rows: the velocity of the link's origin, then its angular velocity, in world axes.

        It has a column for each of `dq`. A floating model has six more before those, for its `velocity` and
        its `angular_velocity`.
        """
        return self._links.jacobian(link)

    def mass_matrix(self) -> Array:
        """With armature and payloads. Its rows and columns are a Jacobian's columns."""
        return self._links.mass_matrix()

    @staticmethod
    def _reading(kind: str, name: str, names: list[str], readings: Array) -> Array:
        if name not in names:
            raise UnknownNameError(no_such(kind, name, names))
        return np.array(readings.reshape(len(names), -1)[names.index(name)])

    def encoders(self) -> EncoderReading:
        """The joints' positions and speeds as a sensor packet gives them, errors included."""
        return EncoderReading(self._readings.q.copy(), self._readings.dq.copy())

    def sensor(self, name: str) -> Array:
        """The reading of one of `sensor_names`, of any kind, as a sensor packet gives it."""
        if name not in self._spans:
            raise UnknownNameError(no_such("sensor", name, self.sensor_names))
        return self._readings.sensors[self._spans[name]].copy()

    def imu(self, name: str) -> ImuReading:
        """The reading of one of `imu_names`, as a sensor packet gives it."""
        reading = self._reading("IMU", name, self.imu_names, self._readings.imu)
        return ImuReading(reading[:4], reading[4:7], reading[7:])

    def wrench(self, name: str) -> Array:
        """Force, then torque, that the sensor's link exerts on its parent, in the sensor's frame."""
        return self._reading("force sensor", name, self.force_sensor_names, self._readings.wrench)

    def apply_force(
        self,
        force: ArrayLike,
        *,
        torque: ArrayLike = (0.0, 0.0, 0.0),
        link: str | None = None,
        position: ArrayLike | None = None,
        duration: float | None = None,
    ) -> None:
        """Push a link with a force and a torque in world axes.

        `link` is the root by default. `position` is in the link's frame, and is its centre of mass by
        default. The push lasts for `duration` seconds, or until the next call for the same link.
        """
        keys = {"force": force, "torque": torque, "link": link, "position": position, "duration": duration}
        self._events.push({self._role: self.name, **keys})

    def forward_dynamics(self, tau: ArrayLike) -> Array:
        """The joints' accelerations now, without contact, limits, damping or friction."""
        engine, values = self._engine, _array("tau", tau, len(self._q), True)
        if not engine.forward_dynamics(engine.worlds, self._index, values):
            raise UsageError("tau holds a NaN or an infinity")
        return values
