"""The [robot.link] table: how the network between a robot and its controller delays and loses packets."""

import math
from typing import Annotated

from msgspec import Meta, field

from rtsim.base.place import Place
from rtsim.base.values import Table
from rtsim.scene.schedule import ticks

Delay = Annotated[float, Meta(ge=0, le=10)]
Share = Annotated[float, Meta(ge=0, lt=1)]


class DirectionSpec(Table, kw_only=True):
    delay: Delay = 0.0
    jitter: Delay = 0.0
    loss: Share = 0.0
    burst: Delay = 0.0
    reorder: Share = 0.0


class NetworkSpec(Table, kw_only=True):
    sensor: DirectionSpec = field(default_factory=DirectionSpec)
    command: DirectionSpec = field(default_factory=DirectionSpec)

    @property
    def is_ideal(self) -> bool:
        return self == NetworkSpec()


def check_network(place: Place, link: NetworkSpec, dt: float, watchdog: float) -> None:
    """Refuse bursts that cannot be, and warn of rounded delays and of those that trip the watchdog."""
    for here, way in ((place / "sensor", link.sensor), (place / "command", link.command)):
        for key, seconds in (("delay", way.delay), ("jitter", way.jitter)):
            if not math.isclose(whole := ticks(seconds, dt) * dt, seconds, rel_tol=1e-6):
                (here / key).warn(f"{seconds:g} s is no whole number of ticks; it acts as {whole:g} s")
        if way.burst and not way.loss:
            raise (here / "burst").error("it needs a loss, the share of the time that the bursts take")
        # Outages are at least a tick long and a tick apart.
        shortest = dt * max(1.0, way.loss / (1 - way.loss))
        if 0 < way.burst < shortest * (1 - 1e-9):
            raise (here / "burst").error(f"at this loss and dt it must be at least {shortest:g} s")
    if (delays := link.sensor.delay + link.command.delay) >= watchdog:
        place.warn(f"its delays add up to {delays:g} s, so the watchdog of {watchdog:g} s will trip")
