"""`rtsim check` and `rtsim init`, and a scene of two robots."""

import shlex
from importlib import resources

import pinocchio
import pytest
from cli_support import REAL, Command, python
from file_support import bounds_of, loaded, mesh_robot, robot_scene, write_block
from scenes import joint, limit, link, robot_of, rotor, shape, write_scene

from rtsim import Simulation
from rtsim.base.errors import UsageError
from rtsim.scene.description import describe
from rtsim.scene.loading import load_scene
from rtsim.workflows.describe import check
from rtsim.workflows.starter import init

pytestmark = pytest.mark.filterwarnings("ignore::rtsim.ModelWarning")


@pytest.fixture
def rtsim(tmp_path):
    return Command(REAL, tmp_path)


def test_check_prints_the_tree_masses_limits_and_suspect_inertias(tmp_path, capsys):
    ball = shape('<sphere radius="0.05"/>')
    urdf = robot_of(
        link("base", 2, (1, 1, 1), shapes=ball),
        link("pin", 1, (1e-9, 1e-9, 1e-9)),
        link("hand", 1, (1e-3, 1e-3, 1e-3), shapes=ball),
        joint("j", "base", "pin", "revolute", extra=limit(-1, 2, 30, 4)),
        joint("k", "pin", "hand", extra='<mimic joint="j" multiplier="2"/>'),
    )
    (tmp_path / "r.urdf").write_text(urdf)
    check(str(tmp_path / "r.urdf"))
    out = capsys.readouterr().out
    assert (
        "4.000 kg" in out
        and "    pin (1 kg) <- j (revolute, -1 to 2, effort 30, velocity 4)" in out
        and "follows 2 x j" in out
    )
    assert [line.split(": ")[1] for line in out.splitlines() if "suspect" in line] == ["base", "pin"]


@pytest.mark.parametrize(
    "keys, depth", [({}, 0.1), ({"position": [0, 0, 0.1]}, None), ({"fixed": True}, None)]
)
def test_check_names_what_starts_in_the_ground(tmp_path, capsys, keys, depth):
    check(str(write_scene(tmp_path, ground={}, object=[{"name": "it", "sphere": 0.1, **keys}])))
    suspects = [line.strip() for line in capsys.readouterr().out.splitlines() if "suspect" in line]
    assert suspects == ([f"suspect position: it starts {depth} m below the ground"] if depth else [])


def test_init_offers_the_velocity_limits_as_lines_to_uncomment(tmp_path):
    (tmp_path / "r.urdf").write_text(rotor(extra=limit(velocity=2.5)))
    init(tmp_path / "r.urdf", tmp_path, None)
    scene = tmp_path / "scene.toml"
    scene.write_text(scene.read_text().replace("# [robot", "[robot").replace('# "j"', '"j"'))
    model, said = loaded(scene)
    assert (model.spec.limits.speed, said) == ({"j": 2.5}, "")


def test_check_describes_a_model_without_its_meshes_and_exits_2_on_a_broken_one(rtsim):
    (rtsim.folder / "r.urdf").write_text(mesh_robot("absent.stl"))
    result = rtsim("check", "r.urdf")
    assert result.returncode == 0 and "1.000 kg" in result.stdout and "absent.stl" in result.stderr
    (rtsim.folder / "absent.stl").write_text("not a mesh")
    result = rtsim("check", "r.urdf")
    assert result.returncode == 2 and "r.urdf:4: link 'a'" in result.stderr


def test_init_writes_a_scene_in_which_the_robot_stands(rtsim):
    made = rtsim(
        "init",
        str(resources.files("rtsim.robots") / "quadruped.urdf"),
        "--base",
        "floating",
        "--folder",
        "my robot",
    )
    command = next(shlex.split(line) for line in made.stdout.splitlines() if "rtsim run" in line)
    result = rtsim(*command[1:-1], "1", "--lockstep", "--report", "report.json")
    assert result.returncode == 0, result.stderr
    (final,) = rtsim.report()["models"].values()
    start, _ = loaded(rtsim.folder / "my robot/scene.toml")
    assert start.mechanism.position[2] > 0.2
    assert final["position"] == pytest.approx(start.mechanism.position, abs=0.02)


TIP_FIRST = robot_of(
    link("base"),
    link("upper", 2, center=(0.15, 0, 0), shapes=shape('<sphere radius="0.05"/>')),
    link("lower", 1, center=(0.15, 0, 0)),
    joint("elbow", "upper", "lower", "revolute", (0, 1, 0), (0.3, 0, 0), extra=limit(-3, 3, 40)),
    joint("shoulder", "base", "upper", "revolute", (0, 1, 0), extra=limit(-3, 3, 80)),
)


def test_init_lists_joints_as_pinocchio_does_and_leaves_an_arm_at_the_origin(tmp_path):
    (tmp_path / "r.urdf").write_text(TIP_FIRST)
    init(tmp_path / "r.urdf", tmp_path, None)
    scene = load_scene(tmp_path / "scene.toml")
    (model,) = scene.models
    assert model.spec.joints == list(pinocchio.buildModelFromXML(TIP_FIRST).names)[1:]
    assert not model.mechanism.position.any()
    assert scene.spec.ground is None  # the shoulder would be in it


def test_the_safe_gains_that_init_writes_hold_an_arm_out_level(tmp_path):
    (tmp_path / "r.urdf").write_text(TIP_FIRST)
    init(tmp_path / "r.urdf", tmp_path, None)
    safe = describe(loaded(tmp_path / "scene.toml")[0])
    sim = Simulation.from_file(tmp_path / "scene.toml")
    sim[safe.name].command(q=0.0, kp=safe.safe_kp, kd=safe.safe_kd)
    sim.step(2000)
    assert 0.005 < max(abs(sim[safe.name].q)) < 0.03 and max(abs(sim[safe.name].dq)) < 1e-3


