"""ROBOTIS's Dynamixel servos, over Protocol 2.0."""

from rtsim.hardware.family import Family

DYNAMIXEL = Family(device=f"{__name__}.device:Dynamixel", emulation=f"{__name__}.emulator:Emulator", dt=0.01)
