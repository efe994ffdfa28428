"""One robot's side of the protocol, beside the tick: the handshake, operators, and the blame."""

import math

from rtsim.protocol import packets
from rtsim.protocol.packets import PacketError
from rtsim.protocol.robot import ACTIVE
from rtsim.protocol.sensors import OUTPUT
from rtsim.server.connections import PeerConnection
from rtsim.server.exchange import Exchange
from rtsim.server.handshake import period_in_ticks, state, welcome
from rtsim.server.memory import SharedMemory
from rtsim.server.port import Message, Port
from rtsim.server.refusals import refusal
from rtsim.server.validator import ErrorRateLimit, Validator, plain_command
from rtsim.server.wire import Wire
from rtsim.tick.clock import Clock
from rtsim.tick.compiled import control, records, refusals, requests, system
from rtsim.tick.compiled.codes import HAS_STOPPED
from rtsim.tick.core import Core, Event
from rtsim.tick.mirror import fill
from rtsim.tick.robot import Robot

_FIRST_COMMAND_SECONDS = 2.0  # how long a hello alone keeps other controllers out
_LAST_ANSWER_SECONDS = 1.0  # the wait for a sign of life at the end
_HABIT = 10  # commands, from which their usual pace is known
_INVALID = ("malformed", "too-large", "invalid", "unsent")  # the errors that no delay or loss explains
DEPARTURES = {records.BY_BYE: "bye", records.BY_DISCONNECTION: "disconnected"}


