"""An MJCF file as a whole scene, beside MuJoCo itself."""

import pickle
import warnings
from dataclasses import astuple

import mujoco
import numpy as np
import pytest
from file_support import loaded, refusal
from scenes import write_scene
from world_peer import WorldPeer

import rtsim
from rtsim.base import embedded
from rtsim.base.place import Place
from rtsim.importers.mjcf.model import Compiled
from rtsim.importers.mjcf.reader import read_world
from rtsim.importers.options import ImportOptions
from rtsim.scene.loading import load_scene
from rtsim.workflows.batch.variants import Variants
from rtsim.workflows.describe import check

pytestmark = pytest.mark.filterwarnings("ignore::rtsim.ModelWarning")

FLOOR = '<geom name="floor" type="plane" size="0 0 1"/>'
ROD = '<geom type="capsule" size="0.02" fromto="0 0 0 0.3 0 0" contype="0" conaffinity="0"/>'
ARM = f"""<body name="arm" pos="0 0 1"><joint name="a" axis="0 1 0" damping="0.2"/>{ROD}
    <body name="fore" pos="0.3 0 0"><joint name="b" axis="0 1 0" damping="0.2"/>{ROD}
    <body name="hand" pos="0.3 0 0"><joint name="c" axis="0 1 1" damping="0.2"/>{ROD}
    <site name="tip" pos="0.3 0 0" euler="0.3 0.2 0.1"/></body></body></body>"""
SERVOS = """<actuator><position joint="c" kp="20" kv="1"/><position joint="a" kp="90" kv="5" gear="2"/>
    <position joint="b" kp="50" kv="2" ctrlrange="-0.3 0.3"/></actuator>"""
TENDON = '<tendon><fixed name="t" {}><joint joint="b" coef="1"/><joint joint="c" coef="-2"/></fixed></tendon>'
KEYS = """<keyframe><key name="other" qpos="1 1 1"/>
    <key name="home" qpos="0.1 0.2 0.3" qvel="1 0 -1" ctrl="0.3 0.2 0.2"/></keyframe>"""


def written(folder, bodies, rest="", option=""):
    (folder / "scene.xml").write_text(
        f"""<mujoco><compiler angle="radian"/><option timestep="0.0005" integrator="implicitfast" {option}/>
        <worldbody>{bodies}</worldbody>{rest}</mujoco>"""
    )
    return folder / "scene.xml"


def box(name, position, geom=""):
    shape = f'<geom name="{name}" type="box" size="0.1 0.1 0.02" {geom}/>'
    return f'<body name="{name}" pos="{position}"><freejoint/>{shape}</body>'


def assert_agree(peer, duration, tolerance=3e-3):
    peer.harden()
    peer.step_mujoco(duration)
    peer.sim.step(round(duration / peer.sim.dt))
    assert max(peer.differences()).size < tolerance, peer.differences()


@pytest.mark.parametrize(
    "bodies, rest",
    [
        (ARM, SERVOS + KEYS),
        (ARM.replace('name="fore"', 'name="fore" gravcomp="2.5"'), ""),
        (ARM, TENDON.format('stiffness="3" damping="0.1" springlength="0.4"')),
        (ARM, TENDON.format('range="-0.1 0.1"')),
        (
            ARM,
            '<option><flag gravity="disable" clampctrl="disable"/></option>'
            + SERVOS
            + KEYS.replace(' 0.2"', ' 1"'),
        ),
        (ARM, '<option actuatorgroupdisable="1"/>' + SERVOS.replace('kp="20"', 'kp="20" group="1"') + KEYS),
        (ARM, SERVOS.replace('gear="2"', 'gear="0"') + KEYS),
        (ARM + box("load", "1 0 1"), '<equality><weld body1="load" body2="hand"/></equality>' + SERVOS),
        (ARM, '<equality><weld body1="hand" body2="arm"/></equality>'),
        (box("hung", "0 0 1"), '<equality><connect body1="hung" anchor="0.02 0 0.2"/></equality>'),
        (
            f'<body name="top"><joint type="ball"/>{ROD}</body>',
            '<keyframe><key qpos="9 1 2 3" qvel="1 2 0"/></keyframe>',
        ),
        (box("thrown", "0 0 1"), '<keyframe><key qpos="0 1 2 4 3 2 1" qvel="1 2 3 1 2 3"/></keyframe>'),
    ],
    ids=[
        "servos",
        "gravcomp",
        "spring",
        "limit",
        "flags",
        "group",
        "gearless",
        "mount",
        "weld",
        "connect",
        "ball",
        "thrown",
    ],
)
def test_a_world_moves_as_in_mujoco(tmp_path, bodies, rest):
    assert_agree(WorldPeer(written(tmp_path, bodies, rest)), 0.15)


