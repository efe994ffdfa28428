"""The solid things in the page: ground, terrain, robots and objects."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import viser

from rtsim.base.arrays import Array
from rtsim.mechanism.tree import HeightField
from rtsim.view.looks import ByLink
from rtsim.view.shapes import Colour, Part
from rtsim.view.skeleton import Indices, Poses, quaternions
from rtsim.view.world import PosedScene

ROOT = "/world"  # Nodes are numbered, since a user's name may hold a slash.
Handle = viser.BatchedMeshHandle | viser.BatchedGlbHandle

_ROBOT, _FIXED, _TERRAIN = (0.78, 0.8, 0.83), (0.6, 0.62, 0.66), (0.62, 0.6, 0.52)
_LOOSE = [(0.85, 0.6, 0.3), (0.36, 0.56, 0.76), (0.47, 0.68, 0.48), (0.8, 0.45, 0.4), (0.62, 0.53, 0.75)]
_GHOST = (0.6, 0.2, 0.9)
_BELOW = (0.0, 0.0, -0.001)  # the ground, so that what lies flat on it does not flicker
_SEE_THROUGH = 0.3
_STILL = 5  # decimals; what moves by less is not sent again


class Instances(NamedTuple):
    """All parts that share one mesh, with the link and the mounting of each."""

    handle: Handle
    links: Indices
    mounts: Poses

    def placed(self, poses: Poses) -> tuple[Array, Array]:
        turns = quaternions(poses.rotation[self.links] @ self.mounts.rotation)
        return poses.place(self.links, self.mounts.position).round(_STILL), turns.round(_STILL)


def linear(colours: Array) -> Array:
    """Convert sRGB colours to the linear light that viser expects of a batch."""
    return np.clip(colours, 0.0, 1.0) ** 2.2


def _light(scene: viser.SceneApi) -> None:
    """Plain lights, since an environment map takes a browser without a graphics card seconds to prepare."""
    scene.configure_environment_map(None)
    scene.configure_default_lights(False)
    scene.add_light_hemisphere("/sky", ground_color=(130, 130, 140), intensity=2.0, position=(0.0, 0.0, 1.0))
    scene.add_light_directional("/sun", intensity=2.6, cast_shadow=True, position=(2.0, -0.6, 3.0))


class Stage:
    """The ground and the solids. To follow a robot it slides the world, so the camera stays the user's."""

    def __init__(self, server: viser.ViserServer, world: PosedScene, looks: list[ByLink]) -> None:
        self._root = server.scene.add_frame(ROOT, show_axes=False)
        self.origin = np.zeros(3)  # the point of the world that is at the page's origin
        self.solids = Solids(server, world, looks)
        _light(server.scene)
        has_ground = not world.manifest.models or bool(world.scene and world.scene.spec.ground)
        self._grid = server.scene.add_grid(
            "/ground",
            infinite_grid=True,
            cell_size=0.25,
            cell_color=(205, 210, 218),
            section_color=(165, 173, 186),
            plane_color=(190, 200, 215),
            plane_opacity=0.3,
            shadow_opacity=0.3,
            fade_distance=25.0,
            position=_BELOW,
            visible=has_ground,
        )

    def centre_on(self, point: Array) -> None:
        self.origin = np.array([point[0], point[1], 0.0]).round(4)
        self._root.position = -self.origin
        self._grid.position = -self.origin % 1.0 + _BELOW


class Solids:
    """The links of a scene. Of a ghost only those that move are drawn, all in one colour."""

    def __init__(
        self, server: viser.ViserServer, world: PosedScene, looks: list[ByLink], *, is_ghost: bool = False
    ) -> None:
        self._scene, self._world, self._looks, self._is_ghost = server.scene, world, looks, is_ghost
        self.on_movable: Callable[[Instances], None] = lambda batch: None
        self._batches: list[Instances] = []
        self._shows_collision: bool | None = None
        self._made = 0

    def hide(self) -> None:
        """Until the next `show`."""
        for batch in self._batches:
            batch.handle.visible = False

    def show(self, poses: Poses, *, collision: bool, see_through: bool) -> None:
        if collision != self._shows_collision:
            self._shows_collision = collision
            self._build(collision)
        for batch in self._batches:
            batch.handle.visible = True
            if (
                isinstance(batch.handle, viser.BatchedMeshHandle)
                and self._world.skeleton.movable[batch.links[0]]
            ):
                batch.handle.opacity = _SEE_THROUGH if see_through else None
            batch.handle.batched_positions, batch.handle.batched_wxyzs = (
                each.astype(np.float32) for each in batch.placed(poses)
            )

    def _colour(self, model: int, link: int) -> Colour:
        world = self._world
        if model in world.robots:
            return _ROBOT
        if any(isinstance(shape, HeightField) for shape in world.skeleton.links[link].shapes):
            return _TERRAIN
        return _LOOSE[(model - len(world.robots)) % len(_LOOSE)] if world.skeleton.movable[link] else _FIXED

    def _build(self, collision: bool) -> None:
        skeleton = self._world.skeleton
        groups = defaultdict[tuple[int, bool], list[tuple[int, Part]]](list)
        for number, link in enumerate(skeleton.links):
            model = int(skeleton.model_of[number])
            parts = None if collision else self._looks[model].get(link.name)
            # A file that gives some of its links looks means the others to be hidden.
            if parts is None or not any(self._looks[model].values()):
                parts = [self._world.shapes.part(shape) for shape in link.shapes]
            for part in parts if skeleton.movable[number] or not self._is_ghost else ():
                colour = _GHOST if self._is_ghost else part.colour or self._colour(model, number)
                painted = replace(part, colour=colour)
                groups[id(part.mesh), bool(skeleton.movable[number])].append((number, painted))
        for batch in self._batches:
            batch.handle.remove()
        self._batches = [self._batch(members) for members in groups.values()]
        for batch in self._batches:
            if skeleton.movable[batch.links[0]]:
                self.on_movable(batch)

    def _batch(self, members: list[tuple[int, Part]]) -> Instances:
        links, parts = np.array([link for link, _ in members]), [part for _, part in members]
        self._made += 1
        name, mesh, scales = (
            f"{ROOT}/{'ghost' * self._is_ghost}{self._made}",
            parts[0].mesh,
            np.array([part.scale for part in parts]),
        )
        turns, places = np.eye(4)[[0] * len(parts)], np.zeros((len(parts), 3))
        is_terrain = parts[0].colour == _TERRAIN
        handle: Handle
        if parts[0].is_textured and not self._is_ghost:
            handle = self._scene.add_batched_meshes_trimesh(
                name, mesh, turns, places, lod="off", receive_shadow=False
            )
        else:
            handle = self._scene.add_batched_meshes_simple(
                name,
                mesh.vertices,
                mesh.faces,
                turns,
                places,
                batched_scales=scales,
                batched_colors=linear(np.array([part.colour for part in parts])),
                lod="off",
                side="double",
                # What both casts and takes a shadow gets stripes.
                cast_shadow=not (is_terrain or self._is_ghost),
                receive_shadow=is_terrain,
            )
        frames = [part.frame for part in parts]
        mounts = Poses(np.array([f.rotation for f in frames]), np.array([f.position for f in frames]))
        return Instances(handle, links, mounts)
