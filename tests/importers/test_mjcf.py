import math
import sys

import mujoco
import numpy as np
import pytest
from file_support import bounds_of, loaded, refusal, shapes_of, write_block
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import words, write_scene
from vendor_peers import MujocoPeer, dynamics_error

BALL = '<geom size="0.1"/>'
ARM = f"""<body name="a" pos="0 0 1"><joint name="j" ref="0.2"/>{BALL}
    <body name="b" pos="1 0 0"><joint name="k" ref="0.1"/>{BALL}<site name="tip" pos="1 0 0"/>
    <body name="c"><joint name="l"/>{BALL}</body></body></body><site name="post" pos="2 0 1"/>"""


def scene_of(folder, bodies=ARM, rest="", kind="robot", file="robot.xml", **keys):
    text = f'<mujoco><compiler angle="radian"/><worldbody>{bodies}</worldbody>{rest}</mujoco>'
    (folder / file).write_text(text)
    return write_scene(folder, **{kind: [{"name": "it", "mjcf": file, **keys}]})


def random_body(rng, depth, joints=None):
    def vector(size=3):
        return words(rng.normal(0, 0.3, size))

    if joints is None:
        kinds = rng.choice(["hinge", "hinge", "slide"], rng.integers(0 if depth < 2 else 1, 3))
        joints = "".join(
            f'<joint name="j{rng.integers(1 << 60)}" type="{kind}" pos="{vector()}" axis="{vector()}" '
            f'ref="{rng.normal()}" armature="{rng.uniform(0, 0.1)}" stiffness="9" springref="0.5"/>'
            for kind in kinds
        )
        if depth == 1 and rng.random() < 0.3:
            joints = f'<joint type="ball" pos="{vector()}"/>'
    geom = f'<geom type="box" size="{words(rng.uniform(0.05, 0.2, 3))}" pos="{vector()}" quat="{vector(4)}"/>'
    children = "".join(random_body(rng, depth - 1) for _ in range(rng.integers(1, 3) if depth else 0))
    return f'<body pos="{vector()}" quat="{vector(4)}">{joints}{geom}{children}</body>'


@pytest.mark.filterwarnings("ignore::rtsim.ModelWarning")
@settings(max_examples=15)
@given(st.integers(0, 10_000), st.sampled_from([None, "", "<freejoint/>"]))
def test_random_trees_have_mujocos_dynamics(tmp_path_factory, seed, root):
    folder = tmp_path_factory.mktemp("tree")
    scene = scene_of(folder, random_body(np.random.default_rng(seed), 3, root))
    peer = MujocoPeer(folder / "robot.xml")
    assert loaded(scene)[0].mechanism.mass == pytest.approx(peer.mass, rel=1e-12)
    assert dynamics_error(scene, peer) < 1e-9


def test_shapes_lie_where_mujoco_has_them(tmp_path):
    write_block(tmp_path / "m.stl")
    geoms = """<geom type="mesh" mesh="m" pos="0 0 1"/><geom type="capsule" size="0.1" fromto="0 0 0 1 0 0"/>
        <geom type="cylinder" size="0.2 0.3"/><geom type="ellipsoid" size="1 2 3"/>
        <geom type="box" size="1 1 2"/><geom size="9" contype="0" conaffinity="0"/>"""
    model, _ = loaded(
        scene_of(tmp_path, f"<body>{geoms}</body>", '<asset><mesh file="m.stl" scale="2 1 1"/></asset>')
    )
    mesh, capsule, cylinder, ellipsoid, box = shapes_of(model)
    assert [*mesh.points.min(axis=0), *mesh.points.max(axis=0)] == pytest.approx([0, 0, 1, 2, 2, 4], abs=1e-5)
    assert [*sorted(capsule.points[:, 0]), capsule.radius] == pytest.approx([0, 1, 0.1])
    assert (cylinder.radius, cylinder.length) == (0.2, 0.6)
    assert [*ellipsoid.points.max(axis=0), *box.points.max(axis=0)] == pytest.approx([1, 2, 3, 1, 1, 2])


