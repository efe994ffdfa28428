"""One moment of a run, as a peer sees it. Everything is in world axes, and quaternions are w x y z."""

from dataclasses import dataclass

import numpy as np

from rtsim.base.arrays import Array
from rtsim.interaction.packets import Health, RobotState
from rtsim.protocol.packets import IMU_WIDTH, WRENCH_WIDTH
from rtsim.protocol.robot import COMMAND_ROWS


@dataclass(frozen=True)
class ModelFrame:
    """Rows follow the `links` and `joints` of this model in the manifest. These are the true values."""

    positions: Array  # a row for each link
    orientations: Array
    center_of_mass: Array
    mass: float
    q: Array
    dq: Array


@dataclass(frozen=True)
class ManifoldFrame:
    """A contact manifold: the points at which two bodies touch. The forces are those on `model`."""

    model: str
    link: str
    other_model: str | None  # None: the ground
    other_link: str | None
    state: str  # "none" (near, but without force), "vertex", "edge" or "face"
    sliding: bool
    normal: Array
    force: Array
    center_of_pressure: Array
    points: Array  # a row for each point that carries a force
    forces: Array


@dataclass(frozen=True)
class HandFrame:
    """A grab or a probe, of any attached program."""

    kind: str  # "grab" or "probe"
    model: str | None  # what it holds, or presses hardest on
    link: str | None
    target: Array  # where the peer's hand is
    position: Array  # of the point that is held, or of the probe's centre
    radius: float  # zero for a grab
    force: Array  # on the peer's hand
    torque: Array


@dataclass(frozen=True)
class Load:
    """A push that is acting, or a gantry's band."""

    model: str
    link: str
    position: Array
    force: Array
    hook: Array | None  # where a gantry's band hangs from; None for a push


@dataclass(frozen=True)
class WorldState:
    """The true state of a simulation, which a real robot cannot supply."""

    models: dict[str, ModelFrame]
    patches: list[ManifoldFrame]
    hands: list[HandFrame]
    loads: list[Load]


@dataclass(frozen=True)
class RobotFrame:
    """A robot's sensor readings, the command in force, and its counts of packets since the run began."""

    mode: str
    reason: str
    latched: bool
    q: Array
    dq: Array
    tau: Array
    imu: Array  # a row for each IMU
    wrench: Array
    axes: Array
    buttons: int
    command: dict[str, Array]  # tau, q, dq, kp, kd
    lift: float | None  # of its gantry
    periods: int  # sensor packets that were due
    received: int
    late: int
    rejected: int
    sensors: Array  # the values of all its sensors, as in a packet


@dataclass(frozen=True)
class Frame:
    """The state of a run at one tick."""

    health: Health
    robots: dict[str, RobotFrame]
    faults: dict[int, str]  # the kind of each fault that is acting, by its number
    world: WorldState | None  # None on hardware

    def real_time_factor(self, earlier: "Frame", dt: float) -> float:
        """Simulated seconds for each wall second since an earlier frame."""
        seconds = self.health.clock - earlier.health.clock
        if self.world is None:  # a real robot's time goes on through the ticks that its loop misses
            passed = self.health.time - earlier.health.time
        else:
            passed = (self.health.ticks - earlier.health.ticks) * dt
        return passed / seconds if seconds > 0 else 0.0

    def success_rate(self, earlier: "Frame") -> float | None:
        """The share of sensor packets since an earlier frame that were answered in time, if any was due."""
        pairs = [(robot, earlier.robots[name]) for name, robot in self.robots.items()]
        due = sum(now.periods - then.periods for now, then in pairs)
        in_time = sum(
            min(now.received - then.received, now.periods - then.periods - now.late + then.late)
            for now, then in pairs
        )
        return max(in_time, 0) / due if due > 0 else None


def robot_frame(state: RobotState) -> RobotFrame:
    """Unpack the arrays of a robot's state as it came over the wire."""
    q, dq, tau, imu, wrench, axes = (np.frombuffer(part, "<f8") for part in state.readings)
    rows = np.frombuffer(state.command, "<f8").reshape(len(COMMAND_ROWS), len(q))
    return RobotFrame(
        *(state.mode, state.reason, state.latched),
        *(q, dq, tau, imu.reshape(-1, IMU_WIDTH), wrench.reshape(-1, WRENCH_WIDTH), axes),
        buttons=state.buttons,
        command=dict(zip(COMMAND_ROWS, rows, strict=True)),
        lift=state.lift,
        periods=state.periods,
        received=state.received,
        late=state.late,
        rejected=state.rejected,
        sensors=np.concatenate([imu, wrench, np.frombuffer(state.other_sensors, "<f8")]),
    )
