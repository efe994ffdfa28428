"""A robot's motors and instruments as records. An ideal instrument gets none."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rtsim.kernels import devices as k
from rtsim.kernels import world
from rtsim.kernels.instruments import read_instruments
from rtsim.scene.drives import DriveSpec, EncoderSpec, by_joint
from rtsim.scene.models import Scene
from rtsim.scene.schedule import stream
from rtsim.scene.sensors import ForceSensorSpec, ImuSpec, SensorSpec, sampling, sensor_table
from rtsim.sim.layout.builder import Builder
from rtsim.sim.layout.trees import TreeLayout

THERMAL_TIME = 300.0  # s
IMU_WIDTH, WRENCH_WIDTH = 10, 6


def _share_in_one(step: float, time_constant: float | None) -> float:
    return -math.expm1(-step / time_constant) if time_constant else 1.0


def _motor_fields(drive: DriveSpec, dt: float) -> dict[str, float]:
    ambient, rated, hottest = drive.temperatures
    fields = {"ambient": ambient, "temperature": ambient, "strength": 1.0}
    fields |= {"response": _share_in_one(dt, drive.lag), "half_play": (drive.backlash or 0.0) / 2}
    if drive.no_load_speed:
        corner = drive.corner_speed or 0.0
        fields |= {
            "corner_speed": corner / drive.ratio,
            "droop": drive.ratio / (drive.no_load_speed - corner),
        }
    if drive.rated_torque:
        fields |= {"hottest": hottest, "derating": 1 / (hottest - rated)}
        fields["heating"] = (rated - ambient) / (drive.rated_torque * drive.ratio) ** 2
        fields["cooling"] = _share_in_one(dt, drive.thermal_time or THERMAL_TIME)
    return fields


def _is_ideal(sensor: SensorSpec) -> bool:
    where = {key: getattr(sensor, key) for key in ("name", "link", "position", "orientation")}
    return sensor == type(sensor)(**where)


class Devices:
    def __init__(self, builder: Builder, scene: Scene, trees: list[TreeLayout]) -> None:
        self._builder, self._dt, self._seed = builder, scene.spec.dt, scene.spec.seed
        self.waiting_size, self.has_real_motors = 0, False
        self.size = 2 * builder.count(world.Joint)  # of the readings
        self.vectors: list[slice] = []  # where each tree's sensors are among them
        self._firsts: dict[tuple[int, str, str], int] = {}
        for tree in trees:
            self._place_sensors(tree)
        for tree in trees:
            self._add_joints(tree)
            spec = tree.model.spec
            for imu in getattr(spec, "imu", ()):
                if not _is_ideal(imu):
                    self._add_imu(imu, self.first_of(tree, "imu", imu.name), spec.name)
            for sensor in getattr(spec, "force_sensor", ()):
                if not _is_ideal(sensor):
                    self._add_load_cell(sensor, self.first_of(tree, "force_sensor", sensor.name), spec.name)

    def stages(self) -> dict[str, Callable[[world.World], None]]:
        """Those that the instruments need, by their field of the world."""
        return {"read_instruments": read_instruments} if self.waiting_size else {}

    def first_of(self, tree: TreeLayout, key: str, name: str) -> int:
        """Where the numbers of a sensor begin among the readings. `key` is its kind."""
        return self._firsts[tree.index, key, name]

    def _place_sensors(self, tree: TreeLayout) -> None:
        table = sensor_table(tree.model.spec)
        self._firsts |= {(tree.index, row.kind, row.name): self.size + row.span.start for row in table}
        self.vectors.append(slice(self.size, self.size + table.size))
        self.size += table.size
        for name, index in tree.imus.items():
            self._builder[world.Imu][index]["first"] = self.first_of(tree, "imu", name)
        for name, index in tree.force_sensors.items():
            self._builder[world.ForceSensor][index]["first"] = self.first_of(tree, "force_sensor", name)

    def _sampling(self, first: int, width: int, rate: float | None, delay: float | None) -> dict[str, int]:
        period, ticks = sampling(rate, delay, self._dt)
        fields = {"first": first, "period": period, "delay": ticks, "first_waiting": self.waiting_size}
        self.waiting_size += width * (ticks + 1)
        return fields

    def _add_joints(self, tree: TreeLayout) -> None:
        model = tree.model
        drives = by_joint(model.place, "drive", getattr(model.spec, "drive", ()), model.joints)
        encoders = by_joint(model.place, "encoder", getattr(model.spec, "encoder", ()), model.joints)
        for joint in model.joints:
            drive, encoder = drives.get(joint.name, DriveSpec()), encoders.get(joint.name, EncoderSpec())
            index = self._builder.add(k.Motor, offset=encoder.offset or 0.0, **_motor_fields(drive, self._dt))
            effects = drive.lag, drive.backlash, drive.no_load_speed, drive.rated_torque, encoder.offset
            self.has_real_motors |= any(effects)
            if joint.name in encoders or drive.backlash:
                timing = self._sampling(index, 2, encoder.rate, encoder.delay)
                self._builder.add(
                    k.Encoder,
                    joint=index,
                    resolution=encoder.resolution or 0.0,
                    is_differenced=encoder.velocity == "differenced",
                    smoothing=_share_in_one(timing["period"] * self._dt, encoder.velocity_filter),
                    sampling=timing,
                )

    def _add_imu(self, imu: ImuSpec, first: int, robot: str) -> None:
        timing = self._sampling(first, IMU_WIDTH, imu.rate, imu.delay)
        root_of_period = math.sqrt(timing["period"] * self._dt)
        as_given = ("gyro_noise", "accel_noise", "orientation_noise", "gyro_bias", "accel_bias")
        self._builder.add(
            k.InertialUnit,
            stream=stream(self._seed, robot, "imu", imu.name),
            gyro_walk=imu.gyro_bias_walk * root_of_period,
            accel_walk=imu.accel_bias_walk * root_of_period,
            gyro_range=imu.gyro_range or math.inf,
            accel_range=imu.accel_range or math.inf,
            sampling=timing,
            **{key: getattr(imu, key) for key in as_given},
        )

    def _add_load_cell(self, sensor: ForceSensorSpec, first: int, robot: str) -> None:
        def padded(sixes: Any) -> Any:
            return np.pad(np.reshape(sixes, (-1, 2, 3)), ((0, 0), (0, 0), (0, 1)))

        self._builder.add(
            k.LoadCell,
            stream=stream(self._seed, robot, "force_sensor", sensor.name),
            inverse_gain=padded(np.linalg.inv(sensor.gain or np.eye(6)).T),
            offset=padded(sensor.offset or np.zeros(6))[0],
            force_noise=sensor.force_noise,
            torque_noise=sensor.torque_noise,
            sampling=self._sampling(first, WRENCH_WIDTH, sensor.rate, sensor.delay),
        )
