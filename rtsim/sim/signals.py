"""The signals of a simulation: true values, apart from those of sensors."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from rtsim.compiler.loading import announcing_compilation, stage_address
from rtsim.compiler.records import Table, numba_type, pointer_to
from rtsim.kernels import observers
from rtsim.scene.models import Scene
from rtsim.scene.signals import ANGLES, ROOT_VECTORS, Signal, select_signals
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
    wanted = dict.fromkeys(
        _whole(each) for chosen in selections for each in chosen.signals if _is_observed(each)
    )
    records = builder.table_of(observers.Observer, [_observer(engine, models, each) for each in wanted])
    checks.connect(partial(_probe, engine, models, dict(zip(wanted, records["value"], strict=True))))
    if wanted:
        fields = {"worlds": pointer_to(engine.worlds), "observers": pointer_to(records)}
        checks.sources += [records, watched := builder.table_of(observers.Observers, [fields])]
        with announcing_compilation(engine.on_compile):
            stage = stage_address(observers.observe, numba_type(observers.Observers))
        fill(checks.record, observe=stage, observers=watched.ctypes.data)
    return checks


def _is_observed(signal: Signal) -> bool:
    return signal.group == "link" or (not signal.group and signal.quantity == "contacts")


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
    if signal.is_timing:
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
