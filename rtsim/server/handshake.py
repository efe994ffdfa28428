"""What a robot says of itself."""

import math

from rtsim.protocol import packets
from rtsim.protocol.packets import PacketError
from rtsim.protocol.robot import Description
from rtsim.tick.compiled.codes import ROUNDING
from rtsim.tick.safety import Safety


def period_in_ticks(period: float | None, dt: float, watchdog: float) -> int:
    """Of a hello. Raises PacketError for a period that the robot cannot serve."""
    if period is None:
        return 1
    ticks = period / dt
    if not (0.5 < ticks < math.inf and math.isclose(ticks, round(ticks), rel_tol=1e-6)):
        raise PacketError("period", f"the period {period:g} s is no multiple of dt, {dt:g} s")
    if round(ticks) > max(1, watchdog / dt - ROUNDING):
        raise PacketError("period", f"the period {period:g} s must be below the watchdog, {watchdog:g} s")
    return round(ticks)


def welcome(robot: Description, dt: float, period_ticks: int) -> packets.Welcome:
    """The answer to an accepted hello."""
    return packets.Welcome(
        protocol=packets.PROTOCOL,
        name=robot.name,
        simulated=robot.simulated,
        dt=dt,
        period=period_ticks * dt,
        joints=list(robot.joints),
        imus=list(robot.imus),
        force_sensors=list(robot.force_sensors),
        axes=list(robot.axes),
        buttons=list(robot.buttons),
        lower=robot.lower.tobytes(),
        upper=robot.upper.tobytes(),
        effort=robot.effort.tobytes(),
        ping=True,
        sensors=robot.sensors.entries(),
    )


def state(robot: Description, dt: float, safety: Safety, channel: str | None) -> packets.State:
    """The answer to an operator's request."""
    return packets.State(robot.name, dt, robot.watchdog, safety.mode, safety.reason, safety.latched, channel)
