"""Whether a floating robot has fallen. docs/verdicts.md gives the rules in words.

Heights are those of the centre of mass above what the robot rests on, so stairs and slopes play no part.
"""

import math

import numpy as np

from rtsim.base.arrays import Array
from rtsim.scene.single_model import bottoms
from rtsim.sim.engine import Engine
from rtsim.sim.layout.trees import TreeLayout

UPRIGHT = 1.0  # rad; a root whose z axis starts this near the vertical is taken to have x forward and z up
TOPPLED = 1.0  # rad, from how it stood; a bow goes further, but keeps its height
ON_ITS_SIDE = 1.2  # rad of roll
UPSIDE_DOWN = 2.4  # rad
LOW, FLAT = 0.5, 0.3  # shares of its standing height; sitting on the floor is between them
SUDDEN = 0.4  # the share of a free fall's speed at which coming down is a collapse
SETTLED = 0.3  # s; a landing has sprung back by then
TALL = 0.3  # the share of its own length from which a robot that did not start upright is standing
FURTHER = 0.4  # rad; one that starts leaning must tip this much more
MIN_DROP = 0.5  # m, below everything that it could have landed on

_Z = np.array([0.0, 0.0, 1.0])


class FallDetector:
    """It must be made in the starting pose, and be asked every few hundredths of a second."""

    def __init__(self, engine: Engine, tree: TreeLayout, up: Array, gravity: float) -> None:
        self._engine, self._up, self._gravity = engine, up, gravity
        self._first, self._end = tree.first_body, tree.first_body + len(tree.bodies)
        self._tree = engine.arrays["trees"][tree.index]
        self._bodies = engine.arrays["bodies"][self._first : self._end]
        start = self._up_in_root()
        self._is_upright = start[2] > math.cos(UPRIGHT)
        self._max_tilt = (
            max(TOPPLED, math.acos(min(start[2], 1.0)) + FURTHER) if self._is_upright else TOPPLED
        )
        ends = self._bodies["position"]
        length = np.linalg.norm(np.ptp(ends, axis=0)) + self._bodies["reach"].max()
        self._min_standing_height = 0.0 if self._is_upright else TALL * float(length)
        # What it could land on: the ground's plane, which gravity need not be normal to, or other models.
        if engine.world["collider"]["has_ground"]:
            self._floor_normal, lowest = _Z, [0.0]
        else:
            others = (other.model for other in engine.layout.trees if other is not tree)
            self._floor_normal, lowest = up, [each for model in others for each in bottoms(model).values()]
        self._floor = min([float(self._tree["position"] @ self._floor_normal), *lowest])
        self.restart()

    def restart(self) -> None:
        """Forget how it has stood."""
        self._standing_up, self._standing_height = _Z, 0.0  # of its highest stance so far
        self._last: tuple[float, float] | None = None  # the time, and the level of its centre
        self._standing_root = 0.0  # the height of its root's origin in that stance
        self._last_high = 0.0  # when it last stood above LOW
        self._descent = 0.0  # its fastest since it was last near its standing height

    def fall(self) -> str | None:
        """How it has fallen, if it has."""
        center, time = self._center(), self._engine.time
        level, speed = self._level() + center, 0.0
        if self._last is not None and time > self._last[0]:
            speed = (self._last[1] - level) / (time - self._last[0])
        self._last = time, level
        support, root_touches = self._support()
        if support is None:
            drop = self._floor - float(self._tree["position"] @ self._floor_normal)
            is_falling = drop > MIN_DROP and speed > SUDDEN * math.sqrt(2 * self._gravity * drop)
            self._descent = max(self._descent, speed)
            return "it is dropping, with nothing below it" if is_falling else None
        height, up = center - support, self._up_in_root()
        if height > max(self._standing_height, self._min_standing_height):
            self._standing_height, self._standing_up = height, _Z if self._is_upright else up
            self._standing_root = -support
        self._descent = max(self._descent, speed) if height < 0.9 * self._standing_height else 0.0
        if height >= LOW * self._standing_height:
            self._last_high = time
        if not self._standing_height:
            return None
        return self._toppling(height, up, root_touches) or self._collapse(height, center, root_touches)

    def _toppling(self, height: float, up: Array, root_touches: bool) -> str | None:
        tilt = math.acos(min(max(float(up @ self._standing_up), -1.0), 1.0))
        is_down = height < LOW * self._standing_height
        if self._is_upright:
            is_down |= root_touches or tilt > UPSIDE_DOWN or abs(up[1]) > math.sin(ON_ITS_SIDE)
        return f"it has tipped over by {tilt:.2f} rad" if tilt > self._max_tilt and is_down else None

    def _collapse(self, height: float, center: float, root_touches: bool) -> str | None:
        standing = self._standing_height
        if not self._is_upright or height >= LOW * standing:
            return None
        if height - center >= LOW * self._standing_root:  # only a limb or a lift has come down
            return None
        # On a high seat the feet hang below what bears it.
        above_all = max(height, center - float((self._bodies["position"] @ self._up).min()))
        is_sudden = self._descent > SUDDEN * math.sqrt(2 * self._gravity * (standing - height))
        stays_down = root_touches or self._engine.time - self._last_high >= SETTLED
        is_flat = root_touches and above_all < FLAT * standing
        if height < 0 or is_flat or (is_sudden and stays_down and above_all < LOW * standing):
            return f"it has collapsed from a height of {standing:.2f} m to {height:.2f} m"
        return None

    def _level(self) -> float:
        """Of its root's origin, from which the other heights count."""
        return float(self._tree["position"] @ self._up)

    def _center(self) -> float:
        masses = self._bodies["mass"]
        return float(masses @ self._bodies["center"] @ self._up / masses.sum())

    def _up_in_root(self) -> Array:
        up: Array = self._bodies[0]["rotation"][:, :3] @ self._up
        return up

    def _support(self) -> tuple[float | None, bool]:
        """The height of the lowest contact with something else, and whether its root rests on anything."""
        world, arrays = self._engine.world, self._engine.arrays
        manifolds = arrays["manifold_store"][(world["tick"] - 1) % 2, : world["collider"]["manifold_count"]]
        body, other = manifolds["body"], manifolds["other"]
        is_own, is_others = ((self._first <= side) & (side < self._end) for side in (body, other))
        lift = manifolds["force"] @ self._up
        bearing = (is_own != is_others) & (np.where(is_own, lift, -lift) > 0)
        if not bearing.any():
            return None, False
        bodies, index = arrays["bodies"], body[bearing]
        origins = arrays["trees"]["position"][bodies["tree"][index]] + bodies["position"][index]
        points = origins + manifolds["center"][bearing]
        own = np.where(is_own, body, other)[bearing]
        return float((points @ self._up).min()) - self._level(), self._first in own
