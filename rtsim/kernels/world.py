"""All that the kernels read and write. A record lists its model, state and scratch, as roles.py says.

Vectors are in world axes about the origin of their tree's root. No inertia is ever transformed between
links, and precision does not fade far from the world's origin.
"""

from rtsim.compiler.records import Array, Grid
from rtsim.compiler.simd import Mat3, Mat6, Spatial, Vec3
from rtsim.kernels.collision.records import NONE as NONE
from rtsim.kernels.collision.records import Collider, Shape, Vertex
from rtsim.kernels.contact.problem import Contact, Patch, Problem, Response, Row, Workspace
from rtsim.kernels.devices import Channel, Corruption, Encoder, Filter, InertialUnit, Load, LoadCell, Motor
from rtsim.kernels.fault_records import Faults
from rtsim.kernels.hand_records import SimulatedHand
from rtsim.kernels.ray_records import Target
from rtsim.kernels.roles import State

TAU, Q, DQ, KP, KD = range(5)  # the rows of World.commands
ROWS_PER_JOINT = 4
LOWER, UPPER, FRICTION, MIMIC = range(ROWS_PER_JOINT)  # a joint's entries in World.row_impulses
IN_DOUBT, STICKING, SLIDING = range(3)  # a joint's dry friction


class Dof:
    """One degree of freedom. A floating root has six, along the world's axes."""

    parent: int
    body: int

    expected_change: State[float]  # of its speed in the next tick
    expected_reaction: State[float]  # the part of that which constraints cause

    # Kinematics
    motion: Spatial
    speed: float
    # Drives
    torque: float
    added_inertia: float  # armature, and what is integrated implicitly
    # Dynamics
    half_change: float  # from `speed` to the speed at which the velocity-product terms are taken
    residual: float  # of the iteration that finds it
    link_inertia: float  # D, without `added_inertia`
    gain: Spatial  # U / D of the articulated-body algorithm
    inverse_inertia: float  # 1 / D
    own_change: float  # of its speed, were its parent held
    free_speed: float  # its next speed without constraints
    next_speed: float
    shift: float  # of its position in this tick, if its tree `is_shifted`
    slot: int  # in the problem of its island, else NONE


class Body:
    """Links joined by fixed joints. Its frame has z along its joint's axis; a root has its link's frame."""

    tree: int
    parent: int
    joint: int
    first_dof: int
    end_dof: int
    last_dof: int  # NONE if it is fixed to the world
    is_prismatic: bool
    mount_rotation: Mat3  # in the parent's frame, at q = 0
    mount_position: Vec3
    mass: float
    local_center: Vec3
    local_inertia: Mat3
    shapes: Array[Shape]
    reach: float  # of its shapes, from its origin

    last_manifold: State[int]  # heads the list of its manifolds in the last tick

    # Kinematics
    rotation: Mat3
    position: Vec3
    center: Vec3
    inertia: Mat3
    twist: Spatial
    # Dynamics
    mid_twist: Spatial  # in the middle of the tick
    bias: Spatial  # its acceleration at that twist, less gravity, if no speed changed
    articulated: Mat6
    impulse: Spatial
    change: Spatial  # of its twist, by the last impulses applied
    free_twist: Spatial  # its next twist without constraints
    next_twist: Spatial
    # Collision
    travel: float
    speculative_margin: float  # how far an impact may take it off its free course
    middle: Vec3  # of its bounding box, from the world's origin
    span: Vec3


class Joint:
    dof: int
    lower: float
    upper: float
    effort: float
    armature: float
    damping: float
    friction: float
    stiffness: float
    rest: float
    kp_scale: float
    kd_scale: float

    last_speed: State[float]  # before the last tick
    inertia: State[float]  # what its drive moved in the last tick, were its parent held

    # Drives. As the speed rises, `demand` falls by `kd`, and the torque-speed limits by `fall`.
    demand: float
    kd: float
    servo_damping: float  # the part of `kd` that acts on the speed itself, and not on its change
    max_torque: float
    min_torque: float
    forward: float
    backward: float
    fall: float
    kept_torque: float  # what the rotor does not pass on to the link
    kept_armature: float
    mode: int
    torque: float
    # Dry friction and limits
    friction_state: int
    held_impulse: float
    is_watched: bool  # it has reached a limit that was not foreseen


class Mimic:
    follower: int
    leader: int
    multiplier: float
    offset: float


class LoopClosure:
    """Two points of one tree that stay together. The first is on a body that moves."""

    body: int
    other: int
    link: int
    other_link: int
    point: Vec3
    other_point: Vec3
    first_memory: int


class Lift:
    """Takes the weight of a mass off a body, as MJCF's gravcomp does."""

    body: int
    mass: float
    center: Vec3  # in the body's frame


