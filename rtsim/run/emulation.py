"""`--as`: a simulated scene that speaks a real robot's own interface."""

import math
import os
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

from rtsim.base.console import warn
from rtsim.base.errors import UsageError
from rtsim.base.reading import read_text
from rtsim.base.settings import MAX_MIB
from rtsim.hardware.device import Address
from rtsim.hardware.emulation import Emulation, only_robot
from rtsim.hardware.family import emulation_class
from rtsim.protocol.manifest import EmulationFacts
from rtsim.run.source import Source, source_of
from rtsim.run.vendor import SHARING, Vendor, kept_apart
from rtsim.scene.models import Scene

if TYPE_CHECKING:  # a sweep's own process has no use for the server
    from rtsim.hardware.emulated import Emulated
    from rtsim.server.backend import Backend


def allows_lockstep(vendor: Vendor | None) -> bool:
    return vendor is None or emulation_class(vendor.address.kind).has_lockstep


def check_emulated(scene: Scene, address: Address, *, lockstep: bool) -> Scene:
    """Refuse what can be refused before the interface opens. Return the scene as the emulation gets it."""
    opener, config = emulation_class(address.kind), address.config
    if lockstep and not opener.has_lockstep:
        raise UsageError(f"the interface of a {address.kind} has no --lockstep")
    only_robot(scene)
    if config is not None:
        read_text(config, MAX_MIB)  # so that it is among the run's files
    adapted = opener.adapt(address, scene)
    beside = None if config is None else os.path.relpath(config, scene.path.parent)
    return replace(adapted, emulation=EmulationFacts(address.kind, beside, adapted is not scene))


def as_recorded(scene: Scene, facts: EmulationFacts | None) -> Scene:
    """The scene of a recording, as its emulation had it."""
    if facts is not None and facts.adapts:
        config = None if facts.config is None else scene.path.parent / facts.config
        scene = emulation_class(facts.kind).adapt(Address(facts.kind, "", config=config), scene)
    return replace(scene, emulation=facts)


class _Episodes:
    """One emulation, in front of each episode's robot in turn."""

    def __init__(self, kind: str, emulation: Emulation) -> None:
        self._kind, self._emulation = kind, emulation
        self._robot: Emulated | None = None
        self._earlier = Counter[str]()

    def open_exchanges(self, backend: "Backend") -> dict[str, "Emulated"]:
        from rtsim.hardware.emulated import Emulated
        from rtsim.server.simulated import SimulatedBackend

        assert isinstance(backend, SimulatedBackend)
        if self._robot is not None:
            self._earlier.update(self._robot.counts())
        robot = self._robot = Emulated(self._emulation, backend)
        robot.role, cycle = f"a {self._kind} on {self._emulation.place}", self._emulation.dt
        if not math.isclose(period := robot.period * backend.dt, cycle, rel_tol=1e-6):
            warn(f"the {self._kind}'s cycle of {cycle:g} s is no multiple of dt, so it acts as {period:g} s")
        return {robot.name: robot}

    def close(self) -> None:
        self._emulation.close()
        for remark in self._robot.remarks(self._earlier) if self._robot else ():
            warn(remark)


def emulated_robot(scene: Scene, address: Address, *, lockstep: bool) -> Source:
    scene = check_emulated(scene, address, lockstep=lockstep)
    try:
        emulation = emulation_class(address.kind)(address, scene)
    except OSError as error:
        raise UsageError(f"{address.interface}: {error.strerror or error}") from None
    episodes = _Episodes(address.kind, emulation)
    return replace(
        source_of(emulation.scene), endpoints={}, open_exchanges=episodes.open_exchanges, close=episodes.close
    )


def source_for(scene: Scene, vendor: Vendor | None, *, lockstep: bool) -> Source:
    """For a run that nobody watches: the scene, behind the vendor's interface if there is one."""
    if vendor is None:
        return source_of(scene)
    with ExitStack() as stack:
        stack.enter_context(kept_apart(vendor))
        try:
            source = emulated_robot(scene, vendor.address, lockstep=lockstep)
        except UsageError as error:
            if vendor.is_shared or "network interface" not in str(error):
                raise
            raise UsageError(f"{error}. The run has a private network; {SHARING}") from None
        stack.callback(source.close)
        return replace(source, close=stack.pop_all().close)
