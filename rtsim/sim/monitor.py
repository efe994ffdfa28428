"""What fails a run whatever its checks say: a robot's fall, and physics that is not sound.

The tick has `kernels/monitor.py` look for them. This sets that up, and words what it finds.
"""

import math
from typing import Any

import numpy as np

from rtsim.base.arrays import Array
from rtsim.compiler.loading import announcing_compilation, stage_address
from rtsim.compiler.records import numba_type, pointer_to
from rtsim.kernels import falls, monitor
from rtsim.kernels.world import NONE
from rtsim.scene.schedule import ticks
from rtsim.scene.schema import RobotSpec
from rtsim.scene.single_model import bottoms
from rtsim.sim.engine import Engine
from rtsim.sim.layout.trees import TreeLayout
from rtsim.tick.statistics import Finding

SECONDS_BETWEEN_LOOKS = 0.02
# A force is absurd past a press's, and past what stops all that moves from the speed of sound in one tick.
ABSURD_FORCE, ABSURD_SPEED = 1e6, 340.0  # N, m/s
MAX_UNCONVERGED_SECONDS = 1.0  # a heap that comes down is past its worst sooner
UPRIGHT = 1.0  # rad; a root whose z axis starts this near the vertical is taken to have x forward and z up
TOPPLED = 1.0  # rad, from how it stood; a bow goes further, but keeps its height
TALL = 0.3  # the share of its own length from which a robot that did not start upright is standing
FURTHER = 0.4  # rad; one that starts leaning must tip this much more

_Z = np.array([0.0, 0.0, 1.0])


def _stance(engine: Engine, tree: TreeLayout, up: Array, gravity: float) -> dict[str, Any]:
    """From the starting pose."""
    bodies = engine.arrays["bodies"][tree.first_body : tree.first_body + len(tree.bodies)]
    lean = math.acos(np.clip(bodies[0]["rotation"][2, :3] @ up, -1.0, 1.0))
    length = np.linalg.norm(np.ptp(bodies["position"], axis=0)) + bodies["reach"].max()
    # What it could land on: the ground's plane, which gravity need not be normal to, or other models.
    if engine.world["collider"]["has_ground"]:
        normal, lowest = _Z, [0.0]
    else:
        others = (other.model for other in engine.layout.trees if other is not tree)
        normal, lowest = up, [each for model in others for each in bottoms(model).values()]
    return {
        "tree": tree.index,
        "up": up,
        "gravity": gravity,
        "is_upright": lean < UPRIGHT,
        "max_tilt": max(TOPPLED, lean + FURTHER) if lean < UPRIGHT else TOPPLED,
        "min_standing_height": 0.0 if lean < UPRIGHT else TALL * float(length),
        "floor_normal": normal,
        "floor": min([float(engine.arrays["trees"][tree.index]["position"] @ normal), *lowest]),
        "standing_up": _Z,
    }


class Monitor:
    """It counts in ticks, so that a replay finds the same. `fields` are what the tick needs to call it."""

    def __init__(self, engine: Engine) -> None:
        self._engine, period = engine, max(ticks(SECONDS_BETWEEN_LOOKS, engine.dt), 1)
        bodies, gravity = engine.arrays["bodies"], np.array(engine.world["gravity"])
        moving, size = float(bodies["mass"][bodies["last_dof"] != NONE].sum()), math.hypot(*gravity)
        stances = {
            spec.name: _stance(engine, tree, -gravity / size, size)
            for tree in engine.layout.trees
            if isinstance(spec := tree.model.spec, RobotSpec)
            and tree.model.mechanism.floats
            and size
            and not spec.may_fall
        }
        builder, self._names = engine.layout.builder, list(stances)
        self._stances, self._fell_at = (
            builder.table_of(falls.Stance, [*stances.values()]),
            np.zeros(len(stances), int),
        )
        unconverged = np.zeros(max(ticks(MAX_UNCONVERGED_SECONDS, engine.dt) // period, 1), np.int64)
        fields = {"worlds": engine.worlds, "stances": self._stances, "fell_at": self._fell_at}
        pointers = {name: pointer_to(array) for name, array in fields.items()}
        max_force = ABSURD_FORCE + moving * ABSURD_SPEED / engine.dt
        self._record = builder.table_of(
            monitor.Monitor,
            [pointers | {"unconverged": builder.pointer(unconverged), "max_force": max_force}],
        )
        self._starts = [(each, each.copy()) for each in (self._stances, self._record)]
        with announcing_compilation(engine.on_compile):
            look = stage_address(monitor.look, numba_type(monitor.Monitor))
        self.fields = {"look": look, "monitor": self._record.ctypes.data, "look_period": period}
        self.fields["found_at"] = self._record["found"].ctypes.data
        self.restart()

    def restart(self) -> None:
        """For a new episode."""
        for records, start in self._starts:
            records[...] = start
        self._engine.world["peak_force"] = 0.0

    def findings(self, tick: int) -> list[Finding]:
        """Those of the look on this tick."""
        found, record, when = [], self._record[0], f"{tick * self._engine.dt:.6g} s"
        if record["unsoundness"] != monitor.SOUND and record["unsound_at"] == tick:
            found.append(Finding("unsound", f"the physics was not sound by {when}: {self._cause(record)}"))
        for name, stance, fell_at in zip(self._names, self._stances, self._fell_at, strict=True):
            if stance["fall"] != falls.STANDING and fell_at == tick:
                found.append(Finding("fall", f"{name} fell at {when}: {_how(stance)}", name))
        return found

    def _cause(self, record: Any) -> str:
        if record["unsoundness"] == monitor.ABSURD_FORCE:
            body = self._engine.layout.body_name(record["body"])
            return (
                f"a contact force of {record['force']:.3g} N acted on the {body}; "
                "look for shapes that overlap, and for gains or efforts that no drive has"
            )
        return (
            f"the contact solve has not converged for {MAX_UNCONVERGED_SECONDS:g} s; look for shapes "
            "that overlap or are wedged, or try a shorter dt or another contact model"
        )


def _how(stance: Any) -> str:
    if stance["fall"] == falls.TOPPLED:
        return f"it has tipped over by {stance['tilt']:.2f} rad"
    if stance["fall"] == falls.COLLAPSED:
        return (
            f"it has collapsed from a height of {stance['standing_height']:.2f} m to {stance['height']:.2f} m"
        )
    return "it is dropping, with nothing below it"
