"""A simulated robot that stands for a real one: its drives get what the bridge would write, and when."""

from rtsim.compiler.jit import exact
from rtsim.compiler.machine import address_of, copy, load_word, store_float
from rtsim.tick.compiled.limits import DQ, KD, KP, TAU, Q
from rtsim.tick.compiled.records import ACTIVE, SAFE, Bridged, Robot


@exact
def _set(r: Robot, row: int, joint: int, value: float) -> None:
    """The held joints follow the driven ones."""
    store_float(r.drives + row * r.drive_stride + 8 * joint, value)


@exact
def hold_here(r: Robot, b: Bridged) -> None:
    """At each change of mode. After a safe mode the held joints have sunk, and must not snap back."""
    for j in range(len(r.q), len(b.q)):
        _set(r, Q, j, b.q[j])


@exact
def set_held_gains(r: Robot, b: Bridged) -> None:
    """On every tick, since a snapshot does not keep them."""
    is_damped = r.safety.mode == SAFE and not b.is_position_only
    for j in range(len(r.q), len(b.q)):
        _set(r, KP, j, b.safe_kp[j] if is_damped else b.hold_kp[j])
        _set(r, KD, j, b.safe_kd[j] if is_damped else b.hold_kd[j])


@exact
def keep_let_go(r: Robot, b: Bridged, new_kp: int) -> None:
    """Before a command is put in force: a position-only joint whose kp becomes 0 stays where it stands."""
    for j, q in enumerate(r.q):
        is_zero = load_word(new_kp + 8 * j) << 1 == 0  # of either sign
        if b.is_position_only and is_zero and (r.command[KP, j] > 0 or r.safety.mode != ACTIVE):
            _set(r, Q, j, q)


@exact
def is_impossible(r: Robot, b: Bridged) -> bool:
    """Whether a joint that only follows positions is asked for a torque or a speed instead."""
    command, found = r.command, False
    for j in range(len(r.q) * b.is_position_only):
        found |= command[KP, j] == 0 and (command[TAU, j] != 0 or command[KD, j] * command[DQ, j] != 0)
    return found


@exact
def write_cycle(r: Robot, b: Bridged) -> None:
    """The command in force reaches the drives. It answers the packet of the cycle before."""
    if not b.is_position_only:
        for row in range(len(r.command)):
            copy(r.drives + row * r.drive_stride, address_of(r.command[row]), 8 * len(r.q))
        return
    for j in range(len(r.q)):
        if r.command[KP, j] > 0 or r.safety.mode == SAFE:
            _set(r, Q, j, r.command[Q, j])
        _set(r, KP, j, b.hold_kp[j])
        _set(r, KD, j, b.hold_kd[j])
