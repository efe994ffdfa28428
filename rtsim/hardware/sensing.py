"""A device's sensors, matched by name with those of a scene's robot, and its state as a packet's readings."""

import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rtsim.base.errors import ModelWarning, UsageError
from rtsim.hardware.device import Device, Expected, State
from rtsim.protocol.robot import Readings
from rtsim.protocol.sensors import ERROR, INPUT, MOTORS, OUTPUT, TEMPERATURE, SensorFacts, SensorTable

Indices = NDArray[np.intp]


class Sensors(NamedTuple):
    """Those of the packets, and where each value of their vector is in `State.numbers`."""

    imus: tuple[str, ...]
    force_sensors: tuple[str, ...]
    others: tuple[SensorFacts, ...]
    sources: Indices


def _places(device: Device) -> State:
    """A state whose numbers are their own indices."""
    state = State(device)
    state.numbers[:] = np.arange(len(state.numbers))
    return state


def _match(wanted: Sequence[str], offered: Sequence[str], aliases: Mapping[str, str]) -> dict[str, str]:
    """From a scene's names to the device's."""
    matched = {name: name for name in wanted if name in offered}
    for name in wanted:
        if name not in matched and (alias := aliases.get(name, "")) in set(offered) - set(matched.values()):
            matched[name] = alias
    return matched


def _in_packet_order(
    robot: str, what: str, wanted: Sequence[str], offered: Sequence[str], matched: Mapping[str, str]
) -> dict[str, str]:
    """A packet's `imu` and `wrench` are read by position, so no sensor may move into another's place."""
    if not wanted:
        return {name: name for name in offered}
    lacking = [name for name in wanted if name not in matched]
    if lacking and (len(offered) > len(matched) or lacking != list(wanted[len(matched) :])):
        raise UsageError(
            f"the {robot} has no {what} {lacking[0]!r}, only {', '.join(offered)}; "
            "rename it in the scene, or leave it out"
        )
    return {name: matched[name] for name in wanted if name in matched}


def match_sensors(robot: str, device: Device, scene: Expected, joints: Mapping[str, int]) -> Sensors:
    """`joints` are those of the packets, each with its index on the device."""
    imus = _match(scene.imus, device.imus, device.aliases)
    if not imus and len(scene.imus) == 1 and device.imus:
        imus = {scene.imus[0]: device.imus[0]}  # the main IMU, which each scene names as it likes
    imus = _in_packet_order(robot, "IMU", scene.imus, device.imus, imus)
    wrenches = _match(scene.force_sensors, device.force_sensors, device.aliases)
    wrenches = _in_packet_order(robot, "force sensor", scene.force_sensors, device.force_sensors, wrenches)

    places = _places(device)
    sources = [places.imu.reshape(-1, 10)[list(device.imus).index(name)] for name in imus.values()]
    sources += [places.wrench.reshape(-1, 6)[list(device.force_sensors).index(n)] for n in wrenches.values()]
    rows = SensorTable((), (), device.other_sensors).by_name()
    spare = {(row.kind, row.name): places.other_sensors[name] for name, row in rows.items()}
    others, lacking = [], [name for name in scene.imus if name not in imus]
    lacking += [name for name in scene.force_sensors if name not in wrenches]
    offered = {(each.kind, each.name): each for each in device.other_sensors}
    for sensor in scene.other_sensors:
        name = sensor.name if (sensor.kind, sensor.name) in offered else device.aliases.get(sensor.name, "")
        if (own := offered.pop((sensor.kind, name), None)) is None:
            lacking.append(sensor.name)
        elif list(own.channels.items()) != list(sensor.channels.items()):
            raise UsageError(f"{sensor.name} reads {own.channels} on the {robot}, not {sensor.channels}")
        else:
            others.append((sensor, spare[sensor.kind, name]))
    if lacking:
        message = f"the {robot} lacks these sensors of the scene: {', '.join(lacking)}"
        warnings.warn(message, ModelWarning, stacklevel=2)

    others += [(sensor, spare[key]) for key, sensor in offered.items()]
    for name, values in ((TEMPERATURE, places.temperature), (ERROR, places.error)):
        if len(values) and joints:
            others.append((SensorFacts(name, MOTORS, dict.fromkeys(joints, 1)), values[[*joints.values()]]))
    for kind, names, values in (
        (INPUT, device.inputs, places.inputs),
        (OUTPUT, device.outputs, places.outputs),
    ):
        others += [(SensorFacts(name, kind, {"value": 1}), values[[i]]) for i, name in enumerate(names)]
    kinds = [sensor.kind for sensor, _ in others]
    others.sort(key=lambda each: kinds.index(each[0].kind))  # a table has each kind in one piece
    flat = np.concatenate([[], *sources, *(values for _, values in others)]).astype(np.intp)
    return Sensors(tuple(imus), tuple(wrenches), tuple(sensor for sensor, _ in others), flat)


class Measured:
    """The last good state. Its joints are in the bridge's `order`: the driven ones, then the held ones."""

    def __init__(
        self, device: Device, order: Indices, driven: int, sensors: Sensors, adds_gravity: bool
    ) -> None:
        places, count = _places(device), len(order)
        parts = [places.q[order], places.dq[order], places.tau[order], sensors.sources, places.axes]
        parts.append(places.gravity[order] if adds_gravity else places.gravity[:0])
        self._sources = np.concatenate(parts).astype(np.intp)
        self._numbers, self._adds_gravity = np.zeros(len(self._sources)), adds_gravity
        ends = np.cumsum([count, count, count, len(sensors.sources), len(places.axes)])
        self.q, self.dq, self._tau, vector, axes, self.gravity = np.split(self._numbers, ends)
        groups = SensorTable(sensors.imus, sensors.force_sensors).groups()
        sensed = vector[groups["imu"]], vector[groups["wrench"]], axes, vector
        self.with_held = Readings(self.q, self.dq, self._tau, *sensed)
        self.readings = Readings(self.q[:driven], self.dq[:driven], self._tau[:driven], *sensed)

    def take(self, state: State) -> None:
        state.numbers.take(self._sources, out=self._numbers, mode="clip")
        if self._adds_gravity:
            self._tau += self.gravity