def test_a_joints_properties_come_through(tmp_path):
    joint = """<joint name="j" range="-1 2" damping="3" frictionloss="4" stiffness="5" springref="0.6"
        armature="0.7" ref="0.8"/>"""
    model, said = loaded(scene_of(tmp_path, f"<body>{joint}{BALL}</body>"))
    (j,) = model.joints
    assert (j.lower, j.upper, j.damping, j.friction, j.stiffness, j.rest, j.effort) == (
        -1,
        2,
        3,
        4,
        5,
        0.6,
        math.inf,
    )
    assert (model.by_joint("armature")[0], model.pose[0], said) == (0.7, 0.8, "")
    assert (
        loaded(scene_of(tmp_path, f"<body>{joint}{BALL}</body>", armature=0))[0].by_joint("armature")[0] == 0
    )


@pytest.mark.parametrize(
    "actuators, cap",
    [
        ('<motor joint="j" gear="-50" ctrlrange="-2 2"/>', ""),
        ('<motor joint="j" gear="50" ctrlrange="-2 2" forcerange="-1 1"/>', ""),
        ('<motor joint="j" ctrlrange="-2 2"/><general joint="j" gainprm="3" ctrlrange="-1 1"/>', ""),
        ('<position joint="j" kp="100" ctrlrange="-2 2" forcerange="-7 7"/>', ""),
        ('<motor joint="j"/>', 'actuatorfrcrange="-9 9"'),
    ],
)
def test_the_effort_is_the_most_that_mujocos_actuators_give(tmp_path, actuators, cap):
    scene = scene_of(
        tmp_path, f'<body><joint name="j" {cap}/>{BALL}</body>', f"<actuator>{actuators}</actuator>"
    )
    peer = mujoco.MjModel.from_xml_path(str(tmp_path / "robot.xml"))
    data = mujoco.MjData(peer)
    data.ctrl = 1e4
    mujoco.mj_forward(peer, data)
    assert loaded(scene)[0].joints[0].effort == pytest.approx(abs(data.qfrc_actuator[0]))


@pytest.mark.parametrize(
    "equalities",
    [
        '<joint joint1="k" joint2="j" polycoef="0.3 -2 0 0 0"/>',
        '<joint joint1="k" joint2="j" polycoef="0.3 -2 0 0 0"/>'
        '<joint joint1="k" joint2="l" polycoef="0.1 3 0 0 0"/>',
        '<connect body1="b" anchor="1 0 0"/>',
        '<connect site1="tip" site2="post"/>',
    ],
)
def test_the_starting_pose_satisfies_mujocos_equalities(tmp_path, equalities):
    pose = {"j": 0.5} if "joint" in equalities else {}
    model, said = loaded(scene_of(tmp_path, rest=f"<equality>{equalities}</equality>", pose=pose))
    peer = mujoco.MjModel.from_xml_path(str(tmp_path / "robot.xml"))
    data = mujoco.MjData(peer)
    for joint, q in zip(model.joints, model.pose, strict=True):
        data.joint(joint.name).qpos = q
    mujoco.mj_forward(peer, data)
    assert np.abs(data.efc_pos[: data.ne]).max() < 1e-9 and not said
    assert 3 - model.visible + len(model.mechanism.loops) == peer.neq


def test_masks_excludes_and_pairs_say_what_collides(tmp_path):
    masks = {"a": (1, 1), "b": (1, 1), "c": (2, 1), "d": (2, 0)}
    bodies = "".join(
        f'<body name="{name}"><joint/>'
        f'<geom name="{name}" size="1" contype="{own}" conaffinity="{other}"/></body>'
        for name, (own, other) in masks.items()
    )
    contact = '<contact><exclude body1="a" body2="b"/><pair geom1="a" geom2="d"/></contact>'
    never = loaded(scene_of(tmp_path, bodies, contact))[0].mechanism.never_collide
    assert {"".join(sorted(pair)) for pair in never if "world" not in pair} == {"ab", "bd", "cd"}


