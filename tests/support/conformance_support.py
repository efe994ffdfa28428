"""What a family says of itself for the conformance suite, in a file tests/conformance/case_FAMILY.py."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

from hardware_support import bridge, started, write_robot

WATCHDOG = 1.0  # long enough for a busy machine


@dataclass(frozen=True, kw_only=True)
class Case:
    kind: str
    # It writes the scene into this folder. The one robot has a fixed base, and these lines in its table.
    scene: Callable[[Path, Sequence[str]], Path]
    # The options of both commands, such as --interface. The stack ends after both have.
    wire: Callable[[Path, ExitStack], Sequence[object]]
    bridge_wire: Callable[[Path], Sequence[object]] | None = None  # the bridge's, if they are others
    environment: Callable[[Path], dict[str, str]] = field(default=lambda folder: {})
    kp: float | dict[str, float] = 20.0
    kd: float | dict[str, float] = 2.5
    reach: float = 0.1  # how far the first and the last joint are moved, in opposite directions
    tolerance: float = 0.004  # of a position at rest
    # It is added to the first joint, which must give way by torque / kp. None for a robot without torques.
    torque: float | None = 1.0


def wheels(joints, *keys, effort=2.5):
    """A `Case.scene` with a balanced wheel of 0.1 kg m² on each joint, whose range is -2 to 3."""
    return lambda folder, lines: write_robot(folder, joints, *lines, *keys, effort=effort)


@contextmanager
def chain(case, folder):
    """The family's bridge on its own emulation."""
    with ExitStack() as stack:
        scene, environment = case.scene(folder, [f"watchdog = {WATCHDOG}"]), case.environment(folder)
        wire, channel = case.wire(folder, stack), f"ipc://{folder}/channel"
        options = "run", scene, "--as", case.kind, *wire, "--channel", channel
        emulation = stack.enter_context(started(folder, "run", *options, **environment))
        wire = wire if case.bridge_wire is None else case.bridge_wire(folder)
        served = stack.enter_context(bridge(folder, case.kind, *wire, "--scene", scene, **environment))
        yield SimpleNamespace(scene=scene, emulation=emulation, channel=channel, bridge=served)