@pytest.mark.parametrize(
    "equality", ["", '<equality><joint joint1="b" joint2="c" polycoef="0 -1 0 0 0"/></equality>']
)
def test_an_actuator_pulls_a_fixed_tendon(tmp_path, equality):
    actuators = """<actuator><position joint="a" kp="90" kv="5"/>
        <general tendon="t" biastype="affine" gainprm="0.1" biasprm="0 -20 -1"
        forcerange="-3 3"/></actuator>"""
    peer = WorldPeer(written(tmp_path, ARM, TENDON.format("") + equality + actuators, 'gravity="0 0 0"'))
    assert peer.sim["arm"].joint_names == ["a", "c" if equality else "t"]
    peer.harden()
    peer.actuate([0.2, 255])
    for _ in range(2):
        peer.step(300)
        assert max(peer.differences()).size < 5e-3
    peer.step(3000)
    assert peer.q()["b"] - 2 * peer.q()["c"] == pytest.approx(0.1 * 255 / 20, abs=1e-3)
    peer.sim["arm"].q = [0.0, 0.6]
    assert peer.q()["b"] - 2 * peer.q()["c"] == pytest.approx(-1.8 if equality else 0.6)
    with pytest.raises(rtsim.Error, match="2 numbers"):
        peer.sim.actuate([1.0])


@pytest.mark.parametrize(
    "floor, geom, rest, friction",
    [
        ('friction="0.1"', 'friction="0.3"', "", 0.3),
        ('friction="0.1" priority="1"', 'friction="0.3"', "", 0.1),
        ('condim="1"', 'condim="1"', "", 0.0),
        (
            "",
            'contype="0" conaffinity="0"',
            '<contact><pair geom1="it" geom2="floor" friction="0.2 0.2"/></contact>',
            0.2,
        ),
        ("", 'contype="2" conaffinity="2"', "", None),
        ("", "", '<contact><exclude body1="world" body2="it"/></contact>', None),
    ],
)
@pytest.mark.parametrize("height", [0.0, -0.5])
def test_the_floor_has_mujocos_masks_and_friction(tmp_path, floor, geom, rest, friction, height):
    bodies = FLOOR.replace("/>", f' pos="0 0 {height}" {floor}/>') + box("it", f"0 0 {height + 0.02}", geom)
    sim = rtsim.Simulation.from_file(written(tmp_path, bodies, rest, 'gravity="4 0 -10"'))
    sim.step(400)
    expected = [4, 0, -10] if friction is None else [4 - 10 * friction, 0, 0]
    assert sim["it"].velocity / sim.time == pytest.approx(expected, abs=1e-2)


def test_a_height_field_has_mujocos_triangles(tmp_path):
    field = (
        '<asset><hfield name="h" nrow="2" ncol="3" size="2 1 0.05 1" elevation="0 1 0.2 0.7 0 1"/></asset>'
    )
    ball = '<body name="b{0}" pos="{1} 0.08"><joint name="j{0}" type="slide"/><geom size="0.01"/></body>'
    spots = ["-1.2 0.1", "-0.8 -0.3", "0.9 0.2", "1.1 -0.5"]
    bodies = '<geom type="hfield" hfield="h"/>' + "".join(ball.format(*each) for each in enumerate(spots))
    assert_agree(WorldPeer(written(tmp_path, bodies, field)), 0.3, 1e-3)


