"""A simulated operator's remote: what the scene schedules, under what a peer holds."""

from rtsim.compiler.jit import exact
from rtsim.compiler.records import Array


class Cue:
    """A stick begins to move to `goal`, or a button is pressed."""

    tick: int
    length: int
    is_button: bool
    number: int
    goal: float


class Ramp:
    is_moving: bool
    begin: int
    end: int
    start: float
    goal: float


class Remote:
    cues: Array[Cue]
    axes: Array[float]

    next_cue: int
    ramps: Array[Ramp]  # by axis
    pressed_until: Array[int]  # by button
    scripted_buttons: int
    held_buttons: int
    held_mask: int  # of axes
    shown_mask: int
    held_axes: Array[float]


@exact
def _follow(remote: Remote, axis: int, tick: int) -> None:
    ramp = remote.ramps[axis]
    if ramp.is_moving and tick < ramp.end:
        remote.axes[axis] = ramp.start + (ramp.goal - ramp.start) * (tick - ramp.begin) / (
            ramp.end - ramp.begin
        )
    elif ramp.is_moving:
        remote.axes[axis], ramp.is_moving = ramp.goal, False


@exact
def show_remote(remote: Remote) -> int:
    """Return the buttons. A stick that is let go returns to zero."""
    for axis in range(len(remote.axes)):
        if remote.held_mask >> axis & 1:
            remote.axes[axis] = remote.held_axes[axis]
        elif remote.shown_mask >> axis & 1:
            remote.axes[axis] = 0.0
    remote.shown_mask = remote.held_mask
    return remote.scripted_buttons | remote.held_buttons


@exact
def advance_remote(remote: Remote, tick: int) -> int:
    """Move the axes to where they are at this tick, and return the buttons."""
    for axis in range(len(remote.axes)):
        _follow(remote, axis, tick)
    while remote.next_cue < len(remote.cues) and remote.cues[remote.next_cue].tick <= tick:
        cue = remote.cues[remote.next_cue]
        remote.next_cue += 1
        if cue.is_button:
            remote.pressed_until[cue.number] = max(tick + cue.length, remote.pressed_until[cue.number])
        else:
            ramp = remote.ramps[cue.number]
            ramp.is_moving, ramp.begin, ramp.end = True, cue.tick, cue.tick + cue.length
            ramp.start, ramp.goal = remote.axes[cue.number], cue.goal
            _follow(remote, cue.number, tick)
    remote.scripted_buttons = 0
    for button, until in enumerate(remote.pressed_until):
        remote.scripted_buttons |= int(until > tick) << button
    return show_remote(remote)
