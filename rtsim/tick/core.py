"""The compiled tick, as Python drives it.

It runs on the caller's thread, and then returns whenever it needs Python, or on a thread of its own. There
Python changes nothing itself: it makes requests, which the tick carries out between two steps.
"""

import ctypes
import functools
import math
import os
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, get_type_hints

import numpy as np

from rtsim.compiler.loading import announcing_compilation, entry_point
from rtsim.compiler.records import Array, Table, numba_type
from rtsim.protocol.manifest import MODES
from rtsim.protocol.memory import REASON_BYTES
from rtsim.tick.checks.judge import Checks
from rtsim.tick.compiled import loop, records, requests, system
from rtsim.tick.compiled.encoding import REASON_STRIDE
from rtsim.tick.compiled.records import NONE, REASONS
from rtsim.tick.copying import Gather
from rtsim.tick.layout import lay_out
from rtsim.tick.libraries import address_of_function
from rtsim.tick.mirror import Write, fill, memory_of, new, several, writes_to
from rtsim.tick.network import Network
from rtsim.tick.ring import Ring
from rtsim.tick.robot import Physics, Robot

_EVENTS_BYTES = 1 << 20
_MAX_REASONS = 256
_EVENT, _WRITE = struct.Struct("=7q2d"), struct.Struct("=qq")
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int64, ctypes.c_int64)
_FUNCTIONS = [
    name for name, hint in get_type_hints(records.System).items() if hint is int and name != "python"
]


class Event(NamedTuple):
    """As `compiled.records.Event`. What its numbers mean depends on its kind."""

    robot: int
    tick: int
    booked: int
    has_commanded: int
    code: int
    number: int
    size: int
    value: float
    bound: float


def event_of(data: bytes) -> Event:
    return Event._make(_EVENT.unpack_from(data))


@functools.cache
def _entry() -> Callable[[Table, int], int]:
    return entry_point(loop.enter, numba_type(Array[records.Tick]), numba_type(int))


def load_tick(on_compile: Callable[[], None]) -> None:
    """Load or compile it now, rather than when the first loop is made."""
    with announcing_compilation(on_compile):
        _entry()


def _address(data: bytes) -> int:
    return ctypes.cast(data, ctypes.c_void_p).value or 0  # type: ignore[arg-type]


