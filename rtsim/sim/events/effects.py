"""Carrying out the effects of the active faults on the kernels' records.

Each kind of record is set afresh from the scene's own values and all the effects on it, so faults may overlap
and end in any order.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, assert_never

import numpy as np

from rtsim.kernels.collision.records import GROUND_SURFACE, NONE
from rtsim.kernels.devices import OFFSET, SPIKE, STUCK, Corruption, Load
from rtsim.mechanism.tree import Inertia, combined
from rtsim.scene.faults.effects import (
    JointLock,
    MotorStrength,
    PhysicalEffect,
    PointMass,
    SensorError,
    SurfaceFriction,
    Wrench,
)
from rtsim.scene.faults.physical import PhysicalFault
from rtsim.scene.schedule import Schedule, stream
from rtsim.sim.engine import Engine
from rtsim.sim.layout.trees import TreeLayout, inertia_fields

LOCKED_FRICTION = 1e6  # N·m or N
_CORRUPTIONS = {"stuck": STUCK, "offset": OFFSET, "spike": SPIKE}

E = TypeVar("E", bound=PhysicalEffect)


@dataclass
class Scheduled:
    fault: PhysicalFault
    schedule: Schedule
    active_window: int = NONE
    stuck_at: list[float] = field(default_factory=list)

    @property
    def effect(self) -> PhysicalEffect:
        return self.fault.effect(self.schedule)


def _of_type(kind: type[E], active: Sequence[Scheduled]) -> Iterator[E]:
    return (effect for each in active if isinstance(effect := each.effect, kind))


class Effects:
    def __init__(self, engine: Engine, seed: int) -> None:
        self._engine, self._arrays, self._seed = engine, engine.arrays, seed
        self._trees = {tree.model.spec.name: tree for tree in engine.layout.trees}
        self._surfaces = self._arrays["surfaces"].copy()
        self._friction = self._arrays["joints"]["friction"].copy()
        self._laden: set[tuple[str, int]] = set()  # every body that has had a payload

    def update(self, changed: Sequence[PhysicalEffect] | None, active: Sequence[Scheduled]) -> None:
        """Set the records that the effects which began or ended act on; with None, all. Not the loads."""
        setters: list[Callable[[Sequence[Scheduled]], None]] = []
        if changed is None:
            setters += self._set_masses, self._set_surfaces, self._set_motors, self._set_sensors
        for effect in changed or ():
            match effect:
                case PointMass():
                    setters.append(self._set_masses)
                case SurfaceFriction():
                    setters.append(self._set_surfaces)
                case MotorStrength() | JointLock():
                    setters.append(self._set_motors)
                case SensorError():
                    setters.append(self._set_sensors)
                case Wrench():
                    pass  # the loads are set on every event, since hands and the gantry share their table
                case _:
                    assert_never(effect)
        for setter in dict.fromkeys(setters):
            setter(active)
        if changed is not None and self._set_masses in setters:
            self._engine.masses_changed()

    def readings_of(self, error: SensorError) -> list[int]:
        """Their indices in the table of measured values."""
        tree, devices = self._trees[error.robot], self._engine.layout.devices
        places = (devices.readings_of(tree, error.sensor_kind, name, error.channel) for name in error.sensors)
        return [index for indices in places for index in indices]

    def set_loads(self, active: Sequence[Scheduled], others: list[dict[str, Any]]) -> None:
        """`others` are the fields of the loads that no fault causes, which come first."""
        pushes = [
            self._trees[push.model].place_fields(push.link)
            | {"point": self._point(push), "force": push.force, "torque": push.torque}
            for push in _of_type(Wrench, active)
        ]
        self._engine.replace_table("loads", Load, others + pushes)

    def _joints(self, robot: str, names: Sequence[str]) -> list[int]:
        return [self._trees[robot].joints[name] for name in names]

    def _point(self, effect: Wrench | PointMass) -> Any:
        member = self._trees[effect.model].members[effect.link]
        return member.frame.place(
            member.link.inertia.center if effect.position is None else np.array(effect.position)
        )

    def _set_masses(self, active: Sequence[Scheduled]) -> None:
        added: list[tuple[TreeLayout, str, Inertia]] = []
        for payload in _of_type(PointMass, active):
            tree = self._trees[payload.model]
            added.append((tree, payload.link, Inertia(payload.mass, self._point(payload))))
            self._laden.add((payload.model, tree.members[payload.link].body))
        for name, index in self._laden:
            tree = self._trees[name]
            own = [(tree.members[link], mass) for owner, link, mass in added if owner is tree]
            own = [(member, mass) for member, mass in own if member.body == index]
            self._weigh(
                "bodies", tree.first_body + index, tree.bodies[index].inertia, [mass for _, mass in own]
            )
            for sensor, (holder, bare) in tree.sensed_parts.items():
                if holder.body == index:
                    carried = [mass for member, mass in own if holder.index <= member.index < holder.end]
                    self._weigh("force_sensors", sensor, bare, carried)

    def _weigh(self, table: str, index: int, bare: Inertia, payloads: list[Inertia]) -> None:
        for name, value in inertia_fields(combined([bare, *payloads]) if payloads else bare).items():
            self._arrays[table][index][name] = value

    def _set_surfaces(self, active: Sequence[Scheduled]) -> None:
        surfaces = self._arrays["surfaces"]
        surfaces[:] = self._surfaces
        for change in _of_type(SurfaceFriction, active):
            which = [GROUND_SURFACE] if change.model is None else self._trees[change.model].surfaces
            surfaces["static"][which] = change.static
            surfaces["kinetic"][which] = math.inf if change.kinetic is None else change.kinetic
            surfaces["material"][which] = NONE  # or a pair of materials would hide the change

    def _set_motors(self, active: Sequence[Scheduled]) -> None:
        strength, friction = self._arrays["motors"]["strength"], self._arrays["joints"]["friction"]
        strength[:], friction[:] = 1.0, self._friction
        for lock in _of_type(JointLock, active):
            friction[self._joints(lock.robot, lock.joints)] = LOCKED_FRICTION
        for change in _of_type(MotorStrength, active):
            strength[self._joints(change.robot, change.joints)] *= change.share
        self._engine.joint_friction_changed()

    def _set_sensors(self, active: Sequence[Scheduled]) -> None:
        corruptions = []
        for each in active:
            if not isinstance(error := each.effect, SensorError):
                continue
            indices = self.readings_of(error)
            values = np.broadcast_to(each.stuck_at if error.how == "stuck" else error.value, len(indices))
            fields = {"kind": _CORRUPTIONS[error.how], "chance": error.chance}
            for index, value in zip(indices, values, strict=True):
                own_stream = stream(self._seed, each.schedule.index, index)
                corruptions.append(fields | {"index": index, "value": value, "stream": own_stream})
        corruptions.sort(key=lambda fields: fields["kind"] == STUCK)  # what sticks has the last word
        self._engine.replace_table("corruptions", Corruption, corruptions)
