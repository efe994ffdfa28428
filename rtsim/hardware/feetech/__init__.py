"""Feetech's STS3215 servos, as in the SO-100 and SO-101 arms."""

from rtsim.hardware.family import Family
from rtsim.hardware.feetech.table import MOTOR, STIFFNESS

FEETECH = Family(
    device=f"{__name__}.device:Feetech",
    emulation=f"{__name__}.emulator:Emulator",
    dt=0.01,
    gains={"safe_kp": STIFFNESS, "safe_kd": MOTOR.damping, "hold_kp": STIFFNESS, "hold_kd": MOTOR.damping},
    position_only=True,
)
