"""A file's actuators, as the commands that give the joints' drives the same force."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rtsim.base.arrays import Array

UNLIMITED = (-math.inf, math.inf)


@dataclass(frozen=True)
class Actuator:
    """Its force is `(control x gain + bias) . (1, length, speed)`, at the length `gear x q + offset`."""

    number: int  # of its control, in the file
    joint: str
    gear: float
    offset: float
    gain: Array
    bias: Array
    controls: tuple[float, float] = UNLIMITED
    forces: tuple[float, float] = UNLIMITED

    @property
    def is_motor(self) -> bool:
        """Whether its force is the same however the joint moves."""
        return not (self.gain[1:].any() or self.bias[1:].any())

    def law(self, control: float) -> tuple[float, float, float]:
        """The joint's torque at rest at q = 0, and its kp and kd."""
        control = min(max(control, self.controls[0]), self.controls[1])
        force, by_length, by_speed = (control * self.gain + self.bias).tolist()
        if self.is_motor:
            force = min(max(force, self.forces[0]), self.forces[1])
        squared = self.gear**2
        return self.gear * (force + by_length * self.offset), -squared * by_length, -squared * by_speed


def drive_command(actuators: Iterable[Actuator], controls: Array, joints: Sequence[str]) -> Array:
    """Rows of tau, q, dq, kp and kd, with a column for each of `joints`."""
    columns = {name: column for column, name in enumerate(joints)}
    laws = np.zeros((3, len(joints)))
    for actuator in actuators:
        if actuator.joint in columns:
            laws[:, columns[actuator.joint]] += actuator.law(float(controls[actuator.number]))
    torque, kp, kd = laws + 0.0  # no negative zeros
    target = np.divide(torque, kp, out=np.zeros_like(kp), where=kp > 0)
    return np.array([np.where(kp > 0, 0.0, torque), target, np.zeros_like(kp), kp, kd])
