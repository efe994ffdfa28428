"""From keyframes to joint angles and torques: whole-body inverse kinematics, then the balance of forces."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

import rtsim

from .base import Array
from .body import cross
from .linkage import Linkage, Placement
from .script import FEET, SAMPLE_TIME, Goal, Keyframe, goals, support_path
from .target import GRAVITY

PENDULUM = math.sqrt(GRAVITY / 0.85)  # rad/s, of the humanoid standing
SETTLING = 0.5  # s added at the end, for the centre of mass to come to rest
SOLE_DEPTH = 0.02  # m below the foot's centre
SOLE_HALF_SIZE = (0.12, 0.06)
SPARE = ("waist_yaw", "waist_pitch")  # the hands and the balance do not move these; `pose` does
ITERATIONS = 2  # for each sample
DAMPING = 1e-4
POSE_WEIGHT = 2e-6  # settles what the goals leave open
MAX_MISS = 0.005  # m or rad
UP = np.array([0.0, 0.0, 1.0])


class Trajectory(NamedTuple):
    """A planned motion, with one row for each sample."""

    times: Array
    q: Array
    tau: Array
    up: Array  # the vertical, as the root link sees it


class Waypoint(NamedTuple):
    q: Array
    placement: Placement
    goal: Goal


def plan(model: Linkage, keyframes: list[Keyframe]) -> Trajectory:
    """Sample the keyframes, and solve for angles and torques. Raises rtsim.Error for one out of reach."""
    placement = model.place(model.rest_position, np.eye(3), model.rest_pose)
    goal = Goal(model.rest_pose, float(model.rest_position[2]))
    feet = [model.links.index(foot) for foot in FEET] if model.floats else []
    if model.floats:
        goal.at = {foot: placement.centres[foot] for foot in feet}
        goal.turn = {link: np.eye(3) for link in (0, *feet)}
        keyframes = [*keyframes, Keyframe(time=SETTLING)]
    start = Waypoint(model.rest_pose, placement, goal)
    support = support_path(keyframes, (model.masses @ placement.centres)[:2] / model.mass)

    path = _follow(model, start, keyframes, support, _sway(support), feet)
    if len({sample.goal.at[foot].tobytes() for sample in path for foot in feet}) > len(feet):
        # The pendulum knows nothing of swinging legs, so a plan with steps is made again with their effect.
        miss = _zero_moment_points(model, path, support, feet) - support
        path = _follow(model, start, keyframes, support, _sway(support - miss), feet)
    tau = [
        joint_torques(sample.placement, model.jacobians(sample.placement), loads, point, feet)
        for sample, loads, point in zip(path, _loads(model, path), support, strict=True)
    ]
    return Trajectory(
        times=SAMPLE_TIME * np.arange(len(path), dtype=np.float64),
        q=np.array([sample.q for sample in path]),
        tau=np.array(tau),
        up=np.array([sample.placement.rotations[0, 2] for sample in path]),
    )


def _follow(
    model: Linkage,
    start: Waypoint,
    keyframes: list[Keyframe],
    support: Array,
    balance: Array,
    feet: list[int],
) -> list[Waypoint]:
    path = [start]
    for number, keyframe in enumerate(keyframes):
        try:
            for goal in goals(model, keyframe, path[-1].goal, path[-1].placement):
                if feet:
                    _check_support(model, path[-1].goal, goal, support[len(path)], feet)
                path.append(_reach(model, path[-1], goal, balance[len(path)], feet))
        except rtsim.Error as error:
            raise rtsim.Error(f"keyframe[{number}]: {error}") from None
    return path


def _check_support(model: Linkage, before: Goal, goal: Goal, support: Array, feet: list[int]) -> None:
    centres = np.array([goal.at[foot] for foot in feet])
    shares = _shares(centres, support)
    for foot, share in zip(feet, shares, strict=True):
        if share > 0 and not np.allclose(goal.at[foot], before.at[foot], rtol=0, atol=1e-9):
            raise rtsim.Error(f"{model.links[foot]} bears weight; first put `over` on the other foot")
    offset = (support - shares @ centres[:, :2]) @ goal.turn[feet[shares.argmax()]][:2, :2]
    if (np.abs(offset) > SOLE_HALF_SIZE).any():
        raise rtsim.Error("`over` lies outside the feet, so the robot would fall")


def _loads(model: Linkage, path: list[Waypoint]) -> Array:
    """The force that each link needs, as a point mass, beyond what the keyframes plan for it."""
    centres = np.array([sample.placement.centres for sample in path])
    accelerations = np.pad(np.diff(centres, 2, axis=0), ((1, 1), (0, 0), (0, 0))) / SAMPLE_TIME**2
    planned = np.array([_planned_forces(model, sample.goal) for sample in path])
    return np.asarray(model.masses[:, None] * (accelerations + GRAVITY * UP) - planned)


def _shares(centres: Array, support: Array) -> Array:
    """Each foot's share of the weight. One is unloaded before the support is right over the other."""
    left, right = centres[:, :2]
    along = (support - right) @ (left - right) / max((left - right) @ (left - right), 1e-9)
    share = min(max((along - 0.15) / 0.7, 0.0), 1.0)
    return np.array([share, 1 - share])


