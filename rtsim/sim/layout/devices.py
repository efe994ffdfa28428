"""A robot's motors and instruments as records. An ideal instrument gets none."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rtsim.compiler.records import numba_type, table
from rtsim.kernels import devices as k
from rtsim.kernels import gauges, world
from rtsim.kernels.collision.records import Vertex
from rtsim.kernels.height_scan import measure_height_scan
from rtsim.kernels.instruments import read_instruments
from rtsim.kernels.links import measure_contact
from rtsim.kernels.odometry import measure_odometry
from rtsim.kernels.rays import measure_rays
from rtsim.mechanism.gauges import BORROWED
from rtsim.protocol.packets import IMU_WIDTH, WRENCH_WIDTH
from rtsim.protocol.sensors import QUATERNION
from rtsim.scene.drives import DriveSpec, EncoderSpec, by_joint
from rtsim.scene.models import Scene
from rtsim.scene.schedule import stream
from rtsim.scene.sensors import (
    ForceSensorSpec,
    GaugeSpec,
    HeightScanSpec,
    ImuSpec,
    OdometrySpec,
    RaysSpec,
    SensorSpec,
    sampling,
    sensor_table,
    sensors_in,
)
from rtsim.sim.layout.builder import Builder
from rtsim.sim.layout.targets import Targets
from rtsim.sim.layout.trees import TreeLayout

THERMAL_TIME = 300.0  # s
POLE = 2 * math.pi / math.sqrt(math.sqrt(2) - 1)  # rad/s for each Hz at which two lags pass half the power
# The stage of each kind of mounted sensor
MEASURES = {
    "odometry": measure_odometry,
    "height_scan": measure_height_scan,
    "rays": measure_rays,
    "contact_sensor": measure_contact,
    "gauge": gauges.measure_gauge,
}

QUANTITIES = {
    "framexaxis": gauges.X_AXIS,
    "frameyaxis": gauges.Y_AXIS,
    "framezaxis": gauges.Z_AXIS,
    "framepos": gauges.POSITION,
    "framequat": gauges.ORIENTATION,
    "framelinvel": gauges.VELOCITY,
    "frameangvel": gauges.SPIN,
    "velocimeter": gauges.OWN_VELOCITY,
    "gyro": gauges.OWN_SPIN,
    "jointactuatorfrc": gauges.TORQUE,
}


def _share_in_one(step: float, time_constant: float | None) -> float:
    return -math.expm1(-step / time_constant) if time_constant else 1.0


def _motor_fields(drive: DriveSpec, dt: float) -> dict[str, float]:
    ambient, rated, hottest = drive.temperatures
    fields = {"ambient": ambient, "temperature": ambient, "strength": 1.0}
    fields |= {"response": _share_in_one(dt, drive.lag), "half_play": (drive.backlash or 0.0) / 2}
    fields["torque_scale"] = drive.torque_scale or 1.0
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
    """Apart from its bandwidth, which is a record of its own."""
    kept = {key: getattr(sensor, key) for key in ("name", "link", "position", "orientation", "bandwidth")}
    return sensor == type(sensor)(**kept)


class Devices:
    def __init__(self, builder: Builder, scene: Scene, trees: list[TreeLayout], targets: Targets) -> None:
        self._targets, self._trees = targets, {tree.model.spec.name: tree for tree in trees}
        self._builder, self._dt, self._seed = builder, scene.spec.dt, scene.spec.seed
        self.waiting_size, self.has_real_motors = 0, False
        self.size = 2 * builder.count(world.Joint)  # of the readings
        self.vectors: list[slice] = []  # where each tree's sensors are among them
        self.tables = [sensor_table(tree.model.spec) for tree in trees]
        self._mounted_kinds: list[str] = []
        for tree, sensors in zip(trees, self.tables, strict=True):
            self.vectors.append(slice(self.size, self.size + sensors.size))
            self.size += sensors.size
            self._add_joints(tree)
            for sensor in sensors_in(tree.model.spec):
                self._add_sensor(tree, sensor)
        self.torques: slice | None = None  # where all joints' are among the readings, if any is sensed
        if any(robot.torque_sensor for robot in scene.spec.robots):
            self.torques = slice(self.size, self.size + builder.count(world.Joint))
            self.size = self.torques.stop
            for tree in trees:
                self._add_torque_sensors(tree, self.torques.start)

    def stages(self) -> dict[str, Callable[[world.World], None]]:
        """Those that the instruments need, by their field of the world."""
        is_needed = self.waiting_size or self._builder.count(k.Filter)
        return {"read_instruments": read_instruments} if is_needed else {}

    def compile_sensors(self, stage_address: Callable[..., int]) -> None:
        """Give each mounted sensor the stage of its kind."""
        records = numba_type(world.World), numba_type(world.MountedSensor)
        addresses = [stage_address(MEASURES[kind], *records) for kind in self._mounted_kinds]
        self._builder.table(world.MountedSensor)["measure"] = addresses

    def readings_of(self, tree: TreeLayout, kind: str, name: str, channel: str | None = None) -> range:
        """Where a sensor, or one of its channels, is among the readings. An encoder's kind is "joints"."""
        if kind == "joints":
            count = self._builder.count(world.Joint)
            both = range(tree.joints[name], 2 * count, count)
            return both if channel is None else both[:1] if channel == "q" else both[1:]
        row = self.tables[tree.index].of_kind(kind)[name]
        span = row.span if channel is None else row.channels[channel].span
        return range(self.size)[self.vectors[tree.index]][span]

    def _add_sensor(self, tree: TreeLayout, sensor: SensorSpec) -> None:
        builder, robot = self._builder, tree.model.spec.name
        whole = self.readings_of(tree, sensor.kind, sensor.name)
        channels = {name: self.readings_of(tree, sensor.kind, sensor.name, name) for name in sensor.channels}
        for name, form in sensor.channels.items():
            self._add_filter(sensor.bandwidth, channels[name], is_quaternion=form == QUATERNION)
        if isinstance(sensor, ImuSpec):
            builder[world.Imu][tree.imus[sensor.name]]["first"] = whole.start
            if not _is_ideal(sensor):
                self._add_imu(sensor, whole.start, robot)
        elif isinstance(sensor, ForceSensorSpec):
            builder[world.ForceSensor][tree.force_sensors[sensor.name]]["first"] = whole.start
            if not _is_ideal(sensor):
                self._add_load_cell(sensor, whole.start, robot)
        else:
            for name, readings in channels.items():
                self._add_channel(sensor, name, readings, robot)
            self._add_mounted(tree, sensor, whole)

    def _add_mounted(self, tree: TreeLayout, sensor: SensorSpec, readings: range) -> None:
        """After its channels. A filter needs the truth in every tick, whatever the sensor's rate."""
        if isinstance(sensor, OdometrySpec) and sensor.object:
            tree = self._trees[sensor.object]
        builder, member = self._builder, tree.members[sensor.link or tree.model.mechanism.links[0].name]
        fields = tree.mount_fields(member, sensor, np.eye(3))
        if isinstance(sensor, HeightScanSpec):
            seen = self._targets.table(lambda other, _: other != tree.index)
            fields |= {"targets": builder.pointer(seen), "range": sensor.range, "cell": sensor.cell}
            fields["columns"], fields["rows"] = sensor.points
        elif isinstance(sensor, RaysSpec):
            seen = self._targets.table(lambda _, body: body != fields["body"])
            directions = table(Vertex, len(sensor.directions))
            directions["position"] = sensor.directions / np.linalg.norm(sensor.directions, axis=1)[:, None]
            fields |= {"targets": builder.pointer(seen), "range": sensor.range}
            fields["directions"] = builder.pointer(directions)
        elif isinstance(sensor, GaugeSpec):
            fields |= self._gauge_fields(tree, sensor)
        fields["channel"] = (
            builder.count(k.Channel) - 1 if sensor.rate and not sensor.bandwidth else world.NONE
        )
        builder.add(world.MountedSensor, first=readings.start, end=readings.stop, link=member.index, **fields)
        self._mounted_kinds.append(sensor.kind)

    def _gauge_fields(self, tree: TreeLayout, gauge: GaugeSpec) -> dict[str, Any]:
        source, sign = 0, 1.0
        if gauge.of is not None:
            of_joint = "joints", "dq" if gauge.quantity == "jointvel" else "q", 1.0
            kind, channel, sign = BORROWED.get(gauge.quantity, of_joint)
            source = self.readings_of(tree, kind, gauge.of, channel)[0]
        quantity = QUANTITIES.get(gauge.quantity, gauges.READING)
        return {"quantity": quantity, "source": source, "sign": sign, "range": gauge.cutoff or math.inf}

    def _add_filter(self, bandwidth: float | None, readings: range, *, is_quaternion: bool = False) -> None:
        if bandwidth is not None:
            phase = POLE * bandwidth * self._dt
            span = {"first": readings[0], "end": readings[-1] + 1}
            self._builder.add(
                k.Filter, is_quaternion=is_quaternion, phase=phase, decay=math.exp(-phase), **span
            )

    def _add_channel(self, sensor: SensorSpec, name: str, readings: range, robot: str) -> None:
        """A sensor's channels get records together, so that an edit of its noise keeps a snapshot fit."""
        noises = {each: getattr(sensor, f"{each}_noise", 0.0) for each in sensor.channels}
        if sensor.rate or sensor.delay or any(noises.values()):
            self._builder.add(
                k.Channel,
                stream=stream(self._seed, robot, sensor.kind, sensor.name, name),
                size=len(readings),
                is_quaternion=sensor.channels[name] == QUATERNION,
                noise=noises[name],
                ceiling=getattr(sensor, "range", math.inf),
                sampling=self._sampling(readings.start, len(readings), sensor.rate, sensor.delay),
            )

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
            self.has_real_motors |= any(effects) or drive.torque_scale not in (None, 1.0)
            if joint.name in encoders or drive.backlash:
                for channel in ("q", "dq"):
                    self._add_filter(encoder.bandwidth, self.readings_of(tree, "joints", joint.name, channel))
                timing = self._sampling(index, 2, encoder.rate, encoder.delay)
                self._builder.add(
                    k.Encoder,
                    joint=index,
                    resolution=encoder.resolution or 0.0,
                    is_differenced=encoder.velocity == "differenced",
                    is_filtered=encoder.bandwidth is not None,
                    smoothing=_share_in_one(timing["period"] * self._dt, encoder.velocity_filter),
                    sampling=timing,
                )

    def _add_torque_sensors(self, tree: TreeLayout, first: int) -> None:
        model = tree.model
        tables = getattr(model.spec, "torque_sensor", ())
        for joint, sensor in by_joint(model.place, "torque_sensor", tables, model.joints).items():
            index = first + tree.joints[joint]
            self._add_filter(sensor.bandwidth, range(index, index + 1))
            self._builder.add(
                k.Channel,
                stream=stream(self._seed, model.spec.name, "torque_sensor", joint),
                size=1,
                offset=sensor.offset or 0.0,
                noise=sensor.noise or 0.0,
                ceiling=math.inf,
                sampling=self._sampling(index, 1, sensor.rate, sensor.delay),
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
