"""The scene's simulated network, between the program and the robot's own controller.

For other families the tick puts it between the emulation and the drives. A Franka's controller has to see
which packets are lost, and goes on without them, so this takes the network over from the tick.
"""

from typing import Generic, TypeVar

from rtsim.compiler.records import Table, table
from rtsim.hardware.emulated import Emulated
from rtsim.hardware.franka import compiled
from rtsim.hardware.franka.dynamics import loaded
from rtsim.tick.compiled.network import Direction
from rtsim.tick.mirror import memory_of

T = TypeVar("T")


class OwnNetwork:
    def __init__(self, robot: Emulated) -> None:
        self._robot = robot
        self._note_network()

    def _note_network(self) -> None:
        self._robot.refresh()
        network, layout = self._robot.statistics.network, table(Direction, 0).dtype
        self._ways = {
            name: memory_of(network.record, name).view(layout) for name in ("sensor", "command") if network
        }

    def take_over(self) -> None:
        """A fault may add a network at any time. Do not call this in `send`, where the tick is using it."""
        if len(self._robot.record.network):
            self._robot.record.network = []  # type: ignore[assignment]
            self._note_network()

    def direction(self, name: str) -> tuple[Table, int] | None:
        """With the present tick. As for other families, the network acts from the first command."""
        safety = self._robot.safety.record
        return (self._ways[name], safety.tick) if self._ways and safety.was_driven else None


class Way(Generic[T]):
    """The packets of the direction `sensor` or `command`."""

    def __init__(self, link: OwnNetwork, name: str) -> None:
        self._link, self._name = link, name
        self._packets: dict[int, T] = {}  # in flight, by their order

    def carry(self, packet: T | None) -> list[T]:
        """Send a packet, if there is one, and return those that arrive by now."""
        if (way := self._link.direction(self._name)) is None:
            return [] if packet is None else [packet]
        if packet is not None and (number := loaded(compiled.post)(*way)):
            self._packets[number] = packet
        arrived = []
        while number := loaded(compiled.collect)(*way):
            arrived.append(self._packets.pop(number, None))  # None if it is of an earlier episode
        return [each for each in arrived if each is not None]
