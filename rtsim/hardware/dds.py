"""A DDS participant on one named interface, with topics that pass ready-made bytes."""

import functools
import socket
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from xml.sax.saxutils import quoteattr

import numpy as np
import psutil

from rtsim.base.errors import UsageError
from rtsim.base.names import no_such
from rtsim.hardware.dds_log import DropLog

try:
    from cyclonedds.core import DDSException, Qos
    from cyclonedds.core import Policy as Policy
    from cyclonedds.domain import Domain, DomainParticipant
    from cyclonedds.idl import annotations, make_idl_struct
    from cyclonedds.idl import types as types
    from cyclonedds.pub import DataWriter, Publisher
    from cyclonedds.sub import DataReader, Subscriber
    from cyclonedds.topic import Topic
except ImportError:
    raise UsageError('DDS needs cyclonedds: run pip install ".[unitree]" or ".[ros2]"') from None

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
# A peer with multicast on lo hears only multicast, and one without it only unicast, so both are sent.
# With a time to live of 0, no multicast can leave the machine.
_ON_LOOPBACK = """
<General>
  <Interfaces><NetworkInterface name="lo" multicast="true"/></Interfaces>
  <AllowMulticast>spdp</AllowMulticast>
  <MulticastTimeToLive>0</MulticastTimeToLive>
</General>
<Discovery>
  <ParticipantIndex>auto</ParticipantIndex>
  <MaxAutoParticipantIndex>32</MaxAutoParticipantIndex>
  <Peers><Peer Address="127.0.0.1" PruneDelay="inf"/></Peers>
</Discovery>"""
_ON_A_NETWORK = "<General><Interfaces><NetworkInterface name={name}/></Interfaces></General>"
# Closing a writer waits this long for a reader that has died. Vendor 1.15 is Fast DDS: Cyclone takes the type
# objects of its version 3 for invalid, and then matches nothing. Without them, types match by name.
_EVERYWHERE = """
<Internal><WriterLingerDuration>100 ms</WriterLingerDuration></Internal>
<Compatibility><IgnoreTypeInformation>1.15</IgnoreTypeInformation></Compatibility>"""
_HANDLES = 1 << 64  # the binding gives the same one signed or unsigned
_TYPE_CONSISTENCY = 24  # the number of that policy
_POLICIES = {2: "durability", 4: "deadline", 8: "liveliness", 11: "reliability", 25: "data representation"}


def configuration(interface: str, tracing: str = "") -> str:
    """Cyclone's XML for one interface."""
    body = _ON_LOOPBACK if interface == LOOPBACK else _ON_A_NETWORK.format(name=quoteattr(interface))
    return f'<CycloneDDS><Domain Id="any">{body}{_EVERYWHERE}{tracing}</Domain></CycloneDDS>'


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
    sample_info: Any

    def __init__(self, data: bytes) -> None:
        self.data = data


@functools.cache
def raw_type(kind: np.dtype[Any] | type, topic: str = "") -> Any:
    """A DDS type that discovery sees in full, but whose samples are raw bytes in `data`.

    `kind` is a C struct, or a result of `idl_struct`. Each topic has a class of its own: for a new topic, the
    binding rewrites the class's description, even while another thread decodes a message with it.
    """
    idl: Any = _idl_type(kind) if isinstance(kind, np.dtype) else kind
    members = {
        "__idl__": idl.__idl__,
        "serialize": lambda self, **options: self.data,
        "deserialize": _Received,
        "deserialize_key": staticmethod(lambda data: None),
    }
    return type(idl.__name__, (), members)


def _udp_descriptors() -> set[int]:
    return {connection.fd for connection in psutil.Process().net_connections("udp")}


def _bind_to_interface(descriptors: set[int], interface: str) -> None:
    """Cyclone sends on the interface that it is given, but it listens on all of them."""
    for descriptor in descriptors:
        try:
            with socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_DGRAM) as copy:
                copy.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode())
        except OSError:
            message = f"DDS listens on more than {interface}; to prevent that takes Linux 5.7 or newer"
            warnings.warn(message, stacklevel=2)


class _Domain:
    """Cyclone allows a process one configuration of each domain, which must outlive its participants.

    It keeps every topic until it closes. Cyclone frees a deleted topic's type in the background, and the
    binding can crash if it makes a topic of that type meanwhile.
    """

    def __init__(self, interface: str, number: int) -> None:
        before, self.log, self.participants = _udp_descriptors(), DropLog(), 0
        self.entity = Domain(number, configuration(interface, self.log.configuration))
        _bind_to_interface(_udp_descriptors() - before, interface)
        self.participant = DomainParticipant(number)
        self._topics: dict[tuple[str, type], Any] = {}

    def topic(self, name: str, kind: Any) -> Any:
        if (name, kind) not in self._topics:
            self._topics[name, kind] = Topic(self.participant, name, kind)
        return self._topics[name, kind]

    def close(self) -> None:
        self.participant.__del__()
        self.entity.__del__()


_domains: dict[tuple[str, int], _Domain] = {}


