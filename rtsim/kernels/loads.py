"""Pushes, and the gantry's elastic band."""

import math

from rtsim.compiler.jit import exact, inline, kernel
from rtsim.compiler.simd import dot, spatial, vec3
from rtsim.kernels.algebra import apply3, norm, velocity_at, wrench_of, zero3, zero6
from rtsim.kernels.devices import Load
from rtsim.kernels.effects import occurrence
from rtsim.kernels.fault_records import NEVER, PUSH, Band
from rtsim.kernels.hand_records import LOADS_PER_HAND
from rtsim.kernels.world import NONE, World


@inline
def _clear(load: Load, tree: int, body: int, link: int) -> None:
    load.tree, load.body, load.link, load.start = tree, body, link, 0
    load.point = load.force = load.torque = load.hook = zero3()
    load.hook_speed = load.length = load.stiffness = load.damping = 0.0
    load.wrench = load.brace = zero6()


@exact
def _leg(band: Band, tick: int, dt: float) -> tuple[int, int, float, float]:
    """Of the steady motion that holds this tick: its begin, its end, its first lift and its speed."""
    corners = band.scheduled if band.ordered[0].tick == NONE else band.ordered
    low, high = 0, len(corners) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if corners[middle].tick > tick else (middle, high)
    first, last = corners[low], corners[high]
    return first.tick, last.tick, first.lift, (last.lift - first.lift) / ((last.tick - first.tick) * dt)


@exact
def _begin_move(band: Band, tick: int, dt: float) -> None:
    begin, _, lift, speed = _leg(band, tick, dt)
    here, there, rest = band.ordered[0], band.ordered[1], band.ordered[2]
    here.tick, here.lift = tick, lift + speed * (tick - begin) * dt
    there.tick, rest.tick = tick + band.order.tick, NEVER
    there.lift = rest.lift = band.order.lift


@inline
def _hang(w: World, band: Band, load: Load) -> int:
    """Returns the tick until which the load holds."""
    if band.order.tick:
        _begin_move(band, w.tick, w.dt)
    _clear(load, band.tree, band.body, band.link)
    load.start, end, lift, load.hook_speed = _leg(band, w.tick, w.dt)
    load.point, load.hook = band.point, band.hook + vec3(0.0, 0.0, lift)
    load.length, load.stiffness, load.damping = band.length, band.stiffness, band.damping
    return min(end, band.release)


@kernel
def list_loads(w: World) -> int:
    """Those of hands, which their stage fills in, then bands, then pushes. Returns when a band changes."""
    store, count, upcoming = w.faults.load_store, 0, NEVER
    for hand in w.hands:
        if hand.first_load != NONE:
            for load in store[hand.first_load : hand.first_load + LOADS_PER_HAND]:
                _clear(load, 0, NONE if hand.is_probe else hand.body, hand.link)
            count += LOADS_PER_HAND
    for band in w.faults.bands:
        if w.tick < band.release:
            upcoming = min(upcoming, _hang(w, band, store[count]))
            count += 1
        band.order.tick = 0
    for slot in w.faults.acting:
        drawn = occurrence(w.faults.plans[slot], w.faults.states[slot].active)
        push = drawn.effect[0]
        if push.kind == PUSH:
            load = store[count]
            _clear(load, push.tree, push.body, push.link)
            load.point, load.force, load.torque = push.point, drawn.force, push.torque
            count += 1
    w.loads = store[:count]
    return upcoming


@kernel
def plan_loads(w: World) -> None:
    for load in w.loads:
        if load.body == NONE:  # a probe's, which presses on no body
            continue
        body = w.bodies[load.body]
        point = body.position + apply3(body.rotation, load.point)
        load.wrench, load.brace = wrench_of(load.force, point) + spatial(load.torque, zero3()), zero6()
        if load.stiffness == 0.0:
            continue
        hook_velocity = vec3(0.0, 0.0, load.hook_speed)
        band = (
            load.hook + hook_velocity * ((w.tick - load.start) * w.dt) - w.trees[load.tree].position - point
        )
        length = norm(band)
        if length > load.length:
            along = band * (1.0 / length)
            stretching = dot(hook_velocity - velocity_at(body.twist, point), along)
            tension = load.stiffness * (length - load.length) + load.damping * stretching
            if tension > 0.0:
                unit = wrench_of(along, point)
                load.wrench = unit * tension
                load.brace = unit * math.sqrt(w.dt * (load.damping + 0.25 * w.dt * load.stiffness))
