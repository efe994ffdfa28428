"""The arithmetic of each cycle, which NumPy would need half of that cycle for.

Everything is in the base's frame. A pose is a 4 x 4 matrix, and `frames` has one for each link, flattened.
Arrays must be contiguous.
"""

import math

from rtsim.compiler.jit import kernel
from rtsim.compiler.records import Array, Grid
from rtsim.compiler.simd import Vec3, cross, dot, vec3
from rtsim.tick.compiled import network

Vector = Array[float]
Matrix = Grid[float]
LOWER, UPPER, SPEED, SPEED_OFFSET, DECELERATION, EFFORT = range(6)  # the rows of `limits`


@kernel
def _column(frame: Vector, k: int) -> Vec3:
    return vec3(frame[k], frame[4 + k], frame[8 + k])


@kernel
def _turned(frame: Vector, x: float, y: float, z: float) -> Vec3:
    return _column(frame, 0) * x + _column(frame, 1) * y + _column(frame, 2) * z


@kernel
def _put_column(frame: Vector, k: int, value: Vec3) -> None:
    frame[k], frame[4 + k], frame[8 + k] = value.x, value.y, value.z


def place(origins: Matrix, q: Vector, frames: Matrix) -> None:
    """Forward kinematics. `frames` starts with the base's."""
    for k in range(7):
        parent, o, frame = frames[k], origins[k], frames[k + 1]
        x, y = _turned(parent, o[0], o[4], o[8]), _turned(parent, o[1], o[5], o[9])
        cosine, sine = math.cos(q[k]), math.sin(q[k])
        _put_column(frame, 0, x * cosine + y * sine)
        _put_column(frame, 1, y * cosine - x * sine)
        _put_column(frame, 2, _turned(parent, o[2], o[6], o[10]))
        _put_column(frame, 3, _column(parent, 3) + _turned(parent, o[3], o[7], o[11]))


def find_jacobian(frames: Matrix, pose: Matrix, jacobian: Matrix) -> None:
    """Of this pose's origin on the last link. Linear rows come first."""
    for k in range(7):
        axis = _column(frames[k + 1], 2)
        linear = cross(axis, vec3(pose[0, 3], pose[1, 3], pose[2, 3]) - _column(frames[k + 1], 3))
        jacobian[0, k], jacobian[1, k], jacobian[2, k] = linear.x, linear.y, linear.z
        jacobian[3, k], jacobian[4, k], jacobian[5, k] = axis.x, axis.y, axis.z


@kernel
def _times_inertia(frame: Vector, i: Vector, vector: Vec3) -> Vec3:
    own = vec3(dot(_column(frame, 0), vector), dot(_column(frame, 1), vector), dot(_column(frame, 2), vector))
    x, y, z = vec3(i[4], i[5], i[6]), vec3(i[7], i[8], i[9]), vec3(i[10], i[11], i[12])
    return _turned(frame, dot(x, own), dot(y, own), dot(z, own))


def find_torques(
    frames: Matrix, inertias: Matrix, gravity: Vector, dq: Vector, ddq: Vector, tau: Vector
) -> None:
    """Newton and Euler's inverse dynamics. A row of `inertias` has a mass, its centre and its moments."""
    spin = spin_rate = origin = vec3(0.0, 0.0, 0.0)
    acceleration = -vec3(gravity[0], gravity[1], gravity[2])
    for k in range(7):
        frame, inertia = frames[k + 1], inertias[k]
        lever, axis, origin = _column(frame, 3) - origin, _column(frame, 2), _column(frame, 3)
        acceleration = acceleration + cross(spin_rate, lever) + cross(spin, cross(spin, lever))
        spin_rate = spin_rate + axis * ddq[k] + cross(spin, axis) * dq[k]
        spin = spin + axis * dq[k]
        center = _turned(frame, inertia[1], inertia[2], inertia[3])
        force = (acceleration + cross(spin_rate, center) + cross(spin, cross(spin, center))) * inertia[0]
        moment = _times_inertia(frame, inertia, spin_rate) + cross(spin, _times_inertia(frame, inertia, spin))
        tau[k] = 0.0
        for j in range(k + 1):
            arm = origin + center - _column(frames[j + 1], 3)
            tau[j] += dot(_column(frames[j + 1], 2), moment + cross(arm, force))


