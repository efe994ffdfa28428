"""A servo's DC motor and gears, as the joint feels them."""

from typing import NamedTuple

# Armature over damping. Rhoban's BAM project measured 16 ms for the MX-106, and 18 ms for the MX-64.
_TIME_CONSTANT = 0.017


class Motor(NamedTuple):
    """At a duty cycle d and a speed w its torque is `stall_torque` d - `damping` w."""

    peak_torque: float  # at rest, at `max_duty`
    no_load_speed: float
    max_duty: float = 1.0
    # Where they have been measured
    armature: float | None = None
    dry_friction: float | None = None
    viscous_friction: float | None = None

    @property
    def stall_torque(self) -> float:
        return self.peak_torque / self.max_duty

    @property
    def damping(self) -> float:
        """That of its back EMF."""
        return self.peak_torque / self.no_load_speed

    @property
    def likely_armature(self) -> float:
        return _TIME_CONSTANT * self.damping
