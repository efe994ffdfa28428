"""A real robot whose ROS 2 driver publishes a JointState and obeys one."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.console import warn
from rtsim.base.errors import UsageError
from rtsim.base.names import some
from rtsim.hardware.dds import Participant, wait_for
from rtsim.hardware.device import Address, Device, Expected, State
from rtsim.hardware.ros2 import cdr, messages
from rtsim.hardware.ros2.settings import USUAL_DOMAIN, Config, Interface

_SECONDS_TO_DISCOVER = 5.0
_SECONDS_TO_GATHER = 1.0  # for the scene's other joints and its sensors, after the first state
_SECONDS_OF_LISTENING = 0.2
_SECONDS_OF_FEEDBACK = 0.05  # a torque that is computed from an older state would push blindly
_SECONDS_WITHOUT_ODOMETRY = 1.0  # it is often slower than the watchdog
_CYCLES_OF_DELAY = 3  # from a state to the end of the effort that answers it, with room for jitter
_STATES_TO_TIME = 6  # of each driver, to learn its rate
_QUEUED = 8  # several drivers may each publish their own joints


class _Sensor:
    """The newest reading of one topic, in rtsim's order."""

    def __init__(self, participant: Participant, topic: str, kind: str, name: str) -> None:
        self.kind, self.name, self._message = kind, name, messages.SENSORS[kind]
        self._subscription = self._message.type.subscription(participant, topic)
        self.reading: Array | None = None
        self.age = 0  # in cycles

    def receive(self, counts: dict[str, int]) -> None:
        self.age += 1
        counts["malformed"] += self._subscription.dropped()
        if (data := self._subscription.take()) is None:
            return
        try:
            numbers = cdr.decode_stamped(data, self._message.frames, self._message.size)
        except cdr.MalformedError:
            counts["malformed"] += 1
            return
        reading = numbers[self._message.places]
        has_no_orientation = self.kind == "imu" and (
            numbers[messages.IMU_ORIENTATION_VARIANCE] == -1 or not reading[:4].any()
        )
        if has_no_orientation or not np.isfinite(reading).all():
            counts["invalid"] += 1
        else:
            self.reading, self.age = reading, 0


def _interval(times: list[tuple[float, float]]) -> float:
    """Between one driver's states, from the stamp and the arrival of each. Stamps are the more exact."""
    if len(times) < 2:
        return _SECONDS_TO_GATHER
    stamps, arrivals = np.diff(times, axis=0).T
    return float(np.median(stamps) if (stamps > 0).all() else arrivals.mean())


