"""The formats of model files."""

from pathlib import Path

from rtsim.base.notices import merged
from rtsim.base.place import Place
from rtsim.importers.options import ImportOptions
from rtsim.importers.urdf.reader import load_urdf
from rtsim.importers.xml import Element
from rtsim.mechanism.tree import Mechanism

MODEL_FILES = ("urdf", "mjcf")  # the scene's keys
MODEL_SUFFIXES = (".urdf", ".xacro", ".xml", ".mjcf", ".sdf")


def format_of(path: Path) -> str:
    """Tell "mjcf" from "urdf" by the root element, since both may end in .xml."""
    with merged() as notices:
        tag = Element.parse(path).tag
        notices.clear()  # loading it gives them
    return "mjcf" if tag == "mujoco" else "urdf"


@merged()
def load_model(kind: str, path: Path, options: ImportOptions) -> Mechanism:
    """Read a file of this format. Raises FileError, and warns of what is not simulated."""
    if kind == "urdf":
        mechanism = load_urdf(path, options)
    else:
        from rtsim.importers.mjcf.reader import load_mjcf

        mechanism = load_mjcf(path, options)
    require_distinct_names(path, mechanism)
    return mechanism


def require_distinct_names(path: Path, mechanism: Mechanism) -> None:
    """The names made up for the parts of a compound joint could be taken."""
    Place(path).require_distinct("link", [link.name for link in mechanism.links])
    Place(path).require_distinct("joint", [link.joint.name for link in mechanism.links if link.joint])
