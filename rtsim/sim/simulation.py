"""A scene in motion, stepped from Python."""

import hashlib
import operator
import os
from collections.abc import Callable, Iterator
from typing import Self

import numpy as np

from rtsim.base.errors import CheckError, UnknownNameError, UsageError
from rtsim.base.names import no_such, some
from rtsim.base.place import Place
from rtsim.scene.builtin import find_scene
from rtsim.scene.description import warn_of_no_server
from rtsim.scene.loading import load_scene
from rtsim.scene.models import Scene
from rtsim.sim.engine import Engine
from rtsim.sim.model import Model
from rtsim.sim.overlaps import warn_of_overlaps
from rtsim.sim.signals import checks_of
from rtsim.sim.snapshot import Snapshot
from rtsim.sim.solves import SOLVE_OUTCOMES
from rtsim.sim.state import assemble
from rtsim.tick.checks.judge import Checks

TICKS_PER_CALL = 1000  # Ctrl-C is heard only between calls


class Simulation:
    """The physics of a scene, which advances only when you call `step`. Make one with `from_file`.

    `sim[name]` is a robot or an object, and iterating gives their names. There is no server, so the scene's
    simulated network, limits and remote do nothing.
    """

    def __init__(self, _scene: Scene, _on_compile: Callable[[], None] = lambda: None) -> None:
        engine = self._engine = Engine(_scene, _on_compile)
        warn_of_overlaps(engine)
        self._step, self._worlds = engine.step, engine.worlds
        self._events, self._models, self._state = assemble(engine, _scene)
        self._checks: Checks | None = None  # a server judges its own

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """Load a scene file, or a built-in scene by name. Raises rtsim.Error if it cannot be used.

        The first scene that a machine loads compiles the physics, which takes up to a minute.
        """
        scene = load_scene(find_scene(os.fspath(path)))
        warn_of_no_server(scene)
        sim = cls(scene)
        checks = sim._checks = checks_of(scene, sim._engine, sim._models)
        if checks is not None and (signals := checks.unwatched()):
            Place(scene.path).warn(f"not checked when stepped from Python: {some(signals)}; use `rtsim run`")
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
        after its step.
        """
        if type(ticks) is not int or not 0 <= ticks <= TICKS_PER_CALL:
            self._step_in_pieces(ticks)
        elif self._checks is not None:
            self._step_checked(ticks, self._checks)
        elif outcome := self._step(self._worlds, ticks):
            self._go_on(outcome)

    def _step_checked(self, ticks: int, checks: Checks) -> None:
        now = int(self._engine.world["tick"])
        for tick in range(now + 1, now + 1 + ticks):
            if outcome := self._step(self._worlds, 1):
                self._go_on(outcome)
            if failure := checks.judge(tick):
                raise CheckError(failure)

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
        return self._state.take({"checks": "" if self._checks is None else self._checks.snapshot().hex()})

    def restore(self, snapshot: Snapshot) -> None:
        """Go back or ahead to a snapshot of this scene, from this Simulation or another."""
        facts = self._state.put_back(snapshot)
        if self._checks is not None:
            self._checks.restore(bytes.fromhex(facts["checks"]))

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
