"""What sensors truly feel, and its way to the packets."""

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.simd import Spatial, cross, dot, spatial, vec3
from rtsim.compiler.stages import run_sensor, run_stage
from rtsim.kernels.algebra import (
    apply3,
    apply3_transposed,
    copy,
    inertial_wrench,
    product3,
    rotated_inertia,
    velocity_at,
    wrench_of,
    write3,
    zero6,
)
from rtsim.kernels.collision.records import Manifold
from rtsim.kernels.devices import OFFSET, STUCK
from rtsim.kernels.dynamics import load_velocity_products
from rtsim.kernels.joint_rows import loop_ends
from rtsim.kernels.noise import uniform
from rtsim.kernels.rotation import from_matrix
from rtsim.kernels.world import NONE, Body, ForceSensor, World


@inline
def _acceleration(body: Body, dt: float) -> Spatial:
    """Over this tick, less gravity."""
    return body.bias + (body.next_twist - body.twist) * (1.0 / dt)


@inline
def _carries(w: World, sensor: ForceSensor, body: int, link: int) -> float:
    own_tree = body != NONE and w.bodies[body].tree == sensor.tree
    return 1.0 if own_tree and sensor.first_link <= link < sensor.end_link else 0.0


@inline
def _manifold_impulse(w: World, sensor: ForceSensor, manifold: Manifold) -> Spatial:
    """What one manifold gives to the links that the sensor carries."""
    local, load, carried_load = zero6(), 0.0, 0.0
    for point in w.collider.points[manifold.first_point : manifold.end_point]:
        if point.impulse.z > 0.0:
            sign = _carries(w, sensor, manifold.body, point.link) - _carries(
                w, sensor, manifold.other, point.other_link
            )
            local += wrench_of(apply3(manifold.frame, point.impulse) * sign, point.position)
            load, carried_load = load + point.impulse.z, carried_load + point.impulse.z * sign
    if load == 0.0:
        return local
    torque = manifold.twisting_impulse + manifold.rolling_impulse - vec3(0.0, 0.0, manifold.unfelt_torque)
    resistance = apply3(manifold.frame, torque) * (carried_load / load)
    body = w.bodies[manifold.body]
    origin = body.position + (w.trees[body.tree].position - w.trees[sensor.tree].position)
    return spatial(local.angular + resistance + cross(origin, local.linear), local.linear)


@kernel
def _outer_impulse(w: World, sensor: ForceSensor) -> Spatial:
    total = zero6()
    for manifold in w.collider.manifolds[: w.collider.manifold_count]:
        if _holds_part_of(sensor, manifold.body) or _holds_part_of(sensor, manifold.other):
            total += _manifold_impulse(w, sensor, manifold)
    for load in w.loads:
        if _carries(w, sensor, load.body, load.link):
            body = w.bodies[load.body]
            total += load.wrench * w.dt - load.brace * dot(load.brace, body.next_twist - body.twist)
    for loop in w.trees[sensor.tree].loops:
        x, y, z = w.row_impulses[loop.first_memory : loop.first_memory + 3]
        impulse, (point, other_point) = (
            apply3(w.bodies[loop.body].rotation, vec3(x, y, z)),
            loop_ends(w, loop),
        )
        total += wrench_of(impulse, point) * _carries(w, sensor, loop.body, loop.link)
        total -= wrench_of(impulse, other_point) * _carries(w, sensor, loop.other, loop.other_link)
    return total


@inline
def _holds_part_of(sensor: ForceSensor, body: int) -> bool:
    return body == sensor.body or sensor.first_body <= body < sensor.end_body


@kernel
def _measure_wrench(w: World, index: int, outer_impulse: Spatial) -> None:
    sensor = w.force_sensors[index]
    body, wrench = w.bodies[sensor.body], outer_impulse * (1.0 / w.dt)
    center = body.position + apply3(body.rotation, sensor.local_center)
    inertia = rotated_inertia(body.rotation, sensor.local_inertia)
    wrench -= inertial_wrench(sensor.mass, center, inertia, body.mid_twist, _acceleration(body, w.dt))
    for carried in w.bodies[sensor.first_body : sensor.end_body]:
        accel = _acceleration(carried, w.dt)
        wrench -= inertial_wrench(carried.mass, carried.center, carried.inertia, carried.mid_twist, accel)
    point = body.position + apply3(body.rotation, sensor.position)
    frame = product3(body.rotation, sensor.rotation)
    write3(w.truth, sensor.first, apply3_transposed(frame, wrench.linear))
    write3(w.truth, sensor.first + 3, apply3_transposed(frame, wrench.angular - cross(point, wrench.linear)))


@kernel
def _measure_acceleration(w: World, index: int) -> None:
    imu = w.imus[index]
    body = w.bodies[imu.body]
    point = body.position + apply3(body.rotation, imu.position)
    accel = velocity_at(_acceleration(body, w.dt), point)
    accel += cross(body.mid_twist.angular, velocity_at(body.mid_twist, point))
    write3(w.truth, imu.first + 7, apply3_transposed(product3(body.rotation, imu.rotation), accel))


@kernel
def measure_forces(w: World) -> None:
    """Accelerometers and force sensors read the mean over the tick, so this runs before the bodies move."""
    for i in range(len(w.imus)):
        _measure_acceleration(w, i)
    for i, sensor in enumerate(w.force_sensors):
        _measure_wrench(w, i, _outer_impulse(w, sensor))


@kernel
def measure_on_stand(w: World, index: int) -> None:
    """A tree that has only been put in its place is held there, and touches nothing."""
    tree = w.trees[index]
    for dof in w.dofs[tree.first_dof : tree.end_dof]:
        dof.half_change = 0.0
    for body in w.bodies[tree.first_body : tree.end_body]:
        load_velocity_products(w, body, 0.0)
    tree.contact_force = vec3(0.0, 0.0, 0.0)
    for i, imu in enumerate(w.imus):
        if w.bodies[imu.body].tree == index:
            _measure_acceleration(w, i)
    for i, sensor in enumerate(w.force_sensors):
        if sensor.tree == index:
            _measure_wrench(w, i, zero6())


@kernel
def measure_motion(w: World) -> None:
    for imu in w.imus:
        body, first = w.bodies[imu.body], max(imu.first, 0)
        frame = product3(body.rotation, imu.rotation)
        w.truth[first], vector_part = from_matrix(frame)
        write3(w.truth, first + 1, vector_part)
        write3(w.truth, first + 4, apply3_transposed(frame, body.twist.angular))


@kernel
def publish_readings(w: World, restart: bool) -> None:
    for sensor in w.mounted_sensors:
        if restart or sensor.channel == NONE or w.channels[sensor.channel].sampling.countdown <= 1:
            run_sensor(sensor.measure, w, sensor)
    copy(w.truth, w.measured)
    if w.read_instruments:
        w.restarts_sensors = restart
        run_stage(w.read_instruments, w)
    for fault in w.corruptions:
        if fault.kind == STUCK:
            w.measured[fault.index] = fault.value
        elif fault.kind == OFFSET:
            w.measured[fault.index] += fault.value
        else:
            draw = uniform(fault.stream, w.tick)
            if draw < fault.chance:
                w.measured[fault.index] += fault.value if draw < 0.5 * fault.chance else -fault.value
