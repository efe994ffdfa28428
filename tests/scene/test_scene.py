import subprocess
import sys

import numpy as np
import pytest
from file_support import loaded, object_scene, refusal, robot_scene, shapes_of
from scenes import joint, limit, link, robot_of, rotor, write_scene

from rtsim.scene.loading import MAX_IN_ALL

SCENE = '[ground]\nfriction = 1.0\n\n[[object]]\nname = "caisse à vin"\nbox = [1.0, 2.0, 3.0]\nmass = 2.0\n'


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ("friction", "fricton", "ground: unknown key 'fricton'; the nearest is 'friction'"),
        ("mass = 2.0", "mass = -2.0", "object[0].mass: expected float > 0"),
        ("mass = 2.0", "mass = nan", "not a finite number"),
        ("mass = 2.0", "mass = 1,5", "line 7"),
        ("mass = 2.0", "mass =\xa02", "'mass =\\xa02'"),
        ("mass = 2.0", 'mass = "2"', "object[0].mass: expected float, got str"),
        ("mass = 2.0", "sphere = 1", "it has box and sphere"),
        ("mass = 2.0", "scale = 2", "applies to a mesh only"),
        ("mass = 2.0", "orientation = [0, 0, 0, 0]", "cannot be zero"),
        ("mass = 2.0", "fixed = true\nvelocity = [1, 0, 0]", "cannot have a velocity"),
        ("mass = 2.0", 'meshes = "box"', "the nearest is 'boxes'"),
        ("[[object]]", "[object]", "double brackets"),
        ('name = "caisse à vin"', "", "missing the key name"),
        ("box = [1.0, 2.0, 3.0]", 'urdf = "absent.urdf"', "absent.urdf: cannot read it"),
        ("box = [1.0, 2.0, 3.0]", 'mesh = "absent.stl"', "absent.stl: cannot read it"),
        ("box = [1.0, 2.0, 3.0]", 'urdf = "."', "cannot read it"),
        ("1.0\n", "[" * 5000 + "]" * 5000 + "\n", "nested too deeply"),
        ("1.0\n", "1.0\n" + "#" * (4 << 20), "limit of 4 MiB"),
        ("[ground]", '[[object]]\nname = "caisse à vin"\nsphere = 1\n[ground]', "given twice"),
    ],
    ids=range(19),
)
def test_a_broken_scene_is_refused_with_its_place_and_cause(tmp_path, old, new, cause):
    (tmp_path / "s.toml").write_text(SCENE.replace(old, new, 1), "utf-8")
    assert cause in refusal(tmp_path / "s.toml")


@pytest.mark.parametrize(
    "keys, cause",
    [
        ({"joints": ["jj"]}, "joints: no moving joint 'jj'; the nearest is 'j'"),
        ({"joints": ["j", "j"]}, "given twice"),
        ({"pose": {"k": 0}}, "pose: no moving joint 'k'"),
        ({"pose": {"j": 2}}, "pose.j: 2 is outside its limits"),
        ({"stiffness": {"k": 1}}, "stiffness: no moving joint 'k'"),
        ({"imu": [{"name": "i", "link": "whel"}]}, "imu[0].link: no link 'whel'"),
        ({"mjcf": "robot.urdf"}, "it has urdf and mjcf"),
    ],
)
def test_a_robots_keys_are_checked_against_its_file(tmp_path, keys, cause):
    assert cause in refusal(robot_scene(tmp_path, rotor(kind="revolute", extra=limit(-1, 1)), **keys))


@pytest.mark.parametrize(
    "text, encoding",
    [(SCENE, "utf-8-sig"), (SCENE.replace("\n", "\r\n"), "utf-8"), (SCENE.replace(".0", ""), "utf-8")],
    ids=range(3),
)
def test_a_scene_as_people_save_it(tmp_path, text, encoding):
    path = tmp_path / "ma scène.toml"
    path.write_bytes(text.encode(encoding))
    model, _ = loaded(path)
    assert (model.spec.name, model.mechanism.mass, model.spec.box) == ("caisse à vin", 2, (1, 2, 3))


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_a_scene_in_another_encoding_says_so(tmp_path, encoding):
    (tmp_path / "s.toml").write_text(SCENE, encoding)
    assert "save the file as UTF-8" in refusal(tmp_path / "s.toml")


