"""The effect of a fault, in the terms of the kernels' records."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, assert_never

import numpy as np

from rtsim.compiler.records import Table, pointer_to, table
from rtsim.kernels import fault_records as k
from rtsim.kernels.collision.records import GROUND_SURFACE
from rtsim.kernels.devices import OFFSET, SPIKE, STUCK
from rtsim.scene.faults.effects import (
    JointLock,
    MotorStrength,
    PhysicalEffect,
    PointMass,
    SensorError,
    SurfaceFriction,
    Wrench,
)
from rtsim.scene.schedule import stream
from rtsim.sim.engine import Engine
from rtsim.sim.layout.trees import inertia_fields

_CORRUPTIONS = {"stuck": STUCK, "offset": OFFSET, "spike": SPIKE}
_NOTHING = np.zeros(0)


def _targets(indices: Sequence[int], values: float | Sequence[float] = 0.0) -> Table:
    targets = table(k.Target, len(indices))
    targets["index"], targets["value"] = indices, values
    return targets


class LaidOut(NamedTuple):
    """An effect's record, with the tables that it points at."""

    record: Table
    targets: Table
    carriers: Table

    @property
    def readings(self) -> int:
        return len(self.targets) if self.record["kind"][0] == k.READING else 0


class Effects:
    def __init__(self, engine: Engine, seed: int) -> None:
        self._engine, self._seed = engine, seed
        self._trees = {tree.model.spec.name: tree for tree in engine.layout.trees}

    def lay_out(self, effect: PhysicalEffect, number: int) -> LaidOut:
        """Of the fault with this number. A push's force is left to each window."""
        fields = self._fields(effect, number)
        tables = {key: fields.get(key, _NOTHING) for key in ("targets", "carriers")}
        fields |= {key: pointer_to(array) for key, array in tables.items()}
        return LaidOut(self._engine.layout.builder.table_of(k.Effect, [fields]), **tables)

    def _fields(self, effect: PhysicalEffect, number: int) -> dict[str, Any]:
        match effect:
            case Wrench():
                place = self._trees[effect.model].place_fields(effect.link)
                return {"kind": k.PUSH, **place, "point": self._point(effect), "torque": effect.torque}
            case PointMass():
                payload = {"point": self._point(effect), "mass": effect.mass}
                return {"kind": k.PAYLOAD, **payload, "carriers": self._carriers(effect)}
            case SurfaceFriction():
                which = [GROUND_SURFACE] if effect.model is None else self._trees[effect.model].surfaces
                kinetic = math.inf if effect.kinetic is None else effect.kinetic
                return {"kind": k.SURFACE, "targets": _targets(which, effect.static), "kinetic": kinetic}
            case MotorStrength():
                joints = self._joints(effect.robot, effect.joints)
                return {"kind": k.STRENGTH, "targets": _targets(joints, effect.share)}
            case JointLock():
                return {"kind": k.LOCK, "targets": _targets(self._joints(effect.robot, effect.joints))}
            case SensorError():
                indices = self._readings_of(effect)
                targets = _targets(indices, effect.value)
                if effect.how == "spike":
                    targets["stream"] = [stream(self._seed, number, index) for index in indices]
                corruption = {"corruption": _CORRUPTIONS[effect.how], "chance": effect.chance}
                return {"kind": k.READING, "targets": targets, **corruption}
            case _:
                assert_never(effect)

    def _readings_of(self, error: SensorError) -> list[int]:
        """Their indices in the table of measured values."""
        tree, devices = self._trees[error.robot], self._engine.layout.devices
        places = (devices.readings_of(tree, error.sensor_kind, name, error.channel) for name in error.sensors)
        return [index for indices in places for index in indices]

    def _joints(self, robot: str, names: Sequence[str]) -> list[int]:
        return [self._trees[robot].joints[name] for name in names]

    def _point(self, effect: Wrench | PointMass) -> Any:
        member = self._trees[effect.model].members[effect.link]
        return member.frame.place(
            member.link.inertia.center if effect.position is None else np.array(effect.position)
        )

    def _carriers(self, payload: PointMass) -> Table:
        tree = self._trees[payload.model]
        member = tree.members[payload.link]
        body = {"index": tree.first_body + member.body} | inertia_fields(tree.bodies[member.body].inertia)
        sensors = [
            {"is_sensor": True, "index": sensor} | inertia_fields(bare)
            for sensor, (holder, bare) in tree.sensed_parts.items()
            if holder.body == member.body and holder.index <= member.index < holder.end
        ]
        return self._engine.layout.builder.table_of(k.Carrier, [body, *sensors])
