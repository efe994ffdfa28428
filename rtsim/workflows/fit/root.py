"""How a floating root moved and what held it up, as far as its IMU or a motion capture tells."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from rtsim.base.arrays import Array
from rtsim.mechanism.transforms import quaternion_from_rpy, rotation_from_quaternion
from rtsim.mechanism.tree import Cylinder, Hull, Link
from rtsim.scene.models import Scene
from rtsim.scene.sensors import ImuSpec
from rtsim.workflows.fit.dynamics import Chain, Motion, apply, cross
from rtsim.workflows.fit.lateness import joint_lateness, lateness
from rtsim.workflows.fit.signals import Piece, throughout
from rtsim.workflows.logs.log import Log

NEAR_GROUND = 0.02  # of the robot's size; a link that is this low may bear on the ground
_AROUND = np.array([[np.cos(a), np.sin(a), z] for a in np.arange(16) * np.pi / 8 for z in (-0.5, 0.5)])


def rotations(quaternions: Array) -> Rotation:
    return Rotation.from_quat(quaternions, scalar_first=True)


def imu_of(chain: Chain, log: Log) -> ImuSpec | None:
    """The robot's first, if the log has all its readings."""
    imus = getattr(chain.model.spec, "imu", ())
    has_all = {"imu.orientation", "imu.gyro", "imu.accel"} <= log.vectors.keys()
    return imus[0] if imus and has_all else None


def has_pose(log: Log) -> bool:
    return {"position", "orientation"} <= log.vectors.keys()


def _mounted(chain: Chain, imu: ImuSpec, q: Array, dq: Array, ddq: Array) -> tuple[Motion, list[Motion]]:
    """The motion of the IMU and of each link, against the root."""
    motions = chain.motions(Motion.of_root(*np.zeros((3, len(q), 3))), q, dq, ddq)
    turn = rotations(np.array(imu.orientation)).as_matrix()
    turn = turn @ rotation_from_quaternion(quaternion_from_rpy(*imu.mounting_error))
    return motions[chain.index[imu.link]].at(np.array(imu.position), turn), motions


def root_motion(scene: Scene, chain: Chain, piece: Piece, *joints: Array) -> tuple[Motion, Array]:
    """At the piece's samples, given q, dq and ddq there; and the rotation from the root to the world."""
    log, dt, gravity = piece.log, scene.spec.dt, np.array(scene.spec.gravity)
    if chain.base and (imu := imu_of(chain, log)):
        # A gyro reads the speed at the end of a tick, and an accelerometer the mean over it.
        own = _mounted(chain, imu, *joints)[0]
        late = lateness(imu, dt) - joint_lateness(chain, "encoder", dt)
        gyro, gyro_rate, _ = piece.derivatives(
            piece.even(log.vectors["imu.gyro"], late + dt / 2) - imu.gyro_bias
        )
        felt = piece.smooth(piece.even(log.vectors["imu.accel"], late + dt) - imu.accel_bias)
        spin = apply(own.rotation, gyro) - own.spin
        rate = apply(own.rotation, gyro_rate) - own.spin_rate - cross(spin, own.spin)
        swing = cross(rate, own.position) + cross(spin, cross(spin, own.position) + 2 * own.velocity)
        turn = rotations(piece.smooth(piece.even(log.vectors["imu.orientation"], late))).as_matrix()
        root = Motion.of_root(spin, rate, apply(own.rotation, felt) - own.acceleration - swing)
        return root, turn @ own.rotation.transpose(0, 2, 1)
    if chain.base and has_pose(log):
        quaternion, rate, second = piece.derivatives(piece.even(log.vectors["orientation"]))
        turn = rotations(quaternion).as_matrix()
        felt = piece.derivatives(piece.even(log.vectors["position"]))[2] - gravity
        spins = (_body_rate(quaternion, each) for each in (rate, second))
        return Motion.of_root(next(spins), next(spins), apply(turn.transpose(0, 2, 1), felt)), turn
    turn = np.tile(rotation_from_quaternion(chain.model.mechanism.orientation), (len(piece.time), 1, 1))
    still = np.zeros((len(turn), 3))
    return Motion.of_root(still, still, -gravity @ turn), turn


def _body_rate(quaternion: Array, change: Array) -> Array:
    """Twice the vector part of q* times a derivative of q: the spin, or its rate, in the body's axes."""
    scalar, vector = quaternion[:, :1], quaternion[:, 1:]
    return 2 * (scalar * change[:, 1:] - change[:, :1] * vector - cross(vector, change[:, 1:]))


