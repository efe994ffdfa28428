"""The true state of each tick as raw bytes, and their way to named columns in the recorder's process."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rtsim.base.arrays import Named
from rtsim.protocol.manifest import BY_JOINT, Manifest
from rtsim.sim.contacts import contact_table
from rtsim.sim.snapshot import StateLayout

if TYPE_CHECKING:  # the recorder's process has no use for Numba
    from rtsim.sim.engine import Engine
    from rtsim.tick.copying import Part


@dataclass(frozen=True)
class SampleLayout:
    fixed: np.dtype[Any]  # the manifolds and their points come after it
    manifold: np.dtype[Any]
    point: np.dtype[Any]
    model_of_body: NDArray[np.int64]
    state: StateLayout

    def states(self, frames: NDArray[Any], manifest: Manifest) -> list[Named]:
        """For each model."""
        found, first = [], 0
        for index, model in enumerate(manifest.models):
            tree, joints = frames["trees"][:, index], slice(first, first + len(model.joints))
            state = {key: tree[key] for key in ("position", "velocity", "angular_velocity", "contact_force")}
            state["orientation"] = np.column_stack([tree["quaternion_w"], tree["quaternion_v"]])
            found.append(state | {key: frames[key][:, joints] for key in BY_JOINT})
            first = joints.stop
        return found

    def contacts(
        self, frames: NDArray[Any], tails: Sequence[bytes], dt: float
    ) -> tuple[NDArray[np.intp], Named]:
        """The points that carry a force, and the frame of each."""
        cuts = (frames["manifolds"] * self.manifold.itemsize).tolist()
        manifolds = np.frombuffer(
            b"".join(t[:cut] for t, cut in zip(tails, cuts, strict=True)), self.manifold
        )
        points = np.frombuffer(b"".join(t[cut:] for t, cut in zip(tails, cuts, strict=True)), self.point)
        frame = np.repeat(np.arange(len(frames)), frames["points"])
        loaded = np.asarray(points["impulse"].any(axis=1))
        return frame[loaded], contact_table(manifolds, points, loaded, self.model_of_body, dt)


class StateSampler:
    """The `parts` of the true state that a recording keeps. The first ones, `fixed`, never change in size."""

    def __init__(self, engine: "Engine", state: StateLayout, contacts: Sequence["Part"]) -> None:
        arrays, collider = engine.arrays, engine.worlds["collider"]
        fixed = {key: arrays[key] for key in ("q", "dq", "trees")}
        fixed |= {"temperature": arrays["motors"]["temperature"]}
        self.fixed = [collider["manifold_count"], collider["point_count"], *fixed.values()]
        self.parts = [*self.fixed, *contacts]
        fields = [
            ("manifolds", "q"),
            ("points", "q"),
            *((key, part.dtype, part.shape) for key, part in fixed.items()),
        ]
        kinds = (arrays[store].dtype for store in ("manifold_store", "point_store"))
        self.layout = SampleLayout(
            np.dtype(fields), next(kinds), next(kinds), arrays["bodies"]["tree"].copy(), state
        )
