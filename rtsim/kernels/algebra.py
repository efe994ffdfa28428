"""Small vectors and matrices. Spatial quantities are in world axes unless a name says otherwise."""

import math

from rtsim.compiler.jit import inline
from rtsim.compiler.records import Array
from rtsim.compiler.simd import Mat3, Mat6, Spatial, Vec3, cross, dot, spatial, vec3


@inline
def zero3() -> Vec3:
    return vec3(0.0, 0.0, 0.0)


@inline
def zero6() -> Spatial:
    return spatial(zero3(), zero3())


@inline
def norm(v: Vec3) -> float:
    return math.sqrt(dot(v, v))


@inline
def clip(value: float, lower: float, upper: float) -> float:
    return min(max(value, lower), upper)


@inline
def absolute(v: Vec3) -> Vec3:
    return vec3(abs(v.x), abs(v.y), abs(v.z))


@inline
def greater(a: Vec3, b: Vec3) -> Vec3:
    return vec3(max(a.x, b.x), max(a.y, b.y), max(a.z, b.z))


@inline
def identity3() -> Mat3:
    return vec3(1.0, 0.0, 0.0), vec3(0.0, 1.0, 0.0), vec3(0.0, 0.0, 1.0)


@inline
def apply3(m: Mat3, v: Vec3) -> Vec3:
    return m[0] * v.x + m[1] * v.y + m[2] * v.z


@inline
def apply3_transposed(m: Mat3, v: Vec3) -> Vec3:
    return vec3(dot(m[0], v), dot(m[1], v), dot(m[2], v))


@inline
def product3(a: Mat3, b: Mat3) -> Mat3:
    return apply3(a, b[0]), apply3(a, b[1]), apply3(a, b[2])


@inline
def transposed3(m: Mat3) -> Mat3:
    a, b, c = m
    return vec3(a.x, b.x, c.x), vec3(a.y, b.y, c.y), vec3(a.z, b.z, c.z)


@inline
def rotated_inertia(rotation: Mat3, inertia: Mat3) -> Mat3:
    return product3(product3(rotation, inertia), transposed3(rotation))


@inline
def zero_matrix6() -> Mat6:
    z = zero6()
    return z, z, z, z, z, z


@inline
def apply6(m: Mat6, v: Spatial) -> Spatial:
    a, b = v.angular, v.linear
    return (m[0] * a.x + m[1] * a.y + m[2] * a.z) + (m[3] * b.x + m[4] * b.y + m[5] * b.z)


@inline
def apply6_transposed(m: Mat6, v: Spatial) -> Spatial:
    return spatial(
        vec3(dot(m[0], v), dot(m[1], v), dot(m[2], v)), vec3(dot(m[3], v), dot(m[4], v), dot(m[5], v))
    )


@inline
def sum6(a: Mat6, b: Mat6) -> Mat6:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3], a[4] + b[4], a[5] + b[5]


@inline
def plus_outer(m: Mat6, column: Spatial, row: Spatial) -> Mat6:
    """m + column rowᵀ"""
    a, b = row.angular, row.linear
    return (
        m[0] + column * a.x,
        m[1] + column * a.y,
        m[2] + column * a.z,
        m[3] + column * b.x,
        m[4] + column * b.y,
        m[5] + column * b.z,
    )


@inline
def product6(a: Mat6, b: Mat6) -> Mat6:
    return (
        apply6(a, b[0]),
        apply6(a, b[1]),
        apply6(a, b[2]),
        apply6(a, b[3]),
        apply6(a, b[4]),
        apply6(a, b[5]),
    )


@inline
def minus_product6(m: Mat6, a: Mat6, b: Mat6) -> Mat6:
    """m - a b"""
    p = product6(a, b)
    return m[0] - p[0], m[1] - p[1], m[2] - p[2], m[3] - p[3], m[4] - p[4], m[5] - p[5]


@inline
def component(v: Spatial, k: int) -> float:
    a, b = v.angular, v.linear
    return (a.x, a.y, a.z, b.x, b.y, b.z)[k]


@inline
def _replaced3(v: Vec3, k: int, value: float) -> Vec3:
    return vec3(value if k == 0 else v.x, value if k == 1 else v.y, value if k == 2 else v.z)


