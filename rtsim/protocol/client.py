"""The controller's side of the wire. It imports neither Numba nor the simulator."""

import contextlib
import logging
import math
import struct
import sys
import time
from numbers import Real
from typing import Self

import msgspec
import numpy as np
import zmq
from numpy.typing import ArrayLike
from zmq import zmq_poll

from rtsim.base.arrays import Array
from rtsim.base.errors import Error, UsageError
from rtsim.protocol import packets
from rtsim.protocol.dealer import Dealer, KeyFile, client_keys
from rtsim.protocol.endpoints import choose_endpoint

_WIRE_FLOAT = np.dtype("<f8")
_pack_number = struct.Struct("<d").pack
_POLL_SECONDS = 0.1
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

_log = logging.getLogger("rtsim")


class Sensors(msgspec.Struct, frozen=True, eq=False):
    """One sensor packet. Its arrays belong to the caller, who may keep and change them.

    `q`, `dq` and `tau` follow the order of the connection's `joints`. `time` is in seconds since the first
    command, and starts again when `episode` rises. `mode` is "waiting", "active" or "safe", and `reason` says
    what caused a safe mode. `seq` is the tick's number, and `ack` is the `seq` of the command in force.
    """

    seq: int
    time: float
    episode: int
    mode: str
    reason: str
    ack: int
    buttons: int
    q: Array
    dq: Array
    tau: Array
    imu: Array  # a row for each IMU: orientation, gyro, accelerometer
    wrench: Array  # a row for each force sensor: force, torque
    axes: Array
    latched: bool = False  # in a safe mode that holds until an operator re-arms


def connect(
    endpoint: str | None = None,
    *,
    period: float | None = None,
    name: str | None = None,
    timeout: float | None = None,
    key: KeyFile = None,
    robot_key: KeyFile = None,
) -> "Connection":
    """Take control of the robot at `endpoint`, and return the connection once the robot has answered.

    `endpoint` defaults to $RTSIM_ENDPOINT, and then to tcp://127.0.0.1:7450. `period` is the seconds between
    sensor packets; by default there is one on every tick. `name` is sent to the robot as the controller's.
    `timeout` is how long the robot may stay silent: by default, without limit before its first answer and 5 s
    after it. A robot with keys needs two files: `key` is your secret key, and `robot_key` its public key.

    Raises rtsim.Error if the robot refuses, or does not answer in time.
    """
    for label, seconds in (("period", period), ("timeout", timeout)):
        if seconds is not None and not (isinstance(seconds, Real) and seconds > 0):
            raise UsageError(f"{label} must be a positive number of seconds, not {seconds!r}")
    hello = packets.Hello(packets.PROTOCOL, name, None if period is None else float(period))
    endpoint = choose_endpoint(endpoint)
    return Connection(endpoint, Dealer(endpoint, client_keys(key, robot_key)), hello, timeout)


