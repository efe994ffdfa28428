"""Mesh files, read through trimesh. Units and axes are as ROS takes them."""

import contextlib
import functools
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import trimesh
from lxml import etree
from numpy.typing import NDArray

from rtsim.base.arrays import Array
from rtsim.base.errors import FileError
from rtsim.base.reading import read_bytes
from rtsim.importers.options import MAX_MESH_MIB
from rtsim.importers.xml import Element

MAX_VERTICES = 3_000_000
MAX_PARTS = 10_000
LARGEST = 1e9
FORMATS = ("stl", "obj", "dae", "gltf", "glb")
_Y_UP_TO_Z_UP = np.array([[1.0, 0.0, 0.0], [0.0, 0.0, -1.0], [0.0, 1.0, 0.0]])
_LOOKS = ("images", "effects", "materials", "lights", "cameras", "animations")


class Triangles(NamedTuple):
    vertices: Array
    faces: NDArray[np.int64]


class _Buffers(trimesh.resolvers.FilePathResolver):
    def __init__(self, mesh: Path) -> None:  # the library's own insists on a folder on the disk
        self.parent, self.file_path, self.file_name = str(mesh.parent), str(mesh), mesh.name

    def get(self, name: str) -> bytes:
        return read_bytes(Path(self.parent) / unquote(name), MAX_MESH_MIB)


