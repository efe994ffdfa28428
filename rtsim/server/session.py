"""One robot's side of the protocol: who drives it, and which packets pass."""

from typing import cast

from rtsim.base.arrays import Array
from rtsim.protocol import packets
from rtsim.protocol.packets import PacketError
from rtsim.protocol.robot import ACTIVE
from rtsim.server.controller import Controller
from rtsim.server.exchange import Exchange
from rtsim.server.handshake import period_in_ticks, state, welcome
from rtsim.server.history import SentPackets
from rtsim.server.port import Message, Port
from rtsim.server.validator import ErrorRateLimit, Validator
from rtsim.tick.clock import Clock
from rtsim.tick.robot import Robot
from rtsim.tick.safety import ROUNDING

_FIRST_COMMAND_SECONDS = 2.0  # how long a hello alone keeps other controllers out
_LAST_ANSWER_SECONDS = 1.0  # the wait for a sign of life at the end
_HABIT = 10  # commands, from which their usual pace is known
_INVALID = ("malformed", "too-large", "invalid", "unsent")  # the errors that no delay or loss explains


class Session(Exchange):
    """Serves one robot on a port, in rtsim's own protocol."""

    def __init__(
        self,
        robot: Robot,
        port: Port,
        dt: float,
        clock: Clock,
        *,
        lockstep: bool,
        episode: int = 0,
        channel: str | None = None,
    ) -> None:
        super().__init__(robot, dt)
        self.descriptors = (port.descriptor,)
        self._port = port
        self._robot = robot
        self._description = robot.description
        self._dt = dt
        self._clock = clock
        self._lockstep = lockstep
        self._validator = Validator(len(self._description.joints), clock, limit_large_packets=not lockstep)
        self._controller: Controller | None = None
        self._sent = SentPackets()
        self._errors = ErrorRateLimit(clock)
        self._channel = channel
        self._reset_at = -1  # the last `seq` of earlier episodes
        # One packet for the whole run, whose arrays are views of the robot's readings.
        views = {name: cast(bytearray, array.data) for name, array in robot.readings._asdict().items()}
        self._sensor = packets.Sensor(
            seq=0, time=0.0, episode=episode, mode="", reason="", ack=-1, buttons=0, latched=False, **views
        )

    @property
    def has_answered(self) -> bool:
        return self._controller is not None and not self._controller.owes_answer

    @property
    def departure(self) -> str | None:
        if self._controller is None:
            return None
        if self._controller.said_bye:
            return "bye"
        return None if self._controller.connection.open else "disconnected"

    @property
    def is_connected(self) -> bool:
        return self._controller is not None and self.departure is None

    @property
    def seconds_to_await(self) -> float:
        """A hang just before the end has not tripped the watchdog yet, so an answer that is due must come."""
        controller = self._controller
        if controller is None or not self.begun or self.departure is not None:
            return 0.0
        if self._lockstep:
            is_due = controller.unanswered > 0 and controller.owes_answer
        else:  # a long watchdog may be meant for a controller that commands only now and then
            is_due = self._in_force(controller) and controller.unanswered >= controller.max_unanswered
            is_due &= self._description.watchdog <= _LAST_ANSWER_SECONDS or controller.commands >= _HABIT
        return max(_LAST_ANSWER_SECONDS, 2 * self.statistics.round_trip.longest) if is_due else 0.0

    def conclude(self, *, had_duration: bool, was_awaited: bool) -> None:
        controller = self._controller
        if controller and controller.early_fault is not None and not self.safety.was_driven:
            self._blame(*controller.early_fault)
        super().conclude(had_duration=had_duration, was_awaited=was_awaited)
        if controller is None:
            return
        self._note_loss(controller)
        self._blame_for_loss(controller)
        if was_awaited and self.seconds_to_await:
            sent_at = (
                self.safety.time - max(controller.unanswered - 1, 0) * controller.period_ticks * self._dt
            )
            sentence = f"the controller of {self.name} hung: it answered no packet from {sent_at:.6g} s on"
            self.statistics.fail(sent_at, "hang", sentence)
        has_left = self._lockstep and controller.said_bye and controller.owes_answer and self.is_in_control
        if has_left and had_duration and not self.statistics.has_failed("crash"):
            self._fail_for_leaving(self.safety.time)

    def publish(self, seq: int, time: float) -> None:
        controller, network = self._controller, self._network if self.begun else None
        if network is not None:
            network.advance(round(time / self._dt))
        if controller is None:
            return
        if seq >= controller.next_seq:
            controller.next_seq = seq + controller.period_ticks
            self.statistics.periods += self.begun
            if network is None:
                self._send(controller, seq, self._encode(seq, time), self.safety.fair_ticks)
            elif not network.sensor.loses_next():
                network.sensor.put(
                    (controller.connection, seq, self._encode(seq, time), self.safety.fair_ticks)
                )
        # Lockstep hands over one packet at a time, so that a controller never has a choice of them.
        while (
            network is not None
            and network.sensor.has_arrival
            and not (self._lockstep and controller.owes_answer)
        ):
            connection, *packet = network.sensor.take()
            if connection is controller.connection:
                self._send(controller, *packet)

    def read_one(self) -> bool:
        if not self._port.readable():
            return False
        message = self._port.receive()
        if message is None:
            return True
        read_at = self._clock.now()
        controller = self._controller if self._controller and self._controller.peer == message.peer else None
        try:
            packet = self._validator.decode(message)
            if self.is_closed:
                self._on_last_words(packet, controller)
            elif isinstance(packet, packets.Command):
                self._on_command(packet, controller, read_at)
            elif isinstance(packet, packets.Hello):
                self._on_hello(packet, message)
            elif isinstance(packet, packets.Ping):
                self._port.send(message.peer, packets.encode(packets.Pong(packet.id, self._sent.newest)))
            elif not isinstance(packet, packets.Bye):
                self._on_request(packet, message, controller)
            elif controller is not None:
                self._on_bye(packet, controller)
        except PacketError as error:
            if controller is not None and self._lockstep:
                controller.owes_answer = False
            if controller is not None and error.code in _INVALID:
                self._blame_controller(controller, "invalid", "sent an invalid command", str(error))
            self._reject(message.peer, error)
        return True

    def before_step(self) -> None:
        while self._network is not None and self._network.command.has_arrival:
            self._on_arrival(*self._network.command.take())
        trips = self.statistics.watchdog_trips
        self.safety.check_command()
        # A successor that has only just said hello is not the one who fell silent.
        if self.statistics.watchdog_trips != trips and self._controller and self._controller.has_commanded:
            self._note_loss(self._controller)
            self._controller.timed_out = True

    def tend(self) -> None:
        self._port.tend()
        if self._controller is not None:
            self._note_loss(self._controller)
        # Lockstep reads only whoever owes an answer, which a controller that is cut off never does.
        if self.is_closed:
            return
        if (
            self._lockstep
            and self._network
            and self._controller
            and self.mode != ACTIVE
            and self.has_answered
        ):
            self.read_one()
            self._controller.owes_answer = self.departure is not None

    def reset(self, episode: int, seq: int) -> None:
        super().reset(episode, seq)
        self._sensor.episode, self._reset_at = episode, seq
        if (controller := self._controller) is not None:
            controller.next_seq, controller.timed_out, controller.rearms = 0, False, self.safety.rearms

    def say_bye(self) -> None:
        if self._controller is not None:
            self._port.send(self._controller.peer, packets.encode(packets.Bye()))

    def _encode(self, seq: int, time: float) -> bytes:
        sensor, safety = self._sensor, self.safety
        sensor.seq, sensor.time, sensor.buttons = seq, time, self._robot.buttons
        sensor.mode, sensor.reason, sensor.latched = safety.mode, safety.reason, safety.latched
        sensor.ack = self.ack if safety.mode == ACTIVE else -1
        return packets.encode(sensor)

    def _send(self, controller: Controller, seq: int, data: bytes, fair_ticks: float) -> None:
        # A controller may well ignore a packet that a newer one has overtaken, so no answer is owed.
        in_order = seq >= self._sent.newest
        if controller.connection.open:
            self._sent.add(seq, self._clock.now(), fair_ticks)
            controller.connection.open = self._port.send(controller.peer, data)
            if not controller.connection.open:
                self._note_loss(controller)
            if in_order and controller.owes_answer and self.begun and not controller.said_bye:
                self.statistics.late += 1
        controller.owes_answer |= in_order
        controller.unanswered += in_order

    def _on_command(self, command: packets.Command, controller: Controller | None, read_at: float) -> None:
        if controller is None:
            raise PacketError("not-in-control", "commands are taken only after an accepted hello")
        network, seq = self._network if self.begun else None, command.seq
        controller.heard_from()
        self.statistics.heard += 1
        if 0 <= seq <= self._reset_at:
            # In lockstep it must not pass for the answer to the new episode's first packet.
            self._reject(controller.peer, PacketError("stale", f"sensor packet {seq} is from before a reset"))
            return
        if 0 <= seq <= self._sent.newest:
            self.answered.append(seq)
        if seq == self._sent.newest:
            controller.owes_answer = False
        elif self._lockstep and self._sent.was_overtaken(seq):
            # Nothing waited for this answer, so the tick on which it is read must not matter.
            self._reject(controller.peer, PacketError("stale", f"sensor packet {seq} has been overtaken"))
            return
        lost = network is not None and network.command.loses_next()
        if lost and seq == self._sent.newest:
            return
        sent_at = self._judge(controller, seq)
        rows = self._validator.unpack(command)
        if network is None:
            self._accept(controller, seq, rows, read_at - sent_at)
        elif not lost:
            network.command.put((controller, seq, rows.copy(), read_at - sent_at))

    def _on_arrival(self, controller: Controller, seq: int, rows: Array, round_trip: float) -> None:
        if controller is not self._controller or (controller.said_bye and not self._lockstep):
            return
        try:
            self._judge(controller, seq, sent_before_bye=True)
            self._accept(controller, seq, rows, round_trip)
        except PacketError as error:
            self._reject(controller.peer, error)

    def _judge(self, controller: Controller, seq: int, *, sent_before_bye: bool = False) -> float:
        """Raise unless this controller may answer this packet now. Return when the packet left."""
        safety = self.safety
        safety.require_armed()
        if cause := self._lapse(controller) or (controller.said_bye and not sent_before_bye and "a bye"):
            raise PacketError("not-in-control", f"after {cause}, only a new hello gives control back")
        sent_at = self._sent.sent_at(seq, safety.fair_ticks - safety.watchdog_ticks - ROUNDING)
        if seq < self.ack:
            raise PacketError("stale", f"sensor packet {self.ack} has already been answered")
        return sent_at

    def _accept(self, controller: Controller, seq: int, rows: Array, round_trip: float) -> None:
        self.safety.drive(rows)
        if self.begun:
            self.statistics.received += 1
            if seq > self.ack:
                self.statistics.round_trip.record(round_trip)
        if controller.early_fault is not None:
            self._blame(*controller.early_fault)
        controller.has_commanded, controller.early_fault = True, None
        self.ack, self.round_trip = seq, round_trip

    def _lapse(self, controller: Controller) -> str | None:
        """What has put its hello out of force, other than its own bye."""
        if controller.rearms != self.safety.rearms:
            return "a re-arm"
        return "the watchdog's trip" if controller.timed_out else None

    def _in_force(self, controller: Controller) -> bool:
        return not (controller.said_bye or self.safety.latched or self._lapse(controller))

    def _on_hello(self, hello: packets.Hello, message: Message) -> None:
        connection = self._port.connection_of(message)
        if connection is None:
            return
        previous = self._controller
        same = previous is not None and previous.peer == message.peer and previous.connection is connection
        try:
            if hello.protocol != packets.PROTOCOL:
                raise PacketError("protocol", f"this robot speaks protocol {packets.PROTOCOL}")
            if previous is not None and not same and self._keeps_others_out(previous):
                raise PacketError("busy", f"another controller is driving {self._description.name}")
            period = period_in_ticks(hello.period, self._dt, self._description.watchdog)
        except PacketError as error:
            self._refuse(message.peer, error)
            return
        if not self._port.send(message.peer, packets.encode(welcome(self._description, self._dt, period))):
            return
        controller = Controller(message.peer, connection, period, self._clock.now(), self.safety.rearms)
        if previous is not None and same:
            # The exchange goes on where it was, so that a repeated hello repeats no packet.
            controller.next_seq = previous.next_seq
            controller.owes_answer = previous.owes_answer
            controller.has_commanded = previous.has_commanded and self._in_force(previous)
            controller.unanswered, controller.max_unanswered = previous.unanswered, previous.max_unanswered
            controller.early_fault, controller.commands = previous.early_fault, previous.commands
        elif previous is not None:
            if self.departure is None:
                self._refuse(previous.peer, PacketError("replaced", "another controller has taken over"))
            self._note_loss(previous)
            self._blame_for_loss(previous)
        self._controller = controller

    def _on_bye(self, bye: packets.Bye, controller: Controller) -> None:
        controller.said_bye = True
        if bye.error is not None:
            self._blame_controller(controller, "crash", "crashed", " ".join(bye.error[:300].split()))
        # In lockstep the run is over, but the ticks of the last answer may still be to come.
        if not self._lockstep and not self.is_closed:
            self.safety.release("bye" if bye.error is None else "crash")

    def _on_last_words(self, packet: packets.FromController, controller: Controller | None) -> None:
        """After the run's end they move nothing, but still count for the verdict."""
        if controller is not None and isinstance(packet, packets.Bye):
            self._on_bye(packet, controller)
        elif controller is not None and isinstance(packet, packets.Command):
            controller.heard_from()
            self._validator.unpack(packet)

    def _blame_controller(self, controller: Controller, kind: str, deed: str, detail: str = "") -> None:
        """One that never drives may be mended and started again, so its fault counts only once it does."""
        sentence = f"the controller of {self.name} {deed} at {self.safety.time:.6g} s" + (
            detail and f": {detail}"
        )
        if not (controller.has_commanded or self.begun):
            controller.early_fault = controller.early_fault or (kind, sentence)
        elif kind != "invalid" or not self.statistics.has_failed(kind):
            self._blame(kind, sentence)

    def _note_loss(self, controller: Controller) -> None:
        is_driving = controller.has_commanded and self._in_force(controller)
        if is_driving and not controller.connection.open and controller.lost_at is None:
            controller.lost_at = self.safety.time

    def _blame_for_loss(self, controller: Controller) -> None:
        """Only once all that it sent has been read, for its bye may be the last of that."""
        if (time := controller.lost_at) is not None and not controller.said_bye:
            sentence = f"the controller of {self.name} lost its connection at {time:.6g} s, with no bye"
            self.statistics.fail(time, "lost", sentence)

    def _on_request(self, request: packets.Request, message: Message, controller: Controller | None) -> None:
        refusal = None
        if isinstance(request, packets.Stop):
            if controller is not None:
                self._blame_controller(controller, "own-stop", "stopped the robot itself")
            self.safety.stop()
        elif isinstance(request, packets.Rearm):
            if self._port.connection_of(message) is None:
                return  # its sender has given up, and believes that nothing was armed
            refusal = "a controller cannot re-arm its own robot" if controller else self.safety.rearm()
        if refusal is None:
            self._port.send(
                message.peer, packets.encode(state(self._description, self._dt, self.safety, self._channel))
            )
        else:
            self._refuse(message.peer, PacketError("rearm", refusal))

    def _keeps_others_out(self, controller: Controller) -> bool:
        if self._lockstep:
            return self._in_force(controller) or self.departure is not None
        if not self._in_force(controller) or not controller.connection.open:
            return False
        allowance = max(_FIRST_COMMAND_SECONDS, self._description.watchdog)
        return controller.has_commanded or self._clock.now() - controller.hello_time < allowance

    def _reject(self, peer: bytes, error: PacketError) -> None:
        self.statistics.rejected += self.begun
        self._refuse(peer, error)

    def _refuse(self, peer: bytes, error: PacketError) -> None:
        if self._errors.allows(peer, error.code):
            self._port.send(peer, packets.encode(packets.Refusal(error.code, str(error))))
