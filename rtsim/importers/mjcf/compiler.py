"""Compiling an MJCF file with the mujoco package, within limits of size and without its visuals."""

# Unlike Path, os.path does not raise on a name that is too long or forbidden.
# ruff: noqa: PTH100, PTH110, PTH113

import os
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

import numpy as np

from rtsim.base import embedded
from rtsim.base.errors import FileError
from rtsim.base.extras import import_extra
from rtsim.base.place import Place
from rtsim.importers.mjcf.assets import collect_assets, on_disk
from rtsim.importers.options import (
    MAX_HEIGHTS,
    MAX_LINKS,
    MAX_MESH_MIB,
    MAX_SHAPES,
    WITHOUT_MESHES,
    ImportOptions,
)
from rtsim.importers.packages import MissingFileError
from rtsim.importers.xml import MAX_ELEMENTS, Element

MAX_NESTED_FILES = 16
_FINITE = (
    *(f"body_{name}" for name in ("pos", "quat", "mass", "inertia", "ipos", "iquat")),
    *(f"geom_{name}" for name in ("pos", "quat", "size")),
    *("jnt_pos", "jnt_axis", "qpos0", "qpos_spring", "eq_data", "site_pos", "mesh_vert", "actuator_gear"),
)


def compile_mjcf(
    path: Path, options: ImportOptions, *, keep_visuals: bool = False
) -> tuple[Any, Any, set[int]]:
    """Return the mujoco module, the compiled model, and the bodies whose collision meshes were left out."""
    with on_disk(path) as file:
        return _compile(file, options, keep_visuals)


def _compile(path: Path, options: ImportOptions, keep_visuals: bool) -> tuple[Any, Any, set[int]]:
    root, place = Element.parse(path), Place(path)
    if root.tag != "mujoco":
        advice = "; give a URDF file as urdf" if root.tag == "robot" else ""
        raise root.error(f"not an MJCF file: its root element is <{root.tag}>, not <mujoco>{advice}")
    census = _Census(path.parent)
    census.count(root, 1, 0)
    mujoco = import_extra("mujoco", "mjcf", f"{path}: MJCF")
    handler = mujoco.get_mju_user_warning()
    said: list[str] = []
    mujoco.set_mju_user_warning(said.append)  # else it writes a log into the working folder
    try:
        spec = _spec(mujoco, root)
        bare = _drop_unused_assets(mujoco, spec, options, keep_visuals)
        _check_mesh_files(place, spec)
        if embedded.is_collecting():
            collect_assets(spec, census.files.values())
        model = spec.compile()
    except (ValueError, mujoco.FatalError) as error:
        cause = f"MuJoCo cannot compile it: {' '.join(str(error).split())}"
        if "opening file" in cause and options.meshes not in ("boxes", "ignore"):
            raise MissingFileError(f"{place}: {cause}", WITHOUT_MESHES) from None
        raise place.error(cause) from None
    finally:
        mujoco.set_mju_user_warning(handler)
    for name in _FINITE:
        if not np.isfinite(getattr(model, name)).all():
            raise place.error(f"a value of {name.replace('_', ' ')} is not finite")
    for message in dict.fromkeys(said):
        place.warn(f"MuJoCo: {message}")
    return mujoco, model, {body.id for body in bare}


def _spec(mujoco: Any, root: Element) -> Any:
    if root.path.suffix == ".xml":
        return mujoco.MjSpec.from_file(os.path.abspath(root.path))
    # MuJoCo tells formats by their suffix, but includes a file of any name.
    path = Path(os.path.abspath(root.path))
    name, file = quoteattr(root.node.get("model", path.stem)), quoteattr(str(path))
    spec = mujoco.MjSpec.from_string(f"<mujoco model={name}><include file={file}/></mujoco>")
    spec.modelfiledir = f"{path.parent}/"
    return spec


