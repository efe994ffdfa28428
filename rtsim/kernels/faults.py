"""What begins and ends between two ticks."""

from rtsim.compiler.jit import inline
from rtsim.kernels.world import World


@inline
def act_on_events(w: World) -> bool:
    """Called when `next_event` is due. Returns false if Python has to act before the step."""
    return False
