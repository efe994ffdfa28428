"""What begins and ends between two ticks."""

from rtsim.compiler.jit import inline
from rtsim.compiler.stages import run_stage
from rtsim.kernels.fault_records import COMMITTED, NEVER
from rtsim.kernels.kinematics import update_kinematics
from rtsim.kernels.world import World


@inline
def act_on_events(w: World) -> bool:
    """Called when `next_event` is due. Returns false if Python has to draw more windows before the step."""
    if not w.faults.stage:
        w.next_event = NEVER
        return True
    run_stage(w.faults.stage, w)
    if w.faults.masses_changed:  # here, as a copy in the stage might round otherwise
        w.faults.masses_changed = False
        update_kinematics(w)
    return w.tick < w.next_event


@inline
def settle_commit(w: World) -> None:
    if w.next_event == COMMITTED:
        act_on_events(w)
