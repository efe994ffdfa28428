"""A simulation as a server drives it. This is the only way into `sim/` besides the Python interface."""

from collections.abc import Callable

from rtsim.base.arrays import Array
from rtsim.base.names import one_of
from rtsim.base.values import Vector
from rtsim.protocol.robot import Readings
from rtsim.scene.models import Scene
from rtsim.sim.capture import Capture
from rtsim.sim.events.hands import Spring
from rtsim.sim.events.requests import prepare_for_requests
from rtsim.sim.monitor import Monitor
from rtsim.sim.sampling import StateSampler, raw_snapshot
from rtsim.sim.signals import checks_of
from rtsim.sim.simulation import Simulation


class Plant:
    """`on_compile` is called if the physics is not in the cache. The server judges the `checks`."""

    def __init__(self, scene: Scene, on_compile: Callable[[], None]) -> None:
        sim = self.sim = Simulation(scene, on_compile)
        self._engine, self._on_compile = sim._engine, on_compile
        self.events = sim._events
        self.checks = checks_of(scene, self._engine, sim._models)
        self.monitor = Monitor(self._engine)
        self._trees = {tree.model.spec.name: tree for tree in self._engine.layout.trees}

    @property
    def tick(self) -> int:
        return int(self._engine.world["tick"])

    def readings(self, robot: str) -> tuple[Readings, Readings]:
        """Views that each step renews: in packet layout, and with the held joints after the driven ones."""
        return self.sim[robot]._readings, self.sim[robot]._with_held

    def driver(self, robot: str) -> Callable[[Array], None]:
        """The function that puts a valid command in force."""
        return self.sim[robot]._drive

    def sampler(self) -> StateSampler:
        """For a recording."""
        return StateSampler(self._engine, self.sim.snapshot())

    def raw_snapshot(self) -> bytes:
        """For a recording, whose own process compresses it."""
        return raw_snapshot(self.sim.snapshot())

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
