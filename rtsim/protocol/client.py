"""The controller's side of the wire. It imports neither Numba nor the simulator."""

import contextlib
import logging
import math
import sys
from numbers import Real
from time import monotonic
from typing import Self

import numpy as np
import zmq
from msgspec.structs import replace
from numpy.typing import ArrayLike
from zmq import zmq_poll

from rtsim.base.arrays import Array
from rtsim.base.errors import Error, UsageError
from rtsim.base.names import no_such
from rtsim.protocol import packets
from rtsim.protocol.commands import RowPacker
from rtsim.protocol.dealer import Dealer, KeyFile, client_keys
from rtsim.protocol.endpoints import choose_endpoint, choose_transport
from rtsim.protocol.fence import HAS_FENCE
from rtsim.protocol.mailbox import Listener, Mailbox
from rtsim.protocol.readings import WIRE_FLOAT, Layout, Sensors
from rtsim.protocol.sensors import OUTPUT

__all__ = ["Connection", "Sensors", "connect"]

_POLL_MS = 100
_POLL_SECONDS = _POLL_MS / 1000
_SILENCE_SECONDS = 5.0
_POLLS_BETWEEN_PINGS = 5
_SHORT_WAIT_SECONDS = 0.002
_LONG_GAP_SECONDS = 0.1
_LONG_BACKLOG = 100
_MAX_DRAINED = 10_000  # packets; a robot run at high speed may send faster than they can be read
_BYE_LINGER_MS = 500
_MAX_ERROR_LENGTH = 300
# Plain integers: pyzmq's enums cost microseconds in every operation.
_POLLIN, _NOBLOCK = int(zmq.POLLIN), int(zmq.NOBLOCK)
_send_frame = zmq.backend.Socket.send  # without the wrapper for draft sockets

_log = logging.getLogger("rtsim")


def connect(
    endpoint: str | None = None,
    *,
    period: float | None = None,
    name: str | None = None,
    timeout: float | None = None,
    key: KeyFile = None,
    robot_key: KeyFile = None,
    transport: str | None = None,
) -> "Connection":
    """Take control of the robot at `endpoint`, and return the connection once the robot has answered.

    `endpoint` defaults to $RTSIM_ENDPOINT, and then to tcp://127.0.0.1:7450. `period` is the seconds between
    sensor packets; by default there is one on every tick. `name` is sent to the robot as the controller's.
    `timeout` is how long the robot may stay silent: by default, without limit before its first answer and 5 s
    after it. A robot with keys needs two files: `key` is your secret key, and `robot_key` its public key.
    `transport` is "zmq" or "memory", and defaults to $RTSIM_TRANSPORT and then to "zmq". Where the robot
    cannot share memory with this program, "memory" falls back to ZeroMQ.

    Raises rtsim.Error if the robot refuses, or does not answer in time.
    """
    for label, seconds in (("period", period), ("timeout", timeout)):
        if seconds is not None and not (isinstance(seconds, Real) and seconds > 0):
            raise UsageError(f"{label} must be a positive number of seconds, not {seconds!r}")
    hello = packets.Hello(packets.PROTOCOL, name, None if period is None else float(period))
    endpoint = choose_endpoint(endpoint)
    wants_memory = choose_transport(transport) == "memory" and HAS_FENCE
    return Connection(endpoint, Dealer(endpoint, client_keys(key, robot_key)), hello, timeout, wants_memory)


