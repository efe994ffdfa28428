"""Speculative margins: an impact can throw a body at shapes that collision detection left out."""

from rtsim.compiler.jit import kernel
from rtsim.kernels.algebra import norm, velocity_at
from rtsim.kernels.collision.records import BAND
from rtsim.kernels.world import World


@kernel
def review_speculative_margins(w: World) -> bool:
    """Whether every body stayed within what collision allowed for. If one did not, allow more."""
    right = True
    for interval in w.collider.intervals:
        body = w.bodies[interval.body]
        change = body.next_twist - body.free_twist
        deviation = w.dt * (norm(velocity_at(change, body.position)) + norm(change.angular) * body.reach)
        if deviation > BAND + body.speculative_margin:
            body.speculative_margin, right = 2.0 * deviation, False
    return right


@kernel
def reset_speculative_margins(w: World) -> None:
    for interval in w.collider.intervals:
        w.bodies[interval.body].speculative_margin = 0.0
