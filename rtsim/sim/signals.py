"""The signals of a simulation: true values, apart from those of sensors."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from rtsim.base.values import ORIGIN, Vector
from rtsim.compiler.loading import announcing_compilation, stage_address
from rtsim.compiler.records import Table, columns, numba_type, pointer_to
from rtsim.kernels import observers
from rtsim.kernels.relations import Relation
from rtsim.kernels.world import NONE
from rtsim.scene.models import Scene
from rtsim.scene.signals import ANGLES, OF_REAL_ROBOTS, ROOT_VECTORS, Signal, select_signals
from rtsim.sim.engine import Engine
from rtsim.sim.model import Model
from rtsim.tick.checks.judge import Checks
from rtsim.tick.checks.probes import Probe, angle, from_sensor, number, part_of
from rtsim.tick.mirror import fill


def checks_of(scene: Scene, engine: Engine, models: Mapping[str, Model]) -> Checks | None:
    """None for a scene without checks, which then cost nothing."""
    if not scene.spec.check:
        return None
    selections, builder = select_signals(scene), engine.layout.builder
    checks = Checks(selections, engine.dt)
    signals = [signal for selection in selections for signal in selection.signals]
    wanted = dict.fromkeys(_whole(each) for each in signals if _is_observed(each))
    pairs = dict.fromkeys(_pair(each) for each in signals if each.frame is not None)
    records = builder.table_of(observers.Observer, [_observer(engine, models, each) for each in wanted])
    relations = builder.table_of(Relation, [_relation(engine, models, each) for each in pairs])
    checks.connect(partial(_probe, engine, models, dict(zip(wanted, records["value"], strict=True))))
    checks.connect(partial(_relative, {pair: relations[index:] for index, pair in enumerate(pairs)}))
    if wanted or pairs:
        tables = {"worlds": engine.worlds, "observers": records, "relations": relations}
        watched = builder.table_of(
            observers.Observers, [{key: pointer_to(each) for key, each in tables.items()}]
        )
        checks.sources += records, relations, watched
        with announcing_compilation(engine.on_compile):
            stage = stage_address(observers.observe, numba_type(observers.Observers))
        fill(checks.record, observe=stage, observers=watched.ctypes.data)
    return checks


def _is_observed(signal: Signal) -> bool:
    is_of_contacts = not signal.group and signal.quantity == "contacts"
    return signal.frame is None and (signal.group == "link" or is_of_contacts)


def _pair(signal: Signal) -> Signal:
    """What is left names its two frames."""
    return signal._replace(quantity="", part="")


def _relation(engine: Engine, models: Mapping[str, Model], pair: Signal) -> dict[str, Any]:
    def mount(owner: str, link: str, point: Vector) -> dict[str, Any]:
        if not owner:
            return {"body": NONE, "origin": point, "rotation": columns(np.eye(3))}
        tree = engine.layout.trees[models[owner]._index]
        member = tree.members[link or tree.model.mechanism.links[0].name]
        pose = {"origin": member.frame.position, "rotation": columns(member.frame.rotation)}
        return {"body": tree.first_body + member.body, **pose}

    assert pair.frame is not None
    return {"subject": mount(pair.owner, pair.item, ORIGIN), "reference": mount(*pair.frame[1:])}


def _relative(relations: Mapping[Signal, Table], signal: Signal) -> Probe | None:
    if signal.frame is None:
        return None
    values = relations[_pair(signal)][signal.quantity]
    return number(values, 0) if values.ndim == 1 else part_of(values[0], signal.part)


def _whole(signal: Signal) -> Signal:
    return signal._replace(part="")


def _observer(engine: Engine, models: Mapping[str, Model], signal: Signal) -> dict[str, Any]:
    tree = engine.layout.trees[models[signal.owner]._index]
    if signal.group != "link":
        return {
            "quantity": observers.CONTACTS,
            "body": tree.first_body,
            "end_body": tree.first_body + len(tree.bodies),
        }
    member = tree.members[signal.item]
    quantity = observers.POSITION if signal.quantity == "position" else observers.FORCE
    body = tree.first_body + member.body
    return {"quantity": quantity, "body": body, "link": member.index, "origin": member.frame.position}


def _probe(
    engine: Engine, models: Mapping[str, Model], observed: Mapping[Signal, Table], signal: Signal
) -> Probe | None:
    if signal.is_timing or signal.frame is not None or signal.group in OF_REAL_ROBOTS:
        return None
    model = models[signal.owner]
    arrays, tree = engine.arrays, engine.layout.trees[model._index]
    if _is_observed(signal):
        return part_of(observed[_whole(signal)], signal.part if signal.group else "x")
    if probe := from_sensor(model._sensors, model._readings, signal):
        return probe
    if signal.group == "temperature":
        return number(arrays["motors"]["temperature"], tree.joints[signal.item])
    if signal.group in ("q", "dq", "tau"):
        return number(arrays[signal.group], tree.joints[signal.item])
    root = arrays["trees"][tree.index :]
    if signal.quantity in ANGLES:
        return angle(root["quaternion_w"], root["quaternion_v"], signal.quantity)
    assert signal.quantity in ROOT_VECTORS
    return part_of(root[signal.quantity][0], signal.part)
