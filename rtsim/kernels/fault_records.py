"""The records of faults and of the gantry's moves."""

from rtsim.compiler.records import Array
from rtsim.compiler.simd import Mat3, Vec3
from rtsim.kernels.collision.records import Surface
from rtsim.kernels.devices import Corruption, Load

NEVER = 1 << 62  # a tick
COMMITTED = -1  # as World.next_event: Python has changed something that the stage has yet to see
PUSH, PAYLOAD, SURFACE, STRENGTH, LOCK, READING = (1 << bit for bit in range(6))  # the kinds of effect
DRAWN, TAKEN = range(2)  # the parts of FaultPlan.counters
CHANGES, ACTING, FIRST_ROW, ROW_SIZE = 0, 1, 2, 3  # the parts of Faults.activity


class Target:
    """A surface, a joint or one of World.measured."""

    index: int
    value: float  # the surface's static friction, the motor's share, or the reading's error
    stream: int


class Carrier:
    """A body, or the part of one that a force sensor holds, as it is without payloads."""

    is_sensor: bool
    index: int
    mass: float
    local_center: Vec3
    local_inertia: Mat3


class Effect:
    """What a fault does during a window. Windows that are alike share one."""

    kind: int
    targets: Array[Target]
    # Of a push or a payload
    tree: int
    body: int
    link: int
    point: Vec3  # in the body's frame
    torque: Vec3
    mass: float
    carriers: Array[Carrier]
    # Of a surface
    kinetic: float
    # Of a reading
    corruption: int
    chance: float


class Occurrence:
    """One window of a fault, in ticks from its origin."""

    begin: int
    end: int
    force: Vec3  # of a push, which tends to be all that differs between windows
    effect: Array[Effect]  # one


class FaultPlan:
    """Python commits it, and from then on only adds to its queue."""

    kind: int  # its place in the list of kinds
    queue: Array[Occurrence]  # a ring, by the windows' numbers
    counters: Array[int]  # how many windows Python has drawn, and how many the stage is done with
    stuck_at: Array[float]


class FaultState:
    number: int  # NONE in a free slot
    origin: int  # the tick from which its times count; NONE stands for that of the commit
    window: int  # the number of the present one, or of the next
    begin: int
    end: int
    active: int  # the window that is in force, or NONE
    is_stopping: bool
    stuck_count: int  # how many of `stuck_at` have been set


class Corner:
    """Of a gantry's lift against the tick."""

    tick: int
    lift: float


class Band:
    tree: int
    body: int
    link: int
    point: Vec3
    hook: Vec3  # at no lift
    length: float
    stiffness: float
    damping: float
    release: int
    scheduled: Array[Corner]
    ordered: Array[Corner]  # three that replace those, unless the first tick is NONE

    order: Corner  # a move that has yet to begin: how many ticks it takes, or zero, and where it ends


class Faults:
    stage: int  # its address; zero in a scene that has needed none
    own: int  # how many of the slots are the scene's; the others are freed when their fault is over
    plans: Array[FaultPlan]
    states: Array[FaultState]
    bands: Array[Band]
    surfaces: Array[Surface]  # without faults
    friction: Array[float]  # of the joints, likewise

    was_restored: bool  # set all that the active faults change, and leave the schedules for the next step
    masses_changed: bool
    acting: Array[int]  # slots, by their faults' numbers
    activity: Array[int]
    # Room for the tables of World that these fill
    slot_store: Array[int]
    load_store: Array[Load]
    corruption_store: Array[Corruption]
    joint_store: Array[int]
