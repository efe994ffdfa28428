"""Unitree's low-level interface over DDS: as a client of a real robot, and in the place of one."""

from dataclasses import replace

from rtsim.hardware.family import Family
from rtsim.hardware.unitree import robots

GO2 = Family(
    device=f"{__name__}.device:Unitree",
    emulation=f"{__name__}.emulator:Emulator",
    dt=robots.STATE_INTERVAL,
    axes=robots.AXES,
    buttons=robots.BUTTONS,
    stop_buttons=robots.STOP_BUTTONS,
    rearm_buttons=robots.REARM_BUTTONS,
)
G1 = H1_2 = H1 = replace(GO2, gains={"safe_kd": 8.0})  # as unitree_rl_gym damps them
