"""Holding a driven robot to its limits."""

import math

from rtsim.compiler.jit import exact
from rtsim.compiler.records import Array, Grid

TAU, Q, DQ, KP, KD = range(5)  # the rows of a command
POSITION, SPEED, TORQUE, COMMANDED, RATE, TILT = range(6)
RECOVERY_SLACK = 0.02  # rad or m; more than an encoder's noise


class Breach:
    limit: int
    joint: int
    value: float
    bound: float


class LimitCheck:
    """Arrays have the driven joints, and then the held ones, which are judged as measured."""

    dt: float
    q: Array[float]
    dq: Array[float]
    tau: Array[float]
    imu: Array[float]
    effort: Array[float]  # of the driven joints alone
    lower: Array[float]
    upper: Array[float]
    max_speed: Array[float]
    max_torque: Array[float]
    max_rate: Array[float]
    max_tilt: float  # zero for none
    watches_commands: bool

    lowest: Array[float]  # the positions' bounds, which are wider while a joint is brought back
    highest: Array[float]
    commanded: Array[float]
    has_previous: bool
    is_recovering: bool

    rate: Array[float]
    breach: Breach


@exact
def _close_in(check: LimitCheck) -> None:
    """Tighten the bounds behind each joint that is coming back into range, until they are the limits."""
    check.is_recovering = False
    for j, q in enumerate(check.q):
        lower, upper = check.lower[j], check.upper[j]
        check.lowest[j] = max(check.lowest[j], q - RECOVERY_SLACK if q - RECOVERY_SLACK < lower else lower)
        check.highest[j] = min(check.highest[j], q + RECOVERY_SLACK if q + RECOVERY_SLACK > upper else upper)
        check.is_recovering |= check.lowest[j] < lower or check.highest[j] > upper


@exact
def restart_limits(check: LimitCheck, is_recovering: bool) -> None:
    """A controller takes over. After a re-arm, a joint that is out of range may be brought back."""
    check.has_previous = check.is_recovering = False
    for j in range(len(check.q)):
        check.lowest[j] = -math.inf if is_recovering else check.lower[j]
        check.highest[j] = math.inf if is_recovering else check.upper[j]
    if is_recovering:
        _close_in(check)


@exact
def _note(breach: Breach, limit: int, joint: int, value: float, bound: float) -> bool:
    breach.limit, breach.joint, breach.value, breach.bound = limit, joint, value, bound
    return True


@exact
def _exceeds(check: LimitCheck, limit: int, values: Array[float], bounds: Array[float]) -> bool:
    for j, value in enumerate(values):
        if not abs(value) <= bounds[j]:  # true of a NaN
            return _note(check.breach, limit, j, value, -bounds[j] if value < 0 else bounds[j])
    return False


@exact
def is_tilted(check: LimitCheck) -> bool:
    """This limit alone also forbids a re-arm."""
    if not check.max_tilt:
        return False
    w, x, y, z = check.imu[0], check.imu[1], check.imu[2], check.imu[3]
    lean, stand = math.sqrt(x * x + y * y), math.sqrt(w * w + z * z)
    tilt = 2 * math.atan2(lean, stand) if lean + stand > 0 else math.nan  # a dead IMU's zeros are not upright
    return not tilt <= check.max_tilt and _note(check.breach, TILT, -1, tilt, check.max_tilt)


@exact
def _predict(check: LimitCheck, command: Grid[float]) -> None:
    """The torque that the command is about to ask for, and its rate."""
    for j, effort in enumerate(check.effort):
        spring = (command[Q, j] - check.q[j]) * command[KP, j]
        torque = spring + (command[DQ, j] - check.dq[j]) * command[KD, j] + command[TAU, j]
        if abs(torque) > effort:
            torque = math.copysign(effort, torque)
        check.rate[j] = (torque - (check.commanded[j] if check.has_previous else torque)) / check.dt
        check.commanded[j] = torque
    check.has_previous = True


@exact
def is_breached(check: LimitCheck, command: Grid[float]) -> bool:
    """Judge the readings and the command in force. `breach` then tells of the first limit that is passed."""
    if check.watches_commands:
        _predict(check, command)
    for j, q in enumerate(check.q):
        if not check.lowest[j] <= q <= check.highest[j]:
            return _note(
                check.breach, POSITION, j, q, check.lowest[j] if q < check.lowest[j] else check.highest[j]
            )
    if (
        _exceeds(check, SPEED, check.dq, check.max_speed)
        or _exceeds(check, TORQUE, check.tau, check.max_torque)
        or _exceeds(check, COMMANDED, check.commanded, check.max_torque)
        or _exceeds(check, RATE, check.rate, check.max_rate)
    ):
        return True
    if check.is_recovering:
        _close_in(check)
    return is_tilted(check)
