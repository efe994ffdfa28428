"""Decoding a frame's raw bytes into links, contacts and hands. The client does this to spare the loop."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtsim.base.arrays import Array
from rtsim.interaction.frames import HandFrame, Load, ManifoldFrame, ModelFrame, WorldState
from rtsim.mechanism.transforms import quaternion_from_rotation
from rtsim.protocol.manifest import Manifest

HAND_HEAD = struct.Struct("<qqd")
_HAND = np.dtype(
    [("body", "<i8"), ("link", "<i8"), ("radius", "<f8")]
    + [(name, "<f8", 3) for name in ("target", "force", "torque", "position")]
)
_STATES = ("none", "vertex", "edge", "face")
_MIN_SPREAD = 1e-4  # m; loaded points must spread this far to count as an edge or a face
_MIN_SLIP = 1e-4  # m/s


class WorldDecoder:
    """Turns what `sim/capture.py` copied into a `WorldState`, given the run's layout of its records."""

    def __init__(self, layout: dict[str, Any], manifest: Manifest) -> None:
        self._models, self._dt = manifest.models, manifest.dt
        self._records = {name: np.dtype(fields) for name, fields in layout["records"].items()}
        self._model_of_body = np.array(layout["model_of_body"], np.intp)
        self._body_of_link = np.array(layout["body_of_link"], np.intp)
        self._link_rotations = np.frombuffer(layout["link_rotations"]).reshape(-1, 3, 3)
        self._link_positions = np.frombuffer(layout["link_positions"]).reshape(-1, 3)

    def __call__(self, parts: Sequence[bytes]) -> WorldState:
        tick, q, dq = int.from_bytes(parts[0], "little"), np.frombuffer(parts[1]), np.frombuffer(parts[2])
        trees, bodies, manifolds, points, loads = (
            np.frombuffer(part, self._records[name])
            for name, part in zip(("trees", "bodies", "touches", "points", "loads"), parts[3:8], strict=True)
        )
        roots = trees["position"][self._model_of_body]
        origins, rotations = roots + bodies["position"], bodies["rotation"][:, :, :3].transpose(0, 2, 1)
        # Contacts were found before the step.
        twists = bodies["twist"][:, :, :3]
        before = origins - self._dt * (twists[:, 1] + np.cross(twists[:, 0], bodies["position"]))
        return WorldState(
            self._model_frames(origins, rotations, roots + bodies["center"], bodies["mass"], q, dq),
            self._patches(manifolds, points, before) if len(manifolds) else [],
            [self._hand(hand) for hand in np.frombuffer(parts[8], _HAND)],
            [self._load(load, origins, rotations, tick) for load in loads],
        )

    def _names(self, body: int, link: int) -> tuple[Any, Any]:
        if body < 0:
            return None, None
        model = self._models[self._model_of_body[body]]
        return model.name, model.links[link]

    def _model_frames(
        self, origins: Array, rotations: Array, centers: Array, masses: Array, q: Array, dq: Array
    ) -> dict[str, ModelFrame]:
        of_links = rotations[self._body_of_link]
        positions = origins[self._body_of_link] + np.einsum("lij,lj->li", of_links, self._link_positions)
        orientations = quaternion_from_rotation(of_links @ self._link_rotations)
        models, links, joints = {}, slice(0), slice(0)
        for index, model in enumerate(self._models):
            links = slice(links.stop, links.stop + len(model.links))
            joints = slice(joints.stop, joints.stop + len(model.joints))
            own = self._model_of_body == index
            mass = float(masses[own].sum())
            center = masses[own] @ centers[own] / mass if mass > 0 else positions[links.start]
            models[model.name] = ModelFrame(
                positions[links], orientations[links], center, mass, q[joints], dq[joints]
            )
        return models

    def _patches(self, manifolds: NDArray[Any], points: NDArray[Any], origins: Array) -> list[ManifoldFrame]:
        firsts, ends = manifolds["first_point"], manifolds["end_point"]
        owner = np.repeat(np.arange(len(manifolds)), ends - firsts)
        axes, pressure = manifolds["frame"][:, :, :3], points["impulse"][:, 2]
        positions = origins[manifolds["body"][owner]] + points["position"]
        forces = np.einsum("pa,pax->px", points["impulse"], axes[owner]) / self._dt
        loaded = pressure > 0

        def total(values: NDArray[Any]) -> NDArray[Any]:
            return np.add.reduceat(values, firsts)

        has_load = total(loaded) > 0
        weights = np.where(has_load[owner], pressure * loaded, 1.0)
        centers = total(weights[:, None] * positions) / total(weights)[:, None]
        levers = (positions - centers[owner]) * loaded[:, None]
        spreads = np.linalg.eigvalsh(total(levers[:, :, None] * levers[:, None, :]))[:, 1:]
        states = has_load + np.count_nonzero(spreads > _MIN_SPREAD**2, axis=1)
        slips = total(loaded & (np.hypot(*points["velocity"][:, :2].T) > _MIN_SLIP)) > 0
        sums, patches = total(forces), []
        for index, (first, end) in enumerate(zip(firsts.tolist(), ends.tolist(), strict=True)):
            manifold, own = manifolds[index], first + np.flatnonzero(loaded[first:end])
            main = points[first + int(pressure[first:end].argmax())]
            patches.append(
                ManifoldFrame(
                    *self._names(manifold["body"], main["link"]),
                    *self._names(manifold["other"], main["other_link"]),
                    state=_STATES[states[index]],
                    sliding=bool(slips[index]),
                    normal=axes[index, 2],
                    force=sums[index],
                    center_of_pressure=centers[index],
                    points=positions[own],
                    forces=forces[own],
                )
            )
        return patches

    def _hand(self, hand: Any) -> HandFrame:
        model, link = self._names(hand["body"], hand["link"])
        vectors = {key: hand[key] for key in ("target", "position", "force", "torque")}
        return HandFrame(
            "probe" if hand["radius"] else "grab", model, link, radius=float(hand["radius"]), **vectors
        )

    def _load(self, load: Any, origins: Array, rotations: Array, tick: int) -> Load:
        model, link = self._names(load["body"], load["link"])
        position = origins[load["body"]] + rotations[load["body"]] @ load["point"]
        rise = load["hook_speed"] * (tick - load["start"]) * self._dt
        hook = load["hook"] + [0.0, 0.0, rise] if load["stiffness"] else None
        return Load(model, link, position, load["wrench"][1, :3], hook)
