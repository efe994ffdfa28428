"""The faults that act on a robot's packets."""

from rtsim.scene.faults.base import Fault, Keys, Targets
from rtsim.scene.faults.effects import Outage
from rtsim.scene.schedule import Schedule


class NetworkFault(Fault):
    """A fault that the simulated network carries out, so it needs a server."""

    def effect(self, schedule: Schedule) -> Outage:
        raise NotImplementedError(f"{type(self).__name__} has no effect")

    @classmethod
    def example(cls, targets: Targets) -> Keys | None:
        return next(({"robot": name, "duration": 0.05} for name in targets.robots), None)


class CommandLoss(NetworkFault, tag="command-loss"):
    def effect(self, schedule: Schedule) -> Outage:
        return Outage(str(self.robot), "command")


class SensorLoss(NetworkFault, tag="sensor-loss"):
    def effect(self, schedule: Schedule) -> Outage:
        return Outage(str(self.robot), "sensor")
