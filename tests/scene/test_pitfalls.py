"""Scenes that load, but will hardly do what was meant."""

import pytest
from file_support import loaded, mesh_robot, object_scene, refusal, robot_scene, shapes_of, write_block
from scenes import limit, rotor, write_scene


@pytest.mark.parametrize(
    "keys, ground, falls",
    [
        ({"meshes": "ignore"}, {"ground": {}}, True),
        ({"meshes": "ignore"}, {}, False),
        ({"meshes": "ignore", "fixed": True}, {"ground": {}}, False),
        ({"meshes": "boxes"}, {"ground": {}}, False),
    ],
)
def test_a_model_that_will_fall_through_the_ground_is_named(tmp_path, keys, ground, falls):
    item = {"name": "it", "urdf": "robot.urdf", **keys}
    said = loaded(write_scene(tmp_path, mesh_robot("absent.stl"), object=[item], **ground))[1]
    assert ("falls through the ground" in said) == falls


@pytest.mark.parametrize(
    "keys, is_huge", [({"scale": 30}, True), ({"scale": 30, "fixed": True}, False), ({"scale": 0.03}, False)]
)
def test_a_mesh_in_millimetres_is_named(tmp_path, keys, is_huge):
    said = loaded(object_scene(tmp_path, mesh=write_block(tmp_path / "part.stl"), **keys))[1]
    assert ("millimetres" in said) == is_huge


def test_an_image_of_heights_is_refused_as_one(tmp_path):
    (tmp_path / "map.png").write_bytes(b"\x89PNG\r\n")
    assert "images are not read" in refusal(
        object_scene(tmp_path, terrain={"size": [1, 1], "heights": "map.png"})
    )


@pytest.mark.parametrize(
    "wrong, right, seeming",
    [
        ({"orientation": [0, 0, 1, 90]}, {"orientation": [1, 0, 0, 1]}, "degrees"),
        ({"orientation": [0, 0, 1, 1.57]}, {"orientation": [0.92, 0, 0, 0.38]}, "an axis and an angle"),
        ({"drive": [{"backlash": 2}]}, {"drive": [{"backlash": 0.035}]}, "degrees"),
        ({"drive": [{"lag": 2}]}, {"drive": [{"lag": 0.002}]}, "milliseconds"),
        ({"watchdog": 100}, {"watchdog": 5}, "milliseconds"),
        ({"limits": {"position": {"j": [-90, 90]}}}, {"limits": {"position": {"j": [-3, 3]}}}, "degrees"),
        ({"pose": {"j": 45}}, {"pose": {"j": 31.4}}, "degrees"),
    ],
)
def test_a_value_in_the_wrong_unit_is_named(tmp_path, wrong, right, seeming):
    said = loaded(robot_scene(tmp_path, rotor(), armature=0.1, **wrong))[1]
    assert next(iter(wrong)) in said and seeming in said
    assert not loaded(robot_scene(tmp_path, rotor(), armature=0.1, **right))[1]


@pytest.mark.parametrize(
    "kind, reach, is_named", [("revolute", 90, True), ("revolute", 31.4, False), ("prismatic", 90, False)]
)
def test_a_files_limits_in_degrees_are_named(tmp_path, kind, reach, is_named):
    said = loaded(robot_scene(tmp_path, rotor(kind=kind, extra=limit(-reach, reach))))[1]
    assert ("degrees" in said) == is_named


@pytest.mark.parametrize(
    "text, hint",
    [
        ("[[robot]]\nURDF = 'a'", "the nearest is 'urdf'"),
        ("timestep = 0.002", "rtsim calls it 'dt'"),
        ("[[robot]]\ngravity = [0, 0, 0]", "'gravity' belongs at the top of the file"),
        ("[[robot]]\n[[robot.imu]]\nwatchdog = 1", "'watchdog' belongs under the header of robot[0]"),
        ("[ground]\ncolour = 1", "'colour' (valid: friction, "),
        ("a" + ".a" * 30_000 + " = 1", "line 1: a key has more than the limit of 32 dots"),
        ("\n[a" + ' . "b\\"".\'c\'' * 10_000 + "]", "line 2: a key has more than the limit of 32 dots"),
    ],
    ids=range(7),
)
def test_a_wrong_key_gets_a_useful_hint_or_none(tmp_path, text, hint):
    (tmp_path / "scene.toml").write_text(text)
    assert hint in refusal(tmp_path / "scene.toml")


@pytest.mark.parametrize(
    "head, numbers", [("0,1,2\n", ("", "")), (",0,1,2\n", ("0,", "1,")), ("# x; y, z\n# m\n", ("", ""))]
)
def test_heights_as_pandas_and_numpy_save_them(tmp_path, head, numbers):
    (tmp_path / "h.csv").write_text(f"{head}{numbers[0]}0.0,0.1,0.2\n{numbers[1]}1.0,1e-05,0.5\n")
    model, said = loaded(object_scene(tmp_path, terrain={"size": [1, 1], "heights": "h.csv"}))
    assert (shapes_of(model)[0].heights.tolist(), said) == ([[0, 0.1, 0.2], [1, 1e-5, 0.5]], "")


def test_a_spreadsheets_error_is_no_comment(tmp_path):
    (tmp_path / "h.csv").write_text("#DIV/0!,0.1\n0.2,0.3\n0.4,0.5\n")
    assert "line 1" in refusal(object_scene(tmp_path, terrain={"size": [1, 1], "heights": "h.csv"}))


def test_a_ramp_that_could_be_a_header_is_kept_with_a_warning(tmp_path):
    (tmp_path / "h.csv").write_text("0,1,2\n" * 3)
    model, said = loaded(object_scene(tmp_path, terrain={"size": [1, 1], "heights": "h.csv"}))
    assert shapes_of(model)[0].heights.shape == (3, 3) and "if it is a header" in said
