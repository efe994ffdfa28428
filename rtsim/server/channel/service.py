"""The loop's end of the interaction channel. It never waits, and takes a bounded share of the time."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rtsim.base.embedded import Files
from rtsim.interaction import packets
from rtsim.protocol.packets import PacketError, encode
from rtsim.server.backend import Backend
from rtsim.server.channel.dispatch import Dispatcher, Holdings
from rtsim.server.channel.publisher import Publisher
from rtsim.server.connections import PeerConnection
from rtsim.server.loop import Loop
from rtsim.server.port import Message, Port
from rtsim.server.recorder import Recorder
from rtsim.server.validator import ErrorRateLimit
from rtsim.tick.clock import Clock
from rtsim.tick.copying import Gather
from rtsim.tick.safety import Safety

MAX_PEERS = 32
BACKLOG = 256  # packets for a peer that does not read
_SHARE = 0.2  # of the wall clock, at most, for reading packets and acting on them
_MAX_SAVED_SECONDS = 300e-6
_PACKETS_PER_TURN = 16
_LAST_WORDS_SECONDS = 0.02


@dataclass
class _Peer:
    connection: PeerConnection
    timeout: float
    heard_at: float
    holdings: Holdings = field(default_factory=Holdings)


class Channel:
    """Its loop calls `tend` every 20 ms, and `serve` whenever there may be packets."""

    loop: "Loop"

    def __init__(
        self,
        port: Port,
        backend: Backend,
        clock: Clock,
        files: Files,
        scene: Path | None,
        *,
        interactive: bool,
        lockstep: bool,
    ) -> None:
        self.endpoint = port.endpoint
        self.port, self._clock = port, clock
        self._dispatcher = Dispatcher(backend, interactive=interactive, lockstep=lockstep)
        self._publisher = Publisher(backend, files, scene, self._dispatcher)
        self.peers: dict[bytes, _Peer] = {}
        self._is_felt, self._safeties = False, list[Safety]()
        self._plant = backend.plant
        self._errors = ErrorRateLimit(clock)
        self._credit, self._credited_at = 0.0, clock.now()

    def join(self, loop: Loop) -> None:
        self.loop, loop.statistics.interactions = loop, self._dispatcher.log.counts
        self._safeties = [session.safety for session in loop.sessions]
        self._publisher.join(loop)

    def hand_actions_to(self, recorder: Recorder | None, before: float) -> None:
        self._dispatcher.log.hand_to(recorder, before)

    def serve(self, until: float) -> bool:
        """Act on what has come; past `until`, on one packet at most. Return whether any may be left."""
        now = self._clock.now()
        self._credit = min(self._credit + _SHARE * (now - self._credited_at), _MAX_SAVED_SECONDS)
        self._credited_at = now
        for _ in range(_PACKETS_PER_TURN):
            stops = [each.stops for each in self._safeties]
            if not self.port.readable():
                self._dispatcher.stops = stops
                return False
            if self._credit < 0:
                break
            if (message := self.port.receive()) is not None:
                self._read(message, now)
            started, now = now, self._clock.now()
            self._credit -= now - started
            if now >= until:
                break
        return True

    def on_watched(self, seq: int, data: bytes) -> None:
        """Send the reactions of one tick."""
        tick, all_felt = self._felt.split(data)
        time = int(tick[0]) * self.loop.core.t.dt
        for name, peer in self.peers.items():
            for hand, since in peer.holdings.feeling.items():
                felt: Any = all_felt[peer.holdings.slots[hand]].tolist()
                if seq > since:
                    reaction = packets.Reaction(hand, seq, time, felt[:3], felt[3:6], felt[6:9], felt[9:])
                    self.port.send(name, encode(reaction))

    def tend(self) -> None:
        self.port.tend()
        now = self._clock.now()
        for name, peer in list(self.peers.items()):
            # Its last packets may be read after its connection is known to have closed.
            if not peer.connection.open and now - peer.heard_at > _LAST_WORDS_SECONDS:
                self._drop(name)
            elif now - peer.heard_at > peer.timeout and (peer.holdings.slots or peer.holdings.remotes):
                self._let_go(name, "silence")

    def say_bye(self) -> None:
        for name in self.peers:
            self.port.send(name, encode(packets.Bye()))

    def tell_verdict(self, report: dict[str, Any]) -> None:
        """After the bye, once the run has its report."""
        if self.peers:
            keys = {key: report[key] for key in packets.Verdict.__struct_fields__}
            # A sentence may quote a path that is not UTF-8.
            text = json.dumps(keys, ensure_ascii=False).encode(errors="replace")
            for name in self.peers:
                self.port.send(name, encode(packets.Verdict(**json.loads(text))))

    def _read(self, message: Message, now: float) -> None:
        name, number = message.peer, 0
        try:
            if not message.single:
                raise PacketError("malformed", "a packet is one frame, and this had several")
            request = packets.decode_to_run(message.data)
            number = request.id
            if (peer := self.peers.get(name)) is not None:
                peer.heard_at = now
            answer = self._answer(request, message, peer)
        except PacketError as error:
            # Whoever waits for an answer gets one.
            if not (number and name in self.peers) and not self._errors.allows(name, error.code):
                return
            answer = packets.Refusal(code=error.code, message=str(error))
        if answer is not None:
            answer.id = number
            self.port.send(name, encode(answer))

    def _answer(self, request: packets.ToRun, message: Message, peer: _Peer | None) -> packets.Answer | None:
        if isinstance(request, packets.Status):
            return packets.Here()
        if isinstance(request, packets.Hello):
            return self._admit(request, message)
        if peer is None:
            raise PacketError("no-hello", "say hello first")
        if isinstance(request, packets.Look):
            return self._publisher.frame(self._clock.now())
        if isinstance(request, packets.Fetch):
            return self._publisher.chunk(request)
        if isinstance(request, packets.Recall):
            return self._publisher.history(request)
        if isinstance(request, packets.Bye):
            self._drop(message.peer)
            return None
        is_asked = request.id or not isinstance(request, packets.Move)
        number = self._dispatcher.carry_out(request, peer.holdings, self.loop)
        if isinstance(request, packets.Reset):
            for name, other in self.peers.items():
                self._tell_released(name, "reset")
                other.holdings = Holdings()
        if is_asked:
            self._watch_hands()
        return packets.Done(number=number) if is_asked else None

    def _admit(self, hello: packets.Hello, message: Message) -> packets.Welcome | None:
        if hello.protocol != packets.PROTOCOL:
            raise PacketError("protocol", f"this run speaks protocol {packets.PROTOCOL}")
        if (connection := self.port.connection_of(message)) is None:
            return None
        if message.peer in self.peers:
            self._drop(message.peer)
        if len(self.peers) >= MAX_PEERS:
            raise PacketError("busy", f"the limit is {MAX_PEERS} programs at a time")
        self.peers[message.peer] = _Peer(connection, hello.timeout, self._clock.now())
        return self._publisher.welcome

    def _drop(self, name: bytes) -> None:
        self._dispatcher.let_go(self.peers.pop(name).holdings, self.loop)
        self._watch_hands()

    def _let_go(self, name: bytes, reason: str) -> None:
        self._tell_released(name, reason)
        self._dispatcher.let_go(self.peers[name].holdings, self.loop)
        self._watch_hands()

    def _tell_released(self, name: bytes, reason: str) -> None:
        for hand in self.peers[name].holdings.slots:
            self.port.send(name, encode(packets.Released(hand, reason)))

    def _watch_hands(self) -> None:
        """Have the tick copy what they feel, while any does."""
        is_felt = any(peer.holdings.feeling for peer in self.peers.values())
        if is_felt != self._is_felt and self._plant is not None:
            self._is_felt, self._felt = is_felt, Gather(self._plant.felt())
            self.loop.core.write(self.loop.core.t, watched=self._felt.spans[: None if is_felt else 0])
