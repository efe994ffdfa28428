"""Pushes, and the gantry's elastic band."""

import math

from rtsim.compiler.jit import kernel
from rtsim.compiler.simd import dot, spatial, vec3
from rtsim.kernels.algebra import apply3, norm, velocity_at, wrench_of, zero3, zero6
from rtsim.kernels.world import NONE, World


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