def test_sensors_keep_their_names_and_read_as_mujocos(tmp_path):
    frames = ["framepos", "framequat", "framexaxis", "frameyaxis", "framezaxis", "framelinvel", "frameangvel"]
    sensors = [f'<{kind} name="{kind}" objtype="site" objname="tip"/>' for kind in frames]
    sensors += [
        f'<{kind} name="{kind}" site="tip"/>'
        for kind in ("gyro", "velocimeter", "accelerometer", "force", "torque")
    ]
    sensors += [f'<{kind} name="{kind}" joint="b"/>' for kind in ("jointpos", "jointvel", "jointactuatorfrc")]
    sensors += [
        '<gyro name="cut" site="tip" cutoff="0.01"/><framepos name="tip" objtype="body" objname="fore"/>'
    ]
    peer = WorldPeer(written(tmp_path, ARM, f"{SERVOS}{KEYS}<sensor>{''.join(sensors)}</sensor>"))
    peer.step(200)
    mujoco.mj_forward(peer.model, peer.data)
    arm = peer.sim["arm"]
    for index in range(peer.model.nsensor):
        sensor = peer.data.sensor(index)
        assert arm.sensor(sensor.name) == pytest.approx(sensor.data, abs=0.02 * np.abs(sensor.data).max()), (
            sensor.name
        )
    assert (arm.imu_names, arm.force_sensor_names) == (["tip:imu"], ["tip:force_sensor"])


def test_tables_add_to_a_world_and_override_it_by_name(tmp_path):
    written(tmp_path, FLOOR + ARM + '<geom type="box" size="1 1 1" pos="5 0 0"/>', SERVOS + KEYS)
    tables = {"robot": [{"name": "arm", "pose": {"b": 0.25}}], "object": [{"name": "ball", "sphere": 0.1}]}
    sim = rtsim.Simulation.from_file(
        write_scene(tmp_path, world="scene.xml", keyframe="other", dt=0.001, **tables)
    )
    assert (list(sim), sim.dt) == (["arm", "ball", "world"], 0.001)
    assert (sim["arm"].joint_names, sim["arm"].q.tolist()) == (["c", "a", "b"], [1, 1, 0.25])
    assert "'arm'" in refusal(write_scene(tmp_path, world="scene.xml", robot=[{"name": "ram"}]))
    assert "home" in refusal(write_scene(tmp_path, world="scene.xml", keyframe="hone"))
    assert "applies to `world`" in refusal(write_scene(tmp_path, keyframe="home"))


def test_check_describes_a_file_with_a_floor_as_a_scene(tmp_path, capsys):
    for bodies, first in [(ARM, "robot "), (FLOOR + ARM, "scene: dt 0.0005 s")]:
        check(str(written(tmp_path, bodies)))
        assert capsys.readouterr().out.startswith(first)


def test_a_robots_own_imus_stay_the_only_ones(tmp_path):
    written(tmp_path, ARM, '<sensor><gyro name="g" site="tip"/><accelerometer name="a" site="tip"/></sensor>')
    robot = {"name": "it", "mjcf": "scene.xml", "imu": [{"name": "own", "link": "arm"}]}
    model, said = loaded(write_scene(tmp_path, robot=[robot]))
    assert [each.name for each in (*model.spec.imu, *model.spec.gauge)] == [
        "own",
        "g",
    ] and "a are left out" in said


def test_a_world_is_embedded_and_swept(tmp_path):
    variants = Variants(written(tmp_path, FLOOR + ARM, SERVOS + KEYS))
    (tmp_path / "scene.xml").unlink()
    variants.files.contents[str(variants.path)] = variants.text({"robot.arm.armature": 0.5})
    with embedded.reading_from(variants.files):
        assert load_scene(tmp_path / "scene.xml").spec.dt == 0.0005
        assert load_scene(variants.path).models[0].by_joint("armature").tolist() == [0.5] * 3


