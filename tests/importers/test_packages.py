"""Paths, packages and xacro."""

from pathlib import Path

import numpy as np
import pytest
from file_support import bounds_of, loaded, mesh_robot, refusal, robot_scene, write_block


def declare(folder, name):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "package.xml").write_text(f"<package><name> {name} </name></package>")


def model_in(folder, reference, **keys):
    folder.mkdir(parents=True, exist_ok=True)
    return robot_scene(folder, mesh_robot(reference), **keys)


def finds_the_block(scene):
    model, said = loaded(scene)
    return not said and np.array_equal(bounds_of(model)[1], [1, 2, 3])


def test_a_package_beside_this_one_is_found_from_any_folder(tmp_path, monkeypatch):
    write_block(tmp_path / "b/m.stl")
    scene = model_in(tmp_path / "a/urdf", "package://b/m.stl")
    for folder, path in (
        (tmp_path, "a/urdf/scene.toml"),
        (scene.parent, "scene.toml"),
        (tmp_path / "b", "../a/urdf/scene.toml"),
    ):
        monkeypatch.chdir(folder)
        assert finds_the_block(Path(path))


@pytest.mark.parametrize(
    "home, package", [("x-main/urdf", "x-main"), ("a/urdf", "b-main"), ("src/a/urdf", "src/vendor/repo/c")]
)
def test_a_package_goes_by_the_name_that_it_declares(tmp_path, home, package):
    declare((tmp_path / home).parent, "a")
    declare(tmp_path / package, "b")
    write_block(tmp_path / package / "m.stl")
    assert finds_the_block(model_in(tmp_path / home, "package://b/m.stl"))


def test_a_package_elsewhere_comes_from_the_scene_or_the_environment(tmp_path, monkeypatch):
    write_block(tmp_path / "far/share/b/m.stl")
    scene = model_in(tmp_path / "a", "package://b/m.stl")
    assert 'packages = { b = "PATH" }' in refusal(scene)
    for variable, folder in (("AMENT_PREFIX_PATH", "far"), ("ROS_PACKAGE_PATH", "far/share")):
        with monkeypatch.context() as patch:
            patch.setenv(variable, str(tmp_path / folder))
            assert finds_the_block(scene)
    assert finds_the_block(model_in(tmp_path / "a", "package://b/m.stl", packages={"b": "../far/share/b"}))


def test_a_nameless_folder_stands_in_with_a_warning_but_another_package_does_not(tmp_path):
    write_block(tmp_path / "copy/m.stl")
    scene = model_in(tmp_path / "copy/urdf", "package://b/m.stl")
    assert "stands in" in loaded(scene)[1]
    declare(tmp_path / "copy", "a")
    assert "no package 'b'" in refusal(scene)


@pytest.mark.parametrize(
    "reference",
    [
        "pièce 1/m.stl",
        "pièce 1\\m.stl",
        "file://{}/pièce 1/m.stl",
        "file://{}/pi%C3%A8ce%201/m.stl",
        "file://pièce 1/m.stl",
        "$(find b)/pièce 1/m.stl",
        "package:///b/pièce 1/m.stl",
    ],
)
def test_paths_as_people_write_them(tmp_path, reference):
    write_block(tmp_path / "b/pièce 1/m.stl")
    assert finds_the_block(model_in(tmp_path / "b", reference.format(tmp_path / "b")))


@pytest.mark.parametrize(
    "reference, cause",
    [("M.STL", "there is 'm.stl'"), ("ftp://x/m.stl", "only package://"), ("x" * 5000, "no such file")],
    ids=range(3),
)
def test_a_path_that_leads_nowhere_is_explained(tmp_path, reference, cause):
    write_block(tmp_path / "m.stl")
    assert cause in refusal(model_in(tmp_path, reference))


def xacro(body):
    return f'<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">{body}</robot>'


def test_xacro_with_includes_arguments_and_yaml(tmp_path):
    folder = tmp_path / "mes modèles"
    write_block(folder / "b/m.stl")
    (folder / "b/mass.yaml").write_text("mass: 2")
    macro = """<xacro:macro name="part" params="mass"><link name="pièce"><inertial><mass value="${mass}"/>
        <inertia ixx="1" iyy="1" izz="1"/></inertial><xacro:if value="$(arg solid)"><collision><geometry>
        <mesh filename="file://$(find b)/m.stl"/></geometry></collision></xacro:if></link></xacro:macro>"""
    (folder / "b/part.xacro").write_text(xacro(macro), "utf-8-sig", newline="\r\n")
    main = """<xacro:arg name="solid" default="false"/><xacro:arg name="factor" default="1"/>
        <xacro:include filename="$(find b)/part.xacro"/><xacro:include filename="absent" optional="true"/>
        <xacro:property name="file" value="$(find b)/mass.yaml"/>
        <xacro:property name="k" value="$(arg factor)"/>
        <xacro:part mass="${xacro.load_yaml(file)['mass'] * k}"/>"""
    model, said = loaded(robot_scene(folder, xacro(main), xacro_args={"solid": True, "factor": 1.5}))
    assert (model.mechanism.mass, model.mechanism.links[0].name, said) == (3, "pièce", "")
    assert bounds_of(model)[1].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "body, keys, cause",
    [
        ('<xacro:include filename="$(find absent)/x"/>', {}, "no package 'absent'"),
        ('<xacro:macro name="m"><xacro:m/></xacro:macro><xacro:m/>', {}, "without end"),
        ('<xacro:arg name="n" default="a"/><link name="${nothing}"/>', {}, "'nothing' is not defined"),
        (
            '<xacro:arg default="a" name="n"/><xacro:property name="side" value="a"/><link name="${side}"/>'
            """<xacro:if value="0">$(arg o) ${xacro.arg('p')} ${xacro.arg("q")}</xacro:if>""",
            {"xacro_args": {"side": "left"}},
            "(valid: n, o, p, q)",
        ),
    ],
)
def test_a_bad_xacro_file_is_refused(tmp_path, body, keys, cause):
    assert cause in refusal(robot_scene(tmp_path, xacro(body), **keys))


def test_a_xacro_file_that_multiplies_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr("rtsim.importers.urdf.xacro.MAX_SECONDS", 1)
    macros = "".join(
        f'<xacro:macro name="m{i}"><xacro:m{i + 1}/><xacro:m{i + 1}/></xacro:macro>' for i in range(40)
    )
    assert "limit of 1 s" in refusal(
        robot_scene(tmp_path, xacro(macros + '<xacro:macro name="m40"/><xacro:m0/>'))
    )
