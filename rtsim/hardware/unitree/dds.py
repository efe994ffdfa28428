"""A DDS participant on one named interface, with topics that pass ready-made bytes."""

import functools
import socket
import time
from collections.abc import Callable
from typing import Any
from xml.sax.saxutils import quoteattr

import numpy as np

from rtsim.base.errors import UsageError
from rtsim.base.names import no_such

try:
    from cyclonedds.core import DDSException, Policy, Qos
    from cyclonedds.domain import Domain, DomainParticipant
    from cyclonedds.idl import annotations, make_idl_struct, types
    from cyclonedds.pub import DataWriter
    from cyclonedds.sub import DataReader
    from cyclonedds.topic import Topic
except ImportError:
    raise UsageError('Unitree\'s interface needs cyclonedds: run pip install ".[unitree]"') from None

LOOPBACK = "lo"
MAX_DOMAIN = 232  # above it, DDS's port numbers pass 65535

# `byte`, never `uint8`: cyclonedds 11 advertises that as a type which crashes the robot's version, 0.10.2.
_NUMBERS = {
    "u1": types.byte,
    "i2": types.int16,
    "u2": types.uint16,
    "i4": types.int32,
    "u4": types.uint32,
    "f4": types.float32,
}
_ON_LOOPBACK = """
<General>
  <Interfaces><NetworkInterface name="lo" multicast="false"/></Interfaces>
  <AllowMulticast>false</AllowMulticast>
</General>
<Discovery>
  <ParticipantIndex>auto</ParticipantIndex>
  <MaxAutoParticipantIndex>20</MaxAutoParticipantIndex>
  <Peers><Peer Address="127.0.0.1"/></Peers>
</Discovery>"""
_ON_A_NETWORK = "<General><Interfaces><NetworkInterface name={name}/></Interfaces></General>"


def configuration(interface: str) -> str:
    """Cyclone's XML for one interface. A real robot needs multicast, but nothing may leave loopback."""
    body = _ON_LOOPBACK if interface == LOOPBACK else _ON_A_NETWORK.format(name=quoteattr(interface))
    return f'<CycloneDDS><Domain Id="any">{body}</Domain></CycloneDDS>'


def idl_struct(name: str, fields: dict[str, Any]) -> Any:
    """Make a DDS type with this dotted name, and with the annotations that the vendor's types have."""
    made = make_idl_struct(name.rpartition(".")[2], name, fields)
    return annotations.final(annotations.autoid("sequential")(made))


def _idl_type(kind: np.dtype[Any]) -> Any:
    if kind.subdtype is not None:
        return types.array[_idl_type(kind.base), kind.shape[0]]
    if kind.names is None:
        return _NUMBERS[kind.str[1:]]
    assert kind.metadata is not None
    fields = {name: _idl_type(kind[name]) for name in kind.names}
    return idl_struct(kind.metadata["name"], fields)


class _Received:
    __slots__ = ("data", "sample_info")

    def __init__(self, data: bytes) -> None:
        self.data = data


@functools.cache
def raw_type(kind: np.dtype[Any]) -> Any:
    """A DDS type that discovery sees in full, but whose samples are raw bytes in `data`."""
    made = _idl_type(kind)
    made.serialize = lambda self, **options: self.data
    made.deserialize = _Received
    return made


@functools.cache
def _domain(interface: str, domain: int) -> Any:
    """Cyclone allows a process one configuration of each domain, which must outlive its participants."""
    return Domain(domain, configuration(interface))


class Participant:
    """This process's presence in one DDS domain, on one network interface."""

    def __init__(self, interface: str, domain: int | None) -> None:
        names = [name for _, name in socket.if_nameindex()]
        if interface not in names:
            raise UsageError(f"--interface: {no_such('network interface', interface, names)}")
        if domain is None:
            raise UsageError("--domain is missing; a real Unitree robot is on domain 0")
        if not 0 <= domain <= MAX_DOMAIN:
            raise UsageError(f"--domain must be from 0 to {MAX_DOMAIN}, not {domain}")
        self.place = f"{interface}, domain {domain}"
        try:
            _domain(interface, domain)
            self._participant = DomainParticipant(domain)
        except (DDSException, UnicodeError):
            raise UsageError(f"cannot start DDS on {self.place}; is it up, with an IPv4 address?") from None

    def reader(self, topic: str, kind: Any, depth: int = 1) -> Any:
        """Make a reader. It is best effort, which matches a writer of either reliability."""
        qos = Qos(Policy.Reliability.BestEffort, Policy.History.KeepLast(depth))
        return DataReader(self._participant, Topic(self._participant, topic, kind), qos)

    def writer(self, topic: str, kind: Any) -> Any:
        """Make a writer. It is reliable, which matches a reader of either kind, but it never blocks."""
        qos = Qos(Policy.Reliability.Reliable(max_blocking_time=0), Policy.History.KeepLast(1))
        return DataWriter(self._participant, Topic(self._participant, topic, kind), qos)


class Subscription:
    """Receives a topic's messages as bytes, and keeps the last `depth` of them."""

    def __init__(self, participant: Participant, topic: str, kind: np.dtype[Any], depth: int = 1) -> None:
        self._reader = participant.reader(topic, raw_type(kind), depth)

    def take(self) -> bytes | None:
        """The oldest message that is kept, or None. At a depth of one, that is the newest to arrive."""
        while samples := self._reader.take():
            if isinstance(samples[0], _Received):  # else the notice that a writer has left
                return samples[0].data
        return None


class Publication:
    """Sends bytes that are encoded already."""

    def __init__(self, participant: Participant, topic: str, kind: np.dtype[Any]) -> None:
        self._writer = participant.writer(topic, raw_type(kind))
        self._sample = object.__new__(raw_type(kind))

    def reader_count(self) -> int:
        return len(self._writer.get_matched_subscriptions())

    def write(self, data: bytes) -> bool:
        self._sample.data = data
        return try_write(self._writer, self._sample)


def try_write(writer: Any, sample: Any) -> bool:
    """Write a sample, and return whether DDS accepted it."""
    try:
        writer.write(sample)
    except DDSException:
        return False
    return True


def wait_for(condition: Callable[[], object], seconds: float) -> bool:
    """Poll until `condition` is true, and return whether that happened in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True
