"""The records of what makes a robot less than ideal: its motors, its instruments, and outer loads."""

from rtsim.compiler.simd import Mat6, Spatial, Vec3
from rtsim.kernels.roles import State

STUCK, OFFSET, SPIKE = range(3)


class Motor:
    """Each joint has one. Torques and speeds are as the joint feels them."""

    response: float  # the share of a step in demand that the current loop follows in one tick
    torque_scale: float  # of the torque that it gives to the one that is demanded
    corner_speed: float
    droop: float  # the share of its effort that is lost for each unit of speed past the corner
    half_play: float
    offset: float  # of its encoder
    heating: float  # the steady rise in temperature for a squared unit of torque
    cooling: float  # the share of the way to the steady temperature that one tick covers
    ambient: float
    hottest: float
    derating: float  # the share of its effort that is left for each degree below `hottest`

    strength: State[float]
    temperature: State[float]
    play: State[float]  # the rotor's lead over the link
    speed: State[float]  # the rotor's
    side: State[float]  # the flank on which the gears touch, or zero
    link_change: State[float]  # of the link's speed in the last tick

    slack_speed: float  # the rotor's speed over the link's, as it closes the play


class Sampling:
    """When an instrument reads, and how long its readings wait."""

    first: int  # in World.truth and World.measured
    period: int
    delay: int
    first_waiting: int  # in World.waiting: the newest sample, then a ring of `delay` older ones

    countdown: State[int]
    cursor: State[int]


class Encoder:
    """A joint's position, then its speed."""

    joint: int
    resolution: float
    is_differenced: bool
    is_filtered: bool
    smoothing: float  # the share of each new speed in the filtered one
    sampling: Sampling

    position: State[float]
    speed: State[float]


class InertialUnit:
    """Orientation, gyro, accelerometer."""

    stream: int
    gyro_noise: float
    accel_noise: float
    orientation_noise: float
    gyro_walk: float  # for each sample
    accel_walk: float
    gyro_range: float
    accel_range: float
    sampling: Sampling

    gyro_bias: State[Vec3]
    accel_bias: State[Vec3]


class LoadCell:
    """Its six numbers are force, then torque."""

    stream: int
    inverse_gain: Mat6
    offset: Spatial
    force_noise: float
    torque_noise: float
    sampling: Sampling


class Channel:
    """One quantity of a mounted sensor, such as its velocity; or a joint's torque."""

    stream: int
    size: int
    is_quaternion: bool
    offset: float
    noise: float
    ceiling: float  # the reading for "nothing in range", which has no noise
    sampling: Sampling


class Filter:
    """A sensor's bandwidth, on one of its quantities."""

    first: int  # in World.measured
    end: int
    is_quaternion: bool
    phase: float  # dt over the time constant of each lag
    decay: float  # exp(-phase)

    is_running: State[bool]


class Corruption:
    """A fault of one of World.measured."""

    index: int
    kind: int
    value: float
    chance: float
    stream: int


class Load:
    """A push on a link, or an elastic band that holds it."""

    tree: int
    body: int
    link: int
    point: Vec3  # in the body's frame
    force: Vec3
    torque: Vec3
    hook: Vec3  # where the band hangs from, at `start`
    hook_speed: float  # upward
    start: int
    length: float
    stiffness: float  # zero for a push
    damping: float

    wrench: Spatial
    brace: Spatial  # its outer product is the inertia that stands for the band's damping