class Core:
    """As it is made, it has no clock, has begun, and takes commands from its caller.

    `callbacks` are by what `compiled/system.py` calls Python for, and get the number of a robot.
    """

    def __init__(
        self,
        dt: float,
        robots: Sequence[Robot],
        physics: Physics | None,
        checks: Checks | None,
        room: int = 0,
    ) -> None:
        """`room` is the size of the largest event that is to fit, if that is a large one."""
        self.robots, self.physics, self._enter = robots, physics, _entry()
        self.records = several(records.Robot, len(robots))
        self.frames = [
            lay_out(self.records[number], number, robot, dt) for number, robot in enumerate(robots)
        ]
        self.callbacks: dict[int, Callable[[int], object]] = {
            system.DRIVE: lambda number: robots[number].drive(self.command_of(number)),
            system.SET_MODE: self._set_mode,
        }
        self._events, self._callback = Ring(size=_EVENTS_BYTES + 4 * room), _CALLBACK(self._call_back)
        self._reasons, self._texts = list[str](), np.zeros((_MAX_REASONS, REASON_STRIDE), np.uint8)
        self._raised: BaseException | None = None
        self._thread: threading.Thread | None = None
        self._has_returned = False
        self._copies = np.zeros(0, np.uint8)
        t = self.t = new(records.Tick, dt=dt, robots=self.records, checks=[checks.record] if checks else [])
        fill(t, waits_for=records.NO_CLOCK, has_begun=True, fair_share=1.0, aftermath_ticks=NONE)
        fill(t, last_tick=math.inf, reasons=self._texts.ctypes.data)
        fill(t.events, **self._events.places())
        fill(t.system, **{name: address_of_function(name) for name in _FUNCTIONS})
        fill(t.system, python=ctypes.cast(self._callback, ctypes.c_void_p).value)
        fill(t.system, scratch=np.zeros(32, np.int64), polled=np.zeros(1 + 2 * len(robots), np.int64))
        if physics is not None:
            fill(t.plant, step=physics.step, worlds=physics.worlds, **physics.monitor)
        self._ticks = memory_of(t).view(np.dtype((np.void, len(memory_of(t)))))
        self._networks: list[Network | None] = [None] * len(robots)
        for reason in REASONS:
            self._number_of(reason)

    def command_of(self, number: int) -> Any:
        """The one in force, as a view."""
        return self.records[number].command

    def reason(self, number: int) -> str:
        return self._reasons[number]

    def _number_of(self, reason: str) -> int:
        if reason not in self._reasons:
            del self._reasons[_MAX_REASONS - 1 :]  # past the limit, troubles take turns in the last place
            text = reason.encode(errors="replace")[:REASON_BYTES].decode(errors="ignore").encode()
            self._texts[len(self._reasons), : 8 + len(text)] = list(len(text).to_bytes(8, "little") + text)
            self._reasons.append(reason)
        return self._reasons.index(reason)

    def _set_mode(self, number: int) -> None:
        reason = self.t.event.code
        self.robots[number].set_mode(MODES[records.SAFE if reason else records.ACTIVE], self.reason(reason))

    def take_inputs(self) -> None:
        """After a step that Python has made."""
        for robot, record in zip(self.robots, self.records, strict=True):
            record.trouble = self._number_of(robot.trouble) if robot.trouble else 0
            if robot.remote is None:
                record.buttons = robot.buttons

    def plan_ahead(self) -> None:
        """Keep the faults planned beyond the tick, and bring it each robot's network and remote."""
        if self.physics is not None:
            self.physics.plan_ahead()
        writes = []
        for number, (robot, record) in enumerate(zip(self.robots, self.records, strict=True)):
            if (network := robot.network) is not None:
                writes += network.plan(self.t.tick)
            if network is not self._networks[number]:
                if network is not None:
                    network.make_room(record.frame_bytes, self.command_of(number).nbytes)
                writes += writes_to(record, network=[network.record] if network else [])
                self._networks[number] = network
            if robot.remote is not None and [robot.remote.record] != record.remote:
                writes += writes_to(record, remote=[robot.remote.record])
        if writes:
            self.request(requests.WRITE, writes=writes)

    def _call_back(self, what: int, number: int) -> int:
        try:
            return int(self.callbacks[what](number) is True)
        except BaseException as error:  # it cannot pass through compiled code
            self._raised = self._raised or error
            return -1

    def _raise(self) -> None:
        error, self._raised = self._raised, None
        if error is not None:
            raise error

    def run(self) -> int:
        """On this thread, until Python is needed. Return the end, if it has come."""
        self.t.needs_python = False
        end = self._enter(self._ticks, loop.RUN)
        if self._raised is not None:
            self._raise()
        return end

    def events(self) -> Iterator[tuple[int, int, bytes]]:
        """The kind, the index and the bytes of those that have not been taken yet."""
        head = self._events.head
        while self._events.tail < head:
            yield from self._events.take()

    @property
    def settled(self) -> int:
        """The last tick that is booked. Every event of an earlier one can be taken now."""
        return self._enter(self._ticks, loop.SETTLED)

    def request(
        self,
        kind: int,
        robot: int = 0,
        *,
        number: int = 0,
        flag: bool = False,
        value: float = 0.0,
        data: bytes | None = None,
        peer: bytes | None = None,
        writes: Sequence[Write] = (),
    ) -> int:
        """One of `compiled/requests.py`, after the `writes`. Return its result."""
        request = self.t.request
        request.kind, request.robot, request.number, request.flag, request.value = (
            kind,
            robot,
            number,
            flag,
            value,
        )
        if data is not None:
            request.data, request.size = _address(data), len(data)
        if peer is not None:
            request.peer, request.peer_size = _address(peer), len(peer)
        packed = b"".join(_WRITE.pack(address, len(part)) + part for address, part in writes)
        request.writes, request.writes_size = _address(packed) if packed else 0, len(packed)
        if self._thread is None or not self._ask():
            self._enter(self._ticks, loop.SERVE)
            self._raise()
        return request.result

    def write(self, mirror: object, **fields: object) -> None:
        self.request(requests.WRITE, writes=writes_to(mirror, **fields))

    def copy_bytes(self, gather: Gather) -> bytes:
        if len(self._copies) < gather.max_size:
            self._copies = np.ones(gather.max_size, np.uint8)
        if self.t.request.spans is not gather.spans:
            fill(self.t.request, spans=gather.spans, target=self._copies.ctypes.data)
        return self._copies[: self.request(requests.GATHER)].tobytes()

    def copy(self, gather: Gather) -> list[Table]:
        return gather.split(self.copy_bytes(gather))

    def start(self, surroundings: Callable[[], AbstractContextManager[object]]) -> None:
        """Run on a thread of its own, inside `surroundings`. `bell` turns readable when it needs Python."""
        self._bells = [os.eventfd(0, flags) for flags in (os.EFD_NONBLOCK, 0, os.EFD_NONBLOCK)]
        for bell in self._bells:
            os.set_inheritable(bell, False)
        self.bell, self._has_returned = self._bells[system.CALL_PYTHON], False
        fill(self.t, bells=np.array(self._bells, np.int64), is_threaded=True, halts=False)
        self._thread = threading.Thread(
            target=self._run_thread, args=[surroundings], name="tick", daemon=True
        )
        self._thread.start()

    def _run_thread(self, surroundings: Callable[[], AbstractContextManager[object]]) -> None:
        try:
            with surroundings():
                self._enter(self._ticks, loop.RUN)
        except BaseException as error:
            self._raised = error
        finally:
            self._has_returned = True
            os.eventfd_write(self._bells[system.TELL_SERVED], 1)
            os.eventfd_write(self.bell, 1)

    @property
    def is_running(self) -> bool:
        """On a thread of its own."""
        return self._thread is not None and not self._has_returned

    def _ask(self) -> bool:
        """Return false if the thread has ended without serving the request."""
        t = self.t
        self._enter(self._ticks, loop.ASK)
        os.eventfd_write(self._bells[system.WAKE_TICK], 1)
        while not self._has_returned:
            os.read(self._bells[system.TELL_SERVED], 8)  # `eventfd_read` would fail on a signal
            if t.served.value == t.asked.value:
                return True
        was_served, t.served.value = t.served.value == t.asked.value, t.asked.value
        return was_served

    def halt(self) -> None:
        """Return once its thread, if it has one, has ended. The loop can go on from there."""
        if self._thread is not None:
            self.request(requests.HALT)
            self._thread.join()
            self._thread, self.t.is_threaded, self.t.halts = None, False, False
            for bell in self._bells:
                os.close(bell)
            self._raise()
