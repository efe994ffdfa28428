"""Drives on a CAN bus that take a target, gains and a torque in one frame, as MIT's Mini Cheetah's do."""

from rtsim.base.families import Family
from rtsim.hardware.mit_can.makers import MAKERS

DEFAULT_RATE = 250.0  # a bus of 1 Mbit/s carries it for 12 drives of either maker


def _family(kind: str) -> Family:
    """With the gains of its default model."""
    return Family(
        device=f"{__name__}.device:CanDrives",
        emulation=f"{__name__}.emulator:Emulator",
        dt=1 / DEFAULT_RATE,
        gains=next(iter(MAKERS[kind].models.values())).gains(),
    )


DAMIAO, ROBSTRIDE = _family("damiao"), _family("robstride")
