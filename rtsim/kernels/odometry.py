"""The true pose and velocity of a frame on a link."""

from rtsim.kernels.algebra import apply3, apply3_transposed, product3, velocity_at, write3
from rtsim.kernels.rotation import from_matrix
from rtsim.kernels.world import MountedSensor, World


def measure_odometry(w: World, sensor: MountedSensor) -> None:
    body, reading = w.bodies[sensor.body], w.truth[sensor.first : sensor.end]
    point = body.position + apply3(body.rotation, sensor.position)
    frame = product3(body.rotation, sensor.rotation)
    write3(reading, 0, w.trees[body.tree].position + point)
    reading[3], vector_part = from_matrix(frame)
    write3(reading, 4, vector_part)
    write3(reading, 7, apply3_transposed(frame, velocity_at(body.twist, point)))
    write3(reading, 10, apply3_transposed(frame, body.twist.angular))
