"""Real robots behind the simulator's packets, and their interfaces in front of the simulator."""

from rtsim.hardware.device import Address, Device, Expected, State
from rtsim.hardware.emulation import Emulation
from rtsim.hardware.family import Family

__all__ = ["Address", "Device", "Emulation", "Expected", "Family", "State"]
