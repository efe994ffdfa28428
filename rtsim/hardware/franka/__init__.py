"""The Franka Control Interface: as a client of a real arm, and in the place of one."""

from rtsim.base.families import Family

FRANKA = Family(
    device=f"{__name__}.device:Franka",
    emulation=f"{__name__}.emulator:Emulator",
    dt=0.001,
    # The lowest gains of libfranka's joint impedance example, so every joint is stable with them.
    gains={"safe_kp": 50.0, "safe_kd": 15.0, "hold_kp": 50.0, "hold_kd": 15.0},
    compensates_gravity=True,
)
