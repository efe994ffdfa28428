"""One robot's safety, as Python sees it: its mode, the operator's requests, and the words for its events."""

from collections.abc import Sequence

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.errors import UsageError
from rtsim.compiler.records import Table
from rtsim.protocol.manifest import MODES
from rtsim.tick.compiled import requests, safety, system
from rtsim.tick.compiled.limits import TILT, restart_limits
from rtsim.tick.compiled.records import REASONS
from rtsim.tick.compiled.records import Safety as Record
from rtsim.tick.core import Core, Event
from rtsim.tick.mirror import fill, memory_of, mirror_of
from rtsim.tick.statistics import RobotStatistics

EVENTS = (system.ENTERED_SAFE_MODE, system.REARMED, system.TRIPPED, system.BREACHED, system.TROUBLED)
_LIMITS = ("position", "speed", "torque", "commanded torque", "torque rate", "tilt")
_FLAGS = ("is_latched", "was_driven", "was_rearmed", "is_passive")

State = dict[str, object]  # plain values, for a snapshot


class Safety:
    def __init__(self, core: Core, number: int, statistics: RobotStatistics) -> None:
        self._core, self._number, self._statistics = core, number, statistics
        self._robot, self._description = core.records[number], core.robots[number].description
        self.record = self._robot.safety

    @property
    def mode(self) -> str:
        return MODES[self.record.mode]

    @property
    def reason(self) -> str:
        return self._core.reason(self.record.reason)

    @property
    def latched(self) -> bool:
        """Whether it is in safe mode until an operator re-arms."""
        return self.record.is_latched

    @property
    def time(self) -> float:
        return self.record.tick * self._core.t.dt

    def offer(self, command: Array, seq: int = -1, *, is_passive: bool = False) -> bool:
        """Bring a valid command that did not come over a port. Return false if it is refused at once.

        A passive one only damps, and so needs no watchdog. The tick must not be on a thread of its own.
        """
        np.asarray(self._robot.incoming)[...] = command
        return bool(self._core.request(requests.OFFER, self._number, number=seq, flag=is_passive))

    def stop(self) -> None:
        """The operator's stop: enter safe mode, and latch it."""
        self._core.request(requests.STOP, self._number)

    @property
    def stops(self) -> int:
        return self._robot.stops

    def rearm(self, stops: int | None = None) -> str | None:
        """Let a new hello and a command end safe mode. Return the cause if that is refused.

        If the request may have waited, give the `stops` from when it came.
        """
        match self._core.request(requests.REARM, self._number, number=self.stops if stops is None else stops):
            case safety.STOPPED_SINCE:
                return "the robot was stopped again after this re-arm was sent"
            case safety.STILL_TROUBLED:
                return f"the robot still has the trouble {self._core.reason(self._robot.trouble)}"
            case safety.STOP_IS_HELD:
                return "the remote's stop is still held"
            case safety.STILL_TILTED:
                tilt = self._robot.limits[0].breach
                return f"the robot is still tilted by {tilt.value:.3g} rad, past the limit of {tilt.bound:g}"
        return None

    def note(self, kind: int, event: Event) -> str | None:
        """Enter one of the EVENTS in the statistics. Return its sentence if it is a failure."""
        statistics, name, time = self._statistics, self._description.name, event.tick * self._core.t.dt
        reason, sentence = "rearm" if kind == system.REARMED else self._core.reason(event.code), None
        details: dict[str, object] = {}
        if kind == system.TRIPPED:
            sentence = f"the watchdog of {name} tripped"
        elif kind == system.TROUBLED:
            sentence = f"{name} had the trouble {reason} at {time:.6g} s"
        elif kind == system.BREACHED:
            assert self._description.limits is not None
            joints, limit = (*self._description.joints, *self._description.limits.held), _LIMITS[event.number]
            joint = None if event.number == TILT else joints[event.size]
            details = {"limit": limit, "joint": joint, "value": event.value, "bound": event.bound}
            what = f"the {limit} limit" + (f" of {joint}" if joint else "")
            sentence = f"{name} breached {what} ({event.value:.6g}, past {event.bound:.6g}) at {time:.6g} s"
        if sentence is not None:
            statistics.fail(time, "watchdog" if kind == system.TRIPPED else "safety", sentence)
        statistics.note(time, reason, **details)
        return sentence

    def parts(self) -> list[Table]:
        """A simulated robot's state, as views."""
        parts = [memory_of(self.record), np.asarray(self._robot.command)]
        for limits in self._robot.limits:
            parts += [memory_of(limits, "has_previous"), memory_of(limits, "is_recovering")]
            parts += map(np.asarray, (limits.commanded, limits.lowest, limits.highest))
        return parts

    def state(self, copies: Sequence[Table] | None = None) -> State:
        """Of now, or of the moment at which `parts` were copied."""
        record_bytes, command, *limits = self.parts() if copies is None else copies
        record = mirror_of(Record, record_bytes)
        state: State = {
            "mode": MODES[record.mode],
            "reason": REASONS[record.reason],
            "command": command.tolist(),
        }
        state |= {flag: getattr(record, flag) for flag in _FLAGS} | {
            "silence": record.fair_ticks - record.fed_at
        }
        if limits:
            has_previous, is_recovering, commanded, *bounds = limits
            state["commanded"] = commanded.tolist() if has_previous.any() else None
            state["recovery"] = [each.tolist() for each in bounds] if is_recovering.any() else None
        return state

    def restore(self, state: State, tick: int) -> None:
        """The limits are the present scene's, which may have been edited."""
        record = self.record
        try:
            fill(record, mode=MODES.index(str(state["mode"])), reason=REASONS.index(str(state["reason"])))
            fill(
                record,
                tick=tick,
                fed_at=0.0,
                fair_ticks=state["silence"],
                **{f: bool(state[f]) for f in _FLAGS},
            )
            np.asarray(self._robot.command)[...] = state["command"]
            for limits in self._robot.limits:
                restart_limits(limits, False)
                if (commanded := state.get("commanded")) is not None:
                    np.asarray(limits.commanded)[...], limits.has_previous = commanded, True
                if isinstance(bounds := state.get("recovery"), list):
                    np.asarray(limits.lowest)[...], np.asarray(limits.highest)[...] = bounds
                    limits.is_recovering = True
        except (KeyError, TypeError, ValueError) as error:
            raise UsageError(
                f"the snapshot of the safety of {self._description.name} is damaged: {error}"
            ) from None


def state_without_history(command: Array | None) -> State:
    """For a snapshot that has none: this command is in force, or no command is."""
    mode, rows = ("waiting", 0.0) if command is None else ("active", command.tolist())
    flags = dict.fromkeys(_FLAGS, False) | {"was_driven": command is not None}
    return {"mode": mode, "reason": "", "command": rows, "silence": 0.0, **flags}
