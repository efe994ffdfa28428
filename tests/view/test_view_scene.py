"""What the view draws, and where."""

import math

import numpy as np
import pytest
import trimesh
from file_support import write_block
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from recording_support import record, sled_scene
from scenes import BRICK, G, joint, link, robot_of, shape, write_scene
from scipy.spatial.transform import Rotation
from wire_support import FakeBackend, FakeRobot

import rtsim.recording
from rtsim.base import embedded
from rtsim.mechanism import solids
from rtsim.mechanism.transforms import Transform
from rtsim.mechanism.tree import HeightField, Hull
from rtsim.recording.plan import manifest_of
from rtsim.recording.reader import Reader
from rtsim.scene.builtin import find_scene
from rtsim.scene.loading import load_scene
from rtsim.view.feet import footing
from rtsim.view.moment import GROUND, Contacts, RobotMoment
from rtsim.view.serve import load_world
from rtsim.view.shapes import ShapeMeshes
from rtsim.view.signals import owners, signals_of
from rtsim.view.timeline import Timeline
from rtsim.view.world import PosedScene

pytestmark = pytest.mark.filterwarnings("ignore::rtsim.ModelWarning")


def as_recorded(path):
    """From the files that a recording would hold."""
    with embedded.collecting() as files:
        scene = load_scene(path)
    return load_world(manifest_of([], 0.001, scene), files, str(path))


def timeline_of(path):
    reader = Reader(path)
    world = load_world(reader.manifest, reader.files(), reader.manifest.scene)[0]
    return world, Timeline(reader, world)


def bounds(parts):
    points = np.vstack([part.points() for part in parts])
    return np.array([points.min(axis=0), points.max(axis=0)])


def visual(geometry, material=""):
    return f'<visual><origin xyz="0 0 1"/><geometry>{geometry}</geometry>{material}</visual>'


@pytest.fixture(scope="module", params=["cart", "grasp"])
def world(request):
    return as_recorded(find_scene(request.param))[0]


@settings(max_examples=5)
@given(st.integers(0, 2**32))
def test_links_are_where_the_mechanism_puts_them(world, seed):
    random = np.random.default_rng(seed)
    position = random.normal(size=(len(world.models), 3))
    rotation = Rotation.from_rotvec(random.normal(size=position.shape)).as_matrix()
    q = [random.normal(size=len(names)) for names in world.joint_names]
    poses = world.skeleton.poses(position, rotation, np.concatenate(q))
    for index, model in enumerate(world.models):
        for name, frame in model.mechanism.frames(
            dict(zip(world.joint_names[index], q[index], strict=True))
        ).items():
            expected, number = (
                Transform(rotation[index], position[index]) @ frame,
                world.skeleton.numbers[index, name],
            )
            assert poses.position[number] == pytest.approx(expected.position)
            assert poses.rotation[number] == pytest.approx(expected.rotation)


@pytest.mark.parametrize(
    ("solid", "volume", "corner"),
    [
        (solids.box(1, 2, 3).shape, 6, (0.5, 1, 1.5)),
        (solids.sphere(2).shape, 32 * math.pi / 3, (2, 2, 2)),
        (solids.cylinder(1, 4).shape, 4 * math.pi, (1, 1, 2)),
        (solids.capsule(1, 2).shape, 2 * math.pi + 4 * math.pi / 3, (1, 1, 2)),
        (Hull(np.vstack([np.eye(3), -np.eye(3)])), 4 / 3, (1, 1, 1)),
        (Hull(np.array([[x, y, 0] for x in (-0.5, 0.5) for y in (-0.5, 0.5)])), 0.004, (0.5, 0.5, 0.002)),
    ],
)
def test_a_shape_is_drawn_at_its_size_with_its_faces_outward(solid, volume, corner):
    frame = Transform(Rotation.from_rotvec([0, 0, math.pi / 2]).as_matrix(), np.array([1.0, 2.0, 3.0]))
    part = ShapeMeshes().part(solid.moved(frame))
    assert trimesh.Trimesh(part.points(), part.mesh.faces).volume == pytest.approx(volume, rel=0.015)
    assert bounds([part])[1] - frame.position == pytest.approx(np.array(corner)[[1, 0, 2]], rel=0.015)


