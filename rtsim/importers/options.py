"""How a scene wants a model file read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from rtsim.base.place import Reporter
from rtsim.mechanism import solids
from rtsim.mechanism.tree import Geometry, Inertia

MeshMode = Literal["surface", "hull", "decompose", "boxes", "ignore"]
Meshes = MeshMode | dict[str, MeshMode]  # for all links, or by their names and patterns

MAX_HEIGHTS = 2049 * 2049
MAX_LINKS = 1000
MAX_MESH_MIB = 64
MAX_SHAPES = 10_000
MIN_DENSITY, WATER = 0.5, 1000.0  # kg/m^3
WITHOUT_MESHES = 'to do without meshes, set meshes = "boxes" or "ignore" in the scene'


@dataclass(frozen=True)
class ImportOptions:
    """The scene's keys that change how a model's file is read."""

    meshes: Meshes = "surface"
    packages: Mapping[str, Path] = field(default_factory=dict)
    xacro_args: Mapping[str, str] = field(default_factory=dict)
    keyframe: str | None = None  # of MJCF; None is the file's default, and "" is none
    named_joints: frozenset[str] = frozenset()  # the scene names them, so they lead the joints tied to them
    motors_lead: bool = False  # else, of two tied joints, the one with a motor

    def mesh_mode(self, link: str) -> MeshMode:
        """Of the patterns that match the link, the last counts."""
        modes = self.meshes if isinstance(self.meshes, dict) else {"*": self.meshes}
        matches = [mode for name, mode in modes.items() if name == link or fnmatchcase(link, name)]
        return matches[-1] if matches else "surface"

    def reads_meshes(self, link: str) -> bool:
        return self.mesh_mode(link) not in ("boxes", "ignore")

    def stand_in(self, link: str, inertia: Inertia, place: Reporter) -> tuple[Geometry, ...]:
        """The shapes that replace a link's meshes when those are not read: one box, or none."""
        if self.mesh_mode(link) != "boxes":
            return ()
        if inertia.mass == 0:
            place.warn("it has no mass, so no box stands in for its mesh")
            return ()
        sides, frame = solids.box_of(inertia)
        if inertia.mass < MIN_DENSITY * sides.prod():
            place.warn(
                "its inertia is that of a box that is lighter than air, so probably a placeholder; "
                "the box that stands in for its mesh is shrunk to the density of water"
            )
            sides *= (inertia.mass / (WATER * sides.prod())) ** (1 / 3)
        return (solids.box(*sides).shape.moved(frame),)
