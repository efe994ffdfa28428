"""Carrying out the peers' actions on a loop, and keeping track of who holds what."""

import math
from dataclasses import dataclass, field
from typing import Any, cast, get_args

import msgspec

from rtsim.base.errors import UsageError
from rtsim.base.names import one_of
from rtsim.interaction import packets
from rtsim.protocol.packets import PacketError
from rtsim.server.backend import Backend
from rtsim.server.channel.action_log import ActionLog
from rtsim.server.loop import Loop
from rtsim.tick.compiled import requests


@dataclass
class Holdings:
    """What one peer must let go of."""

    slots: dict[int, int] = field(default_factory=dict)  # by its own number for the hand
    feeling: dict[int, int] = field(default_factory=dict)  # by hand: the last `seq` from before it held
    remotes: set[str] = field(default_factory=set)


class Dispatcher:
    """Refuses an action that this run does not take, and carries out and logs the others."""

    def __init__(self, backend: Backend, *, interactive: bool, lockstep: bool) -> None:
        """Whatever an action may need is compiled now."""
        self.log = ActionLog()
        self._names = [robot.description.name for robot in backend.robots]
        self.stops = [0] * len(self._names)  # those that came before any action that is still unread
        self._backend = cast(Any, backend)  # only a SimulatedBackend is ever acted on
        self._is_simulated = backend.plant is not None
        self.actions = list(packets.WATCHING)
        if backend.plant is not None:
            from rtsim.server.channel.physical import PhysicalActions

            self.physical, self.hands = PhysicalActions(self._backend), backend.plant.events.hands
        if backend.plant is not None and interactive:
            backend.plant.prepare_for_interaction()
            self.actions = [packets.name_of(kind) for kind in get_args(packets.Action)]
            if lockstep:
                self.actions.remove("speed")
        self._allowed = {kind for kind in get_args(packets.Action) if packets.name_of(kind) in self.actions}

    def carry_out(self, action: packets.Action, holdings: Holdings, loop: "Loop") -> int | None:
        """Returns a fault's number. Raises PacketError if nothing was done."""
        if type(action) not in self._allowed:
            raise PacketError("forbidden", self._why_not())
        number = loop.committed_at = None
        try:
            if isinstance(action, packets.Grab | packets.Probe | packets.Move | packets.Release):
                self._use_hand(action, holdings, loop)
            elif isinstance(action, packets.Physical):
                self.log.require_room(loop.tick)
                number = self.physical.apply(action)
                loop.core.plan_ahead()
            else:
                self._operate(action, holdings, loop)
        except UsageError as error:
            raise PacketError("invalid", str(error)[:1000]) from None
        tick = loop.tick if loop.committed_at is None else loop.committed_at
        self.log.add(action, tick)
        if isinstance(action, packets.Reset):
            loop.reset()
            tick = loop.tick
        if isinstance(action, packets.Physical | packets.Reset) and not isinstance(action, packets.Move):
            loop.statistics.note(tick * self._backend.dt, {"number": number} | msgspec.to_builtins(action))
        return number

    def let_go(self, holdings: Holdings, loop: "Loop") -> None:
        for hand in list(holdings.slots):
            self.carry_out(packets.Release(hand=hand), holdings, loop)
        for robot in list(holdings.remotes):
            self.carry_out(packets.Remote(robot=robot), holdings, loop)

    def _why_not(self) -> str:
        if not self._is_simulated:
            return "a real robot can only be watched and stopped"
        if len(self._allowed) == len(packets.WATCHING):
            return "this run can only be watched and stopped; start it with --interactive or --view"
        return "a run in lockstep has no speed"

    def _use_hand(
        self,
        action: packets.Grab | packets.Probe | packets.Move | packets.Release,
        holdings: Holdings,
        loop: Loop,
    ) -> None:
        """The action's `hand` becomes a slot."""
        hand = action.hand
        slot = holdings.slots.get(hand)
        if isinstance(action, packets.Grab | packets.Probe):
            self.log.require_room(loop.tick)
            if slot is None:
                slot = next((each for each in range(packets.MAX_HANDS) if each not in self.hands.slots), None)
            if slot is None:
                raise PacketError("busy", f"the limit is {packets.MAX_HANDS} hands at a time")
        elif slot is None:
            raise PacketError("no-hand", f"hand {hand} holds nothing")
        action.hand = slot
        self.physical.apply(action)
        if not isinstance(action, packets.Move):
            holdings.slots[hand] = slot
            holdings.feeling.pop(hand, None)
            if isinstance(action, packets.Release):
                del holdings.slots[hand]
            elif action.feel:
                holdings.feeling[hand] = loop.seq

    def _operate(self, action: packets.Action, holdings: Holdings, loop: "Loop") -> None:
        match action:
            case packets.Pause():
                loop.ticks_to_go = 0
            case packets.Resume():
                loop.ticks_to_go = math.inf
            case packets.Step():
                loop.core.request(requests.STEP, number=action.ticks)
            case packets.Reset():
                loop.halt()
            case packets.Speed():
                loop.set_speed(action.speed)
            case packets.Remote():
                name = action.robot = one_of("robot", action.robot, self._names)
                index = self._names.index(name)
                if writes := self._backend.robots[index].hold_remote(action.axes, action.buttons):
                    stops = loop.sessions[index].safety.stops
                    loop.core.request(requests.SHOW_REMOTE, index, writes=writes)
                    self.stops[index] += loop.sessions[index].safety.stops != stops
                (holdings.remotes.add if action.axes or action.buttons else holdings.remotes.discard)(name)
            case packets.Stop() | packets.Rearm():
                names = self._names if action.robot is None else [one_of("robot", action.robot, self._names)]
                for index in map(self._names.index, names):
                    safety = loop.sessions[index].safety
                    if isinstance(action, packets.Stop):
                        safety.stop()
                        self.stops[index] += 1
                    elif refusal := safety.rearm(self.stops[index]):
                        raise UsageError(refusal)
