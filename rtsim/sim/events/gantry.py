"""The gantry's band, as a load whose hook moves on a schedule."""

import math

import numpy as np

from rtsim.base.errors import UsageError
from rtsim.compiler.records import Table, pointer_to, table
from rtsim.kernels.fault_records import Band, Corner
from rtsim.kernels.world import NONE
from rtsim.scene.gantry import GantrySpec
from rtsim.scene.schedule import NEVER, ticks
from rtsim.sim.engine import Engine, write
from rtsim.sim.event_facts import corners_in
from rtsim.sim.layout.trees import TreeLayout

SAG = 0.1  # m; of the default band under the robot's weight on Earth
DAMPING_RATIO = 0.7
ABOVE_CENTER = 0.3  # m; the default point of attachment, from the robot's centre of mass


def _corners_of(spec: GantrySpec, dt: float) -> list[tuple[int, float]]:
    """Of the lift against the tick."""
    corners = [(0, spec.lift)]
    for move in spec.move:
        begin = max(ticks(move.time, dt), corners[-1][0])
        corners += [(begin, corners[-1][1]), (begin + max(ticks(move.duration, dt), 1), move.lift)]
    return [*corners, (NEVER, corners[-1][1])]


def _assign(records: Table, corners: list[tuple[int, float]]) -> None:
    records["tick"], records["lift"] = zip(*corners, strict=True)


class Gantry:
    def __init__(self, engine: Engine, tree: TreeLayout, spec: GantrySpec, band: Table, ordered: Table):
        """The robot must be in its starting pose. `band` is a table of one record, which this fills in."""
        self._engine, self._band, self._ordered = engine, band, ordered
        self._dt, mass = engine.dt, tree.model.mechanism.mass
        member = tree.members[spec.link or tree.model.mechanism.links[0].name]
        bodies = engine.arrays["bodies"][tree.first_body :][: len(tree.bodies)]
        rotation, origin = bodies[member.body]["rotation"][:, :3].T, bodies[member.body]["position"]
        if spec.position is None:
            above = bodies["mass"] @ bodies["center"] / mass + [0.0, 0.0, ABOVE_CENTER]
            point = rotation.T @ (above - origin)
        else:
            point = member.frame.place(np.array(spec.position))
        stiffness = spec.stiffness or 9.81 * mass / SAG
        damping = 2 * DAMPING_RATIO * math.sqrt(stiffness * mass) if spec.damping is None else spec.damping
        taut = spec.length - mass * engine.world["gravity"][2] / stiffness
        hook = engine.arrays["trees"][tree.index]["position"] + origin + rotation @ point + [0.0, 0.0, taut]
        self._release = NEVER if spec.release is None else ticks(spec.release, self._dt)
        self._corners = _corners_of(spec, self._dt)
        self._scheduled = table(Corner, len(self._corners))
        _assign(self._scheduled, self._corners)
        self.restore(None)

        fields = tree.place_fields(member.link.name) | {"point": point, "hook": hook, "length": spec.length}
        fields |= {"stiffness": stiffness, "damping": damping, "release": self._release}
        fields |= {"scheduled": pointer_to(self._scheduled), "ordered": pointer_to(ordered)}
        engine.layout.builder.fill(band[0], fields)

    def lift(self, tick: int) -> float | None:
        """None once the band is released."""
        if tick >= self._release:
            return None
        ends, lifts = zip(*(corners_in(self._ordered) or self._corners), strict=True)
        return float(np.interp(tick, ends, lifts))

    def move(self, lift: float, duration: float) -> None:
        """From the tick of the commit, in place of the scene's moves."""
        order = self._band["order"]
        writes = [write(order["tick"], max(ticks(duration, self._dt), 1)), write(order["lift"], lift)]
        # The release may come before the commit does, and then the stage ignores the order.
        if self._engine.commit(writes + self._engine.call_for_events) >= self._release:
            raise UsageError("the gantry's band has been released")

    def restore(self, corners: list[tuple[int, float]] | None) -> None:
        _assign(self._ordered, corners or [(NONE, 0.0)])


def hang_gantries(engine: Engine) -> tuple[dict[str, Gantry], Table]:
    """By robot; and the table of the corners of the moves that were ordered."""
    hung = [
        (tree, spec) for tree in engine.layout.trees if (spec := getattr(tree.model.spec, "gantry", None))
    ]
    bands, ordered = table(Band, len(hung)), table(Corner, len(hung), 3)
    engine.arrays["bands"], engine.world["faults"]["bands"] = bands, pointer_to(bands)
    gantries = {
        tree.model.spec.name: Gantry(engine, tree, spec, bands[index : index + 1], ordered[index])
        for index, (tree, spec) in enumerate(hung)
    }
    return gantries, ordered
