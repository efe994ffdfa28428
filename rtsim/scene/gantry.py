"""The [robot.gantry] table: an elastic band that holds the robot up."""

from rtsim.base.place import Place
from rtsim.base.values import NonNegative, Number, Positive, Table, Vector
from rtsim.mechanism.tree import Mechanism


class Move(Table, kw_only=True):
    time: NonNegative
    lift: Number
    duration: Positive = 1.0


class GantrySpec(Table, kw_only=True):
    link: str | None = None
    position: Vector | None = None
    length: Positive = 1.0
    stiffness: Positive | None = None
    damping: NonNegative | None = None
    lift: Number = 0.0
    move: list[Move] = []
    release: NonNegative | None = None


def check_gantry(place: Place, gantry: GantrySpec, mechanism: Mechanism) -> None:
    """Refuse a gantry on a fixed robot, and moves that overlap or come after the release."""
    if not mechanism.floats:
        raise place.error('the robot is fixed; give it base = "floating"')
    if gantry.link is not None:
        (place / "link").require_known("link", [gantry.link], [link.name for link in mechanism.links])
    end = 0.0
    for index, move in enumerate(gantry.move):
        if move.time < end - 1e-9:
            raise (place / f"move[{index}].time").error(f"the move before it lasts until {end:g}")
        if gantry.release is not None and move.time >= gantry.release:
            raise (place / f"move[{index}].time").error(
                f"the band is released by then, at {gantry.release:g}"
            )
        end = move.time + move.duration