def solve_gram(rows: Matrix, damping: float, x: Vector, scratch: Matrix) -> float:
    """Replace x by (rows rows' + damping)⁻¹ x, and return that matrix's determinant."""
    count, determinant = len(rows), 1.0
    for i in range(count):
        for j in range(count):
            scratch[i, j] = damping if i == j else 0.0
            for k in range(7):
                scratch[i, j] += rows[i, k] * rows[j, k]
    for i in range(count):  # it is positive definite, so it needs no pivoting
        determinant *= scratch[i, i]
        for j in range(count):
            if j != i:
                factor = scratch[j, i] / scratch[i, i]
                x[j] -= factor * x[i]
                for k in range(i, count):
                    scratch[j, k] -= factor * scratch[i, k]
    for i in range(count):
        x[i] /= scratch[i, i]
    return determinant


@kernel
def _speed_limit(limits: Matrix, k: int, q: float, direction: float) -> float:
    room = max(limits[UPPER, k] - q if direction > 0 else q - limits[LOWER, k], 0.0)
    braking = math.sqrt(2 * limits[DECELERATION, k] * room) - limits[SPEED_OFFSET, k]
    return min(max(braking, 0.0), limits[SPEED, k])


def find_speed_limits(limits: Matrix, q: Vector, direction: Vector, speeds: Vector) -> None:
    """They fall to zero near the end of the range that each joint is moving toward."""
    for k in range(7):
        speeds[k] = _speed_limit(limits, k, q[k], direction[k])


def find_excess(limits: Matrix, q: Vector, dq: Vector, tau: Vector, excess: Vector) -> None:
    """How far the worst joint is past its limit of position, of speed and of torque."""
    excess[0] = excess[1] = excess[2] = -1e9
    for k in range(7):
        excess[0] = max(excess[0], q[k] - limits[UPPER, k], limits[LOWER, k] - q[k])
        excess[1] = max(excess[1], abs(dq[k]) - _speed_limit(limits, k, q[k], dq[k]))
        excess[2] = max(excess[2], abs(tau[k]) - limits[EFFORT, k])


def find_peak(values: Vector) -> float:
    peak = 0.0
    for value in values:
        peak = max(peak, abs(value))
    return peak


def displace(pose: Matrix, step: Vector, moved: Matrix) -> None:
    """By a translation, and by a rotation vector in the base's axes."""
    turn = vec3(step[3], step[4], step[5])
    angle = max(math.sqrt(dot(turn, turn)), 1e-30)
    axis = turn * (1 / angle)
    for k in range(3):
        column = vec3(pose[0, k], pose[1, k], pose[2, k])
        once = cross(axis, column)
        column = column + once * math.sin(angle) + cross(axis, once) * (1 - math.cos(angle))
        moved[0, k], moved[1, k], moved[2, k], moved[3, k] = column.x, column.y, column.z, 0.0
        moved[k, 3] = pose[k, 3] + step[k]
    moved[3, 3] = 1.0


def find_displacement(start: Matrix, end: Matrix, step: Vector) -> None:
    """The inverse of `displace`."""
    turn, trace = vec3(0.0, 0.0, 0.0), 0.0
    for k in range(3):
        old, new = vec3(start[0, k], start[1, k], start[2, k]), vec3(end[0, k], end[1, k], end[2, k])
        turn, trace, step[k] = turn + cross(old, new), trace + dot(old, new), end[k, 3] - start[k, 3]
    sine = math.sqrt(dot(turn, turn))
    angle = math.atan2(sine, trace - 1)
    turn = turn * (angle / sine) if sine > 0 else vec3(angle, 0.0, 0.0)
    step[3], step[4], step[5] = turn.x, turn.y, turn.z


def find_distortion(pose: Matrix) -> float:
    """How far it is from a rotation with a translation."""
    x, y = vec3(pose[0, 0], pose[1, 0], pose[2, 0]), vec3(pose[0, 1], pose[1, 1], pose[2, 1])
    off = cross(x, y) - vec3(pose[0, 2], pose[1, 2], pose[2, 2])
    last_row = abs(pose[3, 0]) + abs(pose[3, 1]) + abs(pose[3, 2]) + abs(pose[3, 3] - 1)
    return max(abs(dot(x, x) - 1), abs(dot(y, y) - 1), abs(dot(x, y)), math.sqrt(dot(off, off)), last_row)


def post(ways: Array[network.Direction], tick: int) -> int:
    """Send a packet over the simulated network. Return its number, or 0 if it is lost."""
    network.advance(ways[0], tick)
    return 0 if network.loses_next(ways[0]) else network.send(ways[0]).order


def collect(ways: Array[network.Direction], tick: int) -> int:
    """The number of the next packet that has arrived, or 0."""
    network.advance(ways[0], tick)
    return network.take(ways[0]).order if network.has_arrival(ways[0]) else 0
