"""A scene in motion, stepped from Python."""

import hashlib
import operator
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from rtsim.base.arrays import Named
from rtsim.base.errors import UnknownNameError, UsageError
from rtsim.base.names import no_such, some
from rtsim.base.place import Place
from rtsim.scene.builtin import find_scene
from rtsim.scene.description import describe, warn_of_no_server
from rtsim.scene.loading import load_scene
from rtsim.scene.models import Scene
from rtsim.sim.actuators import Actuators
from rtsim.sim.casting import Caster, RayHits
from rtsim.sim.contacts import last_contacts
from rtsim.sim.engine import Engine
from rtsim.sim.guard import Guard
from rtsim.sim.model import Model
from rtsim.sim.overlaps import warn_of_overlaps
from rtsim.sim.signals import checks_of
from rtsim.sim.snapshot import Snapshot
from rtsim.sim.solves import SOLVE_OUTCOMES
from rtsim.sim.state import assemble
from rtsim.tick.robot import Physics

TICKS_PER_CALL = 1000  # Ctrl-C is heard only between calls


class Simulation:
    """The physics of a scene, which advances only when you call `step`. Make one with `from_file`.

    `sim[name]` is a robot or an object, and iterating gives their names. There is no server, so the scene's
    simulated network and remote do nothing.
    """

    def __init__(self, _scene: Scene, _on_compile: Callable[[], None] = lambda: None) -> None:
        engine = self._engine = Engine(_scene, _on_compile)
        warn_of_overlaps(engine)
        self._caster = Caster(engine)
        self._step, self._worlds = engine.step, engine.worlds
        self._events, self._models, self._state = assemble(engine, _scene)
        address = engine.step_address
        self._physics = Physics(address, engine.worlds, engine.failure, self._events.replenish, {})
        self._guard: Guard | None = None  # a server has its own checks and limits
        self._actuators = Actuators(_scene, self._models)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """Load a scene file, or a built-in scene by name. Raises rtsim.Error if it cannot be used.

        The first scene that a machine loads compiles the physics, which takes up to a minute.
        """
        scene = load_scene(find_scene(os.fspath(path)))
        warn_of_no_server(scene)
        sim = cls(scene)
        checks = checks_of(scene, sim._engine, sim._models)
        signals = [check.signal for check in scene.spec.check if check.at is not None]  # it has no end
        if checks is not None and (signals := checks.unwatched() + signals):
            Place(scene.path).warn(f"not checked when stepped from Python: {some(signals)}; use `rtsim run`")
        robots = map(describe, scene.models[: len(scene.spec.robots)])
        if (limited := [robot for robot in robots if robot.limits]) or checks is not None:
            sim._guard = Guard(sim._engine, sim._physics, sim._models, limited, checks)
        return sim

    def __getitem__(self, name: str) -> Model:
        if name not in self._models:
            raise UnknownNameError(no_such("robot or object", name, self._models))
        return self._models[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._models)

    def step(self, ticks: int = 1) -> None:
        """Advance by this many ticks, under the commands that are in force.

        If the state blows up, it raises rtsim.DivergenceError and keeps the last good state. If the contacts
        run out of room, it does the same with another rtsim.Error. A check that fails raises rtsim.CheckError
        after its step. A robot that breaches a limit is damped in that step, which raises rtsim.LimitError.
        """
        if type(ticks) is not int or not 0 <= ticks <= TICKS_PER_CALL:
            self._step_in_pieces(ticks)
        elif self._guard is not None:
            self._guard.step(ticks)
        elif outcome := self._step(self._worlds, ticks):
            self._go_on(outcome)

    def _go_on(self, outcome: int) -> None:
        """A positive outcome is the number of ticks that wait for more of a fault's windows to be drawn."""
        while outcome > 0:
            self._events.replenish()
            outcome = self._step(self._worlds, outcome)
        if outcome:
            raise self._engine.failure(outcome)

    def _step_in_pieces(self, ticks: int) -> None:
        if not hasattr(ticks, "__index__") or ticks < 0:
            raise UsageError(f"ticks must be a whole number, zero or more, not {ticks!r}")
        pieces, rest = divmod(operator.index(ticks), TICKS_PER_CALL)
        for _ in range(pieces):
            self.step(TICKS_PER_CALL)
        self.step(rest)

    def rearm(self, name: str) -> None:
        """Let a robot take commands again after a breached limit. A tilted one is refused."""
        name = self[name].name
        if self._guard is not None:
            self._guard.rearm(name)

    def actuate(self, controls: ArrayLike) -> None:
        """Command the robots of a `world` with MuJoCo's `ctrl`, in the file's order of actuators.

        It replaces their commands, as `command` does. The keyframe's controls are in force from the start.
        """
        self._actuators.actuate(controls)

    def contacts(self) -> Named:
        """The points that carried a force in the last step, as a row in each of several arrays.

        `model` and `other_model` count in `list(sim)`, `link` and `other_link` in those models' `link_names`,
        and -1 is the ground. `position`, and the `force` on `model`, are in world axes.
        """
        return last_contacts(self._engine)

    def cast_rays(self, origins: ArrayLike, directions: ArrayLike, *, ignore: Iterable[str] = ()) -> RayHits:
        """How far each ray goes to the first collision shape, and whose that is, counted as in `contacts`.

        Each argument is one vector in world axes, or an array of them. `ignore` names models to pass through.
        """
        names = [ignore] if isinstance(ignore, str) else ignore
        return self._caster.cast(origins, directions, {self[name]._index for name in names})

    def start_fault(self, kind: str, **keys: object) -> int:
        """Start a fault, and return its number for `stop_fault`.

        `keys` are those of a scene's [[fault]] table, with times counted from now.
        """
        return self._events.request({"kind": kind, **keys})

    def stop_fault(self, number: int) -> None:
        """End a fault for good. Those of the scene file are numbered from 0."""
        if not isinstance(number, int) or not self._events.stop(number):
            raise UsageError(f"no fault has the number {number!r}")

    def snapshot(self) -> Snapshot:
        """Copy everything that changes, so that `restore` can go on from here bit for bit."""
        return self._state.take({"checks": ""} if self._guard is None else self._guard.state())

    def restore(self, snapshot: Snapshot) -> None:
        """Go back or ahead to a snapshot of this scene, from this Simulation or another."""
        facts = self._state.put_back(snapshot)
        if self._guard is not None:
            self._guard.restore(facts)

    @property
    def dt(self) -> float:
        """The seconds in one tick."""
        return self._engine.dt

    @property
    def time(self) -> float:
        """The simulated seconds since the start."""
        return self._engine.time

    @property
    def contact_repairs(self) -> int:
        """The ticks so far on which the contact model's result had to be repaired."""
        return int(self._engine.world["repairs"])

    @property
    def contact_solves(self) -> dict[str, int]:
        """How the solves so far have ended. A tick has one for each set of models that touch each other.

        `kept`: the last tick's solution still held. `selected`: the model's own method found a new one.
        `repaired`: its fallback did. `unconverged`: a speed was left wrong by over 1 mm/s or 1 mrad/s.
        """
        return dict(zip(SOLVE_OUTCOMES, self._engine.arrays["solves"].tolist(), strict=True))

    @property
    def contact_residual(self) -> float:
        """The most that any tick's last Gauss-Seidel sweep still changed a speed by, in m/s or rad/s."""
        return float(self._engine.world["worst_residual"])

    @property
    def state_hash(self) -> str:
        """A digest of all positions and velocities, bit for bit."""
        arrays = self._engine.arrays
        root_fields = ("position", "quaternion_w", "quaternion_v", "velocity", "angular_velocity")
        parts = [arrays["q"], arrays["dq"], *(arrays["trees"][field] for field in root_fields)]
        return hashlib.sha256(b"".join(np.asarray(part, "<f8").tobytes() for part in parts)).hexdigest()
