"""The scene's own parameters, which a restored snapshot must not replace with older ones."""

from typing import Any, get_type_hints

import numpy as np

from rtsim.base.errors import UsageError
from rtsim.compiler.records import Table
from rtsim.kernels import devices, world
from rtsim.sim.engine import Engine
from rtsim.sim.snapshot import Snapshot

# A record lists its parameters first. This is the last of them, for each table that a snapshot holds.
LAST_PARAMETERS = {
    "bodies": (world.Body, "reach"),
    "joints": (world.Joint, "rest"),
    "force_sensors": (world.ForceSensor, "end_link"),
    "motors": (devices.Motor, "derating"),
    "encoders": (devices.Encoder, "smoothing"),
    "inertial_units": (devices.InertialUnit, "accel_range"),
    "load_cells": (devices.LoadCell, "torque_noise"),
}
# Parameters that the simulation may go on to change: a bias walks, and a program can move a fixed model.
_BIASES = ("gyro_bias", "accel_bias")
_PLACEMENT = ("position", "quaternion_w", "quaternion_v")
_GEOMETRY = ("mount_rotation", "mount_position", "mass", "local_center", "local_inertia")
_SAMPLED = ("encoders", "inertial_units", "load_cells")


class Parameters:
    """A copy of them. It must be made before any fault acts."""

    def __init__(self, engine: Engine) -> None:
        self._engine, arrays = engine, engine.arrays
        self._fields: list[tuple[Table, Table]] = []
        for name, (record, last) in LAST_PARAMETERS.items():
            fields = list(get_type_hints(record))
            self._fields += [
                (arrays[name][key], arrays[name][key].copy()) for key in fields[: fields.index(last) + 1]
            ]
        self._fixed = np.flatnonzero(~arrays["trees"]["is_floating"])
        self.starts: dict[str, Any] = {key: arrays["inertial_units"][key].tolist() for key in _BIASES}
        self.starts |= {key: arrays["trees"][key][self._fixed].tolist() for key in _PLACEMENT}

    def require_fitting(self, snapshot: Snapshot) -> None:
        """Refuse what no change of parameters could reconcile."""
        arrays, tables = self._engine.arrays, snapshot._tables
        pairs = (
            [(arrays["trees"]["is_floating"], tables["trees"]["is_floating"])] if "trees" in tables else []
        )
        for name in tables.keys() & _SAMPLED:
            pairs += [
                (arrays[name]["sampling"][key], tables[name]["sampling"][key]) for key in ("first", "delay")
            ]
        if not all(np.array_equal(own, stored) for own, stored in pairs):
            raise UsageError(
                "this snapshot is of another scene: its fixed models or its sensors' delays differ"
            )

    def alter_kinematics(self, snapshot: Snapshot) -> bool:
        """Whether the poses and inertias that a restored snapshot holds follow from other parameters."""
        arrays, tables = self._engine.arrays, snapshot._tables
        keys = [("bodies", key) for key in _GEOMETRY] + [("trees", key) for key in _PLACEMENT]
        return any(
            not np.array_equal(arrays[name][key], tables[name][key]) for name, key in keys if name in tables
        )

    def reinstate(self, starts: dict[str, Any] | None) -> None:
        """After a snapshot was put back. `starts` are those of its scene, unless it has format 1."""
        arrays = self._engine.arrays
        units, trees = arrays["inertial_units"], arrays["trees"]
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
        for field, values in self._fields:
            field[...] = values
