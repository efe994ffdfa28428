"""From the options of `rtsim margin` to what it searches."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from rtsim.base.errors import UsageError
from rtsim.base.names import no_such, some
from rtsim.scene.contact_models import CONTACT_MODELS
from rtsim.scene.models import Scene, SceneModel
from rtsim.workflows.batch.axes import parse_axes
from rtsim.workflows.batch.runner import Batch
from rtsim.workflows.batch.values import Range
from rtsim.workflows.batch.variants import Changes
from rtsim.workflows.margin import stresses
from rtsim.workflows.margin.stresses import Stress


@dataclass(frozen=True)
class MarginPlan:
    changes: Changes  # of every run
    contacts: list[str]
    stresses: list[Stress]
    surviving: str  # what that means here


def plan_margins(
    batch: Batch,
    sets: Sequence[str],
    searches: Sequence[str],
    contacts: Sequence[str],
    robot: str | None,
    link: str | None,
) -> MarginPlan:
    """Raise for a search that could not be made, before any run."""
    changes: Changes = {}
    for key, values in parse_axes(sets, batch.variants).items():
        if isinstance(values, Range) or len(values) != 1:
            raise UsageError(f"--set {key}: margin takes one value for a key; `rtsim sweep` takes several")
        changes[key] = values[0]
    if "contact" in changes:
        raise UsageError("choose the contact models with --contact")
    batch.check([changes])
    scene, duration = batch.variants.load(changes), batch.options.duration
    assert duration is not None
    chosen = _stresses(scene, _words(searches), _robot(scene, robot), link, duration)

    if not scene.spec.robots and not scene.spec.check:
        raise UsageError("the scene has neither a robot nor a [[check]], so nothing could fail")
    surviving = f"Surviving is a run of {duration:g} s that passes: no fall, watchdog trip or breached limit"
    if scene.spec.check:
        surviving += f", and the scene's checks: {some(check.title for check in scene.spec.check)}."
    else:
        surviving += ". The scene has no checks, so nothing judges whether the robot does its job."
    models = list(dict.fromkeys(_words(contacts))) or (
        list(CONTACT_MODELS) if batch.lockstep else [scene.spec.contact]
    )
    for name in models:
        if name not in CONTACT_MODELS:
            raise UsageError(f"--contact: {no_such('contact model', name, CONTACT_MODELS)}")
    harshest = [trial for stress in chosen for trial in stress.trials(stress.limit).values()]
    for trial in harshest:  # without the warnings, which are of what the search does on purpose
        batch.check([changes | trial], warns=False)
    batch.check([changes | {"contact": name} for name in models])
    return MarginPlan(changes, models, chosen, surviving)


def _words(options: Sequence[str]) -> list[str]:
    return [word.strip() for option in options for word in option.split(",")]


def _robot(scene: Scene, name: str | None) -> SceneModel | None:
    robots = {model.spec.name: model for model in scene.models[: len(scene.spec.robots)]}
    if name is not None and name not in robots:
        raise UsageError(f"--robot: {no_such('robot', name, robots)}")
    if name is None and len(robots) > 1:
        raise UsageError(f"choose one of {some(robots)} with --robot")
    return next(iter(robots.values()), None) if name is None else robots[name]


def _stresses(
    scene: Scene, words: Sequence[str], robot: SceneModel | None, link: str | None, duration: float
) -> list[Stress]:
    makers: dict[str, Callable[[], Stress]] = {}
    if robot is not None:
        if link is not None and link not in (links := [each.name for each in robot.mechanism.links]):
            raise UsageError(f"--link: {no_such('link', link, links)}")
        makers = {
            "delay": lambda: stresses.delay(scene, robot),
            "loss": lambda: stresses.loss(scene, robot),
            "push": lambda: stresses.push(scene, robot, link, duration / 2),
            "payload": lambda: stresses.payload(scene, robot, link),
        }
    makers["friction"] = lambda: stresses.friction(scene)
    chosen = {}
    for word in words or makers:
        name, equals, limit = (part.strip() for part in word.partition("="))
        if name not in stresses.NAMES:
            raise UsageError(f"--search: {no_such('quantity', name, stresses.NAMES)}")
        if name not in makers:
            raise UsageError(f"--search {name} needs a robot, and the scene has none")
        stress = makers[name]()
        try:
            stress = replace(stress, limit=float(limit)) if equals else stress
        except ValueError:
            raise UsageError(f"--search {word}: the limit must be a number, in SI units") from None
        if not 0 < stress.sign * (stress.limit - stress.base) < math.inf:
            raise UsageError(
                f"--search {name}: the limit of {stress.limit:g} is no harsher than the scene's own "
                f"{stress.base:g}; give another as {name}=LIMIT, or search only for the others"
            )
        chosen[name] = stress
    return list(chosen.values())