def test_a_robot_takes_its_keyframe_unless_it_has_a_pose(tmp_path):
    written(tmp_path, ARM, SERVOS + KEYS)
    for keys, pose in [
        ({}, [0.1, 0.2, 0.3]),
        ({"pose": {"b": 0.1}}, [0, 0.1, 0]),
        ({"keyframe": ""}, [0, 0, 0]),
    ]:
        model, _ = loaded(write_scene(tmp_path, robot=[{"name": "it", "mjcf": "scene.xml", **keys}]))
        assert (model.pose.tolist(), model.by_joint("hold_kp").tolist()) == (pose, [360, 50, 20])


@pytest.mark.parametrize("keys, driven", [({}, ["a", "c"]), ({"joints": ["b"]}, ["b"])])
def test_of_two_tied_joints_the_second_is_driven_but_in_a_world_the_one_with_the_motor(
    tmp_path, keys, driven
):
    rest = """<equality><joint joint1="b" joint2="c" polycoef="0 -1 0 0 0"/></equality>
        <actuator><motor joint="a"/><motor joint="b" ctrlrange="-35 35"/></actuator>"""
    written(tmp_path, ARM, rest)
    model, _ = loaded(write_scene(tmp_path, robot=[{"name": "it", "mjcf": "scene.xml", **keys}]))
    assert [joint.name for joint in model.joints[: model.visible]] == driven
    (of_world,) = scene_of(tmp_path, 'world = "scene.xml"').models
    assert [joint.name for joint in of_world.joints[: of_world.visible]] == ["a", "b"]
    assert model.joints[model.visible - 1].effort == 35


def _reading(model):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        try:
            world = read_world(Compiled(mujoco, model, Place("scene.xml"), None), ImportOptions(), set())
        except rtsim.Error as error:
            return str(error)
    return pickle.dumps(astuple(world)), [str(each.message) for each in said]


def _motion(model):
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    mujoco.mj_step(model, data, 30)
    return np.r_[data.qpos, data.qvel, data.sensordata]


def test_no_field_of_mujocos_model_changes_its_motion_in_silence(tmp_path):
    limited = ARM.replace('name="a"', 'name="a" range="-1 0" frictionloss="0.1" actuatorfrcrange="-9 9"')
    rest = TENDON.format('range="-1 0" frictionloss="0.1" stiffness="1"') + SERVOS
    rest += """<equality><connect body1="hand" body2="arm" anchor="0 0 0"/></equality>
        <keyframe><key ctrl="1 -1 1"/></keyframe>
        <contact><pair geom1="paired" geom2="floor"/></contact><sensor><gyro site="tip"/></sensor>"""
    bodies = FLOOR + limited + box("paired", "1 1 0.019") + box("loose", "2 2 0.019")
    plain = mujoco.MjModel.from_xml_path(str(written(tmp_path, bodies, rest, 'gravity="3 0 -9"')))
    motion, reading = _motion(plain), _reading(plain.__copy__())
    assert reading == _reading(plain.__copy__())
    derived = ("invweight0", "subtreemass", "aabb", "rbound", "M0")  # MuJoCo works these out from the others
    fields = [(name, False) for name in dir(plain) if not name.endswith(derived)]
    fields += [(name, True) for name in dir(plain.opt)]
    silent, felt = [], 0
    for name, is_option in fields:
        value = getattr(plain.opt if is_option else plain, name)
        if name[0] == "_" or np.asarray(value).dtype.kind != "f" or not np.size(value):
            continue
        model = plain.__copy__()
        setattr(model.opt if is_option else model, name, value * 0.9 + 0.01)
        if not np.allclose(_motion(model), motion, rtol=0, atol=1e-9):
            felt += 1
            silent += [name] * (_reading(model) == reading)
    assert felt > 40 and not silent


