"""The actions that change what is simulated. A run and its replay both go through here."""

from typing import Any

from rtsim.base.errors import UsageError
from rtsim.base.names import one_of
from rtsim.interaction import packets
from rtsim.scene.faults.network import NetworkFault
from rtsim.scene.faults.physical import PhysicalFault
from rtsim.scene.schedule import Schedule
from rtsim.server.simulated import SimulatedBackend
from rtsim.sim.events import MAX_FAULTS
from rtsim.sim.events.hands import Spring
from rtsim.sim.events.requests import counted_from, requested_fault
from rtsim.tick.network import Network


class PhysicalActions:
    def __init__(self, backend: SimulatedBackend) -> None:
        self._plant, self._scene, self._events = backend.plant, backend.scene, backend.plant.events
        self._hands = self._events.hands
        self._robots = {robot.description.name: robot for robot in backend.robots}

    def apply(self, action: packets.Physical) -> int | None:
        """A `hand` is a slot here. Returns a fault's number. After a UsageError nothing has changed."""
        match action:
            case packets.Move():
                velocities = action.velocity, action.angular_velocity
                self._hands.move(action.hand, action.position, action.orientation, *velocities)
            case packets.Push():
                role = "robot" if self._known(action.model) in self._robots else "object"
                keys = {
                    key: getattr(action, key) for key in ("force", "torque", "link", "position", "duration")
                }
                return self._start("push", {"kind": "push", role: action.model, **keys})
            case packets.StartFault():
                return self._start("start-fault", action.fault)
            case packets.StopFault():
                self._stop(action.number)
            case packets.Gantry():
                gantries = self._events.gantries
                gantries[one_of("robot with a gantry", action.robot, list(gantries))].move(
                    action.lift, action.duration
                )
            case _:
                self._change_hands(action)
        return None

    def faults(self) -> list[tuple[int, str]]:
        """The number and the kind of each that is acting."""
        acting = self._events.acting()
        for network in self._networks():
            acting += [
                (each.index, fault.kind) for fault, each in network.faults if each.is_active(self._plant.tick)
            ]
        return acting

    def _networks(self) -> list[Network]:
        return [robot.network for robot in self._robots.values() if robot.network is not None]

    def _known(self, model: str) -> str:
        return one_of("robot or object", model, list(self._plant.sim))

    def _change_hands(self, action: packets.Grab | packets.Probe | packets.Release) -> None:
        if isinstance(action, packets.Grab):
            spring = Spring(**{key: getattr(action, key) for key in Spring.__dataclass_fields__})
            self._plant.grab(action.hand, action.model, action.link, action.position, spring)
        elif isinstance(action, packets.Probe):
            self._hands.probe(action.hand, action.position, action.radius, action.stiffness, action.max_force)
        else:
            self._hands.release(action.hand)

    def _start(self, caller: str, keys: dict[str, Any]) -> int:
        fault = requested_fault(caller, self._scene, keys)
        going = self._events.requested + sum(
            network.forget_ended(self._plant.tick) for network in self._networks()
        )
        if going >= MAX_FAULTS:
            raise UsageError(f"{caller}: the limit is {MAX_FAULTS} pushes and faults at a time")
        if isinstance(fault, PhysicalFault):
            return self._events.start(fault)
        assert isinstance(fault, NetworkFault)
        spec, number = self._scene.spec, self._events.take_number()
        fault = counted_from(fault, self._plant.tick, spec.dt)
        network = self._robots[str(fault.robot)].network_for_faults()
        network.start(fault, Schedule(fault, spec.dt, spec.seed, number))
        return number

    def _stop(self, number: int) -> None:
        if not self._events.stop(number):
            raise UsageError(f"no fault has the number {number}")
        for network in self._networks():
            network.stop(number, self._plant.tick)
