"""A simulation as a server drives it. This is the only way into `sim/` besides the Python interface."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from rtsim.base.names import one_of
from rtsim.base.values import Vector
from rtsim.compiler.records import Table
from rtsim.scene.models import Scene
from rtsim.sim.capture import Capture, last_contacts
from rtsim.sim.engine import SETTLE, Write
from rtsim.sim.event_facts import facts_from
from rtsim.sim.events.hands import Spring
from rtsim.sim.events.requests import prepare_for_requests
from rtsim.sim.model import Model
from rtsim.sim.monitor import Monitor
from rtsim.sim.sampling import StateSampler
from rtsim.sim.signals import checks_of
from rtsim.sim.simulation import Simulation
from rtsim.tick.copying import Part


class Plant:
    """`on_compile` is called if the physics is not in the cache. The server judges the `checks`."""

    def __init__(self, scene: Scene, on_compile: Callable[[], None]) -> None:
        sim = self.sim = Simulation(scene, on_compile)
        self._engine, self._on_compile = sim._engine, on_compile
        self.events = sim._events
        self.checks = checks_of(scene, self._engine, sim._models)
        self.monitor = Monitor(self._engine)
        self.physics = sim._physics._replace(monitor=self.monitor.fields)
        self._trees = {tree.model.spec.name: tree for tree in self._engine.layout.trees}

    @property
    def tick(self) -> int:
        return int(self._engine.world["tick"])

    def robot(self, name: str) -> Model:
        """From now on it is the tick that drives it, from the pose that it has."""
        self.sim[name]._was_commanded = True
        return self.sim[name]

    @contextmanager
    def changed_through(self, commit: Callable[[Sequence[Write], int], int]) -> Iterator[None]:
        """While a tick steps it. `commit` gets the writes, and the ticks that make `step` take them in."""
        self._engine.commit = lambda writes: commit(writes, SETTLE)
        try:
            yield
        finally:
            self._engine.commit = self._engine.commit_now

    def sampler(self) -> StateSampler:
        """For a recording."""
        return StateSampler(self._engine, self.sim._state.layout, last_contacts(self._engine))

    def state_parts(self) -> list[Part]:
        """What the tick copies for a snapshot."""
        return [*self.sim._state.views, *last_contacts(self._engine), *self.events.live_state()]

    def copied_state(
        self, copies: Sequence[Table], facts: dict[str, Any]
    ) -> tuple[bytes, bytes, dict[str, Any]]:
        """From copies of `state_parts` to the arguments of `StateLayout.snapshot`."""
        data, cut = (
            [np.ascontiguousarray(each).view(np.uint8).data for each in copies],
            len(self.sim._state.views),
        )
        facts = facts | self.sim._state.facts(facts_from(b"".join(data[cut + 2 :]), self.events.describe()))
        return b"".join(data[:cut]), b"".join(data[cut : cut + 2]), facts

    def felt(self) -> list[Table]:
        """The tick, and what each hand feels, as views."""
        return [self._engine.worlds["tick"], self.events.hands.felt]

    def capture(self) -> Capture:
        """For the frames of the interaction channel."""
        return Capture(self._engine, self.events.hands)

    def prepare_for_interaction(self) -> None:
        """Do now whatever would hold up a tick later. Call it before the first command."""
        self._engine.compile_optional_stages(self._on_compile)
        prepare_for_requests()
        self._start = self.sim.snapshot()

    def reset(self) -> None:
        """Go back to where `prepare_for_interaction` was called."""
        self.sim.restore(self._start)
        self.monitor.restart()
        if self.checks is not None:
            self.checks.restart()

    def grab(self, slot: int, model: str, link: str | None, position: Vector | None, spring: Spring) -> None:
        """Tie a hand to a link, by default the root."""
        tree = self._trees[one_of("robot or object", model, list(self._trees))]
        links = [each.name for each in tree.model.mechanism.links]
        self.events.hands.grab(
            slot, tree, one_of("link", links[0] if link is None else link, links), position, spring
        )

    def results(self) -> dict[str, object]:
        """Its keys of a run's report."""
        sim = self.sim
        models = {
            name: {key: getattr(sim[name], key).tolist() for key in ("position", "orientation", "q")}
            for name in sim
        }
        return {
            "contact_repairs": sim.contact_repairs,
            "contact_residual": sim.contact_residual,
            "contact_solves": sim.contact_solves,
            "faults": self.events.report(),
            "models": models,
            "state_hash": sim.state_hash,
        }