def test_no_flag_or_choice_of_mujocos_options_is_dropped_in_silence(tmp_path):
    limited = ARM.replace('name="a"', 'name="a" range="-1 0" frictionloss="0.1" stiffness="1" springref="1"')
    rest = (
        SERVOS + '<equality><joint joint1="b" joint2="c"/></equality><keyframe><key ctrl="1 1 1"/></keyframe>'
    )
    plain = mujoco.MjModel.from_xml_path(
        str(written(tmp_path, FLOOR + limited + box("it", "1 1 0.019"), rest))
    )
    motion, reading = _motion(plain), _reading(plain.__copy__())
    changes = [
        ("disableflags", int(bit)) for name, bit in mujoco.mjtDisableBit.__members__.items() if "_" in name
    ]
    changes += [
        ("enableflags", 1),
        ("integrator", 1),
        ("cone", 1),
        ("noslip_iterations", 3),
        ("disableactuator", 1),
    ]
    for name, value in changes:
        model = plain.__copy__()
        setattr(model.opt, name, value)
        assert np.allclose(_motion(model), motion, rtol=0, atol=1e-6) or _reading(model) != reading, (
            name,
            value,
        )


def scene_of(folder, text):
    (folder / "own.toml").write_text(text)
    return load_scene(folder / "own.toml")


def test_one_holding_gain_gives_no_motor_to_a_joint_that_has_none(tmp_path):
    written(tmp_path, ARM, '<actuator><motor joint="a"/><motor joint="c"/></actuator>')
    table = 'name = "arm"\njoints = ["a"]\nhold_kp = 50\nhold_kd = 3'
    (model,) = scene_of(tmp_path, f'world = "scene.xml"\n[[robot]]\n{table}').models
    gains = zip(model.joints, model.by_joint("hold_kp"), model.by_joint("hold_kd"), strict=True)
    assert {joint.name: (kp, kd) for joint, kp, kd in gains} == {"a": (50, 3), "b": (0, 0), "c": (50, 3)}


@pytest.mark.parametrize(
    "rest, cause, measure, value",
    [
        (TENDON.format('range="-0.1 0.1"'), "tendon 't'", lambda q: max(abs(q["b"] - 2 * q["c"]), 0.1), 0.1),
        ('<equality><weld name="w" body1="fore"/></equality>', "weld 'w'", lambda q: q["b"], 0.0),
    ],
)
def test_a_pose_gives_way_to_a_tendon_or_a_weld_of_the_file(tmp_path, rest, cause, measure, value):
    written(tmp_path, ARM, rest)
    table = 'name = "arm"\nmjcf = "scene.xml"\npose = {b = 0.3, c = -0.3}'
    with pytest.warns(rtsim.ModelWarning, match=f"conflicts with the file's {cause}, so .*b"):
        (model,) = scene_of(tmp_path, f"[[robot]]\n{table}").models
    pose = dict(zip((joint.name for joint in model.joints), model.pose, strict=True))
    assert measure(pose) == pytest.approx(value, abs=1e-4)


@pytest.mark.parametrize(
    "bodies, rest, kept",
    [
        (ARM, TENDON.format("") + '<actuator><motor tendon="t"/></actuator>', ["a"]),
        (ARM, TENDON.format('range="-1 1"'), ["a", "b", "c"]),
        (ARM, '<equality><joint joint1="c" joint2="b"/></equality>', ["a"]),
        (ARM.replace('name="b"', 'name="b" actuatorgravcomp="true"'), "", ["a", "c"]),
    ],
)
def test_an_actuator_force_that_is_not_a_drives_torque_is_named_and_left_out(tmp_path, bodies, rest, kept):
    sensors = "".join(f'<jointactuatorfrc name="{name}" joint="{name}"/>' for name in "abc")
    written(tmp_path, bodies, f"{rest}{SERVOS}<sensor>{sensors}</sensor>")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        (model,) = scene_of(tmp_path, 'world = "scene.xml"').models
    assert [gauge.name for gauge in model.spec.gauge] == kept
    assert any("sensors (" in str(each.message) for each in caught) == (len(kept) < 3)
