"""The client's socket: requests and their answers, and the packets that come unasked."""

import contextlib
import itertools
import math
import re
import threading
import time
from collections.abc import Callable, Iterator
from numbers import Real
from typing import TypeVar

import msgspec
import numpy as np
import zmq

from rtsim.base.errors import Error, UsageError
from rtsim.interaction import packets
from rtsim.protocol.dealer import Dealer
from rtsim.protocol.endpoints import choose_endpoint, is_local
from rtsim.protocol.packets import PacketError, encode

A = TypeVar("A", bound=packets.Answer)

_POLL_MS = 10
_POLLS_BETWEEN_PINGS = 5
_MAX_DRAINED = 10_000
_CHUNKS_ON_THE_WAY = 8
_BYE_LINGER_MS = 200
_EVENTS, _POLLIN, _NOBLOCK = int(zmq.EVENTS), int(zmq.POLLIN), int(zmq.NOBLOCK)


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} is no value for a key")


def _encoded(kind: type[packets.Request], keys: dict[str, object]) -> bytes:
    """Checked as the run would check it, since the run cannot say which request was malformed."""
    name = packets.name_of(kind)
    try:
        data = encode(msgspec.convert(msgspec.to_builtins(keys, enc_hook=_plain), kind))
    except (msgspec.ValidationError, TypeError, OverflowError, UnicodeError) as error:
        raise UsageError(f"{name}: {error}") from None
    if len(data) > packets.MAX_BYTES:
        raise UsageError(f"{name}: the packet is over the limit of 16 KiB")
    return data