class _Census:
    """A few lines can ask for millions of bodies, so they are counted before they are made."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._left = {"body": MAX_LINKS, "geom": MAX_SHAPES, "*": MAX_ELEMENTS}
        self._models: dict[str, Element] = {}
        self.files: dict[Path, Element] = {}

    def count(self, root: Element, copies: int, nesting: int) -> None:
        if nesting > MAX_NESTED_FILES:
            raise root.error(f"its files include each other, or nest deeper than {MAX_NESTED_FILES}")
        self.files[root.path] = root
        pending = [(root, copies)]
        while pending:
            element, copies = pending.pop()
            self._spend(element, element.tag, copies)
            self._spend(element, "*", copies)
            match element.tag:
                case "composite" | "flexcomp":
                    raise element.error(f"<{element.tag}> is not simulated")
                case "hfield" if element.amount("nrow", 0) * element.amount("ncol", 0) > MAX_HEIGHTS:
                    raise element.error(f"more than the limit of {MAX_HEIGHTS} heights")
                case "replicate":
                    copies *= max(int(element.amount("count")), 1)
                case "include":
                    self.count(self._read(element), copies, nesting + 1)
                case "model" if element.text("file").endswith(".xml"):
                    model = self._read(element)
                    self._models[element.node.get("name") or model.node.get("model", "")] = model
                    self.count(model, 0, nesting + 1)
                case "attach" if element.node.get("model") in self._models:
                    self.count(self._models[element.text("model")], copies, nesting + 1)
            children = sorted(element.children(), key=lambda child: child.tag == "asset")
            pending += ((child, copies) for child in children)

    def _read(self, element: Element) -> Element:
        name = element.text("file")
        first = self._folder / name
        try:
            return Element.parse(first if os.path.exists(first) else element.path.parent / name)
        except FileError as error:
            raise element.error(str(error)) from None

    def _spend(self, element: Element, tag: str, copies: int) -> None:
        if tag in self._left:
            self._left[tag] -= max(copies, tag == "*")
            if self._left[tag] < 0:
                limits = f"{MAX_LINKS} bodies, {MAX_SHAPES} geoms or {MAX_ELEMENTS} elements"
                raise element.error(f"more than the limit of {limits}")


def _drop_unused_assets(mujoco: Any, spec: Any, options: ImportOptions, keep_visuals: bool) -> list[Any]:
    """Meshes for show and textures are slow to read, and need not even be there."""
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    for unused in (*spec.textures, *spec.skins, *spec.lights):
        spec.delete(unused)
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    named = paired | {name for sensor in spec.sensors for name in (sensor.objname, sensor.refname)}
    bare, used = [], set()
    for geom in spec.geoms:
        collides = geom.contype or geom.conaffinity or geom.name in paired
        is_mesh = geom.meshname and geom.type == mujoco.mjtGeom.mjGEOM_MESH
        needed = keep_visuals or _gives_mass(mujoco, spec, geom) or (geom.name and geom.name in named)
        if is_mesh and not needed and not (collides and options.reads_meshes(geom.parent.name)):
            bare += [geom.parent] if collides else []
            spec.delete(geom)
        else:
            used.add(geom.meshname)
    for mesh in spec.meshes:
        if (mesh.name or Path(mesh.file).stem) not in used:
            spec.delete(mesh)
    spec.compiler.fusestatic = False  # a sensor may name any body
    return bare


def _gives_mass(mujoco: Any, spec: Any, geom: Any) -> bool:
    rule, (low, high) = mujoco.mjtInertiaFromGeom, spec.compiler.inertiagrouprange
    if geom.parent.name == "world" or spec.compiler.inertiafromgeom == rule.mjINERTIAFROMGEOM_FALSE:
        return False
    if spec.compiler.inertiafromgeom == rule.mjINERTIAFROMGEOM_AUTO and geom.parent.explicitinertial:
        return False
    return bool(low <= geom.group <= high and geom.mass != 0 and (geom.density != 0 or geom.mass > 0))


def _check_mesh_files(place: Place, spec: Any) -> None:
    for mesh in spec.meshes:
        name = Path(mesh.file).name if spec.strippath else mesh.file
        path = place.path.parent / spec.meshdir / name
        if os.path.isfile(path) and path.stat().st_size > MAX_MESH_MIB << 20:
            raise place.error(f"{path}: larger than the limit of {MAX_MESH_MIB} MiB")
