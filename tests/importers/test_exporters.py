"""Files as exporters and people write them."""

import numpy as np
import pinocchio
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
from scenes import joint, limit, link, robot_of, shape

import rtsim
from rtsim.base import embedded
from rtsim.importers.mesh.triangles import read_painted
from rtsim.importers.xml import Element
from rtsim.recording.archive import Embedding, unpack
from rtsim.scene.single_model import load_alone

ARM = robot_of(
    link("base"), link("arm", 2.0), joint("j", "base", "arm", "revolute", xyz=(0, 0, 1), extra=limit(-1, 2))
)
ORIGIN = '<origin xyz="0 0 1" rpy="0 0 0"/>'


def with_origin(text):
    before, _, after = ARM.rpartition("<origin")
    return before + text + after.partition("/>")[2]


@pytest.mark.parametrize(
    "content, warning",
    [
        (ARM.replace("<link", "<!-- ---- a ---><link") + "<!-- b -->", ""),
        (ARM.replace("<link", "<!-- pièce \x0c --><link").encode("latin-1"), ""),
        ('\n  <?xml version="1"?>' + ARM + "\0", ""),
        (ARM.replace("<robot", '<robot note="R&D: a < b"'), ""),
        (ARM.replace("</robot>", "<gazebo>a & b <![CDATA[<!--]]></gazebo></robot>"), ""),
        (ARM.replace('" type', '"type'), ""),
        (ARM + "</robot>", "follows the end"),
        (with_origin(ORIGIN + '<origin xyz="1 1 1"/>'), "only the first is read"),
        (ARM.replace("</link>", "<collision><geometry/></collision></link>"), "names no shape"),
        (ARM.replace("</link>", shape('<mesh filename=""/>') + "</link>"), "names no shape"),
    ],
    ids=range(10),
)
def test_what_urdfdom_reads_loads_alike(tmp_path, content, warning):
    (tmp_path / "robot.urdf").write_bytes(content if isinstance(content, bytes) else content.encode())
    peer = pinocchio.buildModelFromUrdf(str(tmp_path / "robot.urdf"))
    model, said = loaded(robot_scene(tmp_path))
    (moving,) = model.joints
    assert [moving.lower, moving.upper] == [*peer.lowerPositionLimit, *peer.upperPositionLimit]
    assert moving.origin.position.tolist() == peer.jointPlacements[1].translation.tolist()
    assert model.mechanism.links[1].inertia.mass == peer.inertias[1].mass
    assert warning in said and said.count("robot.urdf") == bool(warning)


def test_a_hinge_without_limits_is_unbounded_as_in_mujoco(tmp_path):
    model, said = loaded(robot_scene(tmp_path, ARM.replace(limit(-1, 2), "")))
    assert model.joints[0].upper == np.inf and "no <limit>" in said


@settings(max_examples=100, derandomize=True)
@given(st.text("-<>&!'\"\n a[]").filter(lambda text: "-->" not in text + "--"), st.text("<>&' a=/"))
def test_loose_xml_keeps_every_element_on_its_line_and_every_value(tmp_path_factory, comment, value):
    text = f'<a><!--{comment}--><b x="{value}"y="&amp;"/><!-- --><c/></a>'
    b, c = Element.from_bytes(tmp_path_factory.getbasetemp(), text.encode()).children()
    assert (dict(b.node.attrib), c.node.sourceline) == ({"x": value, "y": "&"}, 1 + comment.count("\n"))


def test_a_quaternion_in_an_origin_turns_as_the_same_angles_do(tmp_path):
    rotation = pinocchio.rpy.rpyToMatrix(0.3, -0.5, 2.0)
    xyzw = " ".join(map(str, pinocchio.Quaternion(rotation).coeffs()))
    model, said = loaded(robot_scene(tmp_path, with_origin(f'<origin quat_xyzw="{xyzw}"/>')))
    assert model.joints[0].origin.rotation == pytest.approx(rotation) and not said
    assert "both" in refusal(robot_scene(tmp_path, with_origin(f'<origin rpy="1 0 0" quat_xyzw="{xyzw}"/>')))


@pytest.mark.parametrize("corner", ["{0}", "{0}/-1/-1", "{0}//-1"])
def test_relative_indices_of_an_obj_count_from_their_own_line(tmp_path, corner):
    lines = []
    for bounds in ([[-1, -1, -0.5], [1, 1, 0.5]], [[0, 0, 0.5], [0.5, 0.5, 1.5]]):
        box = trimesh.creation.box(bounds=bounds)
        lines += ["o part", *(f"v {x} {y} {z}" for x, y, z in box.vertices), "vt 0 0", "vn 0 0 1"]
        lines += ["f " + " ".join(corner.format(index - 8) for index in face) for face in box.faces]
    (tmp_path / "m.obj").write_text("\n".join(lines))
    model, said = loaded(object_scene(tmp_path, mesh="m.obj"))
    assert bounds_of(model).tolist() == [[-1, -1, -0.5], [1, 1, 1.5]] and not said
    assert sum(part.volume for part in read_painted(tmp_path / "m.obj")) == pytest.approx(4.25)