def test_terrain_is_cut_as_the_physics_cuts_it():
    mesh = ShapeMeshes().part(HeightField(np.array([[0.0, 0.0], [0.5, 1.0]]), (2.0, 4.0))).mesh
    assert mesh.triangles.tolist() == [
        [[-1, -2, 0], [1, -2, 0.5], [1, 2, 1]],
        [[-1, -2, 0], [1, 2, 1], [-1, 2, 0]],
    ]


@pytest.mark.parametrize("suffix", ["stl", "obj", "dae", "glb"])
def test_a_visual_mesh_lies_where_the_same_collision_mesh_does(tmp_path, suffix):
    for name in ("solid", "show"):
        write_block(tmp_path / f"{name}.{suffix}")
    mesh = f'<mesh filename="{{}}.{suffix}" scale="1 -2 3"/>'
    urdf = robot_of(link("a", shapes=shape(mesh.format("solid"), (0, 0, 1)) + visual(mesh.format("show"))))
    world, (looks,), troubles = as_recorded(
        write_scene(tmp_path, urdf, object=[{"name": "it", "urdf": "robot.urdf"}])
    )
    assert not troubles
    assert bounds(looks["a"]) == pytest.approx(bounds(map(world.shapes.part, world.skeleton.links[0].shapes)))
    assert sum(part.mesh.volume for part in looks["a"]) == pytest.approx(36)


def test_a_urdf_gives_colours_and_a_missing_mesh_costs_only_its_link(tmp_path):
    corners = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 1\n"
    (tmp_path / "two.obj").write_text(
        f"mtllib two.mtl\n{corners}usemtl a\nf 1 2 3\nusemtl b\nf 1/1 3/3 2/2\n"
    )
    (tmp_path / "two.mtl").write_text("newmtl a\nKd 0 1 0\nnewmtl b\nmap_Kd b.png\n")
    Image.new("RGB", (8, 8), "blue").save(tmp_path / "b.png")
    red, ball = '<material name="red"/>', '<sphere radius="1"/>'
    urdf = robot_of(
        '<material name="red"><color rgba="1 0 0 1"/></material>',
        link(
            "a",
            shapes=visual(ball, red) + visual(ball, '<material name="x"><color rgba="0 0 1 1"/></material>'),
        ),
        link("b", shapes=visual('<mesh filename="two.obj"/>', red)),
        link("c", shapes=visual('<mesh filename="gone.stl"/>')),
        joint("ab", "a", "b"),
        joint("ac", "a", "c"),
    )
    _, (looks,), troubles = as_recorded(
        write_scene(tmp_path, urdf, object=[{"name": "it", "urdf": "robot.urdf"}])
    )
    assert [part.colour for part in looks["a"]] == [(1, 0, 0), (0, 0, 1)]
    assert sorted(part.colour for part in looks["b"] if not part.is_textured) == [(0, 1, 0)]
    assert sum(part.is_textured for part in looks["b"]) == 1
    assert "c" not in looks and len(troubles) == 1 and "gone.stl" in troubles[0]


def test_an_mjcf_shows_the_meshes_that_the_physics_leaves_out(tmp_path):
    write_block(tmp_path / "show.stl")
    (tmp_path / "robot.xml").write_text("""<mujoco>
      <asset><mesh file="show.stl"/><material name="green" rgba="0 1 0 1"/></asset>
      <worldbody><body name="a"><freejoint/><geom size="0.1"/>
        <geom type="mesh" mesh="show" material="green" pos="0 0 1" contype="0" conaffinity="0" density="0"/>
        <body name="b"><joint/><geom size="0.2" rgba="1 0 0 1"/><geom size="0.5" group="3"/></body>
      </body></worldbody></mujoco>""")
    _, (looks,), troubles = as_recorded(write_scene(tmp_path, object=[{"name": "it", "mjcf": "robot.xml"}]))
    assert not troubles
    assert [part.colour for name in "ab" for part in looks[name]] == [(0, 1, 0), (1, 0, 0)]
    assert bounds(looks["a"]) == pytest.approx(np.array([[0, 0, 1], [1, 2, 4]]), abs=1e-5)


