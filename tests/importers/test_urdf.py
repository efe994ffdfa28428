import contextlib
import math
import re

import numpy as np
import pinocchio
import pytest
from file_support import loaded, refusal, robot_scene
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import G, joint, limit, link, robot_of, rotor, shape, with_robot

import rtsim
from rtsim.base.notices import remarks

ARM = robot_of(
    link("base", shapes=shape('<box size="1 2 3"/>')),
    link("arm", 2.0),
    joint("j", "base", "arm", "revolute", extra=limit(-1.5708, 1.5708) + '<dynamics damping="9E-06"/>'),
)


def mimic(leader, multiplier=1, offset=0):
    return f'<mimic joint="{leader}" multiplier="{multiplier}" offset="{offset}"/>'


def fingers(**extras):
    parts = [
        link(name) + joint(name, "palm", name, "prismatic", extra=extra) for name, extra in extras.items()
    ]
    return robot_of(link("palm"), *parts)


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ('value="2.0"', 'value="-2"', "urdf:6: link 'arm': <mass> value is negative"),
        ('value="2.0"', 'value="1,5"', "<mass> value='1,5': has a comma"),
        ('value="2.0"', 'value="nan"', "must be a number"),
        ('value="2.0"', 'value="1e999"', "too large"),
        ('ixx="0.01"', 'ixx="-0.01"', "ixx is negative"),
        ('<child link="arm"/>', '<child link="amr"/>', "no link 'amr'; the nearest is 'arm'"),
        ('<parent link="base"/>', '<parent link="arm"/>', "cycle"),
        ("</robot>", joint("k", "base", "arm") + "</robot>", "cycle"),
        ("</robot>", '<link name="stray"/></robot>', "no joint connects it"),
        ("</robot>", '<link name="arm"/></robot>', "a second link is named 'arm'"),
        ("</robot>", "", "not valid XML"),
        ("revolute", "revolut", "the nearest is 'revolute'"),
        ('lower="-1.5708"', 'lower="inf"', "leave it no position"),
        ('lower="-1.5708"', 'lower="2"', "above its upper limit"),
        ('xyz="0.0 0.0 1.0"', 'xyz="0 0 0"', "its axis is zero"),
        ('size="1 2 3"', 'size="1 2"', "must be 3 numbers"),
        ("<box", "<cone", "no shape 'cone'"),
        ("<dynamics", mimic("k") + "<dynamics", "it mimics no joint 'k'"),
        ("<dynamics", mimic("j") + "<dynamics", "cycle"),
        ("</robot>", '<loop_joint name="l" type="revolute"/></robot>', "spherical"),
    ],
)
def test_a_broken_urdf_is_refused_with_its_place_and_cause(tmp_path, old, new, cause):
    assert old in ARM
    message = refusal(robot_scene(tmp_path, ARM.replace(old, new)))
    assert cause in message and re.search(r"robot\.urdf:\d+", message)


@pytest.mark.parametrize(
    "old, new, cause",
    [
        ('ixx="0.01"', 'ixx="1"', "triangle inequality"),
        ('ixy="0"', 'ixy="1"', "include a negative one"),
        ('"0.01"', '"0"', "no rotational inertia"),
        ('effort="1000000.0"', 'effort="0"', "no limit"),
        ("<box", '<box scale="2 2 2"', "not simulated: <box> scale (link 'base')"),
        ("<mass", '<mass unit="g"', "not simulated: <mass> unit"),
        ("damping=", "dampin=", "not simulated: <dynamics> dampin (joint 'j')"),
        ("inertial>", "intertial>", "not simulated: <intertial> (each link of 'base', 'arm')"),
        ("</robot>", "<gazebo><sensor:camera/><mu1>2</mu1></gazebo></robot>", "not simulated: <gazebo> mu1"),
    ],
)
def test_what_is_odd_or_not_simulated_is_named(tmp_path, old, new, cause):
    assert cause in loaded(robot_scene(tmp_path, ARM.replace(old, new)))[1]


@pytest.mark.parametrize(
    "content",
    [
        ARM.encode("utf-8-sig"),
        ARM.encode("utf-16"),
        ARM.replace("\n", "\r\n").encode(),
        ('<?xml version="1.0" encoding="ISO-8859-1"?><!-- pièce -->' + ARM).encode("latin-1"),
        ARM.replace('"2.0"', '" 2 "').replace("1 2 3", "1\t2\n 3").encode(),
        ARM.replace("<robot", '<robot xmlns="http://www.ros.org"').encode(),
        ARM.replace('"0.01" iyy="0.01" izz="0.01"', '"-5e-20" iyy="0.01" izz="0.01"').encode(),
    ],
    ids=range(7),
)
def test_a_urdf_as_people_save_it(tmp_path, content):
    (tmp_path / "robot.urdf").write_bytes(content)
    model, said = loaded(robot_scene(tmp_path))
    assert (model.mechanism.mass, model.joints[0].upper, model.joints[0].damping, said) == (
        3,
        1.5708,
        9e-6,
        "",
    )


