"""The controller's end of the shared memory. docs/packets.md describes the exchange."""

import fcntl
import mmap
import os
import select
import socket
import struct
from contextlib import ExitStack
from time import monotonic

import zmq

from rtsim.base.errors import Error
from rtsim.protocol import memory
from rtsim.protocol.fence import WEAKLY_ORDERED, fence
from rtsim.protocol.manifest import MODES
from rtsim.protocol.memory import CONTROLLER_SLEEPS, NOTICES, ROBOT_SLEEPS, SENSOR_AT
from rtsim.protocol.readings import Layout, Sensors

_WORD = 8
_SPIN_SECONDS = 200e-6
_MAX_SLEEPS_BETWEEN_SPINS = 1000
_CREDENTIALS = struct.Struct("iII")  # process, user, group
_unpack_sensor_head = struct.Struct("=qdqqQQqQ").unpack_from  # the words from SEQ to REASON_SIZE
_pack_command_head = struct.Struct("=qqq").pack  # COMMAND_SEQ, HELLOS and GIVEN
_SENSOR_HEAD = _WORD * (SENSOR_AT + memory.SEQ)
_REASON = _WORD * (SENSOR_AT + memory.REASON)


class Listener:
    """Where the robot delivers the memory that a hello asks for."""

    def __init__(self) -> None:
        self.token = os.urandom(memory.TOKEN_DIGITS // 2).hex()
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        self._socket.bind(memory.socket_name(self.token))
        self._socket.listen()

    def accept(self, layout: Layout, joints: int) -> "Mailbox":
        """Take the memory, which is here by the time that a `robot` packet announces it."""
        try:
            while _user_of(bell := self._socket.accept()[0]) != os.geteuid():
                bell.close()
            with ExitStack() as on_failure:
                on_failure.enter_context(bell).setblocking(False)
                mailbox = Mailbox(bell, _receive_memory(bell), layout, joints)
                on_failure.pop_all()
        except (OSError, ValueError) as error:
            raise Error(f"the robot's shared memory cannot be used: {error}") from None
        return mailbox

    def close(self) -> None:
        self._socket.close()


def _user_of(peer: socket.socket) -> int:
    credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return int(_CREDENTIALS.unpack(credentials)[1])


def _receive_memory(bell: socket.socket) -> mmap.mmap:
    descriptors = socket.recv_fds(bell, 1, 1)[1]
    if not descriptors:
        raise ValueError("no descriptor came")
    try:
        if not fcntl.fcntl(descriptors[0], fcntl.F_GET_SEALS) & fcntl.F_SEAL_SHRINK:
            raise ValueError("it is not sealed")  # reading memory that has shrunk would kill this process
        return mmap.mmap(descriptors[0], 0)
    finally:
        os.close(descriptors[0])


class Mailbox:
    """Reads sensor frames, writes command frames, and waits for the robot.

    `packets_read` and `hellos_sent` count ZeroMQ packets, and are kept by the owner of that socket.
    """

    def __init__(self, bell: socket.socket, shared: mmap.mmap, layout: Layout, joints: int) -> None:
        readings_at = SENSOR_AT + memory.READINGS
        words = memoryview(shared)[: len(shared) // _WORD * _WORD].cast("Q")
        if len(words) < readings_at or words[memory.MAGIC_AT] != memory.MAGIC:
            raise ValueError("it has another format")
        count, command_at = words[memory.READING_COUNT], words[memory.COMMAND_AT]
        command_end = command_at + memory.ROWS + 5 * joints
        if count < layout.count or command_at < readings_at + count or command_end > len(words):
            raise ValueError("it does not fit the robot's description")

        self.packets_read = 0
        self.hellos_sent = 1
        self.hung_up = False
        self._bell = bell
        self._poller = select.poll()
        self._poller.register(bell, select.POLLIN)
        self._shared, self._words = shared, words
        self._readings = slice(_WORD * readings_at, _WORD * (readings_at + layout.count))
        self._to_packet = layout.from_values
        self._command_at = command_at
        self._command_bytes = slice(_WORD * (command_at + memory.COMMAND_SEQ), _WORD * command_end)
        self._no_row = bytes(_WORD * joints)
        self._counter_read = 0
        self._counter_written = 0
        self._sleeps_due = 0
        self._backoff = 0

    def packet_due(self) -> bool:
        """Whether a packet waits in the ZeroMQ socket, or is on its way there."""
        return self._words[NOTICES] > self.packets_read

    def read(self) -> Sensors | None:
        """The sensor frame, if it is new and whole."""
        words = self._words
        counter = words[SENSOR_AT]
        if counter == self._counter_read or counter & 1:
            return None
        if WEAKLY_ORDERED:
            fence()
        seq, time, episode, ack, buttons, mode, latched, size = _unpack_sensor_head(
            self._shared, _SENSOR_HEAD
        )
        text = self._shared[_REASON : _REASON + min(size, memory.REASON_BYTES)] if size else None
        values = self._shared[self._readings]
        if WEAKLY_ORDERED:
            fence()
        if words[SENSOR_AT] != counter:
            return None
        self._counter_read = counter
        if mode >= len(MODES):
            raise Error(f"the robot's shared memory holds the unknown mode {mode}")
        reason = text.decode(errors="replace") if text else ""
        return self._to_packet(seq, time, episode, MODES[mode], reason, ack, buttons, latched != 0, values)

    def write(
        self,
        seq: int,
        tau: bytes | None,
        q: bytes | None,
        dq: bytes | None,
        kp: bytes | None,
        kd: bytes | None,
    ) -> None:
        """Replace the command frame, and wake the robot if it sleeps."""
        words, at, none = self._words, self._command_at, self._no_row
        given = (1 if tau else 0) + (2 if q else 0) + (4 if dq else 0) + (8 if kp else 0) + (16 if kd else 0)
        head = _pack_command_head(seq, self.hellos_sent, given)
        frame = b"".join((head, tau or none, q or none, dq or none, kp or none, kd or none))
        self._counter_written = counter = self._counter_written + 2
        words[at] = counter - 1
        if WEAKLY_ORDERED:
            fence()
        self._shared[self._command_bytes] = frame
        if WEAKLY_ORDERED:
            fence()
        words[at] = counter
        fence()
        if words[ROBOT_SLEEPS]:
            try:
                self._bell.send(b"\0", socket.MSG_NOSIGNAL)
            except OSError:  # it has rings enough, or is gone, which the next wait finds
                return

    def wait(self, dealer: "zmq.Socket[bytes]", timeout_ms: int) -> bool:
        """Wait for a frame, a packet or a hang-up. False if none has come in time."""
        if self._sleeps_due:
            self._sleeps_due -= 1
        elif self._spin():
            return True
        words = self._words
        words[CONTROLLER_SLEEPS] = 1
        fence()
        counter = words[SENSOR_AT]
        if counter != self._counter_read and not counter & 1:
            woken = True
        elif words[NOTICES] > self.packets_read:
            woken = bool(zmq.zmq_poll([(dealer, zmq.POLLIN), (self._bell.fileno(), zmq.POLLIN)], timeout_ms))
            self._drain()
        elif woken := bool(self._poller.poll(timeout_ms)):
            self._drain()
        words[CONTROLLER_SLEEPS] = 0
        return woken

    def close(self, patience: float = 0.0) -> None:
        """Hang up, once the robot has done so or `patience` seconds have passed."""
        deadline = monotonic() + patience
        while not self.hung_up and (left := deadline - monotonic()) > 0:
            self._poller.poll(1000 * left)
            self._drain()
        self._bell.close()

    def _spin(self) -> bool:
        """Stay awake for a frame that is near, since waking takes longer than a whole round trip.

        A spin that finds nothing in time has wasted a core, or on a busy machine has yielded a whole time
        slice. So each doubles the number of waits that go straight to sleep, and about a hundred that
        succeed halve it again.
        """
        words, seen, deadline = self._words, self._counter_read, monotonic() + _SPIN_SECONDS
        while True:
            os.sched_yield()  # the robot may need this very core
            if monotonic() > deadline:
                self._sleeps_due = self._backoff
                self._backoff = min(2 * self._backoff + 1, _MAX_SLEEPS_BETWEEN_SPINS)
                return False
            if (counter := words[SENSOR_AT]) != seen and not counter & 1:
                if self._backoff:
                    self._backoff -= 1 + self._backoff // 128
                return True

    def _drain(self) -> None:
        try:
            self.hung_up = not self._bell.recv(4096)
        except BlockingIOError:
            return
        except ConnectionError:
            self.hung_up = True
