"""The words for why the tick has refused a command."""

from rtsim.protocol.packets import PacketError
from rtsim.protocol.robot import COMMAND_ROWS, Description
from rtsim.tick.compiled import refusals as r

_LAPSES = {r.AFTER_REARM: "a re-arm", r.AFTER_TRIP: "the watchdog's trip", r.AFTER_BYE: "a bye"}
_STALE = {
    r.BEFORE_RESET: "is from before a reset",
    r.OVERTAKEN: "has been overtaken",
    r.TOO_OLD: "is older than the watchdog time",
    r.ANSWERED: "has already been answered",
}


def refusal(cause: int, number: int, size: int, robot: Description, reason: str = "") -> PacketError:
    """`number` and `size` are those of its `Refusal`, and `reason` that of a latched safe mode."""
    joints, seq = len(robot.joints), number // robot.cycle
    match cause:
        case r.WRONG_SIZE:
            return PacketError(
                "invalid", f"{COMMAND_ROWS[number]} has {size} bytes, but {joints} joints need {8 * joints}"
            )
        case r.KP_WITHOUT_Q:
            return PacketError("invalid", "kp is given without q")
        case r.NOT_FINITE:
            return PacketError("invalid", f"{COMMAND_ROWS[number]} holds a NaN or an infinity")
        case r.NEGATIVE_GAIN:
            return PacketError("invalid", "kp or kd holds a negative gain")
        case r.UNSENT:
            return PacketError(
                "unsent", f"no sensor packet {seq} has been sent; the newest is {size // robot.cycle}"
            )
        case r.LATCHED:
            return PacketError("latched", f"safe mode ({reason}) holds until an operator runs `rtsim rearm`")
        case r.READ_ONLY:
            return PacketError("read-only", f"{robot.name} is served read-only")
    if cause in _LAPSES:
        return PacketError("not-in-control", f"after {_LAPSES[cause]}, only a new hello gives control back")
    return PacketError("stale", f"sensor packet {seq} {_STALE[cause]}")
