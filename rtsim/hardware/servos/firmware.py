"""What an emulated servo does with its goals: its profile, and its loops as the command for a drive.

The position loop closes in the physics, on every tick, whatever the simulated network does to the bus.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

from rtsim.hardware.servos.motor import Motor
from rtsim.hardware.servos.registers import CENTER_STEP, RADIANS_PER_STEP, Registers

Law = tuple[float, float, float, float, float]  # tau, q, dq, kp and kd, at the horn
LIMP: Law = (0.0, 0.0, 0.0, 0.0, 0.0)


class Shaft(NamedTuple):
    """The horn, with its angle from the servo's centre."""

    angle: float
    speed: float
    torque: float
    temperature: float

    @property
    def steps(self) -> int:
        return CENTER_STEP + round(self.angle / RADIANS_PER_STEP)


class Refusal(Exception):
    """A servo does not carry out an instruction. `cause` is for the count, and `error` for its reply."""

    def __init__(self, cause: str, error: int = 0) -> None:
        self.cause, self.error = cause, error


def clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


def angle_of(steps: float) -> float:
    return (steps - CENTER_STEP) * RADIANS_PER_STEP


class Profile:
    """A set point that makes for its goal within a speed and an acceleration. Either may be infinite."""

    def __init__(self, angle: float) -> None:
        self.max_speed = self.max_acceleration = math.inf
        self.stop_at(angle)

    def stop_at(self, angle: float) -> None:
        self.angle = self.goal = angle
        self.speed = 0.0

    @property
    def has_arrived(self) -> bool:
        return self.angle == self.goal and not self.speed

    def run_at(self, speed: float, dt: float) -> None:
        self.speed += clip(speed - self.speed, self.max_acceleration * dt)
        self.angle += self.speed * dt

    def approach(self, dt: float) -> None:
        if self.has_arrived:
            return
        way, change = self.goal - self.angle, self.max_acceleration * dt
        # From this speed, steps of `change` come to rest at the goal.
        braking = math.sqrt(change**2 / 4 + 2 * change * abs(way) / dt) - change / 2
        speed = clip(way / dt, self.max_speed)
        self.run_at(speed if math.isinf(change) else clip(speed, braking), dt)
        if abs(self.goal - self.angle) < 1e-9:
            self.angle = self.goal


class Firmware(ABC):
    """One servo. `shaft` is what its own loops see, and `sensed` what has come through the network."""

    registers: Registers

    def __init__(self, motor: Motor, shaft: Shaft) -> None:
        self.motor, self.shaft, self.sensed = motor, shaft, shaft
        self.profile = Profile(shaft.angle)
        self.time = self.heard_at = 0.0
        self.registered: tuple[int, bytes] | None = None  # a write that waits for ACTION

    @property
    @abstractmethod
    def id(self) -> int: ...

    @property
    @abstractmethod
    def error(self) -> int:
        """Its part of each reply's error byte."""

    @property
    @abstractmethod
    def return_delay(self) -> float: ...

    @property
    @abstractmethod
    def is_on(self) -> bool: ...

    @property
    @abstractmethod
    def runs_away(self) -> bool:
        """Whether it would go on turning or pushing without its program, and not come to hold a position."""

    @abstractmethod
    def replies_to(self, code: int) -> bool: ...

    @abstractmethod
    def read(self, address: int, size: int) -> bytes:
        """This and `write` raise a `Refusal`."""

    @abstractmethod
    def write(self, address: int, data: bytes) -> None: ...

    @abstractmethod
    def advance(self, dt: float) -> None:
        """Let this much time pass, which is above zero."""

    @abstractmethod
    def law(self) -> Law: ...

    def at_duty(self, duty: float) -> Law:
        return self.motor.stall_torque * duty, 0.0, 0.0, 0.0, self.motor.damping

    def following(self, gain: float, max_duty: float) -> Law:
        """The duty cycle is `gain` times the error. The drive itself clips it at the motor's most."""
        target, motor = self.profile.angle, self.motor
        if gain and max_duty < motor.max_duty:
            target = self.shaft.angle + clip(target - self.shaft.angle, max_duty / gain)
        return 0.0, target, 0.0, gain * motor.stall_torque, motor.damping

    def turn(self, speed: float, gain: float, dt: float) -> None:
        """An integrating speed loop is a position loop on a moving set point, which must not wind up."""
        profile, angle = self.profile, self.shaft.angle
        profile.run_at(speed, dt)
        profile.angle = profile.goal = angle + clip(profile.angle - angle, 1 / gain if gain else 0.0)

    def duty_at(self, shaft: Shaft) -> float:
        motor = self.motor
        duty = (shaft.torque + motor.damping * shaft.speed) / motor.stall_torque
        return clip(duty, motor.max_duty) if self.is_on else 0.0
