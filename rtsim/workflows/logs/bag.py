"""A log in a ROS 2 bag: `JointState` for measurements and commands, and `Imu`."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rtsim.base.errors import Error, FileError, UsageError
from rtsim.base.extras import import_extra
from rtsim.base.names import no_such, some
from rtsim.workflows.logs.log import MAX_NUMBERS, VECTORS, Log, LogOptions
from rtsim.workflows.logs.series import Key, Series, log_of

JOINT_STATE, IMU = "sensor_msgs/msg/JointState", "sensor_msgs/msg/Imu"
_FIELDS = {"position": "q", "velocity": "dq", "effort": "tau"}
_IMU_FIELDS = {"orientation": "orientation", "angular_velocity": "gyro", "linear_acceleration": "accel"}


class _Topic:
    """Its messages' two clocks in nanoseconds, and their values, grouped by which ones a message has."""

    def __init__(self) -> None:
        self.stamps, self.receipts = array("q"), array("q")
        self.groups = defaultdict[tuple[Key, ...], tuple[Any, Any]](lambda: (array("q"), array("d")))

    def add(self, receipt: int, message: Any, values: dict[Key, float]) -> None:
        places, numbers = self.groups[tuple(values)]
        places.append(len(self.stamps))
        numbers.extend(values.values())
        self.stamps.append(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)
        self.receipts.append(receipt)

    @property
    def latency(self) -> int | None:
        """From a stamp to its receipt. None if the sender did not stamp its messages."""
        if len(np.unique(self.stamps)) <= len(self.stamps) // 2:
            return None
        return int(np.median(np.subtract(self.receipts, self.stamps)))

    def series(self, clock: "_Topic") -> Iterator[tuple[Key, Series]]:
        """On the clock of another topic. Its own stamps count only if they are from that clock."""
        own, other = self.latency, clock.latency
        is_shared = own is not None and other is not None and abs(own - other) < 10**9
        times = np.array(self.stamps) if is_shared else np.array(self.receipts) - (other or 0)
        seconds = (times - (clock.receipts[0] - (other or 0))) * 1e-9
        pieces = defaultdict[Key, list[Series]](list)
        for keys, (places, numbers) in self.groups.items():
            at = seconds[np.array(places)]
            for column, key in enumerate(keys):
                pieces[key].append(Series(at, np.frombuffer(numbers)[column :: len(keys)]))
        for key, parts in pieces.items():
            time, values = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
            order = slice(None) if (np.diff(time) >= 0).all() else np.argsort(time, kind="stable")
            yield key, Series(time[order], values[order])


def read_bag(path: Path, joints: Sequence[str] | None, options: LogOptions) -> Log:
    highlevel = import_extra("rosbags.highlevel", "bags", "reading a ROS 2 bag")
    typesys = import_extra("rosbags.typesys", "bags", "reading a ROS 2 bag")
    topics, count = defaultdict[str, _Topic](_Topic), 0
    source = path.parent if path.name == "metadata.yaml" else path
    try:
        types = typesys.get_typestore(typesys.Stores.LATEST)  # bags before Iron do not hold their types
        with highlevel.AnyReader([source], default_typestore=types) as bag:
            roles = _roles(path, {each.topic: each.msgtype for each in bag.connections}, options.topic)
            for source, receipt, data in bag.messages([c for c in bag.connections if c.topic in roles]):
                role, message = roles[source.topic], bag.deserialize(data, source.msgtype)
                values = _imu_values(message) if role == "imu." else _joint_values(path, message, role)
                topics[role].add(receipt, message, values)
                if (count := count + len(values)) > MAX_NUMBERS:
                    raise FileError(f"{path}: it has more than the limit of {MAX_NUMBERS:,} numbers")
    except Error:
        raise
    except Exception as error:  # the library lets those of SQLite, YAML and its codecs through
        raise FileError(f"{path}: cannot read it as a ROS 2 bag: {str(error)[:200]}") from None
    if "" not in topics:
        raise FileError(f"{path}: its topic of joint states has no message")
    found = (each for topic in topics.values() for each in topic.series(topics[""]))
    return log_of(path, {key: each for key, each in found if options.columns.get(key[1]) != ""}, joints)


def _roles(path: Path, types: dict[str, str], chosen: str | None) -> dict[str, str]:
    """The topics to read, each with what its quantities begin with."""
    every = [topic for topic, kind in types.items() if kind == JOINT_STATE]
    if chosen is not None and chosen not in every:
        raise UsageError(f"--topic: {path} has {no_such('JointState topic', chosen, every)}")
    commands = [topic for topic in every if "command" in topic and topic != chosen]
    states = [chosen] if chosen else [topic for topic in every if topic not in commands]
    states = ["/robot_joint_states"] if "/robot_joint_states" in states else states
    if not states:
        raise FileError(f"{path}: it has no topic of joint states; its topics are {some(types) or 'none'}")
    if len(states) > 1:
        raise UsageError(f"{path}: choose one of {some(states)} with --topic")
    space = states[0].rpartition("/")[0]
    roles = {states[0]: ""}
    for role, topics in (("command.", commands), ("imu.", [t for t, kind in types.items() if kind == IMU])):
        beside = [topic for topic in topics if topic.rpartition("/")[0] == space] or topics
        if len(beside) > 1 and role == "command.":
            raise FileError(f"{path}: it is not clear which of {some(beside)} commands {states[0]}")
        roles |= dict.fromkeys(beside if len(beside) == 1 else (), role)
    return roles


def _joint_values(path: Path, message: Any, prefix: str) -> dict[Key, float]:
    values: dict[Key, float] = {}
    for field, quantity in _FIELDS.items():
        if numbers := getattr(message, field).tolist():
            if len(numbers) != len(message.name):
                cause = f"has {len(message.name)} names, but {len(numbers)} values of {field}"
                raise FileError(f"{path}: a JointState {cause}")
            values |= {(prefix + quantity, name): x for name, x in zip(message.name, numbers, strict=True)}
    return values


def _imu_values(message: Any) -> dict[Key, float]:
    return {
        (f"imu.{name}", part): getattr(getattr(message, field), part)
        for field, name in _IMU_FIELDS.items()
        if getattr(message, f"{field}_covariance")[0] != -1  # the message's way to say that it has none
        for part in VECTORS[f"imu.{name}"]
    }