class Tree:
    """A robot or an object. Parents come before their children."""

    is_floating: bool
    first_body: int
    end_body: int
    outward: Array[int]  # its bodies by depth: limbs take turns, so the processor overlaps their work
    first_dof: int
    end_dof: int
    joints: Array[Joint]
    first_joint: int
    mimics: Array[Mimic]
    loops: Array[LoopClosure]
    lifts: Array[Lift]
    link_count: int
    first_exclusion: int  # NONE without self-collision

    position: State[Vec3]
    quaternion_w: State[float]
    quaternion_v: State[Vec3]
    velocity: State[Vec3]
    angular_velocity: State[Vec3]
    contact_force: State[Vec3]
    was_placed: State[bool]  # Python has just set its state

    # Its island
    first_manifold: int
    first_other_manifold: int
    neighbours: int
    visit: int
    is_shifted: bool  # out of an overlap, in this tick


class Imu:
    first: int  # in World.truth
    body: int
    rotation: Mat3  # in the body's frame
    position: Vec3


class ForceSensor:
    """It carries a part of its own body, and all of the bodies from `first_body` to `end_body`."""

    first: int  # in World.truth
    tree: int
    body: int
    rotation: Mat3
    position: Vec3
    mass: float
    local_center: Vec3
    local_inertia: Mat3
    first_body: int
    end_body: int
    first_link: int
    end_link: int


class MountedSensor:
    """A sensor of any other kind. Its reading is taken after the bodies have moved."""

    measure: int  # the address of its kind's stage
    first: int  # in World.truth
    end: int
    channel: int  # it is measured when this one samples; NONE for every tick
    body: int
    link: int
    rotation: Mat3  # in the body's frame
    position: Vec3
    # Of rays and height scans
    targets: Array[Target]
    range: float
    directions: Array[Vertex]
    columns: int
    rows: int
    cell: float
    # Of gauges, whose `range` is their cutoff
    quantity: int
    source: int  # in World.truth, or the joint whose torque it reads
    sign: float


class BroadPhasePair:
    """Two bodies whose bounding boxes overlap."""

    body: int
    other: int
    motion: Vec3  # of the first against the second, in two ticks
    uncertainty: float  # how far from that straight path any of their points may stray
    margin: float
    shape: int  # the two that `mesh_collision` is to work on
    other_shape: int
    key: int


class World:
    dt: float
    gravity: Vec3
    contact_model: int  # the addresses of stages; zero for one that the scene does not need
    pair_collision: int
    mesh_collision: int
    plan_motors: int
    advance_motors: int
    read_instruments: int
    plan_hands: int
    feel_hands: int
    contact_workspace: Array[Workspace]  # the contact model's settings, and its own scratch
    trees: Array[Tree]
    bodies: Array[Body]
    dofs: Array[Dof]
    joints: Array[Joint]
    shapes: Array[Shape]
    imus: Array[Imu]
    force_sensors: Array[ForceSensor]
    mounted_sensors: Array[MountedSensor]
    motors: Array[Motor]
    encoders: Array[Encoder]
    inertial_units: Array[InertialUnit]
    load_cells: Array[LoadCell]
    channels: Array[Channel]
    filters: Array[Filter]
    q: Array[float]  # these two are parts of `truth`
    dq: Array[float]

    # What faults set
    next_event: int  # the tick before which a fault or a gantry has to be looked at
    faults: Faults
    friction_loss_joints: Array[int]
    loads: Array[Load]
    corruptions: Array[Corruption]
    hands: Array[SimulatedHand]

    tick: State[int]
    repairs: State[int]
    worst_residual: State[float]
    solves: State[Array[int]]  # how many ended in each way: KEPT, SELECTED, REPAIRED, UNCONVERGED
    unconverged_streak: State[int]  # the latest ticks in a row that had an unconverged solve
    commands: State[Grid[float]]
    tau: State[Array[float]]
    row_impulses: State[Array[float]]
    truth: State[Array[float]]  # q, dq, the vector of each robot's sensors, and `tau` if it is sensed
    measured: State[Array[float]]  # laid out alike
    waiting: State[Array[float]]
    filtered: State[Grid[float]]  # a row for each of a filter's lags, laid out as `truth` is

    restarts_sensors: bool
    contacts: Array[Contact]
    patches: Array[Patch]
    rows: Array[Row]
    row_count: int
    responses: Array[Response]
    coupling_basis: Grid[float]  # scratch of redundancy.py
    island: Array[int]
    culprit: int
    peak_force: float  # the largest on one manifold since Python last cleared it, and the body that bore it
    peak_body: int
    collider: Collider
    pair: BroadPhasePair
    problem: Problem
    tick_solves: Array[int]  # this tick's part of `solves`, `repairs` and `worst_residual`
    tick_repaired: bool
    tick_residual: float
