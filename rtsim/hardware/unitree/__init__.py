"""Unitree's low-level interface over DDS: as a client of a real robot, and in the place of one."""

from rtsim.hardware.family import Family

G1 = H1_2 = GO2 = H1 = Family(
    device=f"{__name__}.device:Unitree", emulation=f"{__name__}.emulator:Emulator", dt=0.002
)
