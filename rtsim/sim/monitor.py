"""What fails a run whatever its checks say: a robot's fall, and physics that is not sound."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from rtsim.kernels.world import NONE
from rtsim.scene.schedule import ticks
from rtsim.scene.schema import RobotSpec
from rtsim.sim.engine import Engine
from rtsim.sim.falls import FallDetector
from rtsim.tick.statistics import Finding

SECONDS_BETWEEN_LOOKS = 0.02
# A force is absurd past a press's, and past what stops all that moves from the speed of sound in one tick.
ABSURD_FORCE, ABSURD_SPEED = 1e6, 340.0  # N, m/s
MAX_UNCONVERGED_SECONDS = 1.0  # a heap that comes down is past its worst sooner
NEARLY_ALWAYS = 0.9  # of the looks in that time


class Monitor:
    """It counts in ticks, so that a replay finds the same. Each finding comes once in an episode."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._period = engine, max(ticks(SECONDS_BETWEEN_LOOKS, engine.dt), 1)
        bodies, gravity = engine.arrays["bodies"], np.array(engine.world["gravity"])
        moving = float(bodies["mass"][bodies["last_dof"] != NONE].sum())
        self._max_force = ABSURD_FORCE + moving * ABSURD_SPEED / engine.dt
        self._looks = max(ticks(MAX_UNCONVERGED_SECONDS, engine.dt) // self._period, 1)
        size = math.hypot(*gravity)
        self._detectors = {
            spec.name: FallDetector(engine, tree, -gravity / size, size)
            for tree in engine.layout.trees
            if isinstance(spec := tree.model.spec, RobotSpec)
            and tree.model.mechanism.floats
            and size
            and not spec.may_fall
        }
        self.restart()

    def restart(self) -> None:
        """For a new episode."""
        self._standing = dict(self._detectors)
        self._unconverged = deque[bool](maxlen=self._looks)
        self._is_sound, self._engine.world["peak_force"] = True, 0.0
        for detector in self._standing.values():
            detector.restart()

    def findings(self, tick: int, is_last: bool) -> Sequence[Finding]:
        """Call it after each step."""
        if tick % self._period and not is_last:
            return ()
        found, now = [], tick * self._engine.dt
        if self._is_sound and (cause := self._unsoundness()):
            self._is_sound = False
            found.append(Finding("unsound", f"the physics was not sound by {now:.6g} s: {cause}"))
        for name, detector in list(self._standing.items()):
            if how := detector.fall():
                del self._standing[name]
                found.append(Finding("fall", f"{name} fell at {now:.6g} s: {how}", name))
        return found

    def _unsoundness(self) -> str | None:
        world, layout = self._engine.world, self._engine.layout
        if not (force := float(world["peak_force"])) <= self._max_force:
            return (
                f"a contact force of {force:.3g} N acted on the {layout.body_name(world['peak_body'])}; "
                "look for shapes that overlap, and for gains or efforts that no drive has"
            )
        self._unconverged.append(bool(world["unconverged_streak"]))
        if len(self._unconverged) == self._looks and sum(self._unconverged) >= NEARLY_ALWAYS * self._looks:
            return (
                f"the contact solve has not converged for {MAX_UNCONVERGED_SECONDS:g} s; look for shapes "
                "that overlap or are wedged, or try a shorter dt or another contact model"
            )
        return None
