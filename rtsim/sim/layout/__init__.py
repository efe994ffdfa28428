"""Lays a scene out in the records that the kernels work on. Every buffer gets its final size here."""

import hashlib
from collections.abc import Callable, Iterable
from operator import attrgetter

import numpy as np

from rtsim.compiler.records import Table, pointer_to, table
from rtsim.kernels import world as k
from rtsim.kernels.collision import records as collision
from rtsim.kernels.devices import Channel, Encoder, Filter, InertialUnit, LoadCell, Motor
from rtsim.mechanism.tree import Link, Mechanism
from rtsim.scene.models import Scene
from rtsim.sim.layout.buffers import collision_buffers, contact_room, solver_buffers
from rtsim.sim.layout.builder import Builder
from rtsim.sim.layout.contact_solver import ContactSolver
from rtsim.sim.layout.devices import Devices
from rtsim.sim.layout.shapes import Shapes
from rtsim.sim.layout.targets import Targets
from rtsim.sim.layout.trees import TreeLayout

TABLES = {
    "trees": k.Tree,
    "bodies": k.Body,
    "dofs": k.Dof,
    "joints": k.Joint,
    "imus": k.Imu,
    "force_sensors": k.ForceSensor,
    "mounted_sensors": k.MountedSensor,
    "motors": Motor,
    "encoders": Encoder,
    "inertial_units": InertialUnit,
    "load_cells": LoadCell,
    "channels": Channel,
    "filters": Filter,
    "shapes": collision.Shape,
    "surfaces": collision.Surface,
    "terrains": collision.Terrain,
    "meshes": collision.Mesh,
    "intervals": collision.Interval,
}


def _shapes_can_meet(scene: Scene) -> bool:
    solid = [model for model in scene.models if any(link.shapes for link in model.mechanism.links)]
    return len(solid) > 1 or any(model.self_collision for model in solid)


def fingerprint(scene: Scene, links: Callable[[Mechanism], Iterable[Link]] = attrgetter("links")) -> str:
    """Tells scenes apart that a snapshot could be confused between. Paths play no part."""
    spec = scene.spec
    models = [
        (model.spec.name, [link.name for link in links(model.mechanism)], f"{model.mechanism.mass:.9g}")
        for model in scene.models
    ]
    return hashlib.sha256(
        repr((spec.dt, spec.seed, [fault.kind for fault in spec.fault], models)).encode()
    ).hexdigest()


class Layout:
    """Owns the memory that `worlds[0]` points into."""

    def __init__(self, scene: Scene) -> None:
        spec, builder = scene.spec, Builder()
        self.builder, self.shapes_can_meet = builder, _shapes_can_meet(scene)
        shapes = Shapes(builder, spec, scene.floor, can_meet=self.shapes_can_meet)
        self.trees = [TreeLayout(builder, shapes, model) for model in scene.models]
        self.targets = Targets(builder, shapes)
        self.devices = Devices(builder, scene, self.trees, self.targets)
        prism, triangle = shapes.add_prism(), shapes.add_triangle()

        self.room = contact_room(builder, shapes, spec)
        self.arrays = self._state(scene) | self._collision_tables(shapes)
        self.arrays |= collision_buffers(builder, shapes, self.room) | solver_buffers(
            builder, shapes, self.room, spec
        )
        self.contact_solver = ContactSolver(builder, spec, self.room.points)
        self.arrays["contact_workspace"] = self.contact_solver.workspace
        self.arrays |= {name: builder.table(record) for name, record in TABLES.items()}

        self.worlds = table(k.World, 1)
        world = self.world = self.worlds[0]
        problem, collider = world["problem"], world["collider"]
        for owner in (world, collider, collider["search"], problem, problem["skyline"]):
            for name in self.arrays.keys() & owner.dtype.names:
                owner[name] = pointer_to(self.arrays[name])
        world["dt"] = problem["dt"] = spec.dt
        world["gravity"] = spec.gravity
        collider["has_ground"] = spec.ground is not None
        builder.fill(collider["prism"], prism)
        builder.fill(collider["triangle"], triangle)
        self.fingerprint = fingerprint(scene)

    def _state(self, scene: Scene) -> dict[str, Table]:
        builder = self.builder
        joints = builder.count(k.Joint)
        for index, loop in enumerate(builder[k.LoopClosure]):
            loop["first_memory"] = k.ROWS_PER_JOINT * joints + 3 * index
        truth = np.zeros(self.devices.size)
        truth[:joints] = np.concatenate([[], *(model.pose for model in scene.models)])
        truth[joints : 2 * joints] = [joint.speed for model in scene.models for joint in model.joints]
        return {
            "truth": truth,
            "measured": truth.copy(),
            "waiting": np.zeros(self.devices.waiting_size),
            "filtered": np.zeros((2, len(truth) if builder.count(Filter) else 0)),
            "commands": np.zeros((5, joints)),
            "q": truth[:joints],
            "dq": truth[joints : 2 * joints],
            "tau": truth[self.devices.torques] if self.devices.torques else np.zeros(joints),
            "row_impulses": np.zeros(k.ROWS_PER_JOINT * joints + 3 * builder.count(k.LoopClosure)),
        }

    def _collision_tables(self, shapes: Shapes) -> dict[str, Table]:
        squares, size = [np.zeros(0, np.bool_)], 0
        for tree in self.trees:
            if tree.model.self_collision:
                self.builder[k.Tree][tree.index]["first_exclusion"] = size
                squares.append(tree.exclusions().ravel())
                size += squares[-1].size
        return shapes.finishes.tables(self.builder) | {
            "excluded": np.concatenate(squares),
            "material_pairs": self.builder.table_of(collision.Surface, shapes.material_pairs),
            "corners": np.array(shapes.corners, np.int64),
        }

    def body_name(self, index: int) -> str:
        tree = self.trees[self.arrays["bodies"][index]["tree"]]
        link = tree.bodies[index - tree.first_body].members[0].link
        return f"link {link.name!r} of {tree.model.spec.name!r}"