class Line:
    """A thread-safe socket to the channel. It matches answers to requests, and keeps each hand's reaction."""

    def __init__(self, endpoint: str, keys: tuple[bytes, bytes] | None, timeout: float) -> None:
        self.endpoint, self.ended = endpoint, False
        self._timeout = timeout
        self._dealer = Dealer(endpoint, keys)
        self._socket = self._dealer.socket
        self._lock = threading.RLock()
        self._ids = itertools.count(1)
        self._answers: dict[int, packets.Answer | None] = {}  # to the requests that are on their way
        self._reactions: dict[int, packets.Reaction | None] = {}  # for each hand that holds: if not yet read
        self._refusal: str | None = None  # of a packet that nobody waits for
        self._silent_polls = 0
        self._verdict: packets.Verdict | None = None
        self.is_lost = False

    def close(self) -> None:
        with self._lock:
            with contextlib.suppress(Error):
                self.tell(packets.Bye)
            self._reactions.clear()
            self._dealer.close(0 if self.ended or self.is_lost else _BYE_LINGER_MS)

    def abandon(self) -> None:
        """Close without a bye, which a robot's endpoint would mistake for its controller's."""
        self._dealer.close()

    def locate(self) -> packets.Answer:
        """Ask whether this endpoint is the channel or a robot. A robot's answer always has the id 0."""
        with self._lock:
            self._answers[0] = None
            self.tell(packets.Status)
            return self._await(packets.Answer, 0)

    def tell(self, kind: type[packets.Request], /, **keys: object) -> None:
        """Send a request, and wait for no answer."""
        data = _encoded(kind, keys)
        with self._lock:
            self._require_open()
            with contextlib.suppress(zmq.Again):  # the run has stopped reading, which the next read reports
                self._socket.send(data, _NOBLOCK)

    def ask(self, answer: type[A], kind: type[packets.Request], /, **keys: object) -> A:
        """Send a request, and return its answer. A refusal raises UsageError."""
        with self._lock:
            return self._await(answer, self._request(kind, keys))

    def fetch(self, file: int, size: int) -> bytes:
        """Download one of the scene's files, a few chunks at a time."""
        offsets, chunks = range(0, size, packets.CHUNK_BYTES), list[bytes]()
        for first in range(0, len(offsets), _CHUNKS_ON_THE_WAY):
            with self._lock:
                batch = offsets[first : first + _CHUNKS_ON_THE_WAY]
                ids = [self._request(packets.Fetch, {"file": file, "offset": offset}) for offset in batch]
                chunks += [self._await(packets.Chunk, each).data for each in ids]
        return b"".join(chunks)

    def take_hold(self, hand: int, kind: type[packets.Request], keys: dict[str, object]) -> None:
        """Start a grab or a probe, and keep its reactions from now on."""
        with self._lock:
            self._reactions[hand] = None
            try:
                self.ask(packets.Done, kind, hand=hand, **keys)
            except Error:
                self._reactions.pop(hand, None)
                raise

    def holds(self, hand: int) -> bool:
        with self._lock:
            if hand in self._reactions:
                self._drain()
            if refusal := self._refusal:
                self._refusal = None
                raise UsageError(refusal)
            return hand in self._reactions

    def release(self, hand: int) -> None:
        with self._lock:
            if hand in self._reactions:
                del self._reactions[hand]
                with contextlib.suppress(Error):  # it has let go already, one way or another
                    self.ask(packets.Done, packets.Release, hand=hand)

    def reaction(self, hand: int) -> packets.Reaction | None:
        for polls in itertools.count(1):
            with self._lock:
                if not self.holds(hand):
                    break
                if (reaction := self._reactions[hand]) is not None:
                    self._reactions[hand] = None
                    return reaction
                heard = self._listen()
                if not heard and polls % _POLLS_BETWEEN_PINGS == 0:
                    self.tell(packets.Status, id=next(self._ids))  # a paused run is silent but alive
            if not heard:
                time.sleep(1e-4)  # another thread may be waiting to resume the run
        return None

    def await_verdict(self, goes_on: Callable[[], bool]) -> packets.Verdict | None:
        """After the run's bye. None if the connection closes first, or `goes_on` returns false."""
        while self._verdict is None and not self.is_lost and goes_on():
            with self._lock:
                self._silent_polls = 0  # the run may be waiting for its controller to exit
                self._listen()
        with self._lock:
            if self._verdict is None and self._socket.poll(_BYE_LINGER_MS):
                self._drain()
        return self._verdict

    def _request(self, kind: type[packets.Request], keys: dict[str, object]) -> int:
        number = next(self._ids)
        self._drain()  # or old reactions could leave no room for the answer
        self.tell(kind, id=number, **keys)
        self._answers[number] = None
        return number

    def _await(self, kind: type[A], number: int) -> A:
        try:
            for _ in self._patience():
                if (answer := self._answers[number]) is not None:
                    break
                self._require_open()
                self._listen()
        finally:
            del self._answers[number]
        if isinstance(answer, packets.Refusal):
            raise UsageError(answer.message)
        if not isinstance(answer, kind):
            raise Error(f"the run at {self.endpoint} gave an answer of the wrong type")
        return answer

    def _patience(self) -> Iterator[None]:
        """Reactions may go on flowing when an answer has been lost, so silence alone is not enough."""
        deadline = time.monotonic() + 2 * self._timeout
        while time.monotonic() < deadline:
            yield
        self._drain()
        yield
        raise self._no_answer()

    def _require_open(self) -> None:
        if self.ended:
            raise Error(f"the run at {self.endpoint} has ended")
        if self.is_lost:
            raise Error(f"the connection to the run at {self.endpoint} was lost")
        if self._socket.closed:
            raise UsageError("the connection is closed")

    def _no_answer(self) -> Error:
        return Error(f"no run answers at {self.endpoint} (waited {self._timeout:g} s)")

    def _listen(self) -> bool:
        if self._socket.poll(_POLL_MS):
            self._drain()
            return True
        # Polls are counted, not seconds, so that a stop of this process is not blamed on the run.
        self._silent_polls += 1
        if self._dealer.was_disconnected() and 0 not in self._answers:
            self._drain()
            self.is_lost = True
            self._reactions.clear()
        elif self._silent_polls * _POLL_MS >= 1000 * self._timeout:
            self._silent_polls = 0
            raise self._no_answer()
        return False

    def _drain(self) -> None:
        for _ in range(_MAX_DRAINED):
            if self._socket.closed or not int(self._socket.get(_EVENTS)) & _POLLIN:
                return
            self._silent_polls = 0
            with contextlib.suppress(PacketError):  # a later version may send more kinds
                self._take(packets.decode_from_run(self._socket.recv()))

    def _take(self, packet: packets.FromRun) -> None:
        if isinstance(packet, packets.Reaction):
            if packet.hand in self._reactions:
                self._reactions[packet.hand] = packet
        elif isinstance(packet, packets.Released):
            self._reactions.pop(packet.hand, None)
        elif isinstance(packet, packets.Bye):
            self.ended = True
            self._reactions.clear()
        elif isinstance(packet, packets.Verdict):
            self._verdict = packet
        elif packet.id in self._answers:
            self._answers[packet.id] = packet
        elif isinstance(packet, packets.Refusal) and packet.code == "invalid":
            self._refusal = packet.message


def find_channel(endpoint: str, keys: tuple[bytes, bytes] | None, timeout: float) -> Line:
    """Connect to the channel at `endpoint`, or to the one that the robot there points to."""
    if not (isinstance(timeout, Real) and 0 < timeout < math.inf):
        raise UsageError(f"timeout must be a positive number of seconds, not {timeout!r}")
    with contextlib.ExitStack() as stack:
        line = Line(endpoint, keys, timeout)
        stack.callback(line.abandon)
        answer = line.locate()
        if not isinstance(answer, packets.RobotStatus):
            stack.pop_all()
            return line
    if answer.channel is None:
        raise UsageError(f"the robot at {endpoint} has no interaction channel")
    if is_local(answer.channel) and not is_local(endpoint):
        raise UsageError(
            f"the channel of the run at {endpoint} is open only to its own machine; start it with --channel"
        )
    channel = re.sub(r"^tcp://(0\.0\.0\.0|\[::\])", lambda _: _host_of(endpoint), answer.channel)
    return Line(choose_endpoint(channel), keys, timeout)


def _host_of(endpoint: str) -> str:
    return endpoint.rpartition(":")[0] if endpoint.startswith("tcp://") else "tcp://127.0.0.1"
