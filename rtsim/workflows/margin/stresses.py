"""What `rtsim margin` makes worse, as changes to a scene."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rtsim.scene.faults.kinds import FaultSpec
from rtsim.scene.faults.physical import FrictionChange
from rtsim.scene.models import Scene, SceneModel
from rtsim.scene.schema import Coefficients, RobotSpec
from rtsim.workflows.batch.variants import Changes

NAMES = ("delay", "loss", "push", "payload", "friction")
PUSH_SECONDS = 0.1
_PUSH_PER_KILOGRAM = 3.0 / PUSH_SECONDS  # enough to add 3 m/s
_DIRECTIONS = {"+x": (1, 0), "-x": (-1, 0), "+y": (0, 1), "-y": (0, -1)}
_DOUBLING = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1.0)
_HALVING = (1 / 4, 1 / 2, 3 / 4, 7 / 8, 15 / 16, 1.0)
_EVEN = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1.0)


@dataclass(frozen=True)
class Stress:
    """One quantity that a search makes harsher."""

    name: str
    unit: str
    meaning: str
    base: float  # the scene's own value
    limit: float  # the harshest that is tried
    trials: Callable[[float], dict[str, Changes]]  # by label; a value is survived if all of them are
    rungs: Sequence[float] = _DOUBLING  # shares of the way from the base to the limit
    grain: float | None = None  # values are multiples of this
    sign: int = 1  # in which direction it gets harsher


def delay(scene: Scene, robot: SceneModel) -> Stress:
    """Of every command, up to the watchdog."""
    spec = robot.spec
    assert isinstance(spec, RobotSpec)
    return Stress(
        "delay",
        "s",
        "of every command",
        spec.link.command.delay,
        min(spec.watchdog, 10.0),
        lambda value: {"": {f"robot.{spec.name}.link.command.delay": value}},
        grain=scene.spec.dt,
    )


def loss(scene: Scene, robot: SceneModel) -> Stress:
    """Of packets, in both directions."""
    spec = robot.spec
    assert isinstance(spec, RobotSpec)
    ways = {"sensor": spec.link.sensor, "command": spec.link.command}

    def trials(value: float) -> dict[str, Changes]:
        changes = {}
        for name, way in ways.items():
            changes[f"robot.{spec.name}.link.{name}.loss"] = value
            if way.burst and value < 1 and way.burst < (shortest := scene.spec.dt * value / (1 - value)):
                changes[f"robot.{spec.name}.link.{name}.burst"] = shortest
        return {"": changes}

    meaning = f"the share of packets lost each way, at random from the seed {scene.spec.seed}"
    return Stress("loss", "", meaning, max(way.loss for way in ways.values()), 0.95, trials, _EVEN)


def _loaded_link(robot: SceneModel, link: str | None) -> str:
    return link or robot.mechanism.links[0 if robot.mechanism.floats else -1].name


def _added(scene: Scene, robot: SceneModel, **fault: object) -> Changes:
    return {f"fault.{len(scene.spec.fault)}": {"robot": robot.spec.name, **fault}}


def push(scene: Scene, robot: SceneModel, link: str | None, start: float) -> Stress:
    """A level force at `start` seconds, in each of four directions."""
    link = _loaded_link(robot, link)
    keys = {"kind": "push", "link": link, "start": start, "duration": PUSH_SECONDS}

    def trials(value: float) -> dict[str, Changes]:
        return {
            label: _added(scene, robot, **keys, force=[x * value, y * value, 0.0])
            for label, (x, y) in _DIRECTIONS.items()
        }

    meaning = f"on {link} for {PUSH_SECONDS:g} s at {start:g} s, along each of {', '.join(_DIRECTIONS)}"
    return Stress(
        "push", "N", meaning, 0.0, float(f"{_PUSH_PER_KILOGRAM * robot.mechanism.mass:.2g}"), trials
    )


def payload(scene: Scene, robot: SceneModel, link: str | None) -> Stress:
    """A point mass on a link."""
    link = _loaded_link(robot, link)
    return Stress(
        "payload",
        "kg",
        f"at the centre of mass of {link}, from the start",
        0.0,
        float(f"{2 * robot.mechanism.mass:.2g}"),
        lambda value: {"": _added(scene, robot, kind="payload", link=link, mass=value)},
    )


def friction(scene: Scene) -> Stress:
    """A cap on that of every surface."""
    spec = scene.spec
    surfaces: dict[str, Coefficients] = {"ground": spec.ground} if spec.ground else {}
    surfaces |= {f"robot.{each.name}": each for each in spec.robots}
    surfaces |= {f"object.{each.name}": each for each in spec.objects}
    tables: dict[str, Coefficients | FaultSpec] = {**surfaces}
    tables |= {f"pair.{i}": each for i, each in enumerate(spec.pairs)}
    tables |= {f"fault.{i}": each for i, each in enumerate(spec.fault) if isinstance(each, FrictionChange)}
    given = {
        f"{place}.{key}": value
        for place, table in tables.items()
        for key in ("friction", "kinetic_friction")
        if (value := getattr(table, key)) is not None
    }
    # Two surfaces that give none meet at 1. A single one always meets another's value.
    silent = [f"{place}.friction" for place, table in surfaces.items() if table.friction is None]
    if len(silent) > 1 or not given or any(model.self_collision for model in scene.models):
        given |= dict.fromkeys(silent, 1.0)

    def trials(value: float) -> dict[str, Changes]:
        return {"": {key: value for key, own in given.items() if value < own}}

    top = max(given.values(), default=1.0)
    return Stress("friction", "", "the most that any surface has", top, 0.0, trials, _HALVING, sign=-1)