def _outline(link: Link) -> tuple[Array, Array]:
    """Balls, as centres and radii, that reach as low as its shapes."""
    balls = [np.zeros((0, 4))]
    for shape in link.shapes:
        if isinstance(shape, Hull):
            balls.append(np.column_stack([shape.points, np.full(len(shape.points), shape.radius)]))
        elif isinstance(shape, Cylinder):
            rim = shape.frame.place(_AROUND * [shape.radius, shape.radius, shape.length])
            balls.append(np.column_stack([rim, np.zeros(len(rim))]))
    every = np.concatenate(balls)
    return every[:, :3], every[:, 3]


def lowest_points(chain: Chain, motions: list[Motion], up: Array) -> dict[int, tuple[Array, Array]]:
    """For each link with a shape: its height over the root's origin, and where that is in its own frame."""
    found = {}
    for index, (link, motion) in enumerate(zip(chain.links, motions, strict=True)):
        centers, radii = _outline(link)
        if len(radii):
            own_up = apply(motion.rotation.transpose(0, 2, 1), up)
            best = (own_up @ centers.T - radii).argmin(axis=1)
            point = centers[best] - radii[best, None] * own_up
            found[index] = (point * own_up + motion.position * up).sum(axis=1), point
    return found


def supports(
    scene: Scene, chain: Chain, piece: Piece, motions: list[Motion], turn: Array
) -> dict[int, NDArray[np.bool_]]:
    """By link, the samples at which the ground or the gantry may act on it. One too many does no harm."""
    gantry, found = getattr(chain.model.spec, "gantry", None), {}
    hangs = np.zeros(len(piece.time), bool)
    if gantry is not None:
        hangs = piece.time < (np.inf if gantry.release is None else gantry.release + 0.1)
        found[chain.index[gantry.link or chain.links[0].name]] = hangs
    heights = {link: each[0] for link, each in lowest_points(chain, motions, turn[:, 2]).items()}
    if not heights or (scene.spec.ground is None and not scene.spec.objects):
        return found
    floor = np.min(list(heights.values()), axis=0)
    near = NEAR_GROUND * max(float(np.abs(floor).max()), 0.25)
    is_down = np.ones(len(floor), bool)
    if gantry is not None and has_pose(piece.log):
        is_down = ~hangs | (piece.smooth(piece.even(piece.log.vectors["position"]))[:, 2] + floor < near)
    elif gantry is not None:
        corners, lifts = [0.0], [gantry.lift]
        for move in gantry.move:
            corners, lifts = [*corners, move.time, move.time + move.duration], [*lifts, lifts[-1], move.lift]
        height = chain.model.mechanism.position[2] + np.interp(piece.time, corners, lifts)
        is_down = ~hangs | (height + floor < 3 * near)  # the band stretches
    for link, height in heights.items():
        if (touches := ~throughout(~is_down | (height - floor > near), 4)).any():
            found[link] = touches | found.get(link, False)
    return found


def root_states(chain: Chain, log: Log, rows: slice, dq: Array) -> dict[str, Array]:
    """A root's pose and velocities in the world. From an IMU, its lowest point rests on the ground."""
    time, imu = log.time[rows], imu_of(chain, log)
    if has_pose(log):
        state = {key: table[rows] for key, table in log.vectors.items() if "imu" not in key}
        quaternion = state["orientation"]
        spin = rotations(quaternion).apply(_body_rate(quaternion, np.gradient(quaternion, time, axis=0)))
        return {"velocity": np.gradient(state["position"], time, axis=0), "angular_velocity": spin} | state
    assert imu is not None
    own, motions = _mounted(chain, imu, log.q[rows], dq, 0 * dq)
    turn = rotations(log.vectors["imu.orientation"][rows]).as_matrix() @ own.rotation.transpose(0, 2, 1)
    spin = apply(own.rotation, log.vectors["imu.gyro"][rows] - imu.gyro_bias) - own.spin
    lowest = lowest_points(chain, motions, turn[:, 2])
    heights, points = np.array([each[0] for each in lowest.values()]), []
    for link, (_, point) in lowest.items():
        there = motions[link].at(point)
        points.append(there.velocity + cross(spin, there.position))
    return {
        "position": np.column_stack([np.zeros((len(time), 2)), -heights.min(axis=0)]),
        "orientation": Rotation.from_matrix(turn).as_quat(scalar_first=True),
        "velocity": -apply(turn, np.array(points)[heights.argmin(axis=0), np.arange(len(time))]),
        "angular_velocity": apply(turn, spin),
    }
