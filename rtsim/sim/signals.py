"""The signals of a simulation: true values, apart from those of sensors."""

from collections.abc import Mapping
from functools import partial

from rtsim.scene.models import Scene
from rtsim.scene.signals import ANGLES, ROOT_VECTORS, Signal, select_signals
from rtsim.sim.engine import Engine
from rtsim.sim.layout.trees import TreeLayout
from rtsim.sim.model import Model
from rtsim.tick.checks.judge import Checks
from rtsim.tick.checks.readers import (
    Read,
    ReadSeveral,
    angle,
    from_sensor,
    number,
    part_of,
    part_of_stored,
    view,
)

_NO_FORCE = (0.0, 0.0, 0.0)


def checks_of(scene: Scene, engine: Engine, models: Mapping[str, Model]) -> Checks | None:
    """None for a scene without checks, which then cost nothing."""
    if not scene.spec.check:
        return None
    checks = Checks(select_signals(scene), engine.dt)
    checks.connect(partial(_reader, engine, models, _Manifolds(engine)))
    return checks


def _reader(
    engine: Engine, models: Mapping[str, Model], manifolds: "_Manifolds", signal: Signal
) -> Read | None:
    if signal.is_timing:
        return None
    model = models[signal.owner]
    arrays, tree = engine.arrays, engine.layout.trees[model._index]
    if read := from_sensor(model._sensors, model._readings, signal):
        return read
    if signal.group == "temperature":
        return number(arrays["motors"]["temperature"], tree.joints[signal.item])
    if signal.group in ("q", "dq", "tau"):
        return number(arrays[signal.group], tree.joints[signal.item])
    if signal.group == "link":
        if signal.quantity == "position":
            return part_of(_link_position(engine, tree, signal.item), signal.part)
        member = tree.members[signal.item]
        return part_of(partial(manifolds.force_on, tree.first_body + member.body, member.index), signal.part)
    if signal.quantity in ROOT_VECTORS:
        return part_of_stored(arrays["trees"][signal.quantity][tree.index], signal.part)
    if signal.quantity in ANGLES:
        w = number(arrays["trees"]["quaternion_w"], tree.index)
        rest = view(arrays["trees"]["quaternion_v"][tree.index]).tolist
        return angle(lambda: (w(), *rest()), signal.quantity)
    return partial(manifolds.count_on, range(tree.first_body, tree.first_body + len(tree.bodies)))


def _link_position(engine: Engine, tree: TreeLayout, link: str) -> ReadSeveral:
    member, bodies = tree.members[link], engine.arrays["bodies"]
    root = view(engine.arrays["trees"]["position"][tree.index]).tolist
    origin = view(bodies["position"][tree.first_body + member.body]).tolist
    axes = view(bodies["rotation"][tree.first_body + member.body]).tolist
    a, b, c = member.frame.position.tolist()
    return lambda: [
        far + near + a * x + b * y + c * z
        for far, near, x, y, z in zip(root(), origin(), *axes(), strict=False)  # the axes are padded
    ]


class _Manifolds:
    """Those of the last step."""

    def __init__(self, engine: Engine) -> None:
        manifolds, points = engine.arrays["manifold_store"], engine.arrays["point_store"]
        self._tick = number(engine.worlds["tick"], 0)
        self._count = number(engine.worlds["collider"]["manifold_count"], 0)
        self._pairs = [(view(row["body"]), view(row["other"])) for row in manifolds]
        self._first, self._end, self._frame, self._force = (
            view(manifolds[key]) for key in ("first_point", "end_point", "frame", "force")
        )
        self._links = view(points["link"]), view(points["other_link"])
        self._impulse = view(points["impulse"])
        self._rate = 1 / engine.dt

    def count_on(self, bodies: range) -> float:
        row, force, count = ~int(self._tick()) & 1, self._force, 0
        own, others = self._pairs[row]
        for t in range(int(self._count())):
            if own[t] in bodies or others[t] in bodies:
                count += bool(force[row, t, 2] or force[row, t, 0] or force[row, t, 1])
        return count

    def force_on(self, body: int, link: int) -> tuple[float, float, float]:
        row, total = ~int(self._tick()) & 1, _NO_FORCE
        own, others = self._pairs[row]
        for t in range(int(self._count())):
            if own[t] == body:
                total = self._add(total, row, t, 0, link)
            elif others[t] == body:
                total = self._add(total, row, t, 1, link)
        return total

    def _add(
        self, total: tuple[float, float, float], row: int, t: int, side: int, link: int
    ) -> tuple[float, float, float]:
        links, impulse, frame = self._links[side], self._impulse, self._frame
        a = b = c = 0.0
        for p in range(self._first[row, t], self._end[row, t]):
            if links[row, p] == link and (pressing := impulse[row, p, 2]) > 0:
                a, b, c = a + impulse[row, p, 0], b + impulse[row, p, 1], c + pressing
        scale = -self._rate if side else self._rate
        x, y, z = (
            total[i] + scale * (a * frame[row, t, 0, i] + b * frame[row, t, 1, i] + c * frame[row, t, 2, i])
            for i in range(3)
        )
        return x, y, z
