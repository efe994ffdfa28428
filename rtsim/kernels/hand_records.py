"""The records of a person's hand, which holds a link on a spring or touches shapes with a probe."""

from rtsim.compiler.records import Array
from rtsim.compiler.simd import Mat3, Vec3
from rtsim.kernels.collision.records import Shape

LOADS_PER_HAND = 6  # one for each axis of a spring, or for each surface that a probe presses on
STIFFNESS_PER_KG = 200.0  # N/m; what hangs from the spring on Earth sags by 5 cm
FORCE_PER_KG = 50.0  # N
MIN_MASS = 1e-3  # kg
# The parts of SimulatedHand.goal. Its velocities count for COASTING more ticks.
TARGET, TURN, VELOCITY, SPIN, COASTING, GOAL_SIZE = 0, 3, 7, 10, 13, 14
# The parts of SimulatedHand.felt
FORCE, TORQUE, POSITION, ORIENTATION, FELT_SIZE = 0, 3, 6, 9, 13


class Plane:
    """It separates a probe from one convex shape."""

    normal: Vec3  # toward the probe
    gap: float
    body: int
    link: int
    depth: float  # how far it holds the probe back


class SimulatedHand:
    """What is NaN in a new spring, its goal or what it feels follows from the body that it takes hold of."""

    first_load: int  # NONE in a free slot
    stiffness: float
    max_force: float
    # Of a spring
    point: Vec3  # in the body's frame
    frame: Mat3  # the link's
    damping: float
    angular_stiffness: float
    angular_damping: float
    gyration: float  # the body's radius of gyration about the point
    # Of a probe
    is_probe: bool
    ball: Shape
    planes: Array[Plane]

    body: int  # that it holds, or presses hardest on
    link: int
    goal: Array[float]  # plain numbers, which Python sets and reads at once
    felt: Array[float]

    plane_count: int
