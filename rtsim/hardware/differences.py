"""Where a real robot is not what its scene simulates."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.names import some
from rtsim.hardware.wiring import Wiring
from rtsim.scene.description import describe
from rtsim.scene.family import cycle_of
from rtsim.scene.models import SceneModel


def require_family(kind: str, model: SceneModel) -> None:
    if (named := getattr(model.spec, "family", None)) not in (None, kind):
        raise (model.place / "family").error(f"the scene stands for a {named}, and this is a {kind}")


def differences(kind: str, model: SceneModel, dt: float, wiring: Wiring, cycle: float) -> Iterator[str]:
    """A sentence for each. `dt` is the scene's, and `cycle` the robot's."""
    simulated, real, period = describe(model), wiring.description, cycle_of(model) or dt
    if not math.isclose(period, cycle, rel_tol=1e-6):
        keys = f'family = "{kind}"' if model.family is None else f"cycle = {cycle:g}"
        yield (
            f"a controller that asks for no period gets a packet every {cycle:g} s here, but every "
            f"{period:g} s in the scene; to rehearse that, give its robot {keys}"
        )
    places = {joint.name: index for index, joint in enumerate(model.joints)}
    # The bridge holds a position-only joint whatever its gains.
    known = [n for n, name in enumerate(wiring.names) if name in places and not wiring.position_only[n]]
    for key in ("safe_kp", "safe_kd", "hold_kp", "hold_kd"):
        chosen = [n for n in known if key.startswith("safe") or n >= model.visible]
        names = [wiring.names[n] for n in chosen]
        own = model.by_joint(key)[[places[name] for name in names]]
        yield from _by_joint(key, names, wiring.gains[key][chosen], own)
    yield from _by_joint("the effort", real.joints, real.effort, simulated.effort)
    if wiring.position_only.any() and not (model.family and model.family.position_only):
        names = [name for name, is_so in zip(wiring.names, wiring.position_only, strict=True) if is_so]
        yield f"in the scene {some(names)} obey torques and gains, but here they only follow positions"
    for key in ("axes", "buttons"):
        here, there = (" ".join(getattr(each, key)) for each in (real, simulated))
        if there and here != there:
            yield f"the remote's {key} are {here or 'none'} here, but {there} in the scene"
    for job in ("stop", "rearm"):
        here, there = (" with ".join(sorted(getattr(each, f"{job}_buttons"))) for each in (real, simulated))
        if there and here != there:
            yield f"the remote's {job} is {here or 'no button'} here, but {there} in the scene"


def _by_joint(what: str, names: Sequence[str], real: Array, simulated: Array) -> Iterator[str]:
    if apart := np.flatnonzero(~np.isclose(real, simulated, rtol=1e-3)).tolist():
        first, others = apart[0], [names[index] for index in apart[1:]]
        sentence = (
            f"{what} of {names[first]} is {real[first]:.4g} here, but {simulated[first]:.4g} in the scene"
        )
        yield sentence + (f"; it also differs for {some(others)}" if others else "")
