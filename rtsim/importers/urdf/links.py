"""The links of a URDF file: their inertias and shapes."""

import numpy as np

from rtsim.base.arrays import Array
from rtsim.base.errors import FileError
from rtsim.base.names import no_such
from rtsim.importers.mesh.shapes import EmptyMeshError, mesh_shapes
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
    if origin is None or not origin.has("quat_xyzw"):
        return np.array(xyz), quaternion_from_rpy(*rpy)
    if any(rpy):
        raise origin.error("<origin> has both rpy and quat_xyzw")
    quaternion = np.roll(origin.numbers("quat_xyzw", 4), 1)
    if (size := np.linalg.norm(quaternion)) < 1e-6:
        raise origin.error("<origin> quat_xyzw is zero; no rotation is 0 0 0 1")
    return np.array(xyz), quaternion / size


def origin_of(element: Element) -> Transform:
    position, orientation = pose_of(element)
    return Transform(rotation_from_quaternion(orientation), position)


def read_link(element: Element, options: ImportOptions, packages: Packages, *, is_jointed: bool) -> Link:
    """Read a <link>, with its inertia and its collision shapes. `is_jointed`: its own joint moves."""
    name, inertial = element.text("name"), element.optional("inertial")
    inertia = _inertia(inertial, is_jointed) if inertial else Inertia()
    shapes: list[Geometry] = []
    lacks_a_mesh = False
    for collision in element.children("collision"):
        geometry, origin = collision.required("geometry"), origin_of(collision)
        if len(geometry.children()) > 1:
            raise geometry.error("<geometry> needs exactly one shape")
        shape = next(iter(geometry.children()), None)
        if shape is None or (shape.tag == "mesh" and not shape.has("filename")):
            geometry.warn("a <collision> names no shape, so it has none")
        elif shape.tag != "mesh":
            shapes.append(primitive(shape).shape.moved(origin))
        elif options.reads_meshes(name):
            shapes += (part.moved(origin) for part in _mesh(shape, options.mesh_mode(name), packages))
        else:
            lacks_a_mesh = True
    if lacks_a_mesh:
        shapes += options.stand_in(name, inertia, element)
    return Link(name, inertia, tuple(shapes))


def _inertia(inertial: Element, is_jointed: bool) -> Inertia:
    if not inertial.children():
        return Inertia()
    mass, tensor = inertial.required("mass").amount("value"), inertial.optional("inertia")
    moments = _moments(tensor) if tensor else np.zeros((3, 3))
    # Vendors model a sensor or a frame as a point mass, which does no harm on a link that another carries.
    say = inertial.warn if is_jointed else inertial.remark
    if mass > 0 and not moments.any():
        say("it has mass but no rotational inertia")
    elif mass == 0 and moments.max() > ROUND_OFF:
        say("it has rotational inertia but no mass")
    return Inertia(mass, np.zeros(3), moments).moved(origin_of(inertial))


def _moments(tensor: Element) -> Array:
    xx, yy, zz = (tensor.amount(key, slack=ROUND_OFF) for key in ("ixx", "iyy", "izz"))
    xy, xz, yz = (tensor.number(key, 0.0) for key in ("ixy", "ixz", "iyz"))
    moments = np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
    principal, axes = np.linalg.eigh(moments)
    smallest, middle, largest = principal
    if smallest < -1e-9 * largest - ROUND_OFF:
        tensor.warn("its principal moments of inertia include a negative one, which is taken as zero")
        moments = axes * np.maximum(principal, 0.0) @ axes.T
    elif smallest + middle < largest * (1 - 1e-4) - ROUND_OFF:
        tensor.warn("its principal moments of inertia break the triangle inequality, as no real body's do")
    return moments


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
        cause = f"cannot find the collision mesh {reference!r}: {error}"
        raise MissingFileError(str(mesh.error(cause)), WITHOUT_MESHES) from None
    try:
        return mesh_shapes(path, tuple(scale), mode)
    except EmptyMeshError:
        mesh.warn("its collision mesh is empty, so it has no shape from that")
        return ()
    except FileError as error:
        raise mesh.error(str(error)) from None
