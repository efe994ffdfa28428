"""The bridge to the compiled code: a laid-out scene and its entry points."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from rtsim.base.errors import DivergenceError, Error, TooManyContactsError, UsageError
from rtsim.compiler.loading import announcing_compilation, entry_point, stage_address
from rtsim.compiler.records import Array, Table, numba_type, pointer_to
from rtsim.kernels import accelerations, links, rays, step
from rtsim.kernels.collision.mesh import collide_mesh
from rtsim.kernels.collision.pairs import collide_pairs
from rtsim.kernels.contact.problem import Problem
from rtsim.kernels.fault_records import COMMITTED
from rtsim.kernels.hands import feel_hands, plan_hands
from rtsim.kernels.motors import advance_motors, plan_motors
from rtsim.kernels.ray_records import Ray, Target
from rtsim.kernels.schedules import apply_events, publish_windows
from rtsim.kernels.world import NONE, ROWS_PER_JOINT, LoopClosure, MountedSensor, World
from rtsim.scene.models import Scene
from rtsim.sim.layout import Layout
from rtsim.sim.layout.state import CONTACTS

WORLD, WORLDS, INTEGER = numba_type(World), numba_type(Array[World]), numba_type(int)
NO_BODY = NONE - 1  # not even the ground
SETTLE = step.SETTLE

Write = tuple[int, bytes]  # an address, and what to put there


def write(target: Table, value: Any) -> Write:
    """What `target[...] = value` would do to a contiguous array."""
    staged = np.zeros(target.shape, target.dtype)
    staged[...] = value
    return target.ctypes.data, staged.tobytes()


def _commit_now(compiled_step: Callable[..., int], worlds: Table, writes: Sequence[Write]) -> int:
    for address, data in writes:
        ctypes.memmove(address, data, len(data))
    compiled_step(worlds, SETTLE)
    return int(worlds["tick"][0])


class Engine:
    """`commit` is the one way to change faults, hands and gantries; rtsim.sim.events has its contract."""

    def __init__(self, scene: Scene, on_compile: Callable[[], None]) -> None:
        layout = self.layout = Layout(scene)
        self.dt, self.on_compile = scene.spec.dt, on_compile
        self.world, self.worlds, self.arrays = layout.world, layout.worlds, layout.arrays
        solver = layout.contact_solver
        with announcing_compilation(on_compile):
            self.step: Callable[..., int] = entry_point(step.step, WORLDS, INTEGER)
            self.step_address = stage_address(step.step, WORLDS, INTEGER)
            self.commit_now = functools.partial(_commit_now, self.step, self.worlds)
            self.commit: Callable[[Sequence[Write]], int] = self.commit_now
            self.world["contact_model"] = stage_address(
                solver.solve, numba_type(Problem), numba_type(solver.record)
            )
            if layout.shapes_can_meet:
                self.world["pair_collision"] = stage_address(collide_pairs, WORLD)
            if layout.shapes_can_meet and len(self.arrays["meshes"]):
                self.world["mesh_collision"] = stage_address(collide_mesh, WORLD)
            if layout.devices.has_real_motors:
                self.commit_now(self.use_motors())
            for name, stage in layout.devices.stages().items():
                self.world[name] = stage_address(stage, WORLD)
            layout.devices.compile_sensors(stage_address)
        self._rubbing = np.flatnonzero(self.arrays["joints"]["friction"])
        self.world["friction_loss_joints"] = pointer_to(self._rubbing)
        self.world["collider"]["is_probing"] = layout.shapes_can_meet
        self.step(self.worlds, step.REFRESH)
        self.world["collider"]["is_probing"] = False

    def __getstate__(self) -> NoReturn:
        """The records hold addresses, so a deep copy would step the original's memory."""
        raise UsageError(
            "a simulation cannot be copied or pickled; load the scene again, and `restore` a `snapshot` there"
        )

    @property
    def time(self) -> float:
        return int(self.world["tick"]) * self.dt

    def last_contacts(self) -> dict[str, Table]:
        """Views of the last step's manifolds and points, by the names of their stores."""
        row, collider = (self.world["tick"] - 1) % 2, self.world["collider"]
        return {store: self.arrays[store][row, : collider[count]] for store, count in CONTACTS.items()}

    def initial_overlaps(self, min_depth: float) -> list[tuple[int, int, float]]:
        """Before the first tick: pairs of bodies, the second NONE for the ground, and their depth."""
        collider = self.world["collider"]
        self.step(self.worlds, step.COLLIDE)
        found = self.arrays["manifold_store"][0, : collider["manifold_count"]]
        collider["manifold_count"] = collider["point_count"] = 0
        found = found[found["min_gap"] < -min_depth]
        return [(int(each["body"]), int(each["other"]), -float(each["min_gap"])) for each in found]

    def write_record(self, records: Table, index: int, fields: dict[str, Any]) -> Write:
        """The fields that are not given become zero."""
        staged = np.zeros(1, records.dtype)
        self.layout.builder.fill(staged[0], fields)
        return records[index:].ctypes.data, staged.tobytes()

    def _switch(self, stages: Sequence[Callable[..., None]], used: bool) -> list[Write]:
        return [
            write(self.worlds[stage.__name__], stage_address(stage, WORLD) if used else 0) for stage in stages
        ]

    def use_motors(self, used: bool = True) -> list[Write]:
        return self._switch((plan_motors, advance_motors), used)

    def use_hands(self, used: bool) -> list[Write]:
        return self._switch((plan_hands, feel_hands), used)

    @functools.cached_property
    def call_for_events(self) -> list[Write]:
        """With these among its writes, a commit is seen by the stage of faults."""
        stage = write(self.worlds["faults"]["stage"], stage_address(apply_events, WORLD))
        return [stage, write(self.worlds["next_event"], COMMITTED)]

    @functools.cached_property
    def publish_windows(self) -> Callable[[Table, int], int]:
        return entry_point(publish_windows, numba_type(Array[int]), INTEGER)

    def compile_optional_stages(self, on_compile: Callable[[], None]) -> None:
        """So that a hand or a fault that comes later waits for nothing."""
        with announcing_compilation(on_compile):
            _ = self.use_motors(), self.use_hands(True), self.call_for_events, self.publish_windows

    def masses_changed(self) -> None:
        self.step(self.worlds, step.KINEMATICS)

    def failure(self, status: int) -> Error:
        where = f"at t = {self.time:.6g} s, in {self.layout.body_name(self.world['culprit'])}"
        if status == step.DIVERGED:
            return DivergenceError(f"the simulation diverged {where}")
        manifolds, points = self.layout.room
        return TooManyContactsError(
            f"there is no room for more contacts {where}: the scene has room for {points} points in "
            f"{manifolds} patches; set max_contacts = {2 * points} or more"
        )

    def relax_joints(self, index: int) -> None:
        """No drive, limit or coupling of the tree is under load any more."""
        tree, impulses = self.layout.trees[index], self.arrays["row_impulses"]
        joints = list(tree.joints.values())
        self.arrays["tau"][joints] = 0.0
        impulses[: ROWS_PER_JOINT * len(self.arrays["q"])].reshape(-1, ROWS_PER_JOINT)[joints] = 0.0
        for loop in self.layout.builder[LoopClosure]:
            if self.arrays["bodies"]["tree"][loop["body"]] == index:
                impulses[loop["first_memory"] :][:3] = 0.0

    def state_was_assigned(self, index: int) -> None:
        """Followers go where their leaders are, and the tree forgets its contacts and its forces."""
        tree, q, dq = self.layout.trees[index], self.arrays["q"], self.arrays["dq"]
        tree.follow(q, dq)
        joints, motors = list(tree.joints.values()), self.arrays["motors"]
        motors["speed"][joints] = self.arrays["joints"]["last_speed"][joints] = dq[joints]
        motors["link_change"][joints] = 0.0
        self.arrays["trees"]["was_placed"][index] = True
        first, end = tree.first_body, tree.first_body + len(tree.bodies)
        self.arrays["bodies"]["last_manifold"][first:end] = NONE
        others = self.arrays["manifold_store"]["other"][:, : self.world["collider"]["manifold_count"]]
        others[(first <= others) & (others < end)] = NO_BODY
        self.step(self.worlds, step.REFRESH)

    @functools.cached_property
    def forward_dynamics(self) -> Callable[..., bool]:
        return entry_point(accelerations.forward_dynamics, WORLDS, INTEGER, numba_type(Array[float]))

    @functools.cached_property
    def read_link(self) -> Callable[..., None]:
        return entry_point(links.read_link, WORLDS, *map(numba_type, (Array[MountedSensor], Array[float])))

    @functools.cached_property
    def cast_rays(self) -> Callable[..., None]:
        return entry_point(rays.cast_rays, WORLDS, *map(numba_type, (Array[Target], Array[Ray])))