def read_triangles(path: Path) -> Triangles:
    kind = path.suffix.lower().lstrip(".")
    if kind not in FORMATS:
        raise FileError(f"{path}: not a mesh format that rtsim reads ({', '.join(FORMATS)})")
    content, axes = read_bytes(path, MAX_MESH_MIB), np.eye(3)
    if content.startswith(b"version https://git-lfs"):
        raise FileError(f"{path}: a Git LFS pointer, not a mesh; run git lfs pull")
    if kind == "dae":
        content, unit = _bare_collada(path)
        axes *= unit
    elif kind in ("gltf", "glb"):
        content, axes = _plain_gltf(path, content), _Y_UP_TO_Z_UP
    elif kind == "stl" and len(content) == 84 + 50 * int.from_bytes(content[80:84], "little"):
        _require_few(path, 3 * (len(content) - 84) // 50)
    else:
        content = _plain_text(path, content)
    vertices, faces = _joined(path, content, kind)
    if not (np.abs(vertices) <= LARGEST).all():
        raise FileError(f"{path}: a vertex is not a number, or is beyond {LARGEST:g}")
    return Triangles(vertices @ axes.T, faces)


def read_painted(path: Path) -> list[trimesh.Trimesh]:
    """Its parts with their materials, for show. If those cannot be read, one plain part."""
    plain, kind = read_triangles(path), path.suffix.lower().lstrip(".")
    if kind != "stl":
        with contextlib.suppress(Exception):  # the readers raise whatever a damaged material leads them to
            content, axes = read_bytes(path, MAX_MESH_MIB), np.eye(4)
            if kind == "obj":
                content = b"\n".join(_with_absolute_indices(content.splitlines()))
            else:
                axes[:3, :3] = np.eye(3) * _bare_collada(path)[1] if kind == "dae" else _Y_UP_TO_Z_UP
            scene = trimesh.load_scene(io.BytesIO(content), kind, _Buffers(path), process=False)
            parts = [part for part in scene.dump() if isinstance(part, trimesh.Trimesh) and len(part.faces)]
            if sum(len(part.faces) for part in parts) == len(plain.faces):
                return [part.apply_transform(axes) for part in parts]
    return [trimesh.Trimesh(*plain, process=False)]


def _require_few(path: Path, vertices: int) -> None:
    if vertices > MAX_VERTICES:
        raise FileError(f"{path}: more than the limit of {MAX_VERTICES} vertices")


def _plain_text(path: Path, content: bytes) -> bytes:
    """Only names and comments can be more than ASCII, and they do not matter."""
    _require_few(path, content.count(b"v ") + content.count(b"vertex "))  # nearly exact, and at once
    lines = content.decode("utf-8-sig", "replace").encode("ascii", "replace").splitlines()
    lines = [b" ".join(line.partition(b"#")[0].split()) for line in lines]
    for number, line in enumerate(lines, 1):
        if b"," in line and line.startswith((b"v ", b"vertex ")):
            raise FileError(f"{path}:{number}: has a comma; decimals take a point")
    return b"\n".join([b"", *_with_absolute_indices(lines), b""])


def _with_absolute_indices(lines: list[bytes]) -> Iterator[bytes]:
    """In OBJ, a negative index counts back from its own line. trimesh counts from the file's end."""
    counts, pending = {b"v": 0, b"vt": 0, b"vn": 0}, list[bytes]()

    def absolute(corner: bytes) -> bytes:
        return b"/".join(
            b"%d" % (count + 1 + int(index)) if _is_back(index, count) else index
            for index, count in zip(corner.split(b"/"), counts.values(), strict=False)
        )

    for part in lines:
        pending.append(part.removesuffix(b"\\"))
        if part.endswith(b"\\") and pending[0].startswith((b"f ", b"v ")):  # it goes on in the next line
            continue
        line, pending = b" ".join(pending), []
        keyword, *words = line.split() or [b""]
        if keyword in counts:
            counts[keyword] += 1
        yield b" ".join([keyword, *map(absolute, words)]) if keyword == b"f" and b"-" in line else line


def _is_back(index: bytes, count: int) -> bool:
    return index.startswith(b"-") and index[1:].isdigit() and len(index) < 12 and int(index[1:]) <= count


def _plain_gltf(path: Path, content: bytes) -> bytes:
    for extension in ("KHR_draco_mesh_compression", "EXT_meshopt_compression"):
        if extension.encode() in content:
            raise FileError(f"{path}: it uses {extension}; export it without compression")
    return content.removeprefix(b"\xef\xbb\xbf")


def _bare_collada(path: Path) -> tuple[bytes, float]:
    """Without its looks, any fault that is left is one of the geometry, and need not be forgiven."""
    root = Element.parse(path, MAX_MESH_MIB)
    asset = root.optional("asset")
    unit = asset.optional("unit") if asset else None
    meters = unit.amount("meter", 1.0) if unit else 1.0
    unwanted = [f"library_{name}" for name in _LOOKS] + [
        "asset",
        "bind_material",
        "instance_light",
        "instance_camera",
    ]
    etree.strip_elements(root.node, *(f"{{*}}{tag}" for tag in unwanted))
    nodes = {f"#{node.get('id')}": node for node in root.node.iter("{*}node")}

    @functools.cache
    def parts(node: etree._Element) -> int:
        named = (nodes.get(link.get("url", "")) for link in node.iterchildren("{*}instance_node"))
        return 1 + sum(parts(inner) for inner in (*node.iterchildren("{*}node"), *named) if inner is not None)

    try:
        count = sum(map(parts, root.node.iter("{*}visual_scene")))
    except RecursionError:
        raise FileError(f"{path}: its nodes contain each other, or nest too deeply") from None
    if count > MAX_PARTS:
        raise FileError(f"{path}: more than the limit of {MAX_PARTS} nodes")
    return etree.tostring(root.node), meters


def _joined(path: Path, content: bytes, kind: str) -> Triangles:
    try:
        options: dict[str, Any] = {"process": False, "skip_materials": True, "ignore_broken": False}
        scene = trimesh.load_scene(io.BytesIO(content), kind, _Buffers(path), **options)
        placed = [scene.graph[node] for node in scene.graph.nodes_geometry]
        parts = [(pose, scene.geometry[name]) for pose, name in placed]
        parts = [(pose, mesh) for pose, mesh in parts if len(getattr(mesh, "faces", ()))]
        _require_few(path, sum(len(mesh.vertices) for _, mesh in parts))
        vertices, faces, count = [], [], 0
        for pose, mesh in parts:
            used, corners = np.unique(mesh.faces, return_inverse=True)
            vertices.append(mesh.vertices[used] @ pose[:3, :3].T + pose[:3, 3])
            faces.append(corners.reshape(-1, 3)[:, :: -1 if np.linalg.det(pose) < 0 else 1] + count)
            count += len(used)
    except FileError:
        raise
    except Exception as error:  # the readers raise whatever a damaged file leads them to
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        raise FileError(f"{path}: not a valid {kind.upper()} file ({cause})") from None
    if not parts:
        raise FileError(f"{path}: has no triangles; it may be cut short, or not be {kind.upper()}")
    return Triangles(np.concatenate(vertices), np.concatenate(faces))


def unit_inertia(vertices: Array, faces: NDArray[np.int64]) -> tuple[Array, Array, bool]:
    """The centre and moments of one kilogram, and whether the surface is closed. If not, its hull counts."""
    middle = vertices.mean(axis=0)
    spread = np.linalg.svd(vertices - middle, compute_uv=False) / np.sqrt(len(vertices))
    if len(vertices) < 4 or spread[-1] <= 1e-7 * spread[0]:
        return middle, np.zeros((3, 3)), False
    solid = trimesh.Trimesh(vertices - middle, faces, process=False)
    solid.merge_vertices()
    is_closed = _is_closed(solid) and abs(solid.volume) > 1e-6 * spread.prod()
    if not is_closed:
        solid = solid.convex_hull
    # Where the triangles face inward, the volume and the moments are both negative.
    return middle + solid.center_mass, solid.moment_inertia / solid.volume, is_closed


def _is_closed(mesh: trimesh.Trimesh) -> bool:
    """Each edge is run along as often one way as the other. Unlike `is_watertight`, parts may touch."""
    start, end = mesh.edges.T
    size = len(mesh.vertices)
    return np.array_equal(np.sort(start * size + end), np.sort(end * size + start))