def test_a_scene_past_a_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setitem(MAX_IN_ALL, "links", 100)
    balls = [{"name": f"b{i}", "sphere": 1} for i in range(2001)]
    assert "limit of 2000 robots and objects" in refusal(write_scene(tmp_path, object=balls))
    star = robot_of(
        link("hub"), *(f'<link name="l{i}"/>' + joint(f"j{i}", "hub", f"l{i}", "fixed") for i in range(9))
    )
    stars = [{"name": f"s{i}", "urdf": "robot.urdf"} for i in range(2000)]
    assert "object[10]: it brings the scene past the limit of 100 links" in refusal(
        write_scene(tmp_path, star, object=stars)
    )


def test_an_articulated_object_floats_unless_fixed_and_takes_a_pose(tmp_path):
    (tmp_path / "door.urdf").write_text(rotor())
    model, _ = loaded(object_scene(tmp_path, urdf="door.urdf", pose={"j": 0.5}, mass=6))
    assert (model.mechanism.floats, model.pose.tolist(), model.mechanism.mass) == (True, [0.5], 6)
    assert not loaded(object_scene(tmp_path, urdf="door.urdf", fixed=True))[0].mechanism.floats


def heights_of(folder, **terrain):
    model, _ = loaded(object_scene(folder, terrain={"size": [2, 1], **terrain}))
    assert not model.mechanism.floats
    return shapes_of(model)[0].heights


def test_terrain_from_a_table_a_csv_file_or_an_array(tmp_path):
    heights = [[0, 1.5, 2], [3, 4, -5]]
    (tmp_path / "h.csv").write_bytes(b'\xef\xbb\xbf0, 1.5,"2"\r\n3,4,-5\r\n,,\r\n')
    np.save(tmp_path / "h.npy", np.asfortranarray(heights, np.float32))
    np.savetxt(tmp_path / "h.txt", heights)
    (tmp_path / "s.csv").write_text("0;1.5;2;\n3;4;-5;\n")
    for source in (heights, "h.csv", "h.npy", "h.txt", "s.csv"):
        assert heights_of(tmp_path, heights=source).tolist() == heights


def test_rough_terrain_depends_on_its_seed_alone(tmp_path):
    first, again, other = (heights_of(tmp_path, roughness=0.02, cell=0.1, seed=seed) for seed in (1, 1, 2))
    assert first.shape == (21, 11) and 0 <= first.min() < 0.002 and 0.018 < first.max() <= 0.02
    assert (first == again).all() and (first != other).any()


@pytest.mark.parametrize(
    "terrain, cause",
    [
        ({}, "either heights or roughness"),
        ({"heights": [[0, 0], [0]]}, "row 2 has 1 heights"),
        ({"heights": [[0, 0]]}, "at least two rows"),
        ({"heights": [[0, 0], [0, 0]], "seed": 1}, "cannot be given with"),
        ({"heights": "h.csv"}, "line 1: needs numbers with decimal points"),
        ({"heights": "h.npy"}, "not a NumPy array"),
        ({"roughness": 1, "cell": 1e-300}, "more than the limit"),
    ],
)
def test_bad_terrain_is_refused(tmp_path, terrain, cause):
    for name in ("h.csv", "h.npy"):
        (tmp_path / name).write_text("0,5;1,5\n0,5;1,5\n")
    assert cause in refusal(object_scene(tmp_path, terrain={"size": [1, 1], **terrain}))


def test_a_scene_of_primitives_loads_no_heavy_library_and_survives_garbage_collection():
    """Some types in the schema make msgspec crash, but only if a collection falls at the wrong moment."""
    code = """if True:
        import gc, sys
        from rtsim.scene import builtin, loading
        gc.set_threshold(20, 2, 2)
        loading.load_scene(builtin.find_scene("biped"))
        gc.collect()
        print([name for name in ("trimesh", "mujoco", "xacro", "scipy", "numba") if name in sys.modules])"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