@pytest.mark.parametrize(
    "reference, mesh, is_moved",
    [
        ("package:///m.stl", "urdf/m.stl", False),
        ("package://m.stl", "urdf/m.stl", False),
        ("m.stl", "urdf/assets/m.stl", False),
        ("old/m.stl", "urdf/assets/m.stl", False),
        ("meshes/m.stl", "meshes/m.stl", True),
        ("C:\\Users\\me\\arm\\meshes\\m.stl", "meshes/m.stl", True),
        ("file:///home/me/arm/meshes/collision/m.stl", "meshes/collision/m.stl", True),
        ("/home/me/m.stl", "urdf/m.stl", True),
    ],
)
def test_a_mesh_is_found_near_its_model(tmp_path, reference, mesh, is_moved):
    write_block(tmp_path / mesh)
    (tmp_path / "urdf").mkdir(exist_ok=True)
    if "collision" in mesh:
        (tmp_path / "urdf/m.stl").write_text("a shorter tail, which must not be taken")
    text = mesh_robot(reference).replace("</robot>", '<mujoco><compiler meshdir="assets"/></mujoco></robot>')
    model, said = loaded(robot_scene(tmp_path / "urdf", text))
    assert bounds_of(model)[1].tolist() == [1, 2, 3]
    assert str((tmp_path / mesh).parent) in said if is_moved else not said


def test_boxes_that_stand_in_are_not_also_advised(tmp_path):
    (tmp_path / "r.urdf").write_text(mesh_robot("absent.stl"))
    with pytest.warns(rtsim.ModelWarning, match=r"boxes stand in .* link 'a'.*absent.stl: no such file$"):
        load_alone(tmp_path / "r.urdf")


@pytest.mark.parametrize("content", [b"solid tip".ljust(80), bytes(84), b"solid tip\r\nendsolid tip\r\n"])
def test_an_empty_mesh_is_no_shape(tmp_path, content):
    (tmp_path / "tip.STL").write_bytes(content)
    model, said = loaded(robot_scene(tmp_path, mesh_robot("tip.STL")))
    assert not shapes_of(model) and "link 'a': its collision mesh is empty" in said
    assert "no triangles" in refusal(object_scene(tmp_path, mesh="tip.STL"))


def test_a_xacro_argument_whose_default_leads_nowhere_is_named(tmp_path):
    body = '<xacro:arg name="kind" default="none"/><xacro:include filename="config/$(arg kind)/a.xacro"/>'
    assert "the argument 'kind'" in refusal(robot_scene(tmp_path, f'<robot xmlns:xacro="x">{body}</robot>'))


@pytest.mark.parametrize("path", ["..\\models\\robot.urdf", "~/models/robot.urdf"])
def test_a_scenes_path_as_people_type_it_also_opens_from_a_recording(tmp_path, monkeypatch, path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for folder in ("models", "scenes"):
        (tmp_path / folder).mkdir()
    (tmp_path / "models/robot.urdf").write_text(ARM)
    with embedded.collecting() as files:
        assert loaded(robot_scene(tmp_path / "scenes", urdf=path))[0].mechanism.mass == 3
    monkeypatch.setenv("HOME", "/elsewhere")
    embedding = Embedding(files)
    with embedded.reading_from(unpack(embedding.pack(), embedding.root)):
        assert loaded(type(tmp_path)(embedding.root, "scenes/scene.toml"))[0].mechanism.mass == 3


def test_a_scenes_path_in_the_wrong_case_gets_the_right_one(tmp_path):
    (tmp_path / "Models").mkdir()
    (tmp_path / "Models/Arm.URDF").write_text(ARM)
    assert "there is 'Models/Arm.URDF'" in refusal(robot_scene(tmp_path, urdf="models/arm.urdf"))
    assert "there is" not in refusal(robot_scene(tmp_path, urdf="models/leg.urdf"))


def test_each_warning_comes_once_with_its_joints(tmp_path):
    parts = [link(name) + joint(name, "base", name, "revolute", extra=limit(effort=0)) for name in "abc"]
    (tmp_path / "robot.urdf").write_text(robot_of(link("base"), *parts))
    robots = "".join(f'[[object]]\nname = "{name}"\nurdf = "robot.urdf"\n' for name in "xy")
    (tmp_path / "scene.toml").write_text(robots)
    said = loaded(tmp_path / "scene.toml")[1]
    assert "\n" not in said
    assert "each joint of 'a', 'b', 'c': an effort of 0" in said
