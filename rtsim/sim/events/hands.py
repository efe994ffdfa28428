"""The hands that are at work in a simulation, each in a numbered slot."""

import math
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from rtsim.base.errors import UsageError
from rtsim.compiler.records import Table, columns, pointer_to, table
from rtsim.interaction.packets import MAX_HANDS
from rtsim.kernels import hand_records as k
from rtsim.kernels.collision.records import Vertex
from rtsim.kernels.world import NONE
from rtsim.scene.schedule import ticks
from rtsim.sim.engine import Engine, Write, write
from rtsim.sim.layout.trees import TreeLayout

MIN_GYRATION = 0.01  # m
COASTING_SECONDS = 0.02  # how long a hand keeps its velocity without news
PLANES = 24

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Spring:
    """What is None follows from the mass that is held."""

    stiffness: float | None = None
    damping: float | None = None
    angular_stiffness: float | None = None
    angular_damping: float | None = None
    max_force: float | None = None


class HandSlot(NamedTuple):
    """Views, which each step renews."""

    goal: Table
    felt: Table


class Hands:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._coasting = max(ticks(COASTING_SECONDS, engine.dt), 1)
        self._planes, self._center = table(k.Plane, PLANES), table(Vertex, 1)  # all probes take turns
        self.records = engine.arrays["hands"] = table(k.SimulatedHand, MAX_HANDS)
        self.records["first_load"], engine.world["hands"] = NONE, pointer_to(self.records)
        self.goals, self.felt = np.zeros((MAX_HANDS, k.GOAL_SIZE)), np.zeros((MAX_HANDS, k.FELT_SIZE))
        self.slots: dict[int, HandSlot] = {}  # in the order of their loads

    def grab(self, slot: int, tree: TreeLayout, link: str, position: Vector | None, spring: Spring) -> None:
        """Where the link is, and what it weighs, count as they are on the tick of the commit."""
        member = tree.members[link]
        body, own = tree.first_body + member.body, tree.bodies[member.body].inertia
        if self._engine.arrays["bodies"]["last_dof"][body] == NONE:
            raise UsageError(f"the link {link!r} of {tree.model.spec.name!r} is fixed to the world")
        point = member.frame.place(member.link.inertia.center if position is None else np.array(position))
        # The mean over all axes through the point
        squared = (
            np.trace(own.moments) / 3 / (own.mass or math.inf) + np.sum((point - own.center) ** 2) * 2 / 3
        )
        fields = {"body": body, "link": member.index, "point": point, "frame": columns(member.frame.rotation)}
        fields |= {key: math.nan if value is None else value for key, value in asdict(spring).items()}
        self._start(slot, fields | {"gyration": max(math.sqrt(squared), MIN_GYRATION)}, math.nan)

    def probe(self, slot: int, position: Vector, radius: float, stiffness: float, max_force: float) -> None:
        if not self._engine.layout.trees:
            raise UsageError("the scene has no robot or object to touch")
        ball = {"rounding": radius, "rotation": columns(np.eye(3))}
        fields = {"is_probe": True, "ball": ball, "stiffness": stiffness, "max_force": max_force}
        self._start(slot, fields | {"body": NONE, "link": NONE}, (*position, 1.0, 0.0, 0.0, 0.0))

    def move(
        self,
        slot: int,
        position: Vector,
        orientation: tuple[float, ...] | None,
        velocity: Vector,
        spin: Vector,
    ) -> None:
        goal = self.slots[slot].goal
        speeds = (*velocity, *spin, self._coasting)
        writes = [write(goal[: k.TURN], position), write(goal[k.VELOCITY :], speeds)]
        if orientation is not None:
            if not (size := math.hypot(*orientation)) > 1e-6:
                raise UsageError("orientation cannot be zero; no rotation is [1, 0, 0, 0]")
            writes.append(write(goal[k.TURN : k.VELOCITY], [part / size for part in orientation]))
        self._engine.commit(writes)

    def release(self, slot: int) -> None:
        self._commit([], [each for each in self.slots if each != slot])

    def restore(self, state: list[Any]) -> list[Write]:
        """The caller commits them."""
        self._keep([slot for slot, *_ in state])
        return [each for hand in state for each in self._put(*hand)] + self._arrange(list(self.slots))

    def _start(self, slot: int, fields: dict[str, Any], pose: Any) -> None:
        goal, felt = np.zeros(k.GOAL_SIZE), np.zeros(k.FELT_SIZE)
        goal[: k.VELOCITY] = felt[k.POSITION :] = pose
        self._commit(self._put(slot, fields, goal, felt), list(dict.fromkeys([*self.slots, slot])))

    def _commit(self, writes: list[Write], slots: list[int]) -> None:
        self._engine.commit(writes + self._arrange(slots) + self._engine.call_for_events)
        self._keep(slots)

    def _keep(self, slots: list[int]) -> None:
        self.slots = {slot: HandSlot(self.goals[slot], self.felt[slot]) for slot in slots}

    def _put(self, slot: int, fields: dict[str, Any], goal: Any, felt: Any) -> list[Write]:
        if not 0 <= slot < MAX_HANDS:
            raise UsageError(f"the limit is {MAX_HANDS} hands at a time")
        tables = {"planes": self._planes, "goal": self.goals[slot], "felt": self.felt[slot]}
        fields = fields | {key: pointer_to(array) for key, array in tables.items()}
        fields["ball"] = fields.get("ball", {}) | {"vertices": pointer_to(self._center)}
        record = self._engine.write_record(self.records, slot, fields)
        return [record, write(self.goals[slot], goal), write(self.felt[slot], felt)]

    def _arrange(self, slots: list[int]) -> list[Write]:
        """Their loads come first among all, in this order."""
        firsts = {slot: index * k.LOADS_PER_HAND for index, slot in enumerate(slots)}
        column = self.records["first_load"]
        writes = [write(column[slot : slot + 1], firsts.get(slot, NONE)) for slot in range(MAX_HANDS)]
        return writes + self._engine.use_hands(bool(slots))
