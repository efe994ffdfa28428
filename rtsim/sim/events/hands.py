"""The hands that are at work in a simulation, each in a numbered slot."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from rtsim.base.errors import UsageError
from rtsim.compiler.records import columns, pointer_to, table
from rtsim.kernels import hand_records as k
from rtsim.kernels.collision.records import Vertex
from rtsim.kernels.world import NONE
from rtsim.mechanism.transforms import quaternion_from_rotation
from rtsim.scene.schedule import ticks
from rtsim.sim.engine import Engine
from rtsim.sim.layout.trees import TreeLayout

STIFFNESS_PER_KG = 200.0  # N/m; what hangs from the spring on Earth sags by 5 cm
FORCE_PER_KG = 50.0  # N
MIN_MASS = 1e-3  # kg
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

    def fields(self, mass: float, gyration: float) -> dict[str, float]:
        """The damping is sqrt(2 m kp), and likewise for turning: 0.707 of the critical one."""
        stiffness = self.stiffness or STIFFNESS_PER_KG * mass
        angular = stiffness * gyration**2 if self.angular_stiffness is None else self.angular_stiffness
        defaults = {
            "stiffness": stiffness,
            "damping": math.sqrt(2 * mass * stiffness),
            "angular_stiffness": angular,
            "angular_damping": math.sqrt(2 * mass * gyration**2 * angular),
            "max_force": FORCE_PER_KG * mass,
        }
        return defaults | {key: value for key, value in asdict(self).items() if value is not None}


class HandSlot:
    def __init__(self, fields: dict[str, Any]) -> None:
        self.fields = fields  # plain values
        self.goal, self.felt = np.zeros(k.GOAL_SIZE), np.zeros(k.FELT_SIZE)

    def start_at(self, position: Any, orientation: Any) -> None:
        self.goal[: k.VELOCITY] = self.felt[k.POSITION :] = [*position, *orientation]


class Hands:
    """After `grab`, `probe` or `release`, the loads must be set again."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._coasting = max(ticks(COASTING_SECONDS, engine.dt), 1)
        self._planes, self._center = table(k.Plane, PLANES), table(Vertex, 1)  # all probes take turns
        self.slots: dict[int, HandSlot] = {}

    def grab(self, slot: int, tree: TreeLayout, link: str, position: Vector | None, spring: Spring) -> None:
        arrays, member = self._engine.arrays, tree.members[link]
        bodies = arrays["bodies"][tree.first_body :][: len(tree.bodies)]
        body, own = bodies[member.body], tree.bodies[member.body].inertia
        if body["last_dof"] == NONE:
            raise UsageError(f"the link {link!r} of {tree.model.spec.name!r} is fixed to the world")
        point = member.frame.place(member.link.inertia.center if position is None else np.array(position))
        mass = max(float(bodies["mass"][bodies["last_dof"] != NONE].sum()), MIN_MASS)
        # The mean over all axes through the point
        squared = (
            np.trace(own.moments) / 3 / (own.mass or math.inf) + np.sum((point - own.center) ** 2) * 2 / 3
        )
        fields = {"body": tree.first_body + member.body, "link": member.index, "point": point.tolist()}
        fields |= {"frame": columns(member.frame.rotation).tolist()}
        hand = self.slots[slot] = HandSlot(
            fields | spring.fields(mass, max(math.sqrt(squared), MIN_GYRATION))
        )
        rotation, origin = (
            body["rotation"][:, :3].T,
            arrays["trees"][tree.index]["position"] + body["position"],
        )
        hand.start_at(origin + rotation @ point, quaternion_from_rotation(rotation @ member.frame.rotation))
        self._lay_out()

    def probe(self, slot: int, position: Vector, radius: float, stiffness: float, max_force: float) -> None:
        if not self._engine.layout.trees:
            raise UsageError("the scene has no robot or object to touch")
        ball = {"rounding": radius, "rotation": columns(np.eye(3)).tolist()}
        fields = {"is_probe": True, "ball": ball, "stiffness": stiffness, "max_force": max_force}
        hand = self.slots[slot] = HandSlot(fields | {"body": NONE, "link": NONE})
        hand.start_at(position, (1.0, 0.0, 0.0, 0.0))
        self._lay_out()

    def move(
        self,
        slot: int,
        position: Vector,
        orientation: tuple[float, ...] | None,
        velocity: Vector,
        spin: Vector,
    ) -> None:
        goal = self.slots[slot].goal
        if orientation is None:
            w, x, y, z = goal[k.TURN : k.VELOCITY].tolist()
            size = 1.0
        elif (size := math.hypot(*orientation)) > 1e-6:
            w, x, y, z = orientation
        else:
            raise UsageError("orientation cannot be zero; no rotation is [1, 0, 0, 0]")
        goal[:] = (*position, w / size, x / size, y / size, z / size, *velocity, *spin, self._coasting)

    def release(self, slot: int) -> None:
        del self.slots[slot]
        self._lay_out()

    def loads(self) -> list[dict[str, Any]]:
        """They come first among the loads, and the kernels fill them in."""
        places = [{key: hand.fields[key] for key in ("body", "link")} for hand in self.slots.values()]
        return [place for place in places for _ in range(k.LOADS_PER_HAND)]

    def _lay_out(self) -> None:
        entries = [
            hand.fields
            | {"first_load": index * k.LOADS_PER_HAND, "planes": pointer_to(self._planes)}
            | {"goal": pointer_to(hand.goal), "felt": pointer_to(hand.felt)}
            | {"ball": hand.fields.get("ball", {}) | {"vertices": pointer_to(self._center)}}
            for index, hand in enumerate(self.slots.values())
        ]
        self._engine.replace_table("hands", k.SimulatedHand, entries)
        self._engine.use_hands(bool(entries))

    def state(self) -> list[Any]:
        return [
            [slot, hand.fields, hand.goal.tolist(), hand.felt.tolist()] for slot, hand in self.slots.items()
        ]

    def restore(self, state: list[Any]) -> None:
        self.slots = {}
        for slot, fields, goal, felt in state:
            hand = self.slots[slot] = HandSlot(fields)
            hand.goal[:], hand.felt[:] = goal, felt
        self._lay_out()
