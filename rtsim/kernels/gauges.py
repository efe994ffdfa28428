"""Sensors that read one quantity, as MJCF's do."""

from rtsim.kernels.algebra import apply3, apply3_transposed, clip, product3, velocity_at, write3
from rtsim.kernels.rotation import from_matrix
from rtsim.kernels.world import MountedSensor, World

X_AXIS, Y_AXIS, Z_AXIS, POSITION, ORIENTATION, VELOCITY, SPIN, OWN_VELOCITY, OWN_SPIN, TORQUE, READING = (
    range(11)
)


def measure_gauge(w: World, sensor: MountedSensor) -> None:
    body, reading, quantity = w.bodies[sensor.body], w.truth[sensor.first : sensor.end], sensor.quantity
    point = body.position + apply3(body.rotation, sensor.position)
    frame = product3(body.rotation, sensor.rotation)
    if quantity == READING:
        for k in range(len(reading)):
            reading[k] = sensor.sign * w.truth[sensor.source + k]
    elif quantity == TORQUE:
        reading[0] = w.tau[sensor.source]
    elif quantity == ORIENTATION:
        reading[0], vector_part = from_matrix(frame)
        write3(reading, 1, vector_part)
    elif quantity == POSITION:
        write3(reading, 0, w.trees[body.tree].position + point)
    elif quantity <= Z_AXIS:
        write3(reading, 0, frame[quantity])
    else:
        is_linear = quantity in (VELOCITY, OWN_VELOCITY)
        vector = velocity_at(body.twist, point) if is_linear else body.twist.angular
        write3(reading, 0, apply3_transposed(frame, vector) if quantity >= OWN_VELOCITY else vector)
    for k in range(len(reading)):
        reading[k] = clip(reading[k], -sensor.range, sensor.range)
