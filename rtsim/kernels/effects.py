"""Carrying out the effects of the active faults.

Each kind of record is set afresh from the scene's own values and all the effects on it, so faults may overlap
and end in any order.
"""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Mat3, Vec3, dot
from rtsim.kernels import fault_records as f
from rtsim.kernels.algebra import identity3
from rtsim.kernels.devices import STUCK
from rtsim.kernels.fault_records import Carrier, Effect, FaultPlan, Occurrence
from rtsim.kernels.world import NONE, Body, ForceSensor, World

LOCKED_FRICTION = 1e6  # N·m or N


@inline
def occurrence(plan: FaultPlan, window: int) -> Occurrence:
    return plan.queue[window % len(plan.queue)]


@kernel
def _acting(w: World, slot: int) -> Effect:
    return occurrence(w.faults.plans[slot], w.faults.states[slot].active).effect[0]


@inline
def _strip(part: Body | ForceSensor, bare: Carrier) -> None:
    part.mass, part.local_center, part.local_inertia = bare.mass, bare.local_center, bare.local_inertia


@kernel
def unload(w: World, effect: Effect) -> None:
    """Take all payloads off whatever carries this one."""
    for carrier in effect.carriers:
        w.faults.masses_changed = True
        if carrier.is_sensor:
            _strip(w.force_sensors[carrier.index], carrier)
        else:
            _strip(w.bodies[carrier.index], carrier)


@inline
def _plus_point(inertia: Mat3, mass: float, offset: Vec3) -> Mat3:
    (x, y, z), square = identity3(), dot(offset, offset)
    return (
        inertia[0] + (x * square - offset * offset.x) * mass,
        inertia[1] + (y * square - offset * offset.y) * mass,
        inertia[2] + (z * square - offset * offset.z) * mass,
    )


@inline
def _add_mass(part: Body | ForceSensor, added: float, point: Vec3) -> None:
    mass = part.mass + added
    center = part.local_center * (part.mass / mass) + point * (added / mass)
    moved = _plus_point(part.local_inertia, part.mass, part.local_center - center)
    part.mass, part.local_center, part.local_inertia = mass, center, _plus_point(moved, added, point - center)


@inline
def _set_masses(w: World) -> None:
    for slot in w.faults.acting:
        unload(w, _acting(w, slot))
    for slot in w.faults.acting:
        effect = _acting(w, slot)
        for carrier in effect.carriers:
            if carrier.is_sensor:
                _add_mass(w.force_sensors[carrier.index], effect.mass, effect.point)
            else:
                _add_mass(w.bodies[carrier.index], effect.mass, effect.point)


@inline
def _set_surfaces(w: World) -> None:
    for k, own in enumerate(w.faults.surfaces):
        surface = w.collider.surfaces[k]
        surface.static, surface.kinetic, surface.material = own.static, own.kinetic, own.material
    for slot in w.faults.acting:
        effect = _acting(w, slot)
        if effect.kind == f.SURFACE:
            for target in effect.targets:
                surface = w.collider.surfaces[target.index]
                surface.static, surface.kinetic = target.value, effect.kinetic
                surface.material = NONE  # or a pair of materials would hide the change


@inline
def _set_motors(w: World) -> None:
    for j, joint in enumerate(w.joints):
        w.motors[j].strength, joint.friction = 1.0, w.faults.friction[j]
    for slot in w.faults.acting:
        effect = _acting(w, slot)
        for target in effect.targets:
            if effect.kind == f.STRENGTH:
                w.motors[target.index].strength *= target.value
            elif effect.kind == f.LOCK:
                w.joints[target.index].friction = LOCKED_FRICTION
    count = 0
    for j, joint in enumerate(w.joints):
        if joint.friction != 0.0:
            w.faults.joint_store[count] = j
            count += 1
    w.friction_loss_joints = w.faults.joint_store[:count]


@inline
def _set_sensors(w: World) -> None:
    count = 0
    for sticks in (False, True):  # what sticks has the last word
        for slot in w.faults.acting:
            effect = _acting(w, slot)
            if effect.kind == f.READING and (effect.corruption == STUCK) == sticks:
                for k, target in enumerate(effect.targets):
                    entry = w.faults.corruption_store[count]
                    entry.index, entry.stream = target.index, target.stream
                    entry.kind, entry.chance = effect.corruption, effect.chance
                    entry.value = w.faults.plans[slot].stuck_at[k] if sticks else target.value
                    count += 1
    w.corruptions = w.faults.corruption_store[:count]


@kernel
def set_effects(w: World, changed: int) -> None:
    """Set the records that these effects act on. Pushes are among the loads, which are listed anyway."""
    if changed & f.PAYLOAD:
        _set_masses(w)
    if changed & f.SURFACE:
        _set_surfaces(w)
    if changed & (f.STRENGTH | f.LOCK):
        _set_motors(w)
    if changed & f.READING:
        _set_sensors(w)