class Ros2(Device):
    shared_reading = parks = True

    def __init__(self, address: Address) -> None:
        self._config = config = Config(address)
        self.dt = 1 / config.settings.rate
        self.position_only = config.settings.command == "position"
        self._counts = dict.fromkeys(("malformed", "invalid", "unsent", "softened"), 0)
        self._watchdog, self._blind_after = math.inf, max(_SECONDS_OF_FEEDBACK, 3 * self.dt)
        self._participant = Participant(address.interface, address.domain, USUAL_DOMAIN)
        with ExitStack() as stack:
            stack.enter_context(closing(self._participant))
            self._states = messages.JOINT_STATE.subscription(self._participant, config.states, _QUEUED)
            self._sensors = [] if address.is_guard else self._sensors_of(address.expected)
            self._gather(address.expected)
            stack.pop_all()
        self._sensors = [sensor for sensor in self._sensors if sensor.reading is not None]
        self.imus, self.force_sensors, odometry = (
            [sensor.name for sensor in self._sensors if sensor.kind == kind] for kind in messages.SENSORS
        )
        if expected := address.expected:
            self.prismatic = [name for name in expected.prismatic if name in self.joints]
            others = expected.other_sensors
            self.other_sensors = [
                each for each in others if each.kind == "odometry" and each.name in odometry
            ]
        if not self.position_only:
            self.goes_limp = self._lacking("position")
        self._max_kp, self._max_kd = self._stable_gains(address.expected)
        self._softened, self._is_guard = np.zeros(len(self.joints), bool), address.is_guard
        self._columns = {name: column for column, name in enumerate(self.joints)}
        self._measured = np.zeros((3, len(self.joints)))
        self._stamps = np.zeros(len(self.joints))
        self._is_fresh, self._is_known = np.zeros((2, len(self.joints)), bool)
        self._last_data, self._age, self._holds = b"", math.inf, False

    def _lacking(self, interface: Interface) -> list[str]:
        """The joints that --config does not give this interface."""
        given = (self._config.settings.interfaces or {}).get(interface, ())
        return [name for name in self.joints if name not in given]

    def _stable_gains(self, expected: Expected | None) -> tuple[Array, Array]:
        """Behind a delay T, damping turns into a growing oscillation at kd = π I / 2 T."""
        known = dict(zip(expected.joints, expected.inertias, strict=False)) if expected else {}
        inertias = np.array([known.get(name) or math.inf for name in self.joints])
        delay = max(_CYCLES_OF_DELAY * self.dt, self._interval)  # a state is half an interval old on average
        return inertias / (4 * delay**2), inertias / delay

    def _sensors_of(self, expected: Expected | None) -> list[_Sensor]:
        sensors = [("imu", "imu")]
        if expected is not None:
            sensors = [("imu", name) for name in expected.imus]
            sensors += [("force_sensor", name) for name in expected.force_sensors]
            sensors += [(each.kind, each.name) for each in expected.other_sensors]
        topics = self._config.sensor_topics(sensors)
        return [_Sensor(self._participant, topic, *sensor) for sensor, topic in topics.items()]

    def _decode(self, data: bytes) -> cdr.JointState | None:
        try:
            message = cdr.decode_joint_state(data)
        except cdr.MalformedError:
            self._counts["malformed"] += 1
            return None
        count, (positions, *others) = len(message.names), map(len, message.arrays)
        if positions != count or set(others) - {0, count} or len(set(message.names)) != count:
            self._counts["malformed"] += 1
            return None
        return message

    def _gather(self, expected: Expected | None) -> None:
        """Learn which joints and sensors there are, and how often the joints' state comes."""
        heard: dict[tuple[str, ...], cdr.JointState] = {}
        times: dict[tuple[str, ...], list[tuple[float, float]]] = {}

        def timings(joints: Sequence[str]) -> list[list[tuple[float, float]]]:
            return [each for names, each in times.items() if not set(names).isdisjoint(joints)]

        def listen() -> bool:
            """Return whether all of the scene's have been heard."""
            for _ in range(_QUEUED):
                if (data := self._states.take()) and (message := self._decode(data)) and message.names:
                    heard[message.names] = message
                    times.setdefault(message.names, []).append((message.nanoseconds / 1e9, time.monotonic()))
            for sensor in self._sensors:
                sensor.receive(self._counts)
            return (
                expected is not None
                and all(sensor.reading is not None for sensor in self._sensors)
                and set(expected.joints) <= set().union(*heard)
                and all(len(each) >= _STATES_TO_TIME for each in timings(expected.joints))
            )

        where = f"{self._config.states} on {self._participant.place}"
        if not wait_for(lambda: listen() or heard, _SECONDS_TO_DISCOVER):
            if self._counts["malformed"]:
                raise UsageError(f"no JointState of {where} is well formed, with a position for each name")
            mismatch = self._states.mismatch(messages.ADVICE_ON_TYPES)
            raise UsageError(mismatch or f"no robot publishes {where}; check the topic and the domain")
        wait_for(listen, _SECONDS_TO_GATHER)
        # The guard must come to the same order.
        names = next(iter(heard)) if len(heard) == 1 else tuple(sorted(set().union(*heard)))
        # A joint that the scene lacks is left to the robot's own controllers.
        self.joints = tuple(name for name in expected.joints if name in names) if expected else names
        if not self.joints:
            raise UsageError(f"{where} has none of the scene's joints, but {some(names)}")
        self._interval = max(map(_interval, timings(self.joints)))
        self._lacks_speeds = any(
            not (len(each.arrays[1]) and np.isfinite(each.arrays[1][index]))
            for each in heard.values()
            for index, name in enumerate(each.names)
            if name in self.joints
        )

    def claim(self, watchdog: float) -> None:
        topic, self._watchdog = self._config.commands, watchdog
        settings = self._config.settings
        if settings.interfaces and (deaf := self._lacking(settings.command)):
            raise UsageError(
                f"the bridge sends {settings.command}, which `interfaces` does not give {some(deaf)}"
            )
        if self._lacks_speeds and not self.position_only:
            raise UsageError(
                f"{self._config.states} has no velocities, without which an effort cannot damp the robot; "
                'if it follows positions, set command = "position"'
            )
        if self._interval > self._blind_after and not (self.position_only or self._is_guard):
            raise UsageError(
                f"{self._config.states} comes only {1 / self._interval:.3g} times a second, too seldom for "
                'efforts; raise the driver\'s rate, or if it follows positions, set command = "position"'
            )
        rivals = messages.JOINT_STATE.subscription(self._participant, topic)
        if wait_for(rivals.take, _SECONDS_OF_LISTENING):
            raise UsageError(f"another program is sending {topic} to the robot")
        rivals.close()
        self._commands = messages.JOINT_STATE.publication(self._participant, topic)
        if not wait_for(self._commands.reader_count, _SECONDS_TO_DISCOVER):
            mismatch = self._commands.mismatch(messages.ADVICE_ON_TYPES)
            raise UsageError(mismatch or f"the robot does not listen to {topic}")

    def _take_in(self, message: cdr.JointState) -> None:
        used = [index for index, name in enumerate(message.names) if name in self._columns]
        columns = [self._columns[message.names[index]] for index in used]
        q, dq, tau = (array[used] if len(array) else np.full(len(used), np.nan) for array in message.arrays)
        if (
            not (np.isfinite(q).all() and (self._lacks_speeds or np.isfinite(dq).all()))
            or np.isinf(tau).any()
        ):
            self._counts["invalid"] += 1
            return
        if self._lacks_speeds:
            now = message.nanoseconds / 1e9 or time.monotonic()
            elapsed, moved = now - self._stamps[columns], q - self._measured[0, columns]
            dq = np.divide(moved, elapsed, out=0 * q, where=(elapsed > 0) & self._is_known[columns])
            self._stamps[columns] = now
        # A driver that measures no effort gives NaN.
        self._measured[:, columns] = q, dq, np.where(np.isnan(tau), 0.0, tau)
        self._is_fresh[columns] = self._is_known[columns] = True

    def read(self, state: State) -> bool:
        self._age += 1
        self._counts["malformed"] += self._states.dropped()
        for _ in range(_QUEUED):
            if (data := self._states.take()) is None:
                break
            # With the same stamp, a driver whose clock has stopped is repeating itself.
            if (message := self._decode(data)) and not (message.nanoseconds and data == self._last_data):
                self._take_in(message)
            self._last_data = data
        for sensor in self._sensors:
            sensor.receive(self._counts)
        if not self._is_fresh.all():  # so that one driver of several is missed too
            return False
        self._is_fresh[:], self._age = False, 0
        state.q[:], state.dq[:], state.tau[:] = self._measured
        self._fill_sensors(state)
        return True

    def _fill_sensors(self, state: State) -> None:
        state.trouble = None
        places = [*state.imu.reshape(-1, 10), *state.wrench.reshape(-1, 6), *state.other_sensors.values()]
        for sensor, place in zip(self._sensors, places, strict=True):
            place[:] = sensor.reading
            patience = max(self._watchdog, _SECONDS_WITHOUT_ODOMETRY * (sensor.kind == "odometry"))
            if sensor.age * self.dt > patience:
                state.trouble = f"{sensor.name}-stale"

    def write(self, command: Array) -> None:
        tau, q, dq, kp, kd = command
        self._holds = bool(kp.any())
        if self.position_only:
            if self._holds:
                names = tuple(name for name, gain in zip(self.joints, kp, strict=True) if gain)
                self._send(names, q[kp > 0], None)
        elif self._age * self.dt > self._blind_after:
            self._send(tuple(self.joints), None, np.zeros(len(q)))
        else:  # a JointState has no gains, so the drive's law is computed here
            if (is_stiff := (kp > self._max_kp) | (kd > self._max_kd)).any():
                self._counts["softened"] += 1
                self._softened |= is_stiff
                kp, kd = np.minimum(kp, self._max_kp), np.minimum(kd, self._max_kd)
            effort = tau + kp * (q - self._measured[0]) + kd * (dq - self._measured[1])
            self._send(tuple(self.joints), None, effort)

    def _send(self, names: tuple[str, ...], position: Array | None, effort: Array | None) -> None:
        if not self._commands.write(cdr.encode_joint_state(time.time_ns(), names, (position, None, effort))):
            self._counts["unsent"] += 1

    def release(self) -> None:
        """No effort may stay on without feedback. A driver that also takes positions can hold an arm."""
        if not self.position_only:
            is_sure = self._holds and self._age * self.dt <= _SECONDS_OF_FEEDBACK
            self._send(tuple(self.joints), self._measured[0] if is_sure else None, np.zeros(len(self.joints)))

    def close(self) -> None:
        self._participant.close()
        if self._softened.any() and not self._is_guard:
            names = some(name for name, was in zip(self.joints, self._softened, strict=True) if was)
            warn(
                f"the gains of {names} were lowered, or they would have oscillated; higher rates of the "
                "bridge and the driver allow more"
            )

    def counts(self) -> dict[str, int]:
        return self._counts