class Session(Exchange):
    """Serves one robot on a port, in rtsim's own protocol."""

    def __init__(
        self, robot: Robot, port: Port, dt: float, clock: Clock, *, lockstep: bool, channel: str | None = None
    ) -> None:
        super().__init__(robot, dt)
        self.port, self._clock, self._lockstep, self._channel = port, clock, lockstep, channel
        self._description, self._cycle = robot.description, robot.description.cycle
        self._validator = Validator(len(self._description.joints), clock, limit_large_packets=not lockstep)
        self._outputs = set(self._description.sensors.of_kind(OUTPUT))
        self._errors = ErrorRateLimit(clock)
        # Of the last peer whose hello was accepted
        self._peer: bytes | None = None
        self._connection = PeerConnection()
        self._memory: SharedMemory | None = None
        self._early_fault: tuple[str, str] | None = None  # the kind and sentence of one from before it drove

    def join(self, core: Core, number: int) -> None:
        super().join(core, number)
        self._controller, self._wire = (
            self.record.controller,
            Wire(self.port, self.record, self._robot.readings),
        )

    @property
    def departure(self) -> str | None:
        """How the controller left, if it has."""
        return DEPARTURES.get(control.departure(self.record))

    @property
    def is_connected(self) -> bool:
        return self._peer is not None and self.departure is None

    @property
    def seconds_to_await(self) -> float:
        """A hang just before the end has not tripped the watchdog yet, so an answer that is due must come."""
        controller = self._controller
        if not self.is_connected or not self._core.t.has_begun:
            return 0.0
        if self._lockstep:
            is_due = controller.unanswered > 0 and controller.owes_answer
        else:  # a long watchdog may be meant for a controller that commands only now and then
            is_due = control.is_in_force(self.record) and controller.unanswered >= controller.max_unanswered
            is_due &= self._description.watchdog <= _LAST_ANSWER_SECONDS or controller.commands >= _HABIT
        return max(_LAST_ANSWER_SECONDS, 2 * self.record.round_trip.longest) if is_due else 0.0

    def conclude(self, *, had_duration: bool, was_awaited: bool) -> None:
        controller, now = self._controller, self.safety.time
        if self._early_fault is not None and not self.safety.record.was_driven:
            self._blame(now, *self._early_fault)
        super().conclude(had_duration=had_duration, was_awaited=was_awaited)
        if self._peer is None:
            return
        self._core.request(requests.BLAME, self._number)
        if was_awaited and self.seconds_to_await:
            sent_at = now - max(controller.unanswered - 1, 0) * controller.period * self._dt
            sentence = f"the controller of {self.name} hung: it answered no packet from {sent_at:.6g} s on"
            self.statistics.fail(sent_at, "hang", sentence)
        has_left = (
            self._lockstep and controller.has_said_bye and controller.owes_answer and self.is_in_control
        )
        if has_left and had_duration and not self.statistics.has_failed("crash"):
            self._fail_for_leaving(now)

    def on_event(self, kind: int, event: Event, data: bytes) -> None:
        if kind == system.PACKET:
            self._wire.take_in(event, data)
        elif kind == system.REFUSED:
            self._on_refused(event)
        elif kind == system.FIRST_COMMAND and self._early_fault is not None:
            self._blame(event.tick * self._dt, *self._early_fault)
            self._early_fault = None
        elif kind == system.LOST:
            time = event.number * self._dt
            sentence = f"the controller of {self.name} lost its connection at {time:.6g} s, with no bye"
            self.statistics.fail(time, "lost", sentence)
        else:
            super().on_event(kind, event, data)

    @property
    def has_packets(self) -> bool:
        return self._wire.has_packets

    def serve(self) -> None:
        if self._wire.has_packets:
            for message, event in self._wire.packets(self._peer):
                self._read(message, event)
            self._follow_connection()

    def tend(self) -> None:
        self.port.tend()
        self._follow_connection()
        # Lockstep reads only whoever owes an answer, which a controller that is cut off never does.
        is_cut_off = self._lockstep and self._robot.network and self.mode != ACTIVE and self.has_answered
        if is_cut_off and not self._core.t.is_closed:
            self._core.request(requests.READ, self._number)
            self._controller.owes_answer = self.departure is not None

    def say_bye(self) -> None:
        if self._peer is not None:
            self._send(self._peer, packets.Bye())

    def close(self) -> None:
        """Give the port back."""
        self._wire.close()
        self.record.wire.memory.address = 0
        if self._memory is not None:
            self._memory.close()

    def _follow_connection(self) -> None:
        if self._controller.is_open and not self._connection.open:
            self._core.request(requests.DISCONNECT, self._number)

    def _send(self, peer: bytes, packet: packets.FromRobot) -> None:
        self._core.request(requests.SEND, self._number, peer=peer, data=packets.encode(packet))

    def _read(self, message: Message, event: Event) -> None:
        is_controllers = message.peer == self._peer
        event = event._replace(has_commanded=self._controller.has_commanded)
        try:
            packet = self._validator.decode(message)
            if isinstance(packet, packets.Command) and is_controllers:
                self._core.request(
                    requests.COMMAND, self._number, data=plain_command(packet), value=event.value
                )
            elif isinstance(packet, packets.Bye) and is_controllers:
                self._on_bye(packet, event)
            elif self._core.t.is_closed or isinstance(packet, packets.Bye):
                pass  # after the run's end only the controller's last words count
            elif isinstance(packet, packets.Command):
                raise PacketError("not-in-control", "commands are taken only after an accepted hello")
            elif isinstance(packet, packets.Output):
                self._on_output(packet, is_controllers)
            elif isinstance(packet, packets.Hello):
                self._on_hello(packet, message)
            elif isinstance(packet, packets.Ping):
                self._send(message.peer, packets.Pong(packet.id, self.record.newest // self._cycle))
            else:
                self._on_request(packet, message, event)
        except PacketError as error:
            if is_controllers:
                self._blame_for(error, event)
            self._core.request(requests.REJECT, self._number, flag=is_controllers)
            self._refuse(message.peer, error)

    def _on_refused(self, event: Event) -> None:
        """The tick has counted it, and limits the rate."""
        reason = self._core.reason(event.number) if event.code == refusals.LATCHED else ""
        error = refusal(event.code, event.number, event.size, self._description, reason)
        self._blame_for(error, event)
        assert self._peer is not None
        self._send(self._peer, packets.Refusal(error.code, str(error)))

    def _on_output(self, output: packets.Output, is_controllers: bool) -> None:
        if output.name not in self._outputs or not math.isfinite(output.value):
            raise PacketError(
                "invalid", f"{self.name} has no output {output.name[:80]!r} to set to {output.value}"
            )
        if not (is_controllers and self.mode == ACTIVE and control.is_in_force(self.record)):
            raise PacketError("not-in-control", "outputs are taken only from the controller that drives")
        self._robot.set_output(output.name, output.value)

    def _on_hello(self, hello: packets.Hello, message: Message) -> None:
        connection = self.port.connection_of(message)
        if connection is None:
            return
        self._follow_connection()
        is_same, shared = message.peer == self._peer and connection is self._connection, None
        if (
            is_same
            and self._memory is not None
            and hello.memory is not None
            and hello.memory == self._memory.token
        ):
            shared = self._memory
            shared.hellos += 1
        try:
            if hello.protocol != packets.PROTOCOL:
                raise PacketError("protocol", f"this robot speaks protocol {packets.PROTOCOL}")
            if self._peer is not None and not is_same and self._keeps_others_out():
                raise PacketError("busy", f"another controller is driving {self.name}")
            period = period_in_ticks(hello.period, self._cycle * self._dt, self._description.watchdog)
        except PacketError as error:
            self._refuse(message.peer, error)
            if shared is not None:
                self._core.write(self.record.wire.memory, hellos=shared.hellos)
            return
        if self._peer is not None and not is_same and self.departure is None:
            self._refuse(self._peer, PacketError("replaced", "another controller has taken over"))
        if self._admit(message.peer, period, is_same, shared or self._share_memory(hello)):
            self._peer, self._connection = message.peer, connection
            self._early_fault = self._early_fault if is_same else None

    def _share_memory(self, hello: packets.Hello) -> SharedMemory | None:
        """A controller that cannot have it, as on another machine, goes on over ZeroMQ."""
        if hello.memory is None:
            return None
        try:
            return SharedMemory(
                hello.memory, sum(map(len, self._robot.readings)), len(self._description.joints)
            )
        except OSError:
            return None

    def _admit(self, peer: bytes, period: int, is_same: bool, shared: SharedMemory | None) -> bool:
        packet = welcome(self._description, self._cycle * self._dt, period)
        packet.transport = "memory" if shared else "zmq"
        fill(
            self.record.wire.offered,
            **(shared.places | {"hellos": shared.hellos} if shared else {"address": 0}),
        )
        data, unused = packets.encode(packet), shared
        if is_admitted := self._core.request(
            requests.ADMIT, self._number, number=period * self._cycle, flag=is_same, peer=peer, data=data
        ):
            unused, self._memory, self.statistics.transport = self._memory, shared, packet.transport
        if unused is not None and unused is not self._memory:
            unused.close()
        return bool(is_admitted)

    def _keeps_others_out(self) -> bool:
        controller, is_in_force = self._controller, control.is_in_force(self.record)
        if self._lockstep:
            return is_in_force or self.departure is not None
        if not is_in_force or not controller.is_open:
            return False
        allowance = max(_FIRST_COMMAND_SECONDS, self._description.watchdog)
        return controller.has_commanded or self._clock.now() - controller.hello_time < allowance

    def _on_bye(self, bye: packets.Bye, event: Event) -> None:
        if bye.error is not None:
            self._blame_controller(event, "crash", "crashed", " ".join(bye.error[:300].split()))
        self._core.request(
            requests.BYE, self._number, number=records.BYE if bye.error is None else records.CRASH
        )
        if self._memory is not None:
            self._memory.hang_up()

    def _on_request(self, request: packets.Request, message: Message, event: Event) -> None:
        cause, is_controllers = None, message.peer == self._peer
        if isinstance(request, packets.Stop):
            if is_controllers:
                self._blame_controller(event, "own-stop", "stopped the robot itself")
            if not event.code & HAS_STOPPED:
                self.safety.stop()
        elif isinstance(request, packets.Rearm):
            if self.port.connection_of(message) is None:
                return  # its sender has given up, and believes that nothing was armed
            cause = (
                "a controller cannot re-arm its own robot"
                if is_controllers
                else self.safety.rearm(int(event.bound))
            )
        if cause is None:
            self._send(
                message.peer, state(self._description, self._cycle * self._dt, self.safety, self._channel)
            )
        else:
            self._refuse(message.peer, PacketError("rearm", cause))

    def _blame_for(self, error: PacketError, event: Event) -> None:
        if error.code in _INVALID:
            self._blame_controller(event, "invalid", "sent an invalid command", str(error))

    def _blame_controller(self, event: Event, kind: str, deed: str, detail: str = "") -> None:
        """One that never drives may be mended and started again, so its fault counts only once it does."""
        time = event.tick * self._dt
        sentence = f"the controller of {self.name} {deed} at {time:.6g} s" + (detail and f": {detail}")
        if not (event.has_commanded or event.booked != records.NONE):
            self._early_fault = self._early_fault or (kind, sentence)
        elif kind != "invalid" or not self.statistics.has_failed(kind):
            self._blame(time, kind, sentence)

    def _refuse(self, peer: bytes, error: PacketError) -> None:
        if self._errors.allows(peer, error.code):
            self._send(peer, packets.Refusal(error.code, str(error)))