class Connection:
    """A robot under this program's control. Iterate over it for sensor packets, and `send` commands.

    Make one with `connect`. `joints`, `imus`, `force_sensors`, `axes` and `buttons` are names, in the order
    of the packets' arrays. `lower`, `upper` and `effort` are the joints' limits. `dt` is the seconds in a
    tick, and `period` the seconds between packets. `simulated` is false for a real robot.
    """

    def __init__(self, endpoint: str, dealer: Dealer, hello: packets.Hello, timeout: float | None) -> None:
        self._endpoint = endpoint
        self._hello = hello
        self._patience = timeout or math.inf
        self._welcome: packets.Welcome | None = None
        self._newest: packets.Sensor | None = None  # received, but not yet handed over
        self._pong = packets.Pong(id=0, seq=-1)
        self._pings = 0
        self._seq: int | None = None
        self._highest_seq = -1
        self._episode = 0
        self._first_episode = 0
        self._silent_polls = 0
        self._disconnected = False
        self._reconnecting = False
        self._ended = False
        self._warned: set[str] = set()
        self._earlier_exception = sys.exception()  # a controller may well run inside a handler

        self._dealer, self._socket = dealer, dealer.socket
        self._inbox = [(self._socket, _POLLIN)]
        self._socket.rcvtimeo = round(_POLL_SECONDS * 1000)
        try:
            robot = self._shake_hands()
        except BaseException:
            self.close()
            raise
        self._patience = timeout or _SILENCE_SECONDS
        self._handed_over_at = time.monotonic()

        self.name = robot.name
        self.simulated = robot.simulated
        self.dt = robot.dt
        self.period = robot.period
        self.joints = robot.joints
        self.imus = robot.imus
        self.force_sensors = robot.force_sensors
        self.axes = robot.axes
        self.buttons = robot.buttons
        self.lower = _unpack(bytearray(robot.lower))
        self.upper = _unpack(bytearray(robot.upper))
        self.effort = _unpack(bytearray(robot.effort))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Sensors:
        """Wait for the newest sensor packet. The iteration ends when the robot says bye."""
        while self._newest is None and not self._ended:
            waiting_since = -math.inf if zmq_poll(self._inbox, 0) else time.monotonic()
            self._receive()
            now = time.monotonic()
            # A packet that ends so short a wait is the newest, and asking would delay its answer.
            backlog = 0 if now - waiting_since < min(self.period, _SHORT_WAIT_SECONDS) else self._drain()
            gap = now - self._handed_over_at
            if backlog > _LONG_BACKLOG or gap > _LONG_GAP_SECONDS + self.period:
                self._catch_up()
        packet, self._newest = self._newest, None
        if packet is None or self._ended:
            raise StopIteration
        self._handed_over_at = time.monotonic()
        self._seq = packet.seq
        self._episode = self._first_episode + packet.episode
        return Sensors(
            packet.seq,
            packet.time,
            self._episode,
            packet.mode,
            packet.reason or "",
            packet.ack,
            packet.buttons,
            _unpack(packet.q),
            _unpack(packet.dq),
            _unpack(packet.tau),
            _unpack(packet.imu).reshape(-1, packets.IMU_WIDTH),
            _unpack(packet.wrench).reshape(-1, packets.WRENCH_WIDTH),
            _unpack(packet.axes),
            packet.latched,
        )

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
        arrays = pack("tau", tau), pack("q", q), pack("dq", dq), pack("kp", kp), pack("kd", kd)
        if self._socket.closed:
            raise UsageError("the connection is closed")
        if self._seq is None:
            raise UsageError("a command answers a sensor packet: read one before the first send")
        self._send(packets.Command(self._seq, *arrays))

    def resume(self) -> None:
        """Say hello again, so that the next command can end safe mode.

        This has no effect while `sensors.latched` is true. The robot may have moved in safe mode, so start
        from the pose that it is in now.
        """
        if self._socket.closed:
            raise UsageError("the connection is closed")
        self._warned.clear()
        self._send(self._hello)

    def close(self, error: str | None = None) -> None:
        """Say bye, which puts the robot in safe mode.

        With an `error`, or while an exception is on its way, it tells of a crash, which fails the run.
        """
        if self._socket.closed:
            return
        if error is None and (exception := sys.exception()) is not self._earlier_exception:
            error = _crash_of(exception)
        listening = self._welcome is not None and not self._ended and not self._reconnecting
        if listening:
            self._send(packets.Bye(error and error[:_MAX_ERROR_LENGTH].encode(errors="replace").decode()))
        self._ended = True
        self._dealer.close(_BYE_LINGER_MS if listening else 0)

    def _pack(self, label: str, value: ArrayLike | None) -> bytes | None:
        if value is None:
            return None
        count = len(self.joints)
        if type(value) is float and 0.0 <= value < math.inf:  # the usual gain
            return _pack_number(value) * count
        try:
            array = np.asarray(value, _WIRE_FLOAT)
        except (TypeError, ValueError, OverflowError):
            raise UsageError(f"{label} must hold numbers, not {value!r}") from None
        if array.ndim and array.shape != (count,):
            raise UsageError(f"{label} has shape {array.shape}, but {self.name} has {count} joints")
        numbers = array.tolist() if array.ndim else [float(array)]  # faster than NumPy's reductions
        if not math.isfinite(sum(numbers)) and not all(map(math.isfinite, numbers)):
            raise UsageError(f"{label} holds a NaN or an infinity")
        if label in ("kp", "kd") and min(numbers, default=0.0) < 0:
            raise UsageError(f"{label} holds a negative gain")
        return array.tobytes() if array.ndim else array.tobytes() * count

    def _send(self, packet: packets.FromController) -> None:
        # The queue fills only when the robot has stopped reading, which the next read reports.
        try:
            self._socket.send(packets.encode(packet), _NOBLOCK)
        except zmq.Again:
            return

    def _shake_hands(self) -> packets.Welcome:
        self._send(self._hello)  # ZeroMQ keeps it until there is a robot
        while self._welcome is None:
            self._receive()
            if self._ended:
                raise Error(f"the robot at {self._endpoint} said bye before it answered")
        return self._welcome

    def _receive(self) -> None:
        """Take in one packet, or wait for one poll's time."""
        try:
            data = self._socket.recv()
        except zmq.Again:
            self._on_silence()
            return
        self._silent_polls = 0
        try:
            packet = packets.decode_from_robot(data)
        except packets.PacketError as error:
            self._warn_once("unreadable", f"ignoring a packet from the robot: {error}")
            return
        if isinstance(packet, packets.Sensor):
            if self._reconnecting:
                self._resume(packet)
            if packet.seq >= self._highest_seq:  # otherwise a newer packet has overtaken it
                self._newest, self._highest_seq = packet, packet.seq
        elif isinstance(packet, packets.Pong):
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

    def _drain(self) -> int:
        for count in range(_MAX_DRAINED):
            if self._ended or not zmq_poll(self._inbox, 0):
                return count
            self._receive()
        return _MAX_DRAINED

    def _catch_up(self) -> None:
        """Read on to the packet that the robot itself calls its newest.

        An empty queue proves nothing after a pause: more old packets wait in the kernel and at the
        robot, and full buffers have dropped the new ones.
        """
        first_ping, ping_due = self._pings + 1, 0.0
        while self._newest is not None and not self._ended:
            if self._pong.id >= first_ping:
                if self._newest.seq >= self._pong.seq:
                    break
            elif time.monotonic() >= ping_due:  # a full buffer drops the pong too
                self._ping()
                ping_due = time.monotonic() + _POLL_SECONDS / 5
            self._receive()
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
            self._send(self._hello)  # by itself a hello arms nothing
        elif self._welcome is not None and self._silent_polls % _POLLS_BETWEEN_PINGS == 0:
            self._ping()  # a slow or lockstep robot is silent but alive

    def _on_welcome(self, welcome: packets.Welcome) -> None:
        if welcome.protocol != packets.PROTOCOL:
            raise Error(f"the robot speaks protocol {welcome.protocol}, and this client {packets.PROTOCOL}")
        if self._welcome not in (None, welcome):
            self.close()
            raise Error(f"the connection was lost, and another robot now answers at {self._endpoint}")
        self._welcome = welcome

    def _resume(self, first: packets.Sensor) -> None:
        """Go on after a lost connection, but only with a simulated robot that nobody has driven yet."""
        self._reconnecting = False
        # A bridge that restarts has forgotten any stop, and the robot is no longer where it was.
        if first.mode != "waiting" or not self.simulated:
            self.close()
            cause = f"the robot is in {first.mode} mode" if self.simulated else "it is a real robot"
            raise Error(
                f"the connection to {self._endpoint} was lost and {cause}; connect again to take control"
            )
        self._first_episode = self._episode + 1
        _log.warning("the robot at %s has restarted", self._endpoint)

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


def _unpack(data: bytearray) -> Array:
    return np.frombuffer(data, _WIRE_FLOAT)