@inline
def replaced(v: Spatial, k: int, value: float) -> Spatial:
    """With another component k. It is quick where k is a constant."""
    if k < 3:
        return spatial(_replaced3(v.angular, k, value), v.linear)
    return spatial(v.angular, _replaced3(v.linear, k - 3, value))


@inline
def diagonal6(v: Spatial) -> Mat6:
    a, b, z = v.angular, v.linear, zero3()
    return (
        spatial(vec3(a.x, 0.0, 0.0), z),
        spatial(vec3(0.0, a.y, 0.0), z),
        spatial(vec3(0.0, 0.0, a.z), z),
        spatial(z, vec3(b.x, 0.0, 0.0)),
        spatial(z, vec3(0.0, b.y, 0.0)),
        spatial(z, vec3(0.0, 0.0, b.z)),
    )


@inline
def velocity_at(twist: Spatial, point: Vec3) -> Vec3:
    return twist.linear + cross(twist.angular, point)


@inline
def wrench_of(force: Vec3, point: Vec3) -> Spatial:
    return spatial(cross(point, force), force)


@inline
def plane_velocities(twist: Spatial) -> Mat3:
    """In the plane z = 0, the velocity at (x, y) is this matrix times (x, y, 1)."""
    x, y, _ = identity3()
    return cross(twist.angular, x), cross(twist.angular, y), twist.linear


@inline
def plane_wrench(total: Vec3, by_x: Vec3, by_y: Vec3) -> Spatial:
    """Of forces in the plane z = 0, from their sum and their sums weighted by x and by y."""
    return spatial(vec3(by_y.z, -by_x.z, by_x.y - by_y.x), total)


@inline
def cross_motion(twist: Spatial, motion: Spatial) -> Spatial:
    return spatial(
        cross(twist.angular, motion.angular),
        cross(twist.angular, motion.linear) + cross(twist.linear, motion.angular),
    )


@inline
def cross_force(twist: Spatial, wrench: Spatial) -> Spatial:
    return spatial(
        cross(twist.angular, wrench.angular) + cross(twist.linear, wrench.linear),
        cross(twist.angular, wrench.linear),
    )


@inline
def spatial_inertia(mass: float, moment: Vec3, inertia: Mat3) -> Mat6:
    """From the first moment of mass, and the rotational inertia about the origin."""
    x, y, z = moment.x, moment.y, moment.z
    return (
        spatial(inertia[0], vec3(0.0, -z, y)),
        spatial(inertia[1], vec3(z, 0.0, -x)),
        spatial(inertia[2], vec3(-y, x, 0.0)),
        spatial(vec3(0.0, z, -y), vec3(mass, 0.0, 0.0)),
        spatial(vec3(-z, 0.0, x), vec3(0.0, mass, 0.0)),
        spatial(vec3(y, -x, 0.0), vec3(0.0, 0.0, mass)),
    )


@inline
def inertia_about_origin(mass: float, center: Vec3, inertia: Mat3) -> Mat6:
    """The spatial inertia of a body, given its inertia about its centre of mass."""
    moment = center * mass
    square = dot(moment, center)
    shifted = (
        inertia[0] + vec3(square, 0.0, 0.0) - moment * center.x,
        inertia[1] + vec3(0.0, square, 0.0) - moment * center.y,
        inertia[2] + vec3(0.0, 0.0, square) - moment * center.z,
    )
    return spatial_inertia(mass, moment, shifted)


@inline
def inertial_wrench(mass: float, center: Vec3, inertia: Mat3, twist: Spatial, accel: Spatial) -> Spatial:
    """The wrench that gives a body this spatial acceleration: the Newton-Euler equations."""
    omega = twist.angular
    force = (velocity_at(accel, center) + cross(omega, velocity_at(twist, center))) * mass
    torque = apply3(inertia, accel.angular) + cross(omega, apply3(inertia, omega))
    return spatial(torque + cross(center, force), force)


@inline
def write3(array: Array[float], start: int, v: Vec3) -> None:
    array[start], array[start + 1], array[start + 2] = v.x, v.y, v.z


@inline
def copy(source: Array[float], target: Array[float]) -> None:
    for k in range(len(source)):
        target[k] = source[k]