def _zero_moment_points(model: Linkage, path: list[Waypoint], support: Array, feet: list[int]) -> Array:
    points = []
    for sample, loads, point in zip(path, _loads(model, path), support, strict=True):
        centres = sample.placement.centres
        floor = _shares(centres[feet], point) @ centres[feet, 2] - SOLE_DEPTH
        moment = cross(centres - floor * UP, loads).sum(axis=0)
        points.append(cross(UP, moment)[:2] / max(loads[:, 2].sum(), 1.0))
    return np.array(points)


def _sway(support: Array) -> Array:
    """The path of an inverted pendulum whose zero-moment point is `support`, from rest over its start."""
    reach = round(6 / (PENDULUM * SAMPLE_TIME))
    kernel = np.exp(-PENDULUM * SAMPLE_TIME * np.abs(np.arange(-reach, reach + 1)))
    padded = np.pad(support, ((reach, reach), (0, 0)), mode="edge")
    path = np.column_stack([np.convolve(column, kernel / kernel.sum(), "valid") for column in padded.T])
    fading = np.exp(-PENDULUM * SAMPLE_TIME * np.arange(len(path)))[:, None]
    return np.asarray(path + fading * (support[0] - path[0]) + fading[::-1] * (support[-1] - path[-1]))


def _reach(model: Linkage, before: Waypoint, goal: Goal, balance: Array, feet: list[int]) -> Waypoint:
    """Damped least squares from the sample before. Joints that lead to no placed link follow the pose."""
    free = np.array([name not in SPARE for name in model.joints])
    free &= model.moved_by[[*goal.at, *goal.turn]].any(axis=0)
    columns = np.concatenate([np.full(6, model.floats), free])
    q = np.where(free, before.q, goal.pose)
    position, rotation = before.placement.origins[0], before.placement.rotations[0]
    for iteration in range(10 * ITERATIONS):
        placement = model.place(position, rotation, q)
        tasks = _tasks(model, placement, goal, balance, feet)
        error = np.concatenate([np.zeros(0), *(error for _, _, error in tasks)])
        if not tasks or (iteration >= ITERATIONS and np.abs(error).max() < MAX_MISS / 10):
            break
        jacobian = np.hstack([jacobian for _, jacobian, _ in tasks])[columns]
        to_pose = np.concatenate([np.zeros(6), goal.pose - q])[columns]
        step = np.zeros(len(columns))
        step[columns] = np.linalg.solve(
            jacobian @ jacobian.T + DAMPING * np.eye(len(jacobian)), jacobian @ error + POSE_WEIGHT * to_pose
        )
        position, rotation = position + step[:3], Rotation.from_rotvec(step[3:6]).as_matrix() @ rotation
        q = np.clip(q + step[6:], model.lower, model.upper)
    if np.abs(error).max(initial=0.0) > MAX_MISS:
        worst = max(tasks, key=lambda task: float(np.abs(task[2]).max()))[0]
        ends = (q == model.lower) | (q == model.upper)
        stops = "".join(f"; {model.joints[joint]} is at its limit" for joint in np.flatnonzero(ends))
        raise rtsim.Error(f"the robot cannot reach {worst}{stops}")
    return Waypoint(q, placement, goal)


def _tasks(
    model: Linkage, placement: Placement, goal: Goal, balance: Array, feet: list[int]
) -> list[tuple[str, Array, Array]]:
    """Each goal's key, how it changes with each motion, and how far it is from being met."""
    moves, turns = model.jacobians(placement)
    centres = placement.centres
    tasks = [(f"at.{model.links[link]}", moves[link], at - centres[link]) for link, at in goal.at.items()]
    for link, wanted in goal.turn.items():
        miss = wanted @ placement.rotations[link].T
        tasks.append((f"turn.{model.links[link]}", turns[link], (miss - miss.T)[(2, 0, 1), (1, 2, 0)] / 2))
    if model.floats and 0 not in goal.at:
        tasks.append(("height", moves[0, :, 2:], goal.height - centres[0, 2:]))
        # Gravity and the planned forces have no moment about the point of balance.
        forces = _planned_forces(model, goal) - GRAVITY * model.masses[:, None] * UP
        forces /= model.mass * GRAVITY
        levers = centres - (*balance, centres[feet, 2].mean() - SOLE_DEPTH)
        turning = np.einsum("lmi,lj->mij", moves, forces)
        moment = cross(levers, forces).sum(axis=0)[:2]
        tasks.append(("over", (turning - turning.transpose(0, 2, 1))[:, (1, 2), (2, 0)], -moment))
    return tasks


def _planned_forces(model: Linkage, goal: Goal) -> Array:
    forces = np.zeros((len(model.links), 3))
    for link, force in goal.force.items():
        forces[link] = force
    return forces


def joint_torques(
    placement: Placement, jacobians: tuple[Array, Array], loads: Array, support: Array, feet: list[int]
) -> Array:
    """The joint torques that give each link its force in `loads`. The feet bear the rest at `support`."""
    moves, turns = jacobians
    torques: Array = np.einsum("lmi,li->m", moves, loads)
    if feet:
        centres = placement.centres[feet]
        shares, force = _shares(centres, support), torques[:3]
        moment = torques[3:6] - cross(shares @ centres - placement.origins[0], force)
        torques = torques - shares @ (moves[feet] @ force + turns[feet] @ moment)
    return torques[6:]