@pytest.mark.parametrize("endless", ["inf", "Infinity", "1.79769e+308", "1e16"])
def test_an_endless_limit_is_none(tmp_path, endless):
    text = rotor(kind="revolute", extra=limit(f"-{endless}", endless, endless, endless))
    model, said = loaded(robot_scene(tmp_path, text))
    (moving,) = model.joints
    assert (-moving.lower, moving.upper, moving.effort, said) == (math.inf, math.inf, math.inf, "")


@pytest.mark.parametrize(
    "keys, named",
    [
        ({"limits": {"speed": {"a": 1}}}, ["b"]),
        ({"drive": [{"joints": "b", "no_load_speed": 1}]}, ["a"]),
        ({"joints": ["b"]}, ["b"]),
        ({"limits": {"speed": 1}}, []),
    ],
)
def test_a_velocity_limit_is_named_unless_the_scene_bounds_the_speed(tmp_path, keys, named):
    text = fingers(a=limit(velocity=1), b=limit(velocity=2), unrated=limit())
    with remarks() as remarked:
        assert not loaded(robot_scene(tmp_path, text, **keys))[1]
    assert re.findall(r"not simulated \((.*)\)", "".join(remarked)) == named


def test_numbers_are_read_alike_where_the_locale_has_a_decimal_comma(tmp_path, monkeypatch):
    import locale

    conventions = locale.localeconv() | {"decimal_point": ",", "thousands_sep": "."}
    monkeypatch.setattr(locale, "localeconv", lambda: conventions)
    before = locale.setlocale(locale.LC_NUMERIC)
    with contextlib.suppress(locale.Error):  # few machines have it
        locale.setlocale(locale.LC_NUMERIC, "de_DE.UTF-8")
    try:
        (moving,) = loaded(robot_scene(tmp_path, ARM))[0].joints
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)
    assert (moving.upper, moving.damping) == (1.5708, 9e-6)


LAUGHS = '<!ENTITY e0 "aaaaaaaaaa">' + "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(10))


@pytest.mark.parametrize(
    "make, cause",
    [
        (lambda: robot_of(" " * (16 << 20)), "limit of 16 MiB"),
        (lambda: robot_of("<a/>" * 200_000), "limit of 200000 elements"),
        (lambda: robot_of("<a>" * 300, "</a>" * 300), "nest deeper than the limit of 256"),
        (lambda: robot_of(" " * (9 << 20), "<a>" * 300, "</a>" * 300), "nest deeper than the limit of 256"),
        (lambda: f'<!DOCTYPE robot [{LAUGHS}]><robot name="&e10;"/>', "entities expand beyond the limit"),
        (lambda: '<!DOCTYPE robot [<!ENTITY e SYSTEM "scene.toml">]><robot>&e;</robot>', "is not expanded"),
        (lambda: robot_of(*(f'<link name="l{i}"/>' for i in range(1001))), "limit of 1000"),
        (lambda: robot_of(link("a", shapes="<collision/>" * 10_001)), "limit of 10000"),
    ],
)
def test_a_urdf_past_a_limit_is_refused(tmp_path, make, cause):
    assert cause in refusal(robot_scene(tmp_path, make()))


