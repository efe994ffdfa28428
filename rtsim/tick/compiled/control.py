"""Who drives a robot: the controller's hello, its bye and its loss."""

from rtsim.compiler.jit import exact
from rtsim.compiler.machine import copy
from rtsim.tick.compiled.records import (
    ACTIVE,
    BY_BYE,
    BY_DISCONNECTION,
    CALLER,
    GOING_ON,
    LOCKSTEP,
    NONE,
    PORT,
    Request,
    Robot,
    Tick,
)
from rtsim.tick.compiled.refusals import AFTER_REARM, AFTER_TRIP, TAKEN
from rtsim.tick.compiled.safety import let_go
from rtsim.tick.compiled.sockets import send
from rtsim.tick.compiled.system import LOST, clock, tell_of

# Python calls the first five as they are, on its mirror of the robot.


@exact
def lapse(r: Robot) -> int:
    """What has put the controller's hello out of force, other than its own bye."""
    if r.controller.rearms != r.safety.rearms:
        return AFTER_REARM
    return AFTER_TRIP if r.controller.has_timed_out else TAKEN


@exact
def is_in_force(r: Robot) -> bool:
    return not (r.controller.has_said_bye or r.safety.is_latched or lapse(r) != TAKEN)


@exact
def has_answered(r: Robot) -> bool:
    """For lockstep: whether a controller is there and has answered all that it was sent."""
    return r.source == CALLER or (r.controller.number != 0 and not r.controller.owes_answer)


@exact
def departure(r: Robot) -> int:
    """How the controller has left, as the end of a run in lockstep."""
    if r.source != PORT or not r.controller.number:
        return GOING_ON
    if r.controller.has_said_bye:
        return BY_BYE
    return GOING_ON if r.controller.is_open else BY_DISCONNECTION


@exact
def is_in_control(r: Robot) -> bool:
    """Whether a controller's commands are in force, or the robot takes none."""
    return r.safety.mode == ACTIVE or r.is_read_only


@exact
def note_loss(r: Robot) -> None:
    c = r.controller
    if c.has_commanded and is_in_force(r) and not c.is_open and c.lost_at == NONE:
        c.lost_at = r.safety.tick


@exact
def blame_for_loss(t: Tick, r: Robot) -> None:
    """Only once all that it sent has been read, for its bye may be the last of that."""
    note_loss(r)
    if r.controller.lost_at != NONE and not r.controller.has_said_bye:
        t.event.number = r.controller.lost_at
        tell_of(t, r, LOST, 0)


@exact
def admit(t: Tick, r: Robot, hello: Request) -> bool:
    """Send the welcome, and give control to its peer. `flag` tells that it is the controller already."""
    if not send(t, r, hello.peer, hello.peer_size, hello.data, hello.size):
        return False
    c, wire = r.controller, r.wire
    if hello.flag:  # the exchange goes on where it was, so that a repeated hello repeats no packet
        c.has_commanded = c.has_commanded and is_in_force(r)
    else:
        blame_for_loss(t, r)
        c.connection += 1
        c.next_seq, c.commands, c.unanswered, c.max_unanswered = 0, 0, 0, 1
        c.has_commanded = c.owes_answer = False
        c.errors_since = -1.0
        wire.peer_size = hello.peer_size
        copy(wire.peer, hello.peer, hello.peer_size)
    c.number += 1
    c.period, c.hello_time, c.rearms, c.lost_at = hello.number, clock(t), r.safety.rearms, NONE
    c.is_open, c.has_timed_out, c.has_said_bye = True, False, False
    shared, offered = wire.memory, wire.offered
    if offered.address != shared.address:
        shared.address, shared.command_at, shared.doorbell = (
            offered.address,
            offered.command_at,
            offered.doorbell,
        )
        shared.seen = 0
    shared.hellos = offered.hellos
    return True


@exact
def take_bye(t: Tick, r: Robot, reason: int) -> None:
    r.controller.has_said_bye = True
    # In lockstep the run is over, but the ticks of the last answer may still be to come.
    if t.waits_for != LOCKSTEP and not t.is_closed:
        let_go(t, r, reason)
