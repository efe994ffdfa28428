"""What travels between the command, the workers and their simulators."""

import functools
import hashlib
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from rtsim.base.embedded import Files
from rtsim.run.vendor import Vendor
from rtsim.workflows.batch.arguments import Arguments
from rtsim.workflows.batch.controller import Program


@dataclass(frozen=True)
class Bundle:
    """What all runs share. A worker gets it once."""

    scene: str  # its path among the files
    files: Files = field(repr=False)
    program: Program | None
    duration: float | None
    timeout: float
    code: str
    ends_at_a_fall: bool = False
    interactive: bool = False
    vendor: Vendor | None = None
    lockstep: bool = True


class RunOrder(NamedTuple):
    """One run for a simulator to make."""

    scene: bytes  # the text of its file
    record: bool = False
    arguments: Arguments | None = None  # of the controller


class Result(NamedTuple):
    report: dict[str, Any]
    recording: bytes | None = None  # of a run that failed, if its order asked for one


def without_verdict(cause: str) -> Result:
    """For a run that could not be made, which says nothing of the controller."""
    from rtsim.run.report import build_report
    from rtsim.tick.statistics import RunStatistics
    from rtsim.tick.timing import End

    return Result(build_report(End("error", cause), None, RunStatistics(), {}))


def has_verdict(report: dict[str, Any]) -> bool:
    """Whether the run was made, so that its report says something of the controller."""
    return report["state_hash"] is not None


@functools.cache
def code_digest() -> str:
    """Of rtsim's own code, which changes more often than its version."""
    packages = [Path(str(resources.files(name))) for name in ("rtsim", "rtsim.controllers", "rtsim.robots")]
    sources = {path for folder in packages for path in folder.rglob("*") if path.suffix in (".py", ".toml")}
    # A wheel nests the packages, and a clone does not.
    return hashlib.sha256(b"".join(sorted(path.read_bytes() for path in sources))).hexdigest()