class Participant:
    """This process's presence in one DDS domain, on one network interface.

    `usual_domain` is advice for a user who gave none.
    """

    def __init__(self, interface: str, domain: int | None, usual_domain: str = "") -> None:
        if sys.platform != "linux":
            raise UsageError("rtsim speaks DDS only on Linux")
        names = [name for _, name in socket.if_nameindex()]
        if interface not in names:
            raise UsageError(f"--interface: {no_such('network interface', interface, names)}")
        if domain is None:
            raise UsageError(f"--domain is missing; {usual_domain}")
        if not 0 <= domain <= MAX_DOMAIN:
            raise UsageError(f"--domain must be from 0 to {MAX_DOMAIN}, not {domain}")
        self.place = f"{interface}, domain {domain}"
        self._key = interface, domain
        try:
            if self._key not in _domains:
                _domains[self._key] = _Domain(interface, domain)
        except (DDSException, UnicodeError):
            raise UsageError(f"cannot start DDS on {self.place}; is it up, with an IPv4 address?") from None
        self._domain = shared = _domains[self._key]
        shared.participants += 1
        self._readers, self._writers = Subscriber(shared.participant), Publisher(shared.participant)
        self.log, self._is_open = shared.log, True

    def reader(self, topic: str, kind: Any, depth: int = 1, *policies: Any) -> Any:
        """Make a reader. It is best effort, which matches a writer of either reliability."""
        qos = Qos(Policy.Reliability.BestEffort, Policy.History.KeepLast(depth), *policies)
        return DataReader(self._readers, self._domain.topic(topic, kind), qos)

    def writer(self, topic: str, kind: Any, *policies: Any) -> Any:
        """Make a writer. It is reliable, which matches a reader of either kind, but it never blocks."""
        qos = Qos(Policy.Reliability.Reliable(max_blocking_time=0), Policy.History.KeepLast(1), *policies)
        return DataWriter(self._writers, self._domain.topic(topic, kind), qos)

    def close(self) -> None:
        """Leave the domain, with all readers and writers. The binding has no other way than its finalizer."""
        if self._is_open:
            self._is_open = False
            self._writers.__del__()
            self._readers.__del__()
            self._domain.participants -= 1
            if not self._domain.participants:
                _domains.pop(self._key).close()


class Subscription:
    """Receives a topic's messages as bytes, and keeps the last `depth` of them."""

    def __init__(
        self, participant: Participant, topic: str, kind: np.dtype[Any] | type, depth: int = 1, *policies: Any
    ) -> None:
        self._reader = participant.reader(topic, raw_type(kind, topic), depth, *policies)
        self._log, self._topic = participant.log, topic
        self._senders: set[int] = set()

    def dropped(self) -> int:
        """How many messages DDS has found malformed since the last call. They never reach `take`."""
        return self._log.take(self._topic)

    def mismatch(self, advice_on_types: str) -> str | None:
        return mismatch_of(self._reader, advice_on_types)

    def writer_count(self) -> int:
        return int(self._reader.get_subscription_matched_status().current_count)

    def has_sender(self) -> bool:
        """Whether a writer of which a message was taken is still there."""
        with suppress(IndexError):  # the binding's, if a peer joins while it lists them
            self._senders &= {handle % _HANDLES for handle in self._reader.get_matched_publications()}
        return bool(self._senders)

    def close(self) -> None:
        self._reader.__del__()

    def take(self) -> bytes | None:
        """The oldest message that is kept, or None. At a depth of one, that is the newest to arrive."""
        while samples := self._reader.take():
            if isinstance(samples[0], _Received):  # else the notice that a writer has left
                self._senders.add(samples[0].sample_info.publication_handle % _HANDLES)
                return samples[0].data
        return None


class Publication:
    """Sends bytes that are encoded already."""

    def __init__(
        self, participant: Participant, topic: str, kind: np.dtype[Any] | type, *policies: Any
    ) -> None:
        self._writer = participant.writer(topic, raw_type(kind, topic), *policies)
        self._sample = raw_type(kind, topic)()

    def mismatch(self, advice_on_types: str) -> str | None:
        return mismatch_of(self._writer, advice_on_types)

    def reader_count(self) -> int:
        return int(self._writer.get_publication_matched_status().current_count)

    def write(self, data: bytes) -> bool:
        self._sample.data = data
        return try_write(self._writer, self._sample)


def mismatch_of(end: Any, advice_on_types: str) -> str | None:
    """A sentence, if this reader or writer has found a peer and refused it. DDS itself says nothing."""
    if isinstance(end, DataReader):
        status = end.get_requested_incompatible_qos_status()
    else:
        status = end.get_offered_incompatible_qos_status()
    if not status.total_count:
        return None
    start = f"a program on {end.topic.name} does not match rtsim"
    if status.last_policy_id == _TYPE_CONSISTENCY:
        return f"{start} in its type: {advice_on_types}"
    return f"{start} in its QoS: {_POLICIES.get(status.last_policy_id, 'one policy')} differs"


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