def test_check_and_init_take_xacro_arguments_and_packages_and_name_a_missing_one(rtsim):
    write_block(rtsim.folder / "far/away/m.stl")
    text = mesh_robot("$(find parts)/m.stl").replace("<robot", '<robot xmlns:xacro="x" id="$(arg kind)"')
    (rtsim.folder / "r.urdf.xacro").write_text(text)
    given = ["--xacro-arg", "kind=left", "--package", "parts=far/away"]
    for count, advice in ((0, "--xacro-arg kind=VALUE"), (2, "--package parts=PATH")):
        result = rtsim("check", "r.urdf.xacro", *given[:count])
        assert result.returncode == 2 and advice in result.stderr
    assert rtsim("init", "r.urdf.xacro", *given, "--folder", "out").returncode == 0
    model, said = loaded(rtsim.folder / "out/scene.toml")
    assert (bounds_of(model)[1].tolist(), said) == ([1, 2, 3], "")


def test_check_notes_what_an_ordinary_file_has_and_loading_leaves_unsaid(tmp_path, capsys):
    text = rotor(extra=limit(velocity=2)).replace("</robot>", "<transmission/><gazebo/></robot>")
    assert not loaded(robot_scene(tmp_path, text))[1]
    check(str(tmp_path / "robot.urdf"))
    notes = capsys.readouterr().out.partition("note: ")[2]
    assert "<transmission>, <gazebo>" in notes and "velocity limits are not simulated (j)" in notes


GRIPPER = """<mujoco><worldbody><body pos="0 0 1"><joint name="wrist"/><geom size=".03"/>
    <body pos="0 .1 0"><joint name="left" type="slide" axis="0 1 0" range="0 .04"/><geom size=".01"/></body>
    <body pos="0 -.1 0"><joint name="right" type="slide" axis="0 1 0" range="-.04 0"/>
    <geom size=".01"/></body>
    <body pos=".1 0 0"><joint name="loose"/><geom size=".01"/></body></body></worldbody>
    <equality><joint joint1="left" joint2="right" polycoef="0 -1 0 0 0"/></equality>
    <actuator><position joint="wrist" kp="123.4" kv="5.67"/>
    <motor joint="left" ctrlrange="-35 35"/></actuator>
    <keyframe><key qpos="0.5 0.02 -0.02 0.25" ctrl="0.5 0"/></keyframe></mujoco>"""


def test_init_takes_the_files_pose_and_gains_and_drives_the_finger_that_has_the_motor(tmp_path):
    (tmp_path / "r.xml").write_text(GRIPPER)
    init(tmp_path / "r.xml", tmp_path, None)
    model, _ = loaded(tmp_path / "scene.toml")
    assert [joint.name for joint in model.joints] == ["wrist", "left", "loose", "right"]
    assert (model.visible, model.joints[1].effort, model.pose.tolist()) == (2, 35, [0.5, 0.02, 0.25, -0.02])
    program = {}
    exec((tmp_path / "controller.py").read_text().partition("with rtsim")[0], program)
    assert program["GAINS"]["wrist"] == (123.4, 5.67) and model.spec.safe_kp["wrist"] == 123.4


def test_init_keeps_odd_names_as_text_and_unpowered_joints_passive(tmp_path):
    name = "a\"'{é}\\😀"
    quoted = name.replace('"', "&quot;")
    body = f'<body><joint name="free" type="slide"/><joint name="{quoted}"/><geom size="0.1"/></body>'
    text = f'<mujoco><worldbody>{body}</worldbody><actuator><motor joint="{quoted}"/></actuator></mujoco>'
    (tmp_path / "r.xml").write_text(text, "utf-8")
    init(tmp_path / "r.xml", tmp_path, None)
    model, said = loaded(tmp_path / "scene.toml")
    assert ([joint.name for joint in model.joints], model.visible, said) == ([name, "free"], 1, "")
    assert model.by_joint("hold_kp")[1] == 0
    program = {}
    exec((tmp_path / "controller.py").read_text("utf-8").partition("with rtsim")[0], program)
    assert list(program["GAINS"]) == [name]


@pytest.mark.parametrize("existing", ["scene.toml", "controller.py"])
def test_init_never_overwrites(tmp_path, existing):
    (tmp_path / "r.urdf").write_text(rotor())
    (tmp_path / existing).write_text("mine")
    with pytest.raises(UsageError, match="exists"):
        init(tmp_path / "r.urdf", tmp_path, None)
    assert {path.name for path in tmp_path.iterdir()} == {"r.urdf", existing}
    assert (tmp_path / existing).read_text() == "mine"


def test_two_robots_are_driven_each_at_its_own_endpoint(rtsim):
    other = f"ipc://{rtsim.folder}/other"
    robots = [{"name": "a", "urdf": "robot.urdf"}, {"name": "b", "urdf": "robot.urdf", "endpoint": other}]
    write_scene(rtsim.folder, rotor(inertia=1), robot=robots)
    code = f"""
import rtsim, threading
def drive(endpoint, torque):
    with rtsim.connect(endpoint) as robot:
        for sensors in robot:
            robot.send(tau=torque)
threading.Thread(target=drive, args=({other!r}, -4.0)).start()
drive(None, 2.0)
"""
    result = rtsim(
        "run", "scene.toml", "--lockstep", "--duration", "0.2", "--report", "report.json", *python(code)
    )
    assert result.returncode == 0, result.stderr
    models = rtsim.report()["models"]
    assert [*models["a"]["q"], *models["b"]["q"]] == pytest.approx([0.04, -0.08], rel=0.01)