@pytest.mark.parametrize(("scene", "count"), [("humanoid", 2), ("quadruped", 4), ("arm", 0)])
def test_feet_are_found(scene, count):
    assert len(as_recorded(find_scene(scene))[0].feet(0)) == count


@pytest.mark.parametrize(
    ("loads", "state", "centre"),
    [
        ([1, 1, 2], "flat", [0.025, 0.05, 0]),
        ([1, 3], "on an edge", [0.075, 0, 0]),
        ([2], "on a point", [0, 0, 0]),
    ],
)
def test_a_centre_of_pressure_weighs_normal_forces_only(loads, state, centre):
    count = len(loads)
    points = np.array([[0, 0, 0], [0.1, 0, 0], [0, 0.1, 0]])[:count]
    forces = np.column_stack([np.arange(count), np.zeros(count), loads])
    contacts = Contacts(np.full(count, 4), np.full(count, GROUND), points, forces, np.zeros(count, bool))
    foot = footing(4, contacts)
    assert (foot.state, foot.force[2]) == (state, sum(loads)) and foot.centre == pytest.approx(centre)
    assert footing(5, contacts).state == "in the air"
    under = footing(5, contacts._replace(other=np.full(count, 5)))
    assert under.force == pytest.approx(-foot.force)


def test_a_recorded_brick_slides_until_friction_stops_it(tmp_path):
    scene = write_scene(tmp_path, object=[BRICK | {"velocity": [1, 0, 0]}], ground={"friction": 0.5})
    record(scene, tmp_path / "run.mcap", 0.3)
    timeline = timeline_of(tmp_path / "run.mcap")[1]
    sliding, resting = (timeline.at(index) for index in (195, 215))  # it stops after 204 ms
    foot = footing(0, sliding.contacts)
    assert (foot.state, footing(0, resting.contacts).state) == ("flat, sliding", "flat")
    assert foot.centre[0] - sliding.poses.position[0, 0] == pytest.approx(0.5 * 0.025, abs=2e-4)
    assert foot.force == pytest.approx([-0.5 * G, 0, G], abs=1e-3)


def test_any_tick_of_a_recording_is_plotted_as_it_was_recorded(tmp_path):
    record(sled_scene(tmp_path), tmp_path / "run.mcap", 2.2)
    (world, timeline), whole = timeline_of(tmp_path / "run.mcap"), rtsim.recording.read(tmp_path / "run.mcap")
    signals, state, sensors = signals_of(world, "sled"), whole.state["sled"], whole.sensors["sled"]
    assert (timeline.first, timeline.last, owners(world)) == (0, 2200, ["sled", "timing"])
    for index in (2200, 1, 1000, 999, 1001, 1777):
        values = {name: each.read(timeline.at(index)) for name, each in signals.items()}
        assert values["position.y"] == state["position"][index, 1]
        assert values["dq.wrist"] == state["dq"][index, 1]
        assert values["imu.imu.accel.y"] == sensors["imu"][index, 8]
        assert values["wrench.wrist.torque.z"] == sensors["wrench"][index, 5]
        assert values["contact_force.z"] == pytest.approx(state["contact_force"][index, 2], rel=1e-5)


def test_a_real_robot_is_drawn_from_its_encoders_and_imu(tmp_path):
    mount, true = Rotation.from_rotvec([0.3, -1.0, 0.5]), Rotation.from_rotvec([0.4, 0, 0])
    imu = {"name": "imu", "link": "arm", "orientation": mount.as_quat(scalar_first=True)}
    scene = load_scene(sled_scene(tmp_path, {"name": "bot", "imu": [imu]}))
    manifest = FakeBackend(FakeRobot()).manifest()
    manifest.robots[0].joints = ["wrist", "yaw"]
    arm = true * Rotation.from_rotvec([0, 0, 0.7])
    readings = {"q": np.array([0.2, 0.7]), "imu": (arm * mount).as_quat(scalar_first=True)}
    poses = PosedScene(scene, manifest).sensed([RobotMoment("active", "", readings)])
    assert poses.rotation[0] == pytest.approx(true.as_matrix())
    assert poses.rotation[2] == pytest.approx((true * Rotation.from_rotvec([0, 0, 0.9])).as_matrix())
    assert poses.position[0] == pytest.approx([0, 0, 0.15 * math.sin(0.4) + 0.05 * math.cos(0.4)])
