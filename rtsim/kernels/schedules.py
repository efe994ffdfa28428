"""The stage that takes each fault from window to window."""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.machine import acquire, address_of, release
from rtsim.compiler.records import Array
from rtsim.kernels import fault_records as f
from rtsim.kernels.devices import STUCK
from rtsim.kernels.effects import occurrence, set_effects, unload
from rtsim.kernels.fault_records import NEVER, FaultPlan, Faults, FaultState
from rtsim.kernels.hands import take_hold
from rtsim.kernels.loads import list_loads
from rtsim.kernels.world import NONE, World

WORD = 8
EVERY_EFFECT = -1


def publish_windows(counters: Array[int], drawn: int) -> int:
    """Python's end of a queue. Returns how many windows the stage is done with."""
    release(address_of(counters) + WORD * f.DRAWN, drawn)
    return acquire(address_of(counters) + WORD * f.TAKEN)


@inline
def _enter_window(plan: FaultPlan, state: FaultState, window: int) -> None:
    drawn = occurrence(plan, window)
    state.window = window
    state.begin, state.end = min(state.origin + drawn.begin, NEVER), min(state.origin + drawn.end, NEVER)


@inline
def _catch_up(plan: FaultPlan, state: FaultState, tick: int) -> bool:
    """Go on to the first window that has not ended. Returns false if that has not been drawn."""
    if state.origin == NONE:
        state.origin = tick
        _enter_window(plan, state, 0)
    if state.is_stopping:
        state.is_stopping = False
        state.window += state.begin < tick
        state.begin = state.end = NEVER
    while tick >= state.end:
        if state.window + 1 >= acquire(address_of(plan.counters) + WORD * f.DRAWN):
            return False
        _enter_window(plan, state, state.window + 1)
    return True


@inline
def _begin_or_end(w: World, plan: FaultPlan, state: FaultState, window: int) -> int:
    """Returns the kind of its effect."""
    effect = occurrence(plan, window).effect[0]
    w.faults.activity[f.CHANGES] += 1
    unload(w, effect)
    if effect.kind == f.READING and effect.corruption == STUCK:
        state.stuck_count = len(effect.targets)
        for k, target in enumerate(effect.targets):
            plan.stuck_at[k] = w.measured[target.index]
    return effect.kind


@kernel
def _follow_schedules(w: World) -> tuple[int, int]:
    """Returns the effects that began or ended, and the next tick on which any does."""
    changed, upcoming = 0, NEVER
    for slot, state in enumerate(w.faults.states):
        if state.number == NONE:
            continue
        plan = w.faults.plans[slot]
        if not _catch_up(plan, state, w.tick):
            upcoming = w.tick
            continue
        active = state.window if w.tick >= state.begin else NONE
        if active != state.active:  # windows never touch, so one of the two is NONE
            changed |= _begin_or_end(w, plan, state, max(active, state.active))
            state.active = active
        release(address_of(plan.counters) + WORD * f.TAKEN, state.window)
        upcoming = min(upcoming, state.begin if active == NONE else state.end)
        if state.begin == NEVER and slot >= w.faults.own:
            state.number = NONE
    return changed, upcoming


@kernel
def _list_acting(faults: Faults) -> None:
    """By number, so that sums do not depend on which slots happened to be free."""
    slots, states, count = faults.slot_store, faults.states, 0
    for slot, state in enumerate(states):
        if state.number != NONE and state.active != NONE:
            at = count
            while at > 0 and states[slots[at - 1]].number > state.number:
                slots[at] = slots[at - 1]
                at -= 1
            slots[at] = slot
            count += 1
    faults.acting, faults.activity[f.ACTING] = slots[:count], count
    for k, slot in enumerate(faults.acting):
        row = faults.activity[f.FIRST_ROW + f.ROW_SIZE * k :]
        row[0], row[1], row[2] = states[slot].number, states[slot].active, faults.plans[slot].kind


def apply_events(w: World) -> None:
    """Leaves `next_event` due if a queue has starved. Running it again on the same tick does no harm."""
    if w.faults.was_restored:
        changed, upcoming = EVERY_EFFECT, w.tick
        w.faults.activity[f.CHANGES] += 1
    else:
        take_hold(w)
        changed, upcoming = _follow_schedules(w)
    if changed:
        _list_acting(w.faults)
        set_effects(w, changed)
    if w.faults.was_restored:  # whoever restores sees to the kinematics
        w.faults.was_restored = w.faults.masses_changed = False
    w.next_event = min(upcoming, list_loads(w))
