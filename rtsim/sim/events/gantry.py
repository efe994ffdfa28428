"""The gantry's band, as a load whose hook moves on a schedule."""

import math
from typing import Any

import numpy as np

from rtsim.base.errors import UsageError
from rtsim.scene.gantry import GantrySpec
from rtsim.scene.schedule import NEVER, ticks
from rtsim.sim.engine import Engine
from rtsim.sim.layout.trees import TreeLayout

SAG = 0.1  # m; of the default band under the robot's weight on Earth
DAMPING_RATIO = 0.7
ABOVE_CENTER = 0.3  # m; the default point of attachment, from the robot's centre of mass


class Gantry:
    def __init__(self, engine: Engine, tree: TreeLayout, spec: GantrySpec) -> None:
        """The robot must be in its starting pose."""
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
        self._hook = (
            engine.arrays["trees"][tree.index]["position"] + origin + rotation @ point + [0.0, 0.0, taut]
        )
        self._fields = tree.place_fields(member.link.name) | {"point": point}
        self._fields |= {"length": spec.length, "stiffness": stiffness, "damping": damping}

        self._release = NEVER if spec.release is None else ticks(spec.release, self._dt)
        self._corners = [(0, spec.lift)]  # of the lift against the tick
        for move in spec.move:
            begin = max(ticks(move.time, self._dt), self._corners[-1][0])
            end = begin + max(ticks(move.duration, self._dt), 1)
            self._corners += [(begin, self._corners[-1][1]), (end, move.lift)]
        self._corners.append((NEVER, self._corners[-1][1]))
        self._scheduled = self._corners

    def lift(self, tick: int) -> float | None:
        """None once the band is released."""
        if tick >= self._release:
            return None
        begin, _, lift, speed = self._leg(tick)
        return lift + speed * (tick - begin) * self._dt

    def move(self, tick: int, lift: float, duration: float) -> None:
        """In place of the scene's moves."""
        if (now := self.lift(tick)) is None:
            raise UsageError("the gantry's band has been released")
        self._corners = [(tick, now), (tick + max(ticks(duration, self._dt), 1), lift), (NEVER, lift)]

    def state(self) -> list[tuple[int, float]] | None:
        return None if self._corners is self._scheduled else self._corners

    def restore(self, state: list[tuple[int, float]] | None) -> None:
        self._corners = self._scheduled if state is None else state

    def _leg(self, tick: int) -> tuple[int, int, float, float]:
        """Of the steady motion that holds this tick: its begin, its end, its first lift and its speed."""
        at = next(index for index, (corner, _) in enumerate(self._corners) if corner > tick)
        (begin, lift), (end, next_lift) = self._corners[at - 1 : at + 1]
        return begin, end, lift, (next_lift - lift) / ((end - begin) * self._dt)

    def load(self, tick: int) -> tuple[dict[str, Any] | None, int]:
        """The band's fields, unless it is released; and the tick until which they hold."""
        if tick >= self._release:
            return None, NEVER
        begin, end, lift, speed = self._leg(tick)
        motion = {"hook": self._hook + np.array([0.0, 0.0, lift]), "hook_speed": speed, "start": begin}
        return self._fields | motion, min(end, self._release)
