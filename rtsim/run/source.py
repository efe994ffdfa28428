"""What a run serves: a simulated scene, unless it is a real robot or an emulated one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from rtsim.base.console import note_compiling
from rtsim.base.embedded import Files
from rtsim.run.coverage import require_testable
from rtsim.scene.models import Scene

if TYPE_CHECKING:  # the command line starts without Numba
    from rtsim.server.backend import Backend
    from rtsim.server.exchange import ForeignExchange


@dataclass(frozen=True)
class Source:
    """What to serve: its robots are known at once, while its back end may take long to load."""

    endpoints: Mapping[str, str | None]  # by robot; None is the run's endpoint
    load: Callable[[], "Backend"]
    # For robots that are not in `endpoints`, since they speak another protocol. Each back end has its own.
    open_exchanges: Callable[["Backend"], Mapping[str, "ForeignExchange"]] = lambda backend: {}
    scene: Path | None = None
    require_testable: Callable[[float | None], None] = lambda duration: None  # it raises for a useless run
    files: Files | None = None  # those of a scene that was loaded before the run began
    close: Callable[[], None] = lambda: None  # it is called when the run is over, or could not begin


def simulated_scene(name_or_path: str) -> Source:
    """The simulation of a scene file, or of a built-in scene."""
    from rtsim.scene.builtin import find_scene
    from rtsim.scene.loading import load_scene

    return source_of(load_scene(find_scene(name_or_path)))


def source_of(scene: "Scene", files: Files | None = None) -> Source:
    """The simulation of a scene that is loaded already."""

    def load() -> "Backend":
        from rtsim.server.simulated import SimulatedBackend

        return SimulatedBackend(scene, note_compiling)

    return Source(
        {robot.name: robot.endpoint for robot in scene.spec.robots},
        load,
        scene=scene.path,
        require_testable=partial(require_testable, scene),
        files=files,
    )
