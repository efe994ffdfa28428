"""What the server needs of whatever it serves, simulated or real."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rtsim.protocol.manifest import Manifest
from rtsim.recording.plan import manifest_of
from rtsim.tick.checks.judge import Checks
from rtsim.tick.robot import Physics, Robot
from rtsim.tick.statistics import Finding

if TYPE_CHECKING:  # a bridge has no use for the physics
    from rtsim.scene.models import Scene
    from rtsim.sim.plant import Plant


class Backend(ABC):
    """What is None is not offered."""

    dt: float
    robots: Sequence[Robot]
    scene: "Scene | None" = None  # the one that is simulated
    plant: "Plant | None" = None  # its simulation, which can be sampled, touched and reset
    physics: Physics | None = None  # with it, the tick calls neither `step` nor `idle`
    checks: Checks | None = None  # connected to its own signals; the loop judges them

    @abstractmethod
    def step(self) -> None:
        """Act on the commands for one tick, and renew the readings. An `rtsim.Error` fails the run."""

    def idle(self) -> None:  # noqa: B027
        """In place of `step` until every robot has had a command: renew the readings, and move nothing."""

    def findings(self, tick: int) -> Sequence[Finding]:
        """What the monitor of its physics has found on this tick, such as a fall."""
        return ()

    def reset(self) -> None:
        """Go back to time 0, which only a simulation can."""
        raise NotImplementedError

    def close(self) -> None:  # noqa: B027
        """Leave the motors damped. It is called once, first thing, however the run ends."""

    def manifest(self) -> Manifest:
        """What a recording and the interaction channel say of the run."""
        return manifest_of([robot.description for robot in self.robots], self.dt, self.scene)

    def results(self) -> dict[str, object]:
        """This back end's keys of the report, ready for JSON. It is called after `close`.

        Sentences under `failures` join the server's own, and fail the run.
        """
        return {}
