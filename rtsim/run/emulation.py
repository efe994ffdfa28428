"""`--as`: a simulated scene that speaks a real robot's own interface."""

from contextlib import ExitStack
from dataclasses import replace

from rtsim.base.console import note, warn
from rtsim.base.errors import UsageError
from rtsim.hardware.device import Address
from rtsim.hardware.emulated import Emulated
from rtsim.hardware.emulation import only_robot
from rtsim.hardware.family import emulation_class
from rtsim.run.source import Source, source_of
from rtsim.scene.models import Scene
from rtsim.server.backend import Backend
from rtsim.server.exchange import ForeignExchange
from rtsim.server.simulated import SimulatedBackend


def emulated_robot(scene: Scene, address: Address, *, lockstep: bool) -> Source:
    opener = emulation_class(address.kind)
    if lockstep and not opener.has_lockstep:
        raise UsageError(f"the interface of a {address.kind} has no --lockstep")
    only_robot(scene)
    try:
        emulation = opener(address, scene)
    except OSError as error:
        raise UsageError(f"{address.interface}: {error.strerror or error}") from None

    def open_exchanges(backend: Backend, stack: ExitStack) -> dict[str, ForeignExchange]:
        assert isinstance(backend, SimulatedBackend)
        robot = Emulated(emulation, backend)

        @stack.callback
        def tell_remarks() -> None:
            for remark in robot.remarks():
                warn(remark)

        note(f"speaking as a {address.kind} on {emulation.place}")
        return {robot.name: robot}

    return replace(
        source_of(emulation.scene), endpoints={}, open_exchanges=open_exchanges, close=emulation.close
    )