@pytest.mark.parametrize(
    "bodies, rest, cause",
    [
        (ARM + '<geom name="floor" type="plane" size="1 1 1"/>', "", "(floor)"),
        (ARM + f'<body name="cube"><freejoint/>{BALL}</body>', "", "`world` would take (cube)"),
        (ARM, '<equality><joint joint1="k" joint2="j" polycoef="0 1 1 0 0"/></equality>', "not linear"),
        (ARM, '<actuator><motor name="m" site="tip"/></actuator>', "a fixed tendon (m)"),
        (ARM, '<actuator><motor joint="j"/></actuator>', "no motor on k, l"),
        (ARM, '<option viscosity="1"/>', "viscosity"),
    ],
    ids=range(6),
)
def test_what_is_not_simulated_is_named(tmp_path, bodies, rest, cause):
    assert cause in loaded(scene_of(tmp_path, bodies, rest))[1]


def test_only_the_meshes_in_use_must_exist(tmp_path):
    assets = """<asset><mesh file="absent.stl"/><texture name="t" type="2d" file="absent.png"/>
        <material name="m" texture="t"/></asset>"""
    body = """<body><inertial pos="0 0 0" mass="12" diaginertia="13 10 5"/>
        <geom type="mesh" mesh="absent" material="m" {}/></body>"""
    assert not shapes_of(loaded(scene_of(tmp_path, body.format('contype="0" conaffinity="0"'), assets))[0])
    assert 'meshes = "boxes"' in refusal(scene_of(tmp_path, body.format(""), assets))
    model, _ = loaded(scene_of(tmp_path, body.format(""), assets, meshes="boxes"))
    assert bounds_of(model)[1] == pytest.approx([0.5, 1, 1.5])


@pytest.mark.parametrize("file", ["pièce 1.xml", "robot.mjcf", "ROBOT.XML"])
def test_an_object_can_be_mjcf_under_any_name_with_includes(tmp_path, monkeypatch, file):
    (tmp_path / "part.xml").write_text(
        '<mujoco><geom type="mesh" mesh="m" density="1"/></mujoco>', "utf-8-sig"
    )
    write_block(tmp_path / "m.stl")
    body = '<body pos="0 0 2"><include file="part.xml"/></body>'
    model, _ = loaded(scene_of(tmp_path, body, '<asset><mesh file="m.stl"/></asset>', "object", file))
    assert model.mechanism.floats and model.mechanism.position.tolist() == [0, 0, 2]
    assert model.mechanism.mass == pytest.approx(6)


@pytest.mark.parametrize(
    "bodies, cause",
    [
        ('<body><joint typ="slide"/></body>', "typ"),
        ('<body><geom size="1,5"/></body>', "size"),
        ('<body><geom size="nan"/></body>', "nan"),
        ('<body pos="inf 0 0"><geom size="1"/></body>', "finite"),
        ("<body><joint/></body>", "mass and inertia"),
        ('<include file="absent.xml"/>', "absent.xml: cannot read it"),
        ('<include file="robot.xml"/>', "include each other"),
        (
            '<replicate count="1000"><replicate count="1000"><body/></replicate></replicate>',
            "limit of 1000 bodies",
        ),
        ('<flexcomp name="f" count="999 999 999"/>', "<flexcomp> is not simulated"),
    ],
)
def test_a_bad_mjcf_file_is_refused_and_leaves_no_log(tmp_path, monkeypatch, bodies, cause):
    monkeypatch.chdir(tmp_path)
    assert cause in refusal(scene_of(tmp_path, bodies)).replace(str(tmp_path), "")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["robot.xml", "scene.toml"]


def test_without_mujoco_the_message_gives_the_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    assert 'pip install ".[mjcf]"' in refusal(scene_of(tmp_path))
