"""The true state of each tick as raw bytes, and their way to named columns in the recorder's process."""

import pickle
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rtsim.base.arrays import Array, Named, raw
from rtsim.protocol.manifest import BY_JOINT, Manifest
from rtsim.sim.snapshot import Snapshot

if TYPE_CHECKING:  # the recorder's process has no use for Numba
    from rtsim.sim.engine import Engine

_COUNTS = struct.Struct("=qq")


def raw_snapshot(snapshot: Snapshot) -> bytes:
    """Quicker than `to_bytes`, which compresses. `SampleLayout.snapshot` finishes the job."""
    tables = {name: (table.shape, bytes(raw(table))) for name, table in snapshot._tables.items()}
    return pickle.dumps((tables, snapshot._facts))


@dataclass(frozen=True)
class SampleLayout:
    fixed: np.dtype[Any]  # the manifolds and their points come after it
    manifold: np.dtype[Any]
    point: np.dtype[Any]
    model_of_body: NDArray[np.int64]
    snapshot_tables: dict[str, np.dtype[Any]]

    def snapshot(self, raw: bytes) -> bytes:
        """From `raw_snapshot` to what a file holds."""
        parts, facts = pickle.loads(raw)
        tables = {
            name: np.frombuffer(data, self.snapshot_tables[name]).reshape(shape)
            for name, (shape, data) in parts.items()
        }
        return Snapshot(tables, facts).to_bytes()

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

    def body_origins(self, frames: NDArray[Any]) -> Array:
        origins: Array = frames["trees"]["position"][:, self.model_of_body] + frames["bodies"]
        return origins

    def contacts(
        self, frames: NDArray[Any], tails: Sequence[bytes], origins: Array, dt: float
    ) -> tuple[NDArray[np.intp], Named]:
        """The points that carry a force, and the frame of each. `origins` are from before each step."""
        cuts = (frames["manifolds"] * self.manifold.itemsize).tolist()
        manifolds = np.frombuffer(
            b"".join(t[:cut] for t, cut in zip(tails, cuts, strict=True)), self.manifold
        )
        points = np.frombuffer(b"".join(t[cut:] for t, cut in zip(tails, cuts, strict=True)), self.point)
        owner = np.repeat(np.arange(len(manifolds)), manifolds["end_point"] - manifolds["first_point"])
        frame = np.repeat(np.arange(len(frames)), frames["points"])
        loaded = points["impulse"].any(axis=1)
        owner, frame = owner[loaded], frame[loaded]
        body, other = manifolds["body"][owner], manifolds["other"][owner]
        axes = manifolds["frame"][owner, :, :3]
        return frame, {
            "model": self.model_of_body[body],
            "link": points["link"][loaded],
            "other_model": np.where(other < 0, -1, self.model_of_body[other]),
            "other_link": np.where(other < 0, -1, points["other_link"][loaded]),
            "position": origins[frame, body] + points["position"][loaded],
            "force": np.einsum("pa,pax->px", points["impulse"][loaded], axes) / dt,
        }


class StateSampler:
    """Views of the true state that a recording keeps. Taking a sample only copies bytes."""

    def __init__(self, engine: "Engine", snapshot: Snapshot) -> None:
        arrays, world = engine.arrays, engine.worlds
        self._body_positions = arrays["bodies"]["position"]
        self._bodies = np.zeros(self._body_positions.shape)
        self._motor_temperatures = arrays["motors"]["temperature"]
        self._temperatures = np.zeros(len(arrays["q"]))
        whole = {key: arrays[key] for key in ("q", "dq", "trees")}
        whole |= {"bodies": self._bodies, "temperature": self._temperatures}
        self._views = [raw(array) for array in whole.values()]
        manifolds, points = arrays["manifold_store"], arrays["point_store"]
        self._stores = [(raw(manifolds[row]), raw(points[row])) for row in range(2)]
        self._sizes = manifolds.itemsize, points.itemsize
        collider = world["collider"]
        self._tick, self._manifolds, self._points = (
            field.data for field in (world["tick"], collider["manifold_count"], collider["point_count"])
        )
        fixed = np.dtype(
            [
                ("manifolds", "q"),
                ("points", "q"),
                *((key, part.dtype, part.shape) for key, part in whole.items()),
            ]
        )
        tables = {name: table.dtype for name, table in snapshot._tables.items()}
        self.layout = SampleLayout(
            fixed, manifolds.dtype, points.dtype, arrays["bodies"]["tree"].copy(), tables
        )

    def parts(self, *, contacts: bool) -> list[bytes | memoryview]:
        self._bodies[...] = self._body_positions
        self._temperatures[...] = self._motor_temperatures
        if not contacts:
            return [_COUNTS.pack(0, 0), *self._views]
        manifolds, points = self._manifolds[0], self._points[0]
        manifold_store, point_store = self._stores[~self._tick[0] & 1]
        return [
            _COUNTS.pack(manifolds, points),
            *self._views,
            manifold_store[: manifolds * self._sizes[0]],
            point_store[: points * self._sizes[1]],
        ]
