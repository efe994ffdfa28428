"""Real sensors: from the true readings to what is measured, each at its own rate and delay.

`measured` begins as a copy of `truth`. Filters act on it in every tick, and instruments then sample it.
A restart, at the first tick or after the state was assigned, samples at once and forgets older samples.
"""

import math

from rtsim.compiler.jit import inline, kernel
from rtsim.compiler.records import Array
from rtsim.compiler.simd import Vec3, spatial, vec3
from rtsim.kernels.algebra import apply6, clip, copy, write3
from rtsim.kernels.devices import Channel, Encoder, InertialUnit, LoadCell, Sampling
from rtsim.kernels.filters import apply_filter
from rtsim.kernels.noise import six_normals, two_normals
from rtsim.kernels.rotation import turned
from rtsim.kernels.world import World

NOISE, WALK, TILT = range(3)  # what an IMU draws for each sample


@inline
def _is_due(sampling: Sampling, restart: bool) -> bool:
    sampling.countdown -= 1
    if sampling.countdown > 0 and not restart:
        return False
    sampling.countdown = sampling.period
    return True


@inline
def _deliver(w: World, sampling: Sampling, width: int, stride: int) -> None:
    """Publish the sample whose delay is over, and let the newest take its place."""
    waiting, newest = w.waiting, max(sampling.first_waiting, 0)
    if w.restarts_sensors:
        for k in range(width, width * (sampling.delay + 1)):
            waiting[newest + k] = waiting[newest + k - width]
    sampling.cursor = sampling.cursor + 1 if sampling.cursor < sampling.delay else min(sampling.delay, 1)
    oldest, first = newest + width * max(sampling.cursor, 0), max(sampling.first, 0)
    for k in range(width):
        w.measured[first + k * stride], waiting[oldest + k] = waiting[oldest + k], waiting[newest + k]


@inline
def _read3(values: Array[float], at: int) -> Vec3:
    return vec3(values[at], values[at + 1], values[at + 2])


@inline
def _within(v: Vec3, limit: float) -> Vec3:
    return vec3(clip(v.x, -limit, limit), clip(v.y, -limit, limit), clip(v.z, -limit, limit))


@inline
def _rotor(w: World, j: int) -> tuple[float, float]:
    motor = w.motors[j]
    return w.q[j] + motor.play + motor.offset, motor.speed if motor.half_play > 0.0 else w.dq[j]


@kernel
def _filter(w: World) -> None:
    for encoder in w.encoders:
        w.measured[encoder.joint], w.measured[len(w.q) + encoder.joint] = _rotor(w, encoder.joint)
    for lags in w.filters:
        apply_filter(w, lags)


@inline
def _sample_encoder(w: World, encoder: Encoder) -> None:
    j, sampling = encoder.joint, encoder.sampling
    position, speed = (w.measured[j], w.measured[len(w.q) + j]) if encoder.is_filtered else _rotor(w, j)
    if encoder.resolution > 0.0:
        position = math.floor(position / encoder.resolution + 0.5) * encoder.resolution
    if not w.restarts_sensors:
        if encoder.is_differenced:
            speed = (position - encoder.position) / (sampling.period * w.dt)
        speed = encoder.smoothing * speed + (1.0 - encoder.smoothing) * encoder.speed
    encoder.position = w.waiting[sampling.first_waiting] = position
    encoder.speed = w.waiting[sampling.first_waiting + 1] = speed


@inline
def _sample_imu(w: World, unit: InertialUnit) -> None:
    at, out, counter = unit.sampling.first, unit.sampling.first_waiting, 3 * w.tick
    scalar, vector = w.measured[at], _read3(w.measured, at + 1)
    gyro, accel = _read3(w.measured, at + 4), _read3(w.measured, at + 7)
    if unit.gyro_walk + unit.accel_walk > 0.0 and not w.restarts_sensors:
        first, second = six_normals(unit.stream, counter + WALK)
        unit.gyro_bias += first * unit.gyro_walk
        unit.accel_bias += second * unit.accel_walk
    if unit.gyro_noise + unit.accel_noise > 0.0 and w.tick > 0:
        first, second = six_normals(unit.stream, counter + NOISE)
        gyro, accel = gyro + first * unit.gyro_noise, accel + second * unit.accel_noise
    if unit.orientation_noise > 0.0 and w.tick > 0:
        scalar, vector = turned(
            scalar, vector, six_normals(unit.stream, counter + TILT)[0] * unit.orientation_noise
        )
    w.waiting[out] = scalar
    write3(w.waiting, out + 1, vector)
    write3(w.waiting, out + 4, _within(gyro + unit.gyro_bias, unit.gyro_range))
    write3(w.waiting, out + 7, _within(accel + unit.accel_bias, unit.accel_range))


@inline
def _sample_load_cell(w: World, cell: LoadCell) -> None:
    at, out = cell.sampling.first, cell.sampling.first_waiting
    reading = (
        apply6(cell.inverse_gain, spatial(_read3(w.measured, at), _read3(w.measured, at + 3))) - cell.offset
    )
    if cell.force_noise + cell.torque_noise > 0.0 and w.tick > 0:
        first, second = six_normals(cell.stream, w.tick)
        reading += spatial(first * cell.force_noise, second * cell.torque_noise)
    write3(w.waiting, out, reading.angular)
    write3(w.waiting, out + 3, reading.linear)


@inline
def _with_noise(channel: Channel, value: float, draw: float) -> float:
    return value if value >= channel.ceiling else min(value + draw * channel.noise, channel.ceiling)


@kernel
def _sample_channel(w: World, channel: Channel) -> None:
    at, out, size = channel.sampling.first, channel.sampling.first_waiting, channel.size
    for k in range(size):
        w.waiting[out + k] = w.measured[at + k] + channel.offset
    if channel.noise == 0.0 or w.tick == 0:
        return
    if channel.is_quaternion:
        tilt = six_normals(channel.stream, w.tick)[0] * channel.noise
        w.waiting[out], vector = turned(w.measured[at], _read3(w.measured, at + 1), tilt)
        write3(w.waiting, out + 1, vector)
        return
    for k in range(0, size, 2):
        first, second = two_normals(channel.stream, w.tick * size + k)
        w.waiting[out + k] = _with_noise(channel, w.waiting[out + k], first)
        if k + 1 < size:
            w.waiting[out + k + 1] = _with_noise(channel, w.waiting[out + k + 1], second)


@inline
def _deliver_channel(w: World, channel: Channel) -> None:
    """A scan is wide, so one without delay is spared the ring."""
    sampling = channel.sampling
    if sampling.delay:
        _deliver(w, sampling, channel.size, 1)
    else:
        copy(w.waiting[sampling.first_waiting :][: channel.size], w.measured[sampling.first :])


def read_instruments(w: World) -> None:
    if len(w.filters):
        _filter(w)
    for encoder in w.encoders:
        if _is_due(encoder.sampling, w.restarts_sensors):
            _sample_encoder(w, encoder)
        _deliver(w, encoder.sampling, 2, len(w.q))
    for unit in w.inertial_units:
        if _is_due(unit.sampling, w.restarts_sensors):
            _sample_imu(w, unit)
        _deliver(w, unit.sampling, 10, 1)
    for cell in w.load_cells:
        if _is_due(cell.sampling, w.restarts_sensors):
            _sample_load_cell(w, cell)
        _deliver(w, cell.sampling, 6, 1)
    for channel in w.channels:
        if _is_due(channel.sampling, w.restarts_sensors):
            _sample_channel(w, channel)
        _deliver_channel(w, channel)
