import sys

import numpy as np
import pytest
import trimesh
from file_support import (
    bounds_of,
    loaded,
    mesh_robot,
    object_scene,
    refusal,
    robot_scene,
    shapes_of,
    write_block,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import G, link, robot_of, shape, with_g1, with_object
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from rtsim.importers.mesh import cache, triangles
from rtsim.importers.mesh.hulls import hull_vertices

BLOCK = np.array([[0.0, 0, 0], [1, 2, 3]])


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "folder", lambda: tmp_path / "cache")


def block_bounds(folder, name, scale="1 1 1"):
    return bounds_of(loaded(robot_scene(folder, mesh_robot(name, scale)))[0])


@pytest.mark.parametrize("name", ["m.stl", "m.STL", "m.obj", "m.dae"])
def test_a_mesh_is_scaled_and_mirrored(tmp_path, name):
    write_block(tmp_path / name)
    assert block_bounds(tmp_path, name) == pytest.approx(BLOCK)
    assert block_bounds(tmp_path, name, "0.1 -1 2") == pytest.approx(np.array([[0, -2, 0], [0.1, 0, 6]]))


@pytest.mark.parametrize("name", ["m.glb", "m.gltf"])
def test_gltf_has_y_up(tmp_path, name):
    write_block(tmp_path / name)
    assert block_bounds(tmp_path, name) == pytest.approx(np.array([[0, -3, 0], [1, 0, 2]]))


