"""Let the built-in arm, or the standing humanoid's hands, follow a push as a damped mass would."""

from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

from .balance import DEFAULT_PERIOD, Period
from .base import Array, Command, Description, drive
from .body import SIDES, cross
from .follower import HOMING, Follower, Wrist, clip_norm, dead_zone
from .linkage import Linkage
from .rig import Measured, Rig

# Against a rigid wall, a lighter mass would chatter through the delay of the packets.
Mass = Annotated[float, Meta(ge=2, le=100)]
Damping = Annotated[float, Meta(ge=10, le=1000)]
Speed = Annotated[float, Meta(ge=0.01, le=1)]
Threshold = Annotated[float, Meta(ge=0, le=50)]

HAND_SIZE = 0.1  # m: the lever that makes turning comparable with moving


class Config(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """The keys of `rtsim control admittance --config`. docs/controllers.md describes them."""

    mass: Mass = 4.0
    damping: Damping = 40.0
    angular_damping: Annotated[float, Meta(ge=0.5, le=100)] | None = None
    max_speed: Speed = 0.5
    threshold: Threshold = 0.5
    tool_mass: Annotated[float, Meta(ge=0, le=2)] = 0.0
    period: Period = DEFAULT_PERIOD

    def __post_init__(self) -> None:
        if self.tool_mass > self.mass / 2:
            raise ValueError("mass must be at least twice tool_mass, or the tool's inertia shakes the hand")


class Limb(NamedTuple):
    sensor: str
    sensor_link: str
    point: str  # the link whose centre follows the push


LIMBS = {
    "arm": [Limb("wrist", "palm", "tool")],
    "humanoid": [Limb(f"{side}_wrist", f"{side}_hand", f"{side}_hand") for side in SIDES],
}
# The humanoid holds its hands out, where they have room on all sides and its head can see them.
READY = {
    f"{side}_{joint}": q
    for side, outward in zip(SIDES, (0.2, -0.2), strict=True)
    for joint, q in (("shoulder_pitch", -0.3), ("shoulder_roll", outward), ("elbow", -1.7))
}


class CompliantLimb:
    """Makes one limb follow the force that its wrist's sensor feels."""

    def __init__(self, config: Config, rig: Rig, robot: Description, limb: Limb) -> None:
        model, self._config = rig.model, config
        self._point = model.links.index(limb.point)
        self._wrist = Wrist(model, robot, limb.sensor, limb.sensor_link)
        self._wrist.load(self._point, config.tool_mass)
        arm = np.flatnonzero(model.moved_by[self._point])[-7:]
        self.follower = Follower(rig, arm.tolist(), config.mass / config.damping)
        self._facing = model.place(np.zeros(3), np.eye(3), rig.ready).rotations[self._point]

    def move(self, measured: Measured, command: Command, elapsed: float) -> None:
        config, point, placement = self._config, self._point, measured.placement
        force, torque = self._wrist.felt(measured, placement.centres[point])
        measured.pushes[point] = force
        velocity = clip_norm(dead_zone(force, config.threshold) / config.damping, config.max_speed)
        if config.angular_damping is None:
            # A hand that had to turn at a joint's limit turns back as it is moved on.
            miss = cross(placement.rotations[point].T, self._facing.T).sum(axis=0) / 2
            spin = miss * np.linalg.norm(velocity) / HOMING
        else:
            spin = dead_zone(torque, HAND_SIZE * config.threshold) / config.angular_damping
        task = np.hstack([measured.moves[point], HAND_SIZE * measured.turns[point]])
        desired = np.concatenate([velocity, clip_norm(HAND_SIZE * spin, config.max_speed)])
        self.follower.follow(measured, command, task, desired, elapsed)


class Admittance(Rig):
    """Hands that move at `force / damping`. `model` is "arm" or "humanoid", by default whichever fits."""

    def __init__(self, config: Config, robot: Description, model: str | None = None) -> None:
        model = model or ("humanoid" if "neck_yaw" in robot.joints else "arm")
        super().__init__(Linkage(model), robot, READY)
        self._hands = [CompliantLimb(config, self, robot, limb) for limb in LIMBS[model]]

    def begin(self, q: Array) -> Array:
        for hand in self._hands:
            hand.follower.start(self.ready)
        return self.ready

    def move(self, measured: Measured, command: Command, time: float, elapsed: float) -> None:
        for hand in self._hands:
            hand.move(measured, command, elapsed)


def run(config: Config, endpoint: str | None, folder: Path) -> None:
    drive(lambda robot: Admittance(config, robot), "admittance", endpoint, config.period)
