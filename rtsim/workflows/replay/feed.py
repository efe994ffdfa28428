"""Recorded sensors sent to a live controller, whose answers are held against the recorded commands.

It gets the very packets that the recorded controller answered, so one that is deterministic answers alike.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from rtsim.base.arrays import Array, Named
from rtsim.base.errors import Error, UsageError
from rtsim.protocol import packets
from rtsim.protocol.manifest import EVENTS, MODES, TIMING, RobotFacts
from rtsim.protocol.packets import PacketError
from rtsim.protocol.robot import COMMAND_ROWS, SAFE, WAITING, Description, Readings
from rtsim.recording.arrays import commands_of, require_ticks, sensors_of
from rtsim.recording.reader import Block, Reader
from rtsim.server.connections import PeerConnection
from rtsim.server.handshake import period_in_ticks, welcome
from rtsim.server.port import Port
from rtsim.server.unpacking import Unpacker
from rtsim.server.validator import Validator
from rtsim.tick.clock import SystemClock

_OLDEST_ANSWERED = 1 << 16  # ticks
_POLL_SECONDS = 0.05
_SECONDS_TO_READ = 0.2
_SECONDS_TO_RESUME = 1.0
_NO_LATCH = ("bye", "crash", "watchdog")  # in a simulation


class Departure(NamedTuple):
    time: float  # of the sensor packet
    seq: int
    signal: str
    recorded: float
    live: float


class Peer:
    """The live controller. While it is silent, `quit` may give a cause to stop waiting."""

    def __init__(
        self,
        port: Port,
        robot: Description,
        dt: float,
        quit: Callable[[], str | None],
        timeout: float,
        cycle: int = 1,
    ) -> None:
        self._cycle, dt = cycle, cycle * dt
        self._timeout, self._hello_at = timeout, math.inf
        self._port, self._robot, self._dt, self._quit = port, robot, dt, quit
        self._clock = SystemClock()
        self._validator = Validator(len(robot.joints), self._clock, limit_large_packets=False)
        self._unpack = Unpacker(robot)
        self._peer: bytes | None = None
        self._connection: PeerConnection | None = None

    def ask(self, sensor: packets.Sensor) -> Array:
        if (command := self.show(sensor, self._timeout)) is None:
            raise Error(f"the controller sent no answer in {self._timeout:g} s")
        return self._unpack(command)

    def show(self, sensor: packets.Sensor, seconds: float) -> packets.Command | None:
        """Send a packet, and wait this long for its answer."""
        sensor = replace(sensor, seq=sensor.seq // self._cycle, ack=sensor.ack // self._cycle)
        deadline = self._clock.now() + self._timeout
        while self._peer is None:
            self._read()
            if self._peer is None and self._clock.now() > deadline:
                raise Error(f"the controller sent no hello in {self._timeout:g} s")
        self._port.send(self._peer, packets.encode(sensor))
        deadline, self._hello_at = self._clock.now() + seconds, math.inf
        while (command := self._read()) is None or command.seq != sensor.seq:
            if self._clock.now() > deadline:
                return None
            # It has resumed without an answer. In the run, that was at an earlier packet.
            if self._clock.now() > self._hello_at + _SECONDS_TO_RESUME:
                self._hello_at = math.inf
                self._port.send(self._peer, packets.encode(sensor))
        return command

    def say_bye(self) -> None:
        if self._peer is not None:
            self._port.send(self._peer, packets.encode(packets.Bye()))

    def _read(self) -> packets.Command | None:
        port = self._port
        if not port.readable():
            if not self._clock.sleep(_POLL_SECONDS, [port.descriptor]):
                port.tend()
                gone = self._connection is not None and not self._connection.open
                if cause := self._quit() or (gone and "the controller disconnected"):
                    raise Error(cause)
            return None
        if (message := port.receive()) is None:
            return None
        try:
            packet = self._validator.decode(message)
            if isinstance(packet, packets.Hello):
                if self._peer not in (None, message.peer):
                    raise PacketError("busy", "another controller is being fed")
                period = period_in_ticks(packet.period, self._dt, math.inf)
                port.send(message.peer, packets.encode(welcome(self._robot, self._dt, period)))
                self._hello_at = self._clock.now()
                self._peer, self._connection = message.peer, port.connection_of(message)
            elif isinstance(packet, packets.Ping):
                port.send(message.peer, packets.encode(packets.Pong(packet.id, -1)))
            elif message.peer == self._peer and isinstance(packet, packets.Bye):
                raise Error(
                    f"the controller crashed: {packet.error}" if packet.error else "the controller said bye"
                )
            elif message.peer == self._peer and isinstance(packet, packets.Command):
                return packet
        except PacketError as error:
            port.send(message.peer, packets.encode(packets.Refusal(error.code, str(error))))
            if message.peer == self._peer:
                raise
        return None


def description_of(robot: RobotFacts, *, simulated: bool) -> Description:
    """What a fed controller is told of the recorded robot."""

    def limits(values: list[float | None], none: float) -> Array:
        return np.array([none if value is None else value for value in values])

    zeros = np.zeros(len(robot.joints))
    return Description(
        name=robot.name,
        simulated=simulated,
        joints=tuple(robot.joints),
        imus=tuple(robot.imus),
        force_sensors=tuple(robot.force_sensors),
        lower=limits(robot.lower, -math.inf),
        upper=limits(robot.upper, math.inf),
        effort=limits(robot.effort, math.inf),
        watchdog=math.inf,
        safe_kp=zeros,
        safe_kd=zeros,
        axes=tuple(robot.axes),
        buttons=tuple(robot.buttons),
        other_sensors=tuple(robot.other_sensors),
    )


class Feed:
    """Of one episode: the one at `start`, or the first."""

    def __init__(
        self, reader: Reader, robot: RobotFacts, start: float | None, end: float | None, tolerance: float
    ) -> None:
        require_ticks(reader)
        self._reader, self._robot, self._tolerance = reader, robot, tolerance
        self._first = -math.inf if start is None else round(start / reader.manifest.dt)
        self._last = math.inf if end is None else round(end / reader.manifest.dt)
        self._always_latches = reader.manifest.scene is None or robot.cycle is not None
        self.sent = self.compared = self.departed = 0
        self.first_departure: Departure | None = None
        self.largest = np.zeros((len(COMMAND_ROWS), len(robot.joints)))
        self.from_the_start = False
        self._episode: int | None = None
        self._tables: list[Named] = []
        self._reasons: list[tuple[int, str]] = []
        self._latches: list[tuple[int, bool]] = []  # from the tick after each index
        self.has_ended = False  # whether the recording holds the end of the episode
        self.last_time = 0.0
        self._answers: dict[int, tuple[float, Array]] = {}
        self._last_seq = -1

    def run(self, peer: Peer, goes_on: Callable[[], bool] = lambda: True) -> None:
        for block in self._reader.blocks(self._first, self._last):
            end = self._take_in(block)
            answers = block.table(self._robot.topic("answers"))
            for seq in answers["seq"][answers["index"] < end].tolist():
                if not goes_on():
                    raise Error("interrupted")
                if seq > self._last_seq and (sensor := self._packet(seq)) is not None:
                    self._show_a_latch(peer, sensor)
                    self._last_seq, self.sent = seq, self.sent + 1
                    self._answers[seq] = sensor.time, peer.ask(sensor)
            commands = commands_of(block, self._robot)
            rows = np.stack([commands[row] for row in COMMAND_ROWS], axis=1)
            for index, seq, recorded in zip(commands["index"], commands["seq"].tolist(), rows, strict=True):
                if index < end and seq in self._answers:
                    self._compare(seq, recorded)
            oldest = self._last_seq - _OLDEST_ANSWERED
            self._answers = {seq: each for seq, each in self._answers.items() if seq >= oldest}
            if end < math.inf:
                break
        if not self.compared:
            raise UsageError(f"{self._reader.path}: it holds no answer to a sensor packet to compare with")

    def _show_a_latch(self, peer: Peer, following: packets.Sensor) -> None:
        """A controller that answered nothing while it was latched has still seen that it was."""
        if following.mode == SAFE and not following.latched and self._last_seq >= 0:
            last, cycle = self._packet(self._last_seq), self._robot.cycle or 1
            if last is not None and not last.latched:
                between = map(self._packet, range(self._last_seq + cycle, following.seq, cycle))
                if latched := next((each for each in between if each and each.latched), None):
                    peer.show(latched, _SECONDS_TO_READ)

    def _take_in(self, block: Block) -> float:
        """Return the index at which the episode ends, if it does in this block."""
        table = sensors_of(block, self._robot) | block.table(TIMING)
        for index, event in block.documents(EVENTS, dict[str, Any]):
            if event.get("event") == "safe" and event.get("robot") == self._robot.name:
                self._reasons.append((index, reason := str(event.get("text"))))
                self._latches.append((index, reason not in _NO_LATCH or self._always_latches))
            elif event.get("event") == "rearm" and event.get("robot") == self._robot.name:
                self._latches.append((index, False))
            self.has_ended |= event.get("event") == "end"
        if not len(table["index"]):
            return math.inf
        if self._episode is None:
            self._episode, self.from_the_start = int(table["episode"][0]), bool(table["tick"][0] == 0)
        own = table["episode"] == self._episode
        self.last_time = float(table["index"][-1]) * self._reader.manifest.dt
        self.has_ended |= not own.all()
        if own.any():
            recent = (each for each in self._tables if each["seq"][-1] > table["seq"][0] - _OLDEST_ANSWERED)
            self._tables = [*recent, {key: values[own] for key, values in table.items()}]
        return math.inf if own.all() else float(table["index"][~own][0])

    def _packet(self, seq: int) -> packets.Sensor | None:
        table = next((each for each in reversed(self._tables) if each["seq"][0] <= seq), self._tables[0])
        row = min(int(np.searchsorted(table["seq"], seq)), len(table["seq"]) - 1)
        waiting = table["tick"][row] == 0  # it stands for every packet before the first command
        if table["seq"][row] != seq and not waiting:
            return None
        mode = WAITING if waiting else MODES[table["mode"][row]]
        reasons = [text for index, text in self._reasons if index <= table["index"][row]]
        latches = [latched for index, latched in self._latches if index < table["index"][row]]
        return packets.Sensor(
            seq=seq,
            time=int(table["tick"][row]) * self._reader.manifest.dt,
            episode=int(table["episode"][row]),
            mode=mode,
            reason=reasons[-1] if mode == SAFE and reasons else "",
            ack=-1 if waiting else int(table["ack"][row]),
            buttons=int(table["buttons"][row]),
            latched=mode == SAFE and (latches[-1] if latches else self._always_latches),
            **{key: bytearray(table[key][row].tobytes()) for key in Readings._fields},
        )

    def _compare(self, seq: int, recorded: Array) -> None:
        time, live = self._answers.pop(seq)
        apart = np.abs(live - recorded)
        np.maximum(self.largest, apart, out=self.largest)
        self.compared += 1
        if apart.max(initial=0.0) > self._tolerance:
            self.departed += 1
            if self.first_departure is None:
                row, joint = np.unravel_index(apart.argmax(), apart.shape)
                signal = f"{COMMAND_ROWS[row]}.{self._robot.joints[joint]}"
                values = float(recorded[row, joint]), float(live[row, joint])
                self.first_departure = Departure(time, seq, signal, *values)