@settings(max_examples=150)
@given(st.data())
def test_a_damaged_urdf_loads_or_is_refused(tmp_path_factory, data):
    words = re.split(r'("[^"]*"|<[^>]*/>)', fingers(a=limit(), b=limit() + mimic("a")))
    others = [
        "",
        '""',
        '"0"',
        '"-1"',
        '"1e100"',
        '"fixed"',
        '"planar"',
        '"floating"',
        '"a"',
        '"palm"',
        "<x/>",
    ]
    for _ in range(2):
        words[1 + 2 * data.draw(st.integers(0, len(words) // 2 - 1))] = data.draw(st.sampled_from(others))
    scene = robot_scene(tmp_path_factory.getbasetemp(), "".join(words))
    try:
        assert np.isfinite(loaded(scene)[0].pose).all()
    except rtsim.Error as error:
        assert str(scene) in str(error)


def test_links_without_an_inertial_add_no_mass():
    empty = [f'<link name="e{i}"/>' + joint(f"j{i}", "base", f"e{i}", "fixed") for i in range(3)]
    assert with_robot(robot_of(link("base", 2), *empty), {"base": "floating"})[1].mass == 2


def test_followers_are_flattened_posed_and_left_out_of_the_packets(tmp_path):
    urdf = fingers(
        c=limit() + mimic("b", 3, 0.5), b=limit() + mimic("a", -2, 0.1), a=limit(-1, 1), held=limit()
    )
    model, said = loaded(robot_scene(tmp_path, urdf, joints=["a"], pose={"a": 0.25}, hold_kp=7))
    assert ([joint.name for joint in model.joints], model.visible, said) == (["a", "held", "c", "b"], 1, "")
    assert model.joints[2].mimic.leader == "a"
    assert model.pose == pytest.approx([0.25, 0, -0.7, -0.4])
    assert model.by_joint("hold_kp").tolist() == [7, 7, 0, 0]
    assert "'b' follows 'a'" in refusal(robot_scene(tmp_path, urdf, joints=["b"]))


@pytest.mark.parametrize("own, limits, cause", [((-0.5, 9), (0, 0.5), "narrow"), ((0, 1), (0, 1), "no room")])
def test_a_followers_limits_pass_to_its_leader(tmp_path, own, limits, cause):
    model, said = loaded(robot_scene(tmp_path, fingers(a=limit(0, 1), b=limit(*own) + mimic("a", -1))))
    assert (model.joints[0].lower, model.joints[0].upper) == limits and cause in said


def test_a_floating_joint_from_the_world_frees_the_base():
    urdf = robot_of(
        '<link name="world"/>', link("base"), joint("free", "world", "base", "floating", xyz=(1, 2, 3))
    )
    sim, it = with_robot(urdf)
    assert it.position.tolist() == [1, 2, 3] and it.joint_names == []
    sim.step(100)
    assert it.velocity == pytest.approx([0, 0, -0.1 * G])


def test_an_empty_root_on_one_joint_cannot_float(tmp_path):
    urdf = robot_of('<link name="world"/>', link("arm"), joint("j", "world", "arm"))
    assert not loaded(robot_scene(tmp_path, urdf))[0].mechanism.floats
    assert "cannot float" in refusal(robot_scene(tmp_path, urdf, base="floating"))


@pytest.mark.parametrize("kind", ["planar", "floating"])
def test_a_compound_joint_has_the_dynamics_of_pinocchios(kind):
    urdf = robot_of(
        link("base"),
        link("cart", 2, (0.1, 0.2, 0.25), (0.1, 0.2, 0)),
        link("pole", 1, center=(0.3, 0, 0.2)),
        joint("free", "base", "cart", kind, xyz=(0.1, 0, 1), rpy=(0.3, 0.2, 0.1)),
        joint("j", "cart", "pole", "revolute", (0, 0.6, 0.8), (0.2, 0.1, 0), extra=limit()),
    )
    _, it = with_robot(urdf)
    it.q, it.dq = [0.4], [2.0]
    peer = pinocchio.buildModelFromXML(urdf)
    q, last = pinocchio.neutral(peer), np.eye(peer.nv)[-1]
    q[-1] = 0.4
    assert it.joint_names == ["j"]
    assert it.forward_dynamics([3.0]) == pytest.approx(
        pinocchio.aba(peer, peer.createData(), q, 2 * last, 3 * last)[-1:]
    )


def parallelogram(closure=""):
    bars = [link(name, center=(0.1, 0, 0)) for name in ("frame", "crank", "coupler", "rocker")]
    return robot_of(
        *bars,
        joint("drive", "frame", "crank"),
        joint("elbow", "crank", "coupler", xyz=(0, 1, 0)),
        joint("idle", "frame", "rocker", xyz=(2, 0, 0)),
        closure,
    )


ISAAC = """<loop_joint name="l" type="spherical">
    <link1 link="coupler" xyz="2 0 0"/><link2 link="rocker" xyz="0 1 0"/></loop_joint>"""
DRAKE = """<drake:ball_constraint><drake:ball_constraint_body_A name="coupler"/>
    <drake:ball_constraint_p_AP value="2 0 0"/><drake:ball_constraint_body_B name="rocker"/>
    <drake:ball_constraint_p_BQ value="0 1 0"/></drake:ball_constraint>"""
LOOP = {"links": ["coupler", "rocker"], "points": [[2, 0, 0], [0, 1, 0]]}


@pytest.mark.parametrize("closure, keys", [(ISAAC, {}), (DRAKE, {}), ("", {"loop": [LOOP]})], ids=range(3))
def test_a_loop_starts_closed(tmp_path, closure, keys):
    model, said = loaded(robot_scene(tmp_path, parallelogram(closure), pose={"drive": 0.5}, **keys))
    assert model.pose == pytest.approx([0.5, -0.5, 0.5], abs=1e-9) and not said


def test_a_loop_that_cannot_close_is_refused(tmp_path):
    assert "stays open by" in refusal(
        robot_scene(tmp_path, parallelogram(ISAAC), pose={"drive": 0.5, "idle": 0})
    )
    assert "no joint moves" in refusal(
        robot_scene(tmp_path, parallelogram(), loop=[LOOP | {"links": ["crank"] * 2}])
    )


def test_a_spring_pulls_toward_the_starting_position(tmp_path):
    (moving,) = loaded(robot_scene(tmp_path, rotor(), pose={"j": 0.3}, stiffness={"j": 5}))[0].joints
    assert (moving.stiffness, moving.rest, moving.upper) == (5, 0.3, math.inf)
