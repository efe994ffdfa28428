"""The visuals of a model's file. A link whose visuals cannot be read is left out."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import trimesh

from rtsim.base import embedded
from rtsim.base.errors import FileError
from rtsim.importers.mesh.triangles import read_painted
from rtsim.importers.options import ImportOptions
from rtsim.importers.packages import Packages
from rtsim.importers.urdf.links import origin_of, primitive
from rtsim.importers.urdf.reader import read_robot
from rtsim.importers.xml import Element
from rtsim.mechanism.transforms import Transform, rotation_from_quaternion
from rtsim.scene.models import SceneModel
from rtsim.view.shapes import Colour, Part, ShapeMeshes, creased

T = TypeVar("T")
ByLink = dict[str, list[Part]]

_SHOWN_GROUPS = 3  # as in MuJoCo's own viewer
_MAX_TEXTURE = 512  # pixels; a robot may have dozens, and the browser unpacks each
_MUJOCO_GREY = (0.5, 0.5, 0.5, 1.0)


def _recorded_or_on_disk(read: Callable[[], T]) -> T:
    """A recording holds only the files that the physics needs."""
    try:
        return read()
    except FileError:
        if embedded.given() is None:
            raise
    with embedded.reading_from(None):
        return read()


class Looks:
    """Reads and caches visuals. `troubles` says why any could not be read."""

    def __init__(self, shapes: ShapeMeshes) -> None:
        self._shapes = shapes
        self._meshes: dict[tuple[Path, tuple[float, ...]], list[Part]] = {}
        self._models: dict[str, ByLink] = {}
        self.troubles: list[str] = []

    def of(self, model: SceneModel) -> ByLink:
        """The parts to draw for each link of this model, by the link's name."""
        spec, file, options = model.spec, model.place.file, model.options
        key = repr((spec.urdf, spec.mjcf, options))
        try:
            if mesh := getattr(spec, "mesh", None):
                scale = np.ones(3) * (getattr(spec, "scale", None) or 1.0)
                return {spec.name: self._mesh(file(mesh), tuple(scale))}
            if key not in self._models:
                self._models[key] = {}
                if spec.urdf is not None:
                    self._models[key] = self._urdf(file(spec.urdf), options)
                elif (mjcf := spec.mjcf) is not None:
                    self._models[key] = _recorded_or_on_disk(lambda: self._mjcf(file(mjcf), options))
        except FileError as error:
            self.troubles.append(str(error))
        return self._models.get(key, {})

    def _mesh(self, path: Path, scale: tuple[float, ...]) -> list[Part]:
        if (path, scale) not in self._meshes:
            pieces = _recorded_or_on_disk(lambda: read_painted(path))
            self._meshes[path, scale] = [_painted(piece, scale) for piece in pieces]
        return self._meshes[path, scale]

    def _urdf(self, path: Path, options: ImportOptions) -> ByLink:
        robot, packages = read_robot(path, options)
        links = robot.named_children("link")
        visuals = [visual for link in links.values() for visual in link.children("visual")]
        palette = {
            material.node.get("name", ""): colour
            for owner in (*visuals, robot)
            for material in owner.children("material")
            for colour in material.children("color")
        }
        found = {}
        for name, link in links.items():
            try:
                found[name] = [
                    part for each in link.children("visual") for part in self._visual(each, packages, palette)
                ]
            except FileError as error:
                self.troubles.append(str(error))
        return found

    def _visual(self, visual: Element, packages: Packages, palette: dict[str, Element]) -> list[Part]:
        colour, parts = None, []
        for material in visual.children("material"):
            own = next(iter(material.children("color")), None)
            if (paint := own or palette.get(material.node.get("name", ""))) is not None:
                colour = tuple(paint.numbers("rgba", 4)[:3])
        for shape in visual.required("geometry").children():
            if shape.tag == "mesh":
                parts += self._named_mesh(shape, packages)
            else:
                parts.append(self._shapes.part(primitive(shape).shape))
        origin = origin_of(visual)
        return [replace(part.moved(origin), colour=part.colour or colour) for part in parts]

    def _named_mesh(self, mesh: Element, packages: Packages) -> list[Part]:
        reference, scale = mesh.text("filename"), tuple(mesh.numbers("scale", 3, [1.0] * 3))
        try:
            return self._mesh(_recorded_or_on_disk(lambda: packages.file(reference, mesh)), scale)
        except FileError as error:
            raise mesh.error(str(error)) from None

    def _mjcf(self, path: Path, options: ImportOptions) -> ByLink:
        from rtsim.base.place import Place
        from rtsim.importers.mjcf.compiler import compile_mjcf
        from rtsim.importers.mjcf.geoms import geom_shapes, mesh_triangles
        from rtsim.importers.mjcf.model import SHAPES, Compiled

        mujoco, m, _ = compile_mjcf(path, options, keep_visuals=True)
        file, found = Compiled(mujoco, m, Place(path)), ByLink()
        meshes: dict[int, trimesh.Trimesh] = {}
        for body in range(1, m.nbody):  # the world's geoms are drawn as their shapes
            geoms = np.flatnonzero((m.geom_bodyid == body) & (m.geom_group < _SHOWN_GROUPS)).tolist()
            geoms = [geom for geom in geoms if file.kind("geom", geom) in SHAPES and _rgba(m, geom)[3] > 0]
            for_show = [geom for geom in geoms if not file.collides[geom]]
            parts = found[file.name("body", body)] = []
            for geom in for_show if any(file.kind("geom", each) == "mesh" for each in for_show) else geoms:
                if file.kind("geom", geom) != "mesh":
                    part = self._shapes.part(geom_shapes(file, geom, options)[0])
                else:
                    if (mesh := int(m.geom_dataid[geom])) not in meshes:
                        meshes[mesh] = creased(*mesh_triangles(file, mesh))
                    part = Part(meshes[mesh])
                frame = Transform(rotation_from_quaternion(m.geom_quat[geom]), m.geom_pos[geom].copy())
                parts.append(replace(part.moved(frame), colour=_rgba(m, geom)[:3]))
        return found


def _rgba(model: Any, geom: int) -> Colour:
    own, material = tuple(model.geom_rgba[geom].tolist()), model.geom_matid[geom]
    return tuple(model.mat_rgba[material].tolist()) if material >= 0 and own == _MUJOCO_GREY else own


def _painted(mesh: Any, scale: tuple[float, ...]) -> Part:
    mesh.apply_transform(np.diag([*scale, 1.0]))
    colour = None
    if mesh.visual.kind == "texture":
        material = mesh.visual.material
        material = material.to_pbr() if hasattr(material, "to_pbr") else material
        image = material.baseColorTexture
        if image is not None and max(image.size) > 2 and mesh.visual.uv is not None:
            image.thumbnail((_MAX_TEXTURE, _MAX_TEXTURE))
            # Nothing else of it is kept: a file's metal would be black under these lights.
            mesh.visual.material = trimesh.visual.material.PBRMaterial(  # type: ignore[no-untyped-call]
                baseColorTexture=image, metallicFactor=0.0, roughnessFactor=0.7, doubleSided=True
            )
            mesh.vertex_normals  # noqa: B018 (only normals that have been worked out are sent)
            return Part(mesh)
        if material.baseColorFactor is not None:
            colour = tuple(material.baseColorFactor[:3] / 255)
    elif mesh.visual.defined:
        return Part(mesh)
    return Part(creased(mesh.vertices, mesh.faces), colour=colour)
