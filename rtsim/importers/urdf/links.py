"""The links of a URDF file: their inertias and shapes."""

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.errors import FileError
from rtsim.base.names import no_such
from rtsim.importers.mesh.shapes import mesh_shapes
from rtsim.importers.options import WITHOUT_MESHES, ImportOptions, MeshMode
from rtsim.importers.packages import MissingFileError, Packages
from rtsim.importers.xml import Element
from rtsim.mechanism import solids
from rtsim.mechanism.transforms import Transform, quaternion_from_rpy, rotation_from_quaternion
from rtsim.mechanism.tree import Geometry, Inertia, Link

ROUND_OFF = 1e-12  # kg m^2, as exporters leave in place of a zero
MAX_SCALE = 1e9


def pose_of(element: Element) -> tuple[Array, Array]:
    """The position and the quaternion of an element's <origin>."""
    origin, zero = element.optional("origin"), [0.0] * 3
    xyz, rpy = (origin.numbers(key, 3, zero) if origin else zero for key in ("xyz", "rpy"))
    return np.array(xyz), quaternion_from_rpy(*rpy)


def origin_of(element: Element) -> Transform:
    position, orientation = pose_of(element)
    return Transform(rotation_from_quaternion(orientation), position)


def read_link(element: Element, options: ImportOptions, packages: Packages) -> Link:
    """Read a <link>, with its inertia and its collision shapes."""
    name, inertial = element.text("name"), element.optional("inertial")
    inertia = _inertia(inertial) if inertial else Inertia()
    shapes: list[Geometry] = []
    lacks_a_mesh = False
    for collision in element.children("collision"):
        geometry, origin = collision.required("geometry"), origin_of(collision)
        if len(geometry.children()) != 1:
            raise geometry.error("<geometry> needs exactly one shape")
        shape = geometry.children()[0]
        if shape.tag != "mesh":
            shapes.append(primitive(shape).shape.moved(origin))
        elif options.reads_meshes(name):
            shapes += (part.moved(origin) for part in _mesh(shape, options.mesh_mode(name), packages))
        else:
            lacks_a_mesh = True
    if lacks_a_mesh:
        shapes += options.stand_in(name, inertia, element)
    return Link(name, inertia, tuple(shapes))


def _inertia(inertial: Element) -> Inertia:
    mass, tensor = inertial.required("mass").amount("value"), inertial.required("inertia")
    xx, yy, zz = (tensor.amount(key, slack=ROUND_OFF) for key in ("ixx", "iyy", "izz"))
    xy, xz, yz = (tensor.number(key, 0.0) for key in ("ixy", "ixz", "iyz"))
    moments = np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
    principal, axes = np.linalg.eigh(moments)
    smallest, middle, largest = principal
    listed = f"its principal moments of inertia ({smallest:.3g}, {middle:.3g}, {largest:.3g})"
    if smallest < -1e-9 * largest - ROUND_OFF:
        tensor.warn(f"{listed} include a negative one, which is taken as zero")
        moments = axes * np.maximum(principal, 0.0) @ axes.T
    elif smallest + middle < largest * (1 - 1e-4) - ROUND_OFF:
        tensor.warn(f"{listed} break the triangle inequality, as no real body's do")
    elif mass > 0 and largest == 0:
        tensor.warn("has mass but no rotational inertia")
    elif mass == 0 and largest > ROUND_OFF:
        tensor.warn("has rotational inertia but no mass")
    return Inertia(mass, np.zeros(3), moments).moved(origin_of(inertial))


def primitive(shape: Element) -> solids.Solid:
    """Read a <box>, <sphere>, <cylinder> or <capsule>."""
    match shape.tag:
        case "box":
            size = shape.numbers("size", 3)
            if min(size) < 0:
                raise shape.error("<box> size is negative")
            return solids.box(*size)
        case "sphere":
            return solids.sphere(shape.amount("radius"))
        case "cylinder":
            return solids.cylinder(shape.amount("radius"), shape.amount("length"))
        case "capsule":
            return solids.capsule(shape.amount("radius"), shape.amount("length"))
    raise shape.error(no_such("shape", shape.tag, ["box", "sphere", "cylinder", "capsule", "mesh"]))


def _mesh(mesh: Element, mode: MeshMode, packages: Packages) -> tuple[Geometry, ...]:
    reference, scale = mesh.text("filename"), mesh.numbers("scale", 3, [1.0] * 3)
    if not all(0 < abs(factor) <= MAX_SCALE for factor in scale):
        raise mesh.error(f"<mesh> scale must not be zero, nor beyond {MAX_SCALE:g}")
    try:
        path = packages.file(reference, mesh)
    except MissingFileError as error:
        cause = f"cannot find the collision mesh {reference!r}: {error}; {WITHOUT_MESHES}"
        raise MissingFileError(str(mesh.error(cause))) from None
    try:
        return mesh_shapes(path, tuple(scale), mode)
    except FileError as error:
        raise mesh.error(str(error)) from None
