"""The numbers that a fit may change, each with its key in the scene and how far it is assumed to be off."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from msgspec import inspect

from rtsim.base.arrays import Array
from rtsim.base.errors import UsageError
from rtsim.base.values import LARGEST, ORIGIN
from rtsim.scene.drives import DriveSpec, EncoderSpec, TorqueSensorSpec, by_joint
from rtsim.scene.inertias import BodySpec
from rtsim.scene.models import SceneModel
from rtsim.scene.patterns import merged_by_name
from rtsim.scene.schema import RobotSpec
from rtsim.workflows.batch.keys import locate
from rtsim.workflows.batch.values import Range, parse_values
from rtsim.workflows.batch.variants import Changes, Variants
from rtsim.workflows.fit.dynamics import Chain

MAX_LAG, MAX_DELAY = 0.1, 0.25  # s
KEPT = 1e-9  # the spread of a number that is to stay as it is
# Where the log cannot tell two numbers apart, it is the earlier kind that is fitted. Of the other kinds, it
# is the number that explains the most.
FIRST = (
    "timing",
    "delay",
    "dry",
    "viscous",
    "bias",
    "armature",
    "payload",
    "payload_position",
    "lag",
    "free",
)
_DEFAULTS = {"friction": 1.0, "mass_scale": 1.0, "kp_scale": 1.0, "kd_scale": 1.0, "torque_scale": 1.0}
_DEFAULTS |= dict.fromkeys(("restitution", "rolling_friction", "twisting_friction", "backlash", "lag"), 0.0)
_DEFAULTS |= dict.fromkeys(("payload", "offset", "velocity_filter"), 0.0)


@dataclass(frozen=True)
class Parameter:
    key: str  # as `--set` spells it; empty for one that is no part of a scene
    unit: str
    kind: str
    index: int  # of its logged joint; of its link; or three times that, plus its axis
    initial: float
    spread: float  # the standard deviation that is assumed before the log is seen
    lower: float = -math.inf
    upper: float = math.inf
    written: Callable[[float], float] = float  # from the value that is fitted to the scene's
    is_tool: bool = False  # the mass of a link that may have been taken off, which is a payload in reverse
    is_named: bool = False  # by --free, so that rollouts find it
    own: float | None = None  # the scene's value of a "free" one, if known; `initial` is where it starts

    @property
    def start(self) -> float:
        """A hair off `initial`, since `changes_of` leaves that out, and the scene may have another."""
        return self.initial + self.spread * (1e-9 if self.initial < self.upper else -1e-9)


def prefix_of(model: SceneModel) -> str:
    return f"{'robot' if isinstance(model.spec, RobotSpec) else 'object'}.{model.spec.name}"


def bodies_of(model: SceneModel) -> dict[str, BodySpec]:
    names = [link.name for link in model.mechanism.links]
    return merged_by_name(model.place, "body", model.spec.body, "links", "link", names)


def _lag_of(dt: float, mean_delay: float) -> float:
    """A lag is fitted as the mean delay that it gives in whole ticks, which is smooth down to zero."""
    return dt / math.log1p(dt / mean_delay) if mean_delay > 1e-3 * dt else 0.0


def _times(factor: float, value: float) -> float:
    return factor * value


def joint_parameters(
    chain: Chain, dt: float, period: float, *, has_tau: bool, has_commands: bool
) -> list[Parameter]:
    model, prefix, found = chain.model, prefix_of(chain.model), list[Parameter]()
    spec = model.spec
    assert isinstance(spec, RobotSpec)
    drives = by_joint(model.place, "drive", spec.drive, model.joints)
    encoders = by_joint(model.place, "encoder", spec.encoder, model.joints)
    sensors = by_joint(model.place, "torque_sensor", spec.torque_sensor, model.joints)
    for index, joint in enumerate(chain.joints):
        name, drive = joint.name, drives.get(joint.name, DriveSpec())
        force, length, inertia = ("N", "m", "kg") if joint.kind == "prismatic" else ("N m", "rad", "kg m²")
        small = 0.01 * max(
            min(joint.effort, 5 * model.mechanism.mass), 1e-3
        )  # a file's effort may be made up
        armature, written = f"armature.{name}", partial(_times, 1.0)
        if drive.rotor_inertia is not None:
            armature, written = f"drive.{name}.rotor_inertia", partial(_times, drive.ratio**-2)
        rows = [
            (f"drive.{name}.dry_friction", force, "dry", joint.friction, max(joint.friction, small), 0.0),
            (f"drive.{name}.viscous_friction", f"{force} s/{length}", "viscous", joint.damping, small, 0.0),
            (armature, inertia, "armature", joint.armature, 0.2 * small, 1e-9 if drive.backlash else 0.0),
        ]
        for key, unit, kind, initial, spread, lower in rows:
            how = written if kind == "armature" else float
            spread = max(spread, initial / 2)
            found.append(Parameter(f"{prefix}.{key}", unit, kind, index, initial, spread, lower, written=how))
        bias = sensors.get(name, TorqueSensorSpec()).offset or 0.0
        offset = encoders.get(name, EncoderSpec()).offset or 0.0
        lag, scale = dt / math.expm1(min(dt / drive.lag, 50)) if drive.lag else 0.0, drive.torque_scale or 1.0
        if has_tau:
            found.append(
                Parameter(f"{prefix}.torque_sensor.{name}.offset", force, "bias", index, bias, small)
            )
        spread = 0.001 if joint.kind == "prismatic" else 0.005
        key = f"{prefix}.encoder.{name}.offset"
        found.append(Parameter(key, length, "offset", index, offset, spread, offset - 0.3, offset + 0.3))
        if has_commands:
            key, longest = f"{prefix}.drive.{name}", max(MAX_LAG, 2 * lag)
            found += [
                Parameter(f"{key}.lag", "s", "lag", index, lag, 0.005, 0.0, longest, partial(_lag_of, dt)),
                Parameter(f"{key}.torque_scale", "", "scale", index, scale, 0.1, scale / 5, scale * 5),
            ]
    if has_commands:
        delay = spec.link.command.delay
        key = f"{prefix}.link.command.delay"
        found.append(Parameter(key, "s", "delay", 0, delay, 0.01, 0.0, max(MAX_DELAY, 2 * delay)))
    # Logs differ by a tick or so in when they read the torque, and drives in when they read the speed.
    if has_tau and has_commands and period > 1.5 * dt:
        # Between two commands the torque is a sawtooth, and a slower log samples that at some unknown phase.
        found.append(Parameter("", "s", "phase", 0, 0.0, (period - dt) / 3))
    timings = range(has_tau + (has_tau and has_commands))
    return found + [Parameter("", "s", "timing", index, 0.0, 0.002, -0.05, 0.05) for index in timings]


def link_parameters(chain: Chain, bodies: dict[str, BodySpec]) -> list[Parameter]:
    """An inertia scales with its mass, so it stays physical."""
    found = []
    for index, link in enumerate(chain.links):
        if (mass := link.inertia.mass) <= 0 or not chain.moves(index):
            continue
        key, body = f"{prefix_of(chain.model)}.body.{link.name}", bodies.get(link.name, BodySpec())
        name, unit, factor = "mass", "kg", 1.0
        if body.mass_scale is not None or body.inertia is not None:
            name, unit, factor = "mass_scale", "", (body.mass_scale or 1.0) / mass
        ends = 1e-3 * mass, 10 * mass
        found.append(
            Parameter(f"{key}.{name}", unit, "mass", index, mass, mass / 10, *ends, partial(_times, factor))
        )
        spread = min(max(0.1 * math.sqrt(max(np.trace(link.inertia.moments), 0.0) / 2 / mass), 0.002), 0.02)
        for axis, offset in enumerate(body.center_of_mass_offset or ORIGIN):
            name, ends = (
                f"{key}.center_of_mass_offset.{'xyz'[axis]}",
                (offset - 20 * spread, offset + 20 * spread),
            )
            found.append(Parameter(name, "m", "center", 3 * index + axis, offset, spread, *ends))
    return found


def payload_parameters(chain: Chain, index: int, body: BodySpec) -> list[Parameter]:
    link = chain.links[index]
    key = f"{prefix_of(chain.model)}.body.{link.name}.payload"
    found = [
        Parameter(key, "kg", "payload", index, body.payload or 0.0, chain.model.mechanism.mass / 10, 0.0)
    ]
    for axis, place in enumerate(body.payload_position or link.inertia.center.tolist()):
        name = f"{key}_position.{'xyz'[axis]}"
        found.append(
            Parameter(name, "m", "payload_position", 3 * index + axis, place, 0.1, place - 1, place + 1)
        )
    return found


def free_parameter(option: str, variants: Variants) -> Parameter:
    """From KEY, KEY=START or KEY=LOW..HIGH."""
    key, _, text = (part.strip() for part in option.partition("="))
    try:
        slot = locate(variants.tables({}), key, variants.base)
        given = parse_values(text, slot) if text else [slot.get()]
    except UsageError as error:
        raise UsageError(f"--free {key}: {str(error).removeprefix(f'--set {key}: ')}") from None
    kind = next((each for each in slot.kinds if isinstance(each, inspect.FloatType)), None)
    if kind is None or key == "dt" or slot.path[0] in ("fault", "check"):
        raise UsageError(f"--free {key}: only a number of the physics can be fitted, such as ground.friction")
    lower = kind.gt + 1e-9 if kind.gt is not None else -LARGEST if kind.ge is None else kind.ge
    upper = kind.lt - 1e-9 if kind.lt is not None else LARGEST if kind.le is None else kind.le
    own = slot.get() if slot.get() is not None else _DEFAULTS.get(str(slot.path[-1]))
    start: object
    if isinstance(given, Range):
        lower, upper = max(lower, given.low), min(upper, given.high)
        start = own if isinstance(own, int | float) and lower <= own <= upper else (lower + upper) / 2
    else:
        start = given[0] if text else own
        if len(given) != 1 or type(start) not in (int, float):
            raise UsageError(
                f"--free {key}: the scene has no single value to start from; give {key}=LOW..HIGH"
            )
    assert isinstance(start, int | float)
    if not lower <= start <= upper or lower >= upper:
        raise UsageError(f"--free {key}: it takes values from {lower:g} to {upper:g}")
    if not (spread := (upper - lower) / 4 if upper - lower < LARGEST / 2 else abs(start) / 2):
        raise UsageError(f"--free {key}: it is 0, which says nothing of its size; give {key}=LOW..HIGH")
    own = own if isinstance(own, int | float) else None
    return Parameter(key, "", "free", 0, start, spread, lower, upper, is_named=True, own=own)


def reopened(each: Parameter, free: Parameter, found: float | None) -> tuple[Parameter, float]:
    """A number of the regression that --free names too, and where it starts. `found` is the regression's."""
    factor = each.written(1.0)
    start, spread, lower, upper = (x / factor for x in (free.initial, free.spread, free.lower, free.upper))
    if found is not None and lower <= found <= upper:
        return each, found
    return replace(each, spread=spread, lower=lower, upper=upper, is_named=True), start


def changes_of(parameters: Sequence[Parameter], values: Array) -> Changes:
    """The keys whose values are not the scene's. A vector is given whole."""
    pairs = [(each, float(value)) for each, value in zip(parameters, values, strict=True) if each.key]
    changed = [each for each, value in pairs if value != each.initial]
    vectors = {
        (each.kind, each.index // 3) for each in changed if each.kind in ("center", "payload_position")
    }
    return {
        each.key: each.written(value)
        for each, value in pairs
        if value != each.initial or (each.kind, each.index // 3) in vectors
    }
