"""Drives on a CAN bus that take a target, gains and a torque in one frame, as MIT's Mini Cheetah's do."""

from rtsim.hardware.family import Family

DEFAULT_RATE = 250.0  # a bus of 1 Mbit/s carries it for 12 drives of either maker

DAMIAO = ROBSTRIDE = Family(
    device=f"{__name__}.device:CanDrives", emulation=f"{__name__}.emulator:Emulator", dt=1 / DEFAULT_RATE
)
