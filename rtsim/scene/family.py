"""A robot's `family`: the kind of real robot that it stands for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from msgspec import structs

from rtsim.base.errors import UsageError
from rtsim.base.families import MIN_CYCLES_IN_WATCHDOG, Family, family_of
from rtsim.scene.models import SceneModel
from rtsim.scene.remote import RemoteSpec, listed
from rtsim.scene.schema import RobotSpec


def with_family(model: SceneModel, table: Mapping[str, Any]) -> SceneModel:
    """With its family's gains, gravity compensation and remote. `table` has the keys that were given."""
    spec, place, mechanism = model.spec, model.place, model.mechanism
    assert isinstance(spec, RobotSpec)
    if spec.family is None:
        if spec.cycle is not None:
            raise (place / "cycle").error("it goes with `family`; the scene's own rate is `dt`")
        return model
    try:
        family = family_of(spec.family)
    except UsageError as error:
        raise (place / "family").error(str(error)) from None
    if family.compensates_gravity:
        if mechanism.floats:
            raise (place / "family").error(
                f"a {spec.family} carries its own weight, so its base must be fixed"
            )
        mechanism = replace(mechanism, links=tuple(replace(link, gravcomp=1.0) for link in mechanism.links))
    model = replace(model, family=family, mechanism=mechanism)
    if (cycle := cycle_of(model)) and spec.watchdog < MIN_CYCLES_IN_WATCHDOG * cycle:
        raise (place / "watchdog").error(
            f"it must be at least {MIN_CYCLES_IN_WATCHDOG} of the robot's cycles of {cycle:g} s"
        )
    if family.axes or family.buttons:
        remote = _remote(model, family, spec.remote or RemoteSpec(), table.get("remote", {}))
        model = replace(model, spec=structs.replace(spec, remote=remote))
    return model


def _remote(model: SceneModel, family: Family, remote: RemoteSpec, given: Mapping[str, Any]) -> RemoteSpec:
    """The real one, with the scene's events."""
    place = model.place / "remote"
    for key, kind in (("axes", "axis"), ("buttons", "button")):
        (place / key).require_known(kind, given.get(key, ()), getattr(family, key))
    for job, chord in (("stop", family.stop_buttons), ("rearm", family.rearm_buttons)):
        if job in given and set(listed(given[job])) != set(chord):
            raise (place / job).error(f"on the real robot it is {' with '.join(chord) or 'no button'}")
    return RemoteSpec(
        axes=list(family.axes),
        buttons=list(family.buttons),
        stop=list(family.stop_buttons),
        rearm=list(family.rearm_buttons),
        event=remote.event,
    )


def cycle_of(model: SceneModel) -> float | None:
    """In seconds, if it is known."""
    given: float | None = getattr(model.spec, "cycle", None)
    return given or (model.family.dt if model.family else None)


def fitting_dt(dt: float, models: Sequence[SceneModel], *, is_given: bool) -> float:
    """The scene's, which must divide each cycle. One that is only a default is shortened until it does."""
    cycles = [(model, cycle) for model in models if (cycle := cycle_of(model))]
    if cycles and not is_given:
        shortest = min(cycle for _, cycle in cycles)
        if not math.isclose(shortest / dt, round(shortest / dt)):
            dt = shortest / math.ceil(shortest / dt)
    for model, cycle in cycles:
        if not math.isclose(cycle / dt, round(cycle / dt), rel_tol=1e-6):
            raise (model.place / "family").error(f"its cycle of {cycle:g} s is no multiple of dt, {dt:g} s")
    return dt