def collada(path, asset="", library="", nodes='<node><instance_geometry url="#g"/></node>'):
    path.write_text(f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
      <asset>{asset}</asset>
      <library_images><image id="i"><init_from>absent.png</init_from></image></library_images>
      <library_geometries><geometry id="g"><mesh>
        <source id="p"><float_array id="f" count="9">0 0 0 100 0 0 0 200 300</float_array>
          <technique_common><accessor source="#f" count="3" stride="3"><param name="X" type="float"/>
          <param name="Y" type="float"/><param name="Z" type="float"/></accessor></technique_common></source>
        <vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
        <triangles count="1"><input semantic="VERTEX" source="#v" offset="0"/><p>0 1 2</p></triangles>
      </mesh></geometry></library_geometries><library_nodes>{library}</library_nodes>
      <library_visual_scenes><visual_scene id="s">{nodes}</visual_scene></library_visual_scenes>
      <scene><instance_visual_scene url="#s"/></scene></COLLADA>""")


@pytest.mark.parametrize("up", ["Y_UP", "Z_UP"])
def test_collada_applies_its_unit_and_nodes_but_not_its_up_axis(tmp_path, up):
    node = '<node><translate>0 0 50</translate><instance_geometry url="#g"/></node>'
    collada(tmp_path / "m.dae", f'<unit meter="0.01"/><up_axis>{up}</up_axis>', nodes=node)
    assert block_bounds(tmp_path, "m.dae") == pytest.approx(BLOCK + np.array([0, 0, 0.5]))


def test_collada_does_not_lose_a_broken_part(tmp_path):
    collada(
        tmp_path / "m.dae", nodes='<node><instance_geometry url="#g"/><instance_geometry url="#x"/></node>'
    )
    assert "not a valid DAE file" in refusal(object_scene(tmp_path, mesh="m.dae", fixed=True))


def test_collada_nodes_that_multiply_are_refused(tmp_path):
    twice = "".join(
        f'<node id="n{i}">' + f'<instance_node url="#n{i + 1}"/>' * 2 + "</node>" for i in range(40)
    )
    collada(tmp_path / "m.dae", library=twice, nodes='<node><instance_node url="#n0"/></node>')
    assert "limit of 10000 nodes" in refusal(object_scene(tmp_path, mesh="m.dae"))


@pytest.mark.parametrize("name, kind", [("m.obj", "obj"), ("m.stl", "stl_ascii")])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b" ", b"\t"),
        lambda text: text.replace(b"\n", b"\n  "),
        lambda text: text + b"\n# pi\xe8ce\n",
    ],
)
def test_text_meshes_as_people_save_them(tmp_path, name, kind, change):
    text = trimesh.creation.box(bounds=BLOCK).export(file_type=kind)
    lines = [line for line in text.splitlines() if not line.startswith("#")]
    (tmp_path / name).write_bytes(change("\n".join(lines).encode()))
    model, _ = loaded(object_scene(tmp_path, mesh=name))
    assert len(shapes_of(model)[0].points) == 8
    assert model.mechanism.links[0].inertia.center == pytest.approx([0.5, 1, 1.5])


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("m.stl", b"", "no triangles"),
        ("m.stl", b"\0" * 80 + b"\x09\0\0\0" + b"\0" * 70, "cut short"),
        ("m.stl", b"version https://git-lfs.example/spec/v1\n", "git lfs pull"),
        ("m.obj", b"v 0 0 0\nv 1,5 0 0\nv 0 1 0\nf 1 2 3\n", "m.obj:2: has a comma"),
        ("m.obj", b"v 0 0 0\nv nan 0 0\nv 0 1 0\nf 1 2 3\n", "not a number"),
        ("m.obj", b"v 0 0 0\nf 1 2 3\n", "not a valid OBJ"),
        ("m.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n", "is flat"),
        ("m.glb", b"glTF", "not a valid GLB"),
        ("m.gltf", b'{"extensionsRequired": ["KHR_draco_mesh_compression"]}', "without compression"),
        ("m.dae", b"<COLLADA>", "not valid XML"),
        ("m.step", b"", "not a mesh format"),
    ],
)
def test_a_bad_mesh_is_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    assert cause in refusal(object_scene(tmp_path, mesh=name))


@pytest.mark.parametrize("name", ["m.stl", "m.obj", "m.glb"])
def test_too_many_vertices_are_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(triangles, "MAX_VERTICES", 7)
    assert "limit of 7 vertices" in refusal(object_scene(tmp_path, mesh=write_block(tmp_path / name)))


def test_a_known_mesh_is_not_read_again_unless_the_cache_is_damaged(tmp_path, monkeypatch):
    write_block(tmp_path / "m.stl")
    block_bounds(tmp_path, "m.stl")
    with monkeypatch.context() as patch:
        patch.delattr(triangles, "read_triangles")
        assert block_bounds(tmp_path, "m.stl") == pytest.approx(BLOCK)
    (entry,) = (tmp_path / "cache").iterdir()
    entry.write_bytes(entry.read_bytes()[:100])
    assert block_bounds(tmp_path, "m.stl") == pytest.approx(BLOCK)


def test_a_changed_mesh_is_read_again(tmp_path):
    write_block(tmp_path / "m.stl")
    block_bounds(tmp_path, "m.stl")
    trimesh.creation.icosphere(1).export(tmp_path / "m.stl")
    assert block_bounds(tmp_path, "m.stl")[0] == pytest.approx([-1, -1, -1])


@pytest.mark.parametrize("mirror", [1, -1])
def test_a_mesh_object_has_the_inertia_of_its_solid(tmp_path, mirror):
    write_block(tmp_path / "m.stl")
    model, said = loaded(object_scene(tmp_path, mesh="m.stl", mass=12, scale=[mirror, 1, 2]))
    inertia = model.mechanism.links[0].inertia
    assert inertia.center == pytest.approx([0.5 * mirror, 1, 3]) and not said
    assert inertia.moments == pytest.approx(np.diag([4 + 36, 1 + 36, 1 + 4]))


def test_a_ring_has_its_own_inertia_and_an_open_mesh_that_of_its_hull(tmp_path):
    trimesh.creation.annulus(0.5, 1, 0.1, sections=256).export(tmp_path / "ring.stl")
    moments = loaded(object_scene(tmp_path, mesh="ring.stl"))[0].mechanism.links[0].inertia.moments
    assert moments[2, 2] == pytest.approx((0.5**2 + 1) / 2, rel=1e-3)
    box = trimesh.creation.box(bounds=BLOCK)
    trimesh.Trimesh(box.vertices, box.faces[1:]).export(tmp_path / "open.stl")
    model, said = loaded(object_scene(tmp_path, mesh="open.stl", mass=12))
    assert model.mechanism.links[0].inertia.moments == pytest.approx(np.diag([13, 10, 5]))
    assert "not a closed surface" in said


def test_a_mesh_object_rests_on_the_floor(tmp_path):
    sim, it = with_object({"name": "it", "mesh": write_block(tmp_path / "m.obj"), "scale": 0.1, "mass": 2})
    sim.step(300)
    assert it.position == pytest.approx([0, 0, 0], abs=1e-5)
    assert it.contact_force[2] == pytest.approx(2 * G)


def shortfall(points, kept):
    """How far the smaller hull stays behind the whole one, relative to the size."""
    directions = np.random.default_rng(0).normal(size=(3, 1500))
    directions /= np.linalg.norm(directions, axis=0)
    whole = points @ directions
    return (whole.max(axis=0) - (kept @ directions).max(axis=0)).max() / np.ptp(whole, axis=0).max()


@settings(max_examples=12)
@given(
    st.integers(0, 1000),
    st.tuples(*[st.sampled_from([0, 1e-9, 1e-5, 0.1, 1])] * 3),
    st.sampled_from([1, 3, 40, 2000]),
)
def test_any_points_give_a_small_hull_within_one_percent(seed, sizes, count):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(count, 3))
    points = Rotation.random(random_state=seed).apply(
        points / np.linalg.norm(points, axis=1)[:, None] * sizes
    )
    kept = hull_vertices(points)
    assert 1 <= len(kept) <= 256 and set(map(tuple, kept)) <= set(map(tuple, points))
    assert not np.ptp(points, axis=0).any() or shortfall(points, kept) < 0.01


def test_a_ball_is_within_one_percent_and_a_sole_stays_flat():
    ball = np.array(trimesh.creation.icosphere(4).vertices)
    assert shortfall(ball, hull_vertices(ball)) < 0.01
    corners = [(x, y, -0.99) for x in (-0.5, 0.5) for y in (-0.3, 0.3)]
    foot = hull_vertices(np.concatenate([ball[ball[:, 2] > -0.8], corners]))
    assert set(corners) <= set(map(tuple, foot))


def test_a_concave_mesh_is_cut_up_once(tmp_path):
    outline = np.array([[0.0, 0], [2, 0], [2, 1], [1, 1], [1, 2], [0, 2]])
    corner = trimesh.creation.extrude_triangulation(outline, [[0, 1, 2], [0, 2, 3], [0, 3, 4], [0, 4, 5]], 1)
    for name, is_first in (("a.stl", True), ("b.stl", False)):
        corner.export(tmp_path / name)
        model, said = loaded(object_scene(tmp_path, mesh=name, meshes="decompose"))
        assert sum(ConvexHull(part.points).volume for part in shapes_of(model)) == pytest.approx(3, rel=0.05)
        assert ("cutting it" in said) == is_first
    assert ConvexHull(
        shapes_of(loaded(object_scene(tmp_path, mesh="a.stl"))[0])[0].points
    ).volume == pytest.approx(3.5)


def test_a_missing_extra_gives_its_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "coacd", None)
    scene = object_scene(tmp_path, mesh=write_block(tmp_path / "m.stl"), meshes="decompose")
    assert 'pip install ".[decompose]"' in refusal(scene)


def test_a_box_of_the_same_inertia_stands_in_for_a_mesh(tmp_path):
    absent = shape('<mesh filename="absent.stl"/>')
    urdf = robot_of(link("a", 12, (13, 10, 5), (0, 0, 1), (0, 0, np.pi / 2), absent * 2))
    assert 'meshes = "boxes"' in refusal(robot_scene(tmp_path, urdf))
    model, _ = loaded(robot_scene(tmp_path, urdf, meshes="boxes"))
    assert len(shapes_of(model)) == 1
    assert bounds_of(model) == pytest.approx(np.array([[-1, -0.5, -0.5], [1, 0.5, 2.5]]))
    assert not shapes_of(loaded(robot_scene(tmp_path, urdf, meshes="ignore"))[0])


def test_a_placeholder_inertia_does_not_give_a_huge_box(tmp_path):
    urdf = robot_of(link("a", 0.064, shapes=shape('<mesh filename="absent.stl"/>')))
    model, said = loaded(robot_scene(tmp_path, urdf, meshes="boxes"))
    assert bounds_of(model)[1] == pytest.approx([0.02] * 3) and "placeholder" in said


@pytest.mark.parametrize("file", ["g1_12dof.urdf", "g1_29dof_rev_1_0.urdf"])
def test_the_g1_with_boxes_starts_on_its_feet_and_falls_on_the_floor(unitree, file):
    sim, g1 = with_g1(unitree, file, {"meshes": "boxes"}, ground={})
    g1.command(kd=1.0)
    sim.step(50)
    assert 0.77 < g1.position[2] < 0.793
    sim.step(4000)
    assert 0.02 < g1.position[2] < 0.4
    assert g1.contact_force[2] == pytest.approx(g1.mass * G, rel=0.05)
