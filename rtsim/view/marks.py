"""What is drawn over the solids: contacts, forces, centres of pressure and of mass, and ropes."""

from collections.abc import Sequence

import numpy as np
import viser

from rtsim.base.arrays import Array
from rtsim.view.moment import Contacts, Moment
from rtsim.view.sensors import Sensed
from rtsim.view.shapes import unit_sphere
from rtsim.view.stage import ROOT, linear

MAX_CONTACTS = 1000  # the strongest are drawn
_MAX_ARROW = 2.0  # in units of the length that stands for the weight
_PUSH_SCALE = 5.0  # a push is far less than the weight, and its line begins inside the body
_RED, _GREEN, _BLUE = (225, 60, 45), (0, 165, 90), (30, 110, 235)
_ORANGE, _DARK, _TEAL = (255, 150, 0), (60, 60, 70), (0, 160, 175)


class _Dots:
    def __init__(self, scene: viser.SceneApi, name: str, radius: float, colour: tuple[int, int, int]) -> None:
        ball = unit_sphere()
        self._handle = scene.add_batched_meshes_simple(
            f"{ROOT}/{name}",
            ball.vertices * radius,
            ball.faces,
            np.eye(4)[:1],
            np.zeros((1, 3)),
            batched_scales=np.ones(1),
            batched_colors=linear(np.divide(colour, 255)),
            lod="off",
            cast_shadow=False,
            visible=False,
        )

    def show(self, points: Sequence[Array], scales: Sequence[float] = ()) -> None:
        self._handle.visible = bool(points)
        if points:
            self._handle.batched_positions = np.array(points, np.float32).round(4)
            self._handle.batched_scales = np.array(scales or [1.0] * len(points), np.float32)
            self._handle.batched_wxyzs = np.eye(4, dtype=np.float32)[[0] * len(points)]


class _Points:
    def __init__(self, scene: viser.SceneApi, name: str, size: float, colour: tuple[int, int, int]) -> None:
        self._handle = scene.add_point_cloud(
            f"{ROOT}/{name}",
            np.zeros((1, 3)),
            colour,
            point_size=size,
            point_shape="circle",
            precision="float32",
            visible=False,
        )

    def show(self, points: Array) -> None:
        self._handle.visible = bool(len(points))
        if len(points):
            self._handle.points = points.astype(np.float32).round(4)


class _Lines:
    def __init__(self, scene: viser.SceneApi, name: str, pixels: float, colour: tuple[int, int, int]) -> None:
        self._handle = scene.add_line_segments(
            f"{ROOT}/{name}", np.zeros((1, 2, 3)), colour, thickness=pixels, thickness_units="screen"
        )

    def show(self, ends: Array) -> None:
        self._handle.visible = bool(len(ends))
        if len(ends):
            self._handle.points = ends.astype(np.float32).round(4)


class Marks:
    """The overlay of points and lines. Each `show_` method replaces one kind of mark."""

    def __init__(self, scene: viser.SceneApi, size: float, weight: float) -> None:
        """`size` and `weight` are those of the main model: its weight is drawn half as long as it is."""
        self._metres_per_newton, self._longest = size / 2 / weight, _MAX_ARROW * size / 2
        self._points, self._hits = (
            _Points(scene, "contacts", size / 70, _RED),
            _Points(scene, "hits", size / 60, _TEAL),
        )
        self._rays, self._velocities = (
            _Lines(scene, "rays", 1.0, _TEAL),
            _Lines(scene, "velocities", 4.0, _TEAL),
        )
        self._axes = [
            _Lines(scene, f"odometry_{axis}", 3.0, colour)
            for axis, colour in zip("xyz", (_RED, _GREEN, _BLUE), strict=True)
        ]
        self._forces, self._ropes = _Lines(scene, "forces", 2.5, _RED), _Lines(scene, "ropes", 2.0, _DARK)
        self._pressure = _Dots(scene, "pressure", size / 70, _GREEN)
        self._resultants = _Lines(scene, "resultants", 4.0, _GREEN)
        self._mass = _Dots(scene, "mass", size / 60, _BLUE)
        self._plumb = _Lines(scene, "plumb", 1.5, _BLUE)
        self._pushes, self._probes = (
            _Lines(scene, "pushes", 6.0, _ORANGE),
            _Dots(scene, "probes", 1.0, _ORANGE),
        )

    def _arrows(self, points: Array, forces: Array) -> Array:
        lengths = np.linalg.norm(forces, axis=1, keepdims=True) * self._metres_per_newton
        shortened = self._metres_per_newton * self._longest / np.maximum(lengths, self._longest)
        return np.stack([points, points + forces * shortened], axis=1)

    def show_contacts(self, contacts: Contacts | None) -> None:
        points, forces = (contacts.position, contacts.force) if contacts else np.zeros((2, 0, 3))
        if len(points) > MAX_CONTACTS:
            strongest = np.argsort(np.linalg.norm(forces, axis=1))[-MAX_CONTACTS:]
            points, forces = points[strongest], forces[strongest]
        self._points.show(points)
        self._forces.show(self._arrows(points, forces))

    def show_pressure(self, centres: Sequence[Array], forces: Sequence[Array]) -> None:
        self._pressure.show(centres)
        self._resultants.show(self._arrows(np.reshape(centres, (-1, 3)), np.reshape(forces, (-1, 3))))

    def show_mass(self, centres: Sequence[Array]) -> None:
        """The centre itself is mostly inside the body, so a plumb line marks the ground below it."""
        below = [centre * (1.0, 1.0, 0.0) for centre in centres]
        self._mass.show([*centres, *below])
        self._plumb.show(np.reshape(list(zip(centres, below, strict=True)), (-1, 2, 3)))

    def show_sensed(self, sensed: Sensed) -> None:
        self._hits.show(sensed.points)
        self._rays.show(sensed.rays)
        self._velocities.show(sensed.velocities)
        for axis, lines in enumerate(self._axes):
            lines.show(sensed.axes[axis::3])

    def show_outer_loads(self, moment: Moment) -> None:
        """Draw pushes, springs, gantry bands and probes."""
        self._ropes.show(np.reshape(moment.ropes, (-1, 2, 3)))
        pushes = np.reshape(moment.pushes, (-1, 2, 3))
        self._pushes.show(self._arrows(pushes[:, 0], -_PUSH_SCALE * pushes[:, 1]))
        self._probes.show([centre for centre, _ in moment.probes], [radius for _, radius in moment.probes])