class Connection:
    """A robot under this program's control. Iterate over it for sensor packets, and `send` commands.

    Make one with `connect`. `joints`, `imus`, `force_sensors`, `axes` and `buttons` are names, in the order
    of the packets' arrays. `lower`, `upper` and `effort` are the joints' limits. `dt` is the seconds in a
    tick, and `period` the seconds between packets. `simulated` is false for a real robot.
    `sensors` maps the name of each sensor to its kind, and `outputs` are the names for `set_output`.
    """

    def __init__(
        self, endpoint: str, dealer: Dealer, hello: packets.Hello, timeout: float | None, wants_memory: bool
    ) -> None:
        self._endpoint = endpoint
        self._hello = hello
        self._patience = timeout or math.inf
        self._welcome: packets.Welcome | None = None
        self._layout: Layout | None = None
        self._wants_memory = wants_memory
        self._listener: Listener | None = None  # from a hello that asks for memory until its answer
        self._mailbox: Mailbox | None = None
        self._newest: Sensors | None = None  # received, but not yet handed over
        self._pong = packets.Pong(id=0, seq=-1)
        self._pings = 0
        self._welcomes = 0  # those with the present memory
        self._seq: int | None = None
        self._highest_seq = -1
        self._episode = 0
        self._silent_polls = 0
        self._disconnected = False
        self._reconnecting = False
        self._ended = False
        self._closed = False
        self._warned: set[str] = set()
        self._earlier_exception = sys.exception()  # a controller may well run inside a handler

        self._dealer, self._socket = dealer, dealer.socket
        self._inbox = [(self._socket, _POLLIN)]
        self._socket.rcvtimeo = _POLL_MS
        try:
            robot, layout = self._shake_hands()
        except BaseException:
            self.close()
            raise
        self._patience = timeout or _SILENCE_SECONDS
        self._handed_over_at = monotonic()
        self._prepare = layout.prepare
        self._pack = RowPacker(robot.name, len(robot.joints)).pack
        self._short_wait = min(robot.period, _SHORT_WAIT_SECONDS)
        self._long_gap = _LONG_GAP_SECONDS + robot.period

        self.name = robot.name
        self.simulated = robot.simulated
        self.dt = robot.dt
        self.period = robot.period
        self.joints = robot.joints
        self.imus = robot.imus
        self.force_sensors = robot.force_sensors
        self.axes = robot.axes
        self.buttons = robot.buttons
        self.sensors = {entry.name: entry.kind for entry in robot.sensors}
        self.outputs = [each.name.removeprefix(f"{OUTPUT}.") for each in robot.sensors if each.kind == OUTPUT]
        self.lower = _unpack(robot.lower)
        self.upper = _unpack(robot.upper)
        self.effort = _unpack(robot.effort)

    @property
    def transport(self) -> str:
        """What carries sensor packets and commands: "zmq" or "memory"."""
        return "memory" if self._hello.memory else "zmq"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Sensors:
        """Wait for the newest sensor packet. The iteration ends when the robot says bye."""
        now = self._handed_over_at
        self._prepare()
        while self._newest is None and not self._ended:
            if (mailbox := self._mailbox) is not None:
                self._receive_shared(mailbox)
                now, backlog = monotonic(), 0
            else:
                waiting_since = -math.inf if zmq_poll(self._inbox, 0) else monotonic()
                self._receive_packet()
                now = monotonic()
                # A packet that ends so short a wait is the newest, and asking would delay its answer.
                backlog = 0 if now - waiting_since < self._short_wait else self._drain()
            if backlog > _LONG_BACKLOG or now - self._handed_over_at > self._long_gap:
                self._catch_up()
                now = monotonic()
        packet, self._newest = self._newest, None
        if packet is None or self._ended:
            raise StopIteration
        self._handed_over_at = now
        self._seq, self._episode = packet.seq, packet.episode
        return packet

    def send(
        self,
        *,
        q: ArrayLike | None = None,
        dq: ArrayLike | None = None,
        tau: ArrayLike | None = None,
        kp: ArrayLike | None = None,
        kd: ArrayLike | None = None,
    ) -> None:
        """Answer the last sensor packet with a command, which holds until the next one.

        On each tick, a joint's drive gives `tau + kp (q - its q) + kd (dq - its dq)`, clipped to its effort.
        Each argument is a number for each joint, or one number for all, and one that is left out is zero.

        Raises rtsim.UsageError, and sends nothing, for a wrong length, a number that is not finite, a
        negative gain, or `kp` without `q`.
        """
        if kp is not None and q is None:
            raise UsageError("kp is given without q, which would pull every joint to zero")
        pack = self._pack
        tau = None if tau is None else pack("tau", tau, False)
        q = None if q is None else pack("q", q, False)
        dq = None if dq is None else pack("dq", dq, False)
        kp = None if kp is None else pack("kp", kp, True)
        kd = None if kd is None else pack("kd", kd, True)
        if self._closed:
            raise UsageError("the connection is closed")
        if self._seq is None:
            raise UsageError("a command answers a sensor packet: read one before the first send")
        if self._mailbox is not None:
            self._mailbox.write(self._seq, tau, q, dq, kp, kd)
        else:
            self._send(packets.Command(self._seq, tau, q, dq, kp, kd))

    def set_output(self, name: str, value: float) -> None:
        """Set one of a real robot's `outputs`. It acts only while this program drives the robot."""
        if name not in self.outputs:
            raise UsageError(f"{self.name} has {no_such('output', name, self.outputs)}")
        if not math.isfinite(value):
            raise UsageError(f"the output {name} must be a finite number, not {value}")
        if self._closed:
            raise UsageError("the connection is closed")
        self._send(packets.Output(name, float(value)))

    def resume(self) -> None:
        """Say hello again, so that the next command can end safe mode.

        This has no effect while `sensors.latched` is true. The robot may have moved in safe mode, so start
        from the pose that it is in now.
        """
        if self._closed:
            raise UsageError("the connection is closed")
        self._warned.clear()
        if self._send(self._hello) and self._mailbox is not None:
            self._mailbox.hellos_sent += 1

    def close(self, error: str | None = None) -> None:
        """Say bye, which puts the robot in safe mode.

        With an `error`, or while an exception is on its way, it tells of a crash, which fails the run.
        """
        if self._closed:
            return
        if error is None and (exception := sys.exception()) is not self._earlier_exception:
            error = _crash_of(exception)
        listening = self._welcome is not None and not self._ended and not self._reconnecting
        if listening:
            self._send(packets.Bye(error and error[:_MAX_ERROR_LENGTH].encode(errors="replace").decode()))
        self._ended = self._closed = True
        self._dealer.close(_BYE_LINGER_MS if listening else 0)
        self._close_listener()
        self._close_mailbox(_BYE_LINGER_MS / 1000 if listening else 0.0)  # or it would overtake the bye

    def _send(self, packet: packets.FromController) -> bool:
        # The queue fills only when the robot has stopped reading, which the next read reports.
        try:
            _send_frame(self._socket, packets.encode(packet), _NOBLOCK)
        except zmq.Again:
            return False
        return True

    def _say_first_hello(self) -> None:
        """The first on a connection. ZeroMQ keeps it until there is a robot."""
        self._close_mailbox()
        if self._wants_memory and self._listener is None:
            self._listener = Listener()
            self._hello = replace(self._hello, memory=self._listener.token)
        self._send(self._hello)

    def _shake_hands(self) -> tuple[packets.Welcome, Layout]:
        self._say_first_hello()
        while self._welcome is None or self._layout is None:
            self._receive_packet()
            if self._ended:
                raise Error(f"the robot at {self._endpoint} said bye before it answered")
        return self._welcome, self._layout

    def _receive_shared(self, mailbox: Mailbox) -> None:
        """Take in one packet or frame, or wait for one poll's time."""
        while not (mailbox.packet_due() and zmq_poll(self._inbox, 0)):
            if (packet := mailbox.read()) is not None:
                self._silent_polls = 0
                self._on_sensors(packet)
                return
            if mailbox.hung_up:  # ZeroMQ will tell why, or else the connection is lost
                self._close_mailbox()
                self._disconnected = True
                return
            if not mailbox.wait(self._socket, _POLL_MS):
                if zmq_poll(self._inbox, 0):  # sent by a robot that could not count it any more
                    break
                self._on_silence()
                return
        self._receive_packet()

    def _receive_packet(self) -> None:
        """Take in one packet, or wait for one poll's time."""
        try:
            data = self._socket.recv()
        except zmq.Again:
            self._on_silence()
            return
        self._silent_polls = 0
        if self._mailbox is not None:
            self._mailbox.packets_read += 1
        try:
            packet = packets.decode_from_robot(data)
            if type(packet) is packets.Sensor and self._layout is not None:
                self._on_sensors(self._layout.from_packet(packet))
                return
        except packets.PacketError as error:
            self._warn_once("unreadable", f"ignoring a packet from the robot: {error}")
            return
        if isinstance(packet, packets.Pong):
            self._pong = packet
        elif isinstance(packet, packets.Welcome):
            self._on_welcome(packet)
        elif isinstance(packet, packets.Refusal):
            if packet.code in ("busy", "period", "protocol", "replaced") or self._welcome is None:
                kind = UsageError if self._welcome is None else Error
                raise kind(f"the robot at {self._endpoint} says {packet.code}: {packet.message}")
            self._warn_once(packet.code, f"the robot rejected a command: {packet.message}")
        elif isinstance(packet, packets.Bye):
            self._ended = True
            with contextlib.suppress(zmq.ZMQError):  # so a run knows that this program is finishing
                self._socket.linger = 0
                self._socket.disconnect(self._endpoint)
            self._close_mailbox()

    def _on_sensors(self, packet: Sensors) -> None:
        if self._reconnecting:
            packet = self._resume(packet)
        if packet.seq >= self._highest_seq:  # otherwise a newer packet has overtaken it
            self._newest, self._highest_seq = packet, packet.seq

    def _drain(self) -> int:
        for count in range(_MAX_DRAINED):
            if self._ended or not zmq_poll(self._inbox, 0):
                return count
            self._receive_packet()
        return _MAX_DRAINED

    def _catch_up(self) -> None:
        """Read on to the packet that the robot itself calls its newest.

        An empty queue proves nothing after a pause: more old packets wait in the kernel and at the
        robot, and full buffers have dropped the new ones. A frame in shared memory may be the last of a
        robot that has died since.
        """
        first_ping, ping_due = self._pings + 1, 0.0
        while self._newest is not None and not self._ended:
            if self._pong.id >= first_ping:
                if self._newest.seq >= self._pong.seq:
                    break
            elif monotonic() >= ping_due:  # a full buffer drops the pong too
                self._ping()
                ping_due = monotonic() + _POLL_SECONDS / 5
            if self._mailbox is not None:
                self._receive_shared(self._mailbox)
            else:
                self._receive_packet()
                self._drain()

    def _ping(self) -> None:
        self._pings += 1
        self._send(packets.Ping(self._pings))

    def _on_silence(self) -> None:
        # Polls are counted, not seconds, so that a stop of this process is not blamed on the robot.
        self._silent_polls += 1
        if self._silent_polls * _POLL_SECONDS >= self._patience:
            problem = "went away without a bye" if self._reconnecting else "does not answer"
            raise Error(f"the robot at {self._endpoint} {problem} (waited {self._patience:g} s)")
        self._disconnected |= self._dealer.was_disconnected()
        if self._disconnected and not self._socket.poll(0):
            self._disconnected = False
            self._highest_seq = -1
            self._reconnecting = self._welcome is not None
            self._newest = None
            self._say_first_hello()  # by itself a hello arms nothing
        elif self._welcome is not None and self._silent_polls % _POLLS_BETWEEN_PINGS == 0:
            self._ping()  # a slow or lockstep robot is silent but alive

    def _on_welcome(self, welcome: packets.Welcome) -> None:
        if welcome.protocol != packets.PROTOCOL:
            raise Error(f"the robot speaks protocol {welcome.protocol}, and this client {packets.PROTOCOL}")
        robot = replace(welcome, transport="zmq")
        if self._welcome not in (None, robot):
            self.close()
            raise Error(f"the connection was lost, and another robot now answers at {self._endpoint}")
        self._layout = self._layout or Layout(robot)
        self._welcome = robot
        if welcome.transport != "memory":
            self._close_mailbox()
            self._hello = replace(self._hello, memory=None)
        elif self._listener is not None:
            self._mailbox = self._listener.accept(self._layout, len(robot.joints))
            self._welcomes = 1
        elif self._mailbox is not None:  # a hello may have been said twice before the first answer
            self._welcomes += 1
            self._mailbox.hellos_sent = max(self._mailbox.hellos_sent, self._welcomes)
        self._close_listener()

    def _close_listener(self) -> None:
        listener, self._listener = self._listener, None
        if listener is not None:
            listener.close()

    def _close_mailbox(self, patience: float = 0.0) -> None:
        mailbox, self._mailbox = self._mailbox, None
        if mailbox is not None:
            mailbox.close(patience)

    def _resume(self, first: Sensors) -> Sensors:
        """Go on after a lost connection, but only with a simulated robot that nobody has driven yet."""
        self._reconnecting = False
        # A bridge that restarts has forgotten any stop, and the robot is no longer where it was.
        if first.mode != "waiting" or not self.simulated:
            self.close()
            cause = f"the robot is in {first.mode} mode" if self.simulated else "it is a real robot"
            raise Error(
                f"the connection to {self._endpoint} was lost and {cause}; connect again to take control"
            )
        assert self._layout is not None
        before, self._layout.first_episode = self._layout.first_episode, self._episode + 1
        _log.warning("the robot at %s has restarted", self._endpoint)
        return replace(first, episode=first.episode - before + self._layout.first_episode)

    def _warn_once(self, kind: str, message: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            _log.warning("%s", message)


def _crash_of(exception: BaseException | None) -> str | None:
    """None for those by which a program ends in good order."""
    if exception is None or isinstance(exception, KeyboardInterrupt | GeneratorExit):
        return None
    if isinstance(exception, SystemExit) and not exception.code:
        return None
    return f"{type(exception).__name__}: {exception}".removesuffix(": ")


def _unpack(data: bytes) -> Array:
    return np.frombuffer(data, WIRE_FLOAT).copy()
