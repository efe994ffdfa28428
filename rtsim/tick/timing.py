"""How a loop is paced, and how it ends."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from rtsim.tick.clock import SPIN_SECONDS


class Overrun(StrEnum):
    """What to do after a tick that ends when the next is already due."""

    CATCH_UP = "catch-up"
    SLIP = "slip"
    ABORT = "abort"


@dataclass(frozen=True)
class Timing:
    duration: float | None = None
    lockstep: bool = False
    speed: float = 1.0
    overrun: Overrun = Overrun.CATCH_UP
    ends_at_a_fall: bool = False
    aftermath: float | None = None  # if given, it ends this many seconds after a fall or a safe mode
    spin: float = SPIN_SECONDS  # how long it stays awake before a deadline, and for an answer


class End(NamedTuple):
    """Why a run ended, and what went wrong if that is a failure in itself."""

    reason: str
    failure: str | None = None
    exit_failure: str | None = None  # of a controller's program that was started for the run
