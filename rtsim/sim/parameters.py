"""The state that a scene also sets. Where it is still as the old scene set it, an edited scene's holds."""

from typing import Any

import numpy as np

from rtsim.compiler.records import Table

# A bias walks, and a program can move a fixed model.
_BIASES = ("gyro_bias", "accel_bias")
_PLACEMENT = ("position", "quaternion_w", "quaternion_v")


class Parameters:
    """It must be made before anything moves."""

    def __init__(self, arrays: dict[str, Table]) -> None:
        self._arrays, self._fixed = arrays, np.flatnonzero(~arrays["trees"]["is_floating"])
        self.starts: dict[str, Any] = {key: arrays["inertial_units"][key].tolist() for key in _BIASES}
        self.starts |= {key: arrays["trees"][key][self._fixed].tolist() for key in _PLACEMENT}
        self.starts["filters"] = arrays["filters"]["first"].tolist()

    def reinstate(self, starts: dict[str, Any] | None) -> None:
        """After a snapshot was put back. `starts` are those of its scene, unless it has format 1."""
        units, trees = self._arrays["inertial_units"], self._arrays["trees"]
        for key in _BIASES if len(units) else ():
            # Without the old start, only a bias that never walked is known to be that.
            walks = units[key.replace("bias", "walk")][:, None] != 0
            old = np.where(walks, self.starts[key], units[key]) if starts is None else np.array(starts[key])
            units[key] = np.where(units[key] == old, self.starts[key], units[key] + (self.starts[key] - old))
        for key in _PLACEMENT if starts is not None else ():
            assert starts is not None
            for tree, old, own in zip(self._fixed, starts[key], self.starts[key], strict=True):
                if np.array_equal(trees[key][tree], old):
                    trees[key][tree] = own
        # A filter that the old scene lacked begins from its next input.
        filters = self._arrays["filters"]
        filters["is_running"] = np.isin(filters["first"], starts["filters"] if starts else [])
