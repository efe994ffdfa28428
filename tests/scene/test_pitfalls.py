"""Scenes that load, but will hardly do what was meant."""

import pytest
from file_support import loaded, mesh_robot, object_scene, refusal, write_block
from scenes import write_scene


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
