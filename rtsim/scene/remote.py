"""The [robot.remote] table: an operator's sticks and buttons, moved on a schedule."""

from typing import Annotated

from msgspec import Meta, field

from rtsim.base.place import Place
from rtsim.base.values import Name, NonNegative, Positive, Table

MAX_INPUTS = 32
MAX_EVENTS = 100_000
Names = Annotated[list[Name], Meta(max_length=MAX_INPUTS)]


class RemoteEvent(Table, kw_only=True):
    time: NonNegative
    axes: dict[str, Annotated[float, Meta(ge=-1, le=1)]] = {}
    ramp: NonNegative = 0.0
    press: Name | Names = []
    hold: Positive = 0.1


class RemoteSpec(Table, kw_only=True):
    axes: Names = field(default_factory=lambda: ["lx", "ly", "rx", "ry"])
    buttons: Names = field(default_factory=lambda: ["stop", "rearm"])
    stop: Name | Names | None = None
    rearm: Name | Names | None = None
    event: Annotated[list[RemoteEvent], Meta(max_length=MAX_EVENTS)] = []

    def chord(self, job: str) -> tuple[str, ...]:
        """The buttons to be held together for "stop" or "rearm". By default, the button of that name."""
        given: str | list[str] | None = getattr(self, job)
        if given is None:
            return (job,) if job in self.buttons else ()
        return listed(given)


def listed(names: str | list[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def check_remote(place: Place, remote: RemoteSpec) -> None:
    """Refuse unknown or repeated names, and a re-arm that would also press the stop."""
    (place / "axes").require_distinct("axis", remote.axes)
    (place / "buttons").require_distinct("button", remote.buttons)
    for job in ("stop", "rearm"):
        (place / job).require_known("button", remote.chord(job), remote.buttons)
    if remote.chord("stop") and set(remote.chord("stop")) <= set(remote.chord("rearm")):
        raise (place / "rearm").error("pressing it would also press the stop")
    for index, event in enumerate(remote.event):
        here = place / f"event[{index}]"
        (here / "axes").require_known("axis", event.axes, remote.axes)
        (here / "press").require_known("button", listed(event.press), remote.buttons)
        if not event.axes and not event.press:
            raise here.error("needs axes or press")
