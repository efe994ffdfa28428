"""Why a command is refused, and the rules that its arrays must keep. `server/refusals.py` has the words."""

import math

from rtsim.compiler.jit import exact
from rtsim.compiler.machine import load_float
from rtsim.compiler.records import Grid
from rtsim.tick.compiled.decoding import ABSENT, Decoder
from rtsim.tick.compiled.limits import KP, Q

# A cause is 16 times its error code's number, plus its own.
TAKEN = 0
WRONG_SIZE, KP_WITHOUT_Q, NOT_FINITE, NEGATIVE_GAIN = range(16, 20)
BEFORE_RESET, OVERTAKEN, TOO_OLD, ANSWERED = range(32, 36)
AFTER_REARM, AFTER_TRIP, AFTER_BYE = range(48, 51)
UNSENT, LATCHED, READ_ONLY = 64, 80, 96
CODES = 7


class Refusal:
    """The numbers that the last cause is worded with."""

    number: int
    size: int


@exact
def unpack(packet: Decoder, command: Grid[float], refusal: Refusal) -> int:
    """Copy a packet's arrays into the rows of `command`. Return TAKEN, or what is wrong with them."""
    joints = len(command[0])
    for index, row in enumerate(packet.rows):
        if row.size != ABSENT and row.size != 8 * joints:
            refusal.number, refusal.size = index, row.size
            return WRONG_SIZE
    if packet.rows[KP].size != ABSENT and packet.rows[Q].size == ABSENT:
        return KP_WITHOUT_Q
    has_negative_gain = False
    for index, row in enumerate(packet.rows):
        values, at, is_given = command[index], row.at, row.size != ABSENT
        is_finite, is_negative = True, False
        for j in range(joints):
            value = values[j] = load_float(at + 8 * j) if is_given else 0.0
            is_finite &= abs(value) < math.inf
            is_negative |= value < 0
        if not is_finite:
            refusal.number = index
            return NOT_FINITE
        has_negative_gain |= is_negative and index >= KP
    return NEGATIVE_GAIN if has_negative_gain else TAKEN
