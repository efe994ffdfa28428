"""From --set to runs, and what decides whether results are kept."""

import math
import signal
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import joint, link, robot_of, write_scene
from sweep_support import Project

from rtsim.base import embedded
from rtsim.base.errors import UsageError
from rtsim.run.controller import parse_command
from rtsim.scene.builtin import find_scene
from rtsim.scene.description import limits_of
from rtsim.scene.loading import load_scene
from rtsim.workflows.batch.arguments import arguments_of, filled
from rtsim.workflows.batch.axes import grid as all_combinations
from rtsim.workflows.batch.axes import parse_axes, sampled
from rtsim.workflows.batch.controller import ControllerFiles
from rtsim.workflows.batch.runner import Batch, BatchOptions
from rtsim.workflows.batch.variants import Variants
from rtsim.workflows.sweep.chart import Cell, charts

BIPED = Variants(find_scene("biped"))


def grid(*sets, variants=BIPED):
    runs = all_combinations(parse_axes(sets, variants))
    list(variants.load_telling(runs))
    return runs


def changed(*sets, variants=BIPED):
    """The one run's scene, as a worker reads it."""
    (run,) = grid(*sets, variants=variants)
    files = embedded.Files(variants.files.contents | {str(variants.path): variants.text(run)})
    with embedded.reading_from(files):
        return load_scene(variants.path)


@pytest.mark.parametrize(
    ("option", "values"),
    [
        ("ground.friction = .5, 1.,2e-1,1", [0.5, 1.0, 0.2, 1]),
        ("ground.friction=0.1..0.5:5,2", [0.1, 0.2, 0.3, 0.4, 0.5, 2]),
        ("gravity.x=0.3..-0.3:3", [0.3, 0.0, -0.3]),
        ("seed=0..9:4", [0, 3, 6, 9]),
        ("contact=one-step,'gauss-seidel'", ["one-step", "gauss-seidel"]),
        ('ground.material=1,"a,b",1..2', ["1", "a,b", "1..2"]),
        ("gravity=[0,0,-9.81], [.5, 0, -1,]", [[0, 0, -9.81], [0.5, 0, -1]]),
        ("robot.biped.self_collision=false", [False]),
        ("robot.biped.joints=[left_knee,right_knee],[]", [["left_knee", "right_knee"], []]),
        ("robot.biped.safe_kd={left_knee=1,right_knee=2},3", [{"left_knee": 1, "right_knee": 2}, 3]),
    ],
)
def test_values_are_read_as_people_type_them(option, values):
    assert repr([value for run in grid(option) for value in run.values()]) == repr(values)


def test_a_key_reaches_what_the_file_leaves_out():
    robot = ["link.command.delay=0.002", "imu.imu.gyro_noise=0.1", "velocity.y=1", "pose.left_hip_yaw=0.1"]
    fault = ["push.force.x=5", "push.duration=0.1", "1.kind=payload", "payload.mass=2"]
    others = ["gravity.0=1", "robot[0].position.z=2", "gauss-seidel.sweeps=7"]
    spec = changed(*others, *(f"robot.biped.{key}" for key in robot), *(f"fault.{key}" for key in fault)).spec
    (biped,), (push, payload) = spec.robots, spec.fault
    assert (spec.gravity, spec.gauss_seidel.sweeps) == ((1, 0, -9.81), 7)
    assert (biped.position, biped.velocity) == ((0, 0, 2), (0, 1, 0))
    assert (biped.link.command.delay, biped.imu[0].gyro_noise) == (0.002, 0.1)
    assert (biped.pose["left_hip_yaw"], biped.pose["left_knee"]) == (0.1, 0.7)
    assert (push.force, push.duration, payload.mass) == ((5, 0, 0), 0.1, 2)


@pytest.mark.parametrize("name", ["biped", "renamed"])
def test_one_joint_s_value_leaves_the_others_as_they_were(name):
    joints = changed(f"robot.0.name={name}", "robot.0.armature.left_knee=0.5").models[0].joints
    assert {(each.name == "left_knee", each.armature) for each in joints} == {(True, 0.5), (False, 0.02)}


def test_one_part_of_a_limit_or_of_the_file_s_position_leaves_the_others_as_they_were(tmp_path):
    parts = ['<link name="world"/>', link("base"), joint("free", "world", "base", "floating", xyz=(1, 2, 3))]
    for name in ("a", "b", "caster"):
        parts += [link(f"{name}_wheel"), joint(name, "base", f"{name}_wheel")]
    robot = {"name": "it", "urdf": "robot.urdf", "joints": ["a", "b"], "hold_kp": 0, "hold_kd": 0}
    write_scene(tmp_path, robot_of(*parts), robot=[robot | {"limits": {"speed": 20.0}}])
    sets = ["robot.it.limits.speed.a=5", "robot.it.position.x=7"]
    (model,) = changed(*sets, variants=Variants(tmp_path / "scene.toml")).models
    assert list(limits_of(model).speed) == [5, 20, math.inf]
    assert list(model.mechanism.position) == [7, 2, 3]


def test_names_may_have_dots():
    scene = changed("robot.0.name=a.b", "robot.a.b.watchdog=0.5")
    assert (scene.spec.robots[0].name, scene.spec.robots[0].watchdog) == ("a.b", 0.5)


@pytest.mark.parametrize(
    ("sets", "message"),
    [
        (["ground.fricton=1"], "nearest is 'friction'"),
        (["robot.bipd.armature=1"], "nearest is 'biped'"),
        (["robot.biped.armature.left_nee=1"], "nearest is 'left_knee'"),
        (["fault.psh.magnitude=1"], "nearest is 'push'"),
        (["fault.0.magnitude=1"], "first set its kind"),
        (["gravity.w=1"], "no element 'w'"),
        (["dt.x=1"], "single value"),
        (["robot.biped.orientation.x=1"], "set the whole"),
        (["robot.biped.gantry.position.x=1"], "set the whole"),
        (["ground.friction=1,-1"], "with ground.friction=-1: .* >= 0"),
        (["ground.friction=1,nan"], "not a finite number"),
        (["ground.friction=1,,2"], "empty"),
        (["ground.friction"], "KEY=A,B,C"),
        (["gravity=0,0,-9.81"], "expected array"),
        (["gravity=[0,0"], "brackets"),
        (["gravity=" + "[" * 5000], "nested too deeply"),
        (["gravity.z=1", "gravity.2=2"], "undo --set gravity.z"),
        (["gravity.z=1", "gravity=[0,0,0]"], "undo --set gravity.z"),
        (["seed=0..1:3"], "whole numbers"),
        (["dt=0.001..0.002"], "needs --samples"),
        (["dt=0..1e999:3"], "finite"),
        (["dt=0.001..1:999999999999"], "from 2 to 100,000"),
        ([f"gravity.{part}=0..1:1000" for part in "xyz"], "1000 x 1000 x 1000 is past the limit"),
        (["ground.friction=1,0.5", "ground.kinetic_friction=0.2,0.8"], "cannot exceed"),
        (["seed=0..99:100", "ground.friction=1,-1,2"], "friction=-1"),
        (["seed=1,2.5,3", "ground.friction=0..1:100"], "seed=2.5"),
        (["seed=0..99:100", "robot.0.urdf=biped.urdf,nothing.urdf,biped.urdf"], "nothing.urdf"),
    ],
)
def test_a_mistake_is_named(sets, message):
    with pytest.raises(UsageError, match=message):
        grid(*sets)


WORDS = st.sampled_from(
    ["robot", "biped", "0", "1", "fault", "push", "kind", "force", "x", "armature", "link", "imu", "gravity"]
)
VALUES = st.sampled_from(
    ["1", "x", "[]", "[1,2]", "[[1]]", "{}", "{kind=1}", "{a=1979-05-27}", "0..1:2", "'"]
)


@given(st.lists(st.tuples(st.lists(WORDS, min_size=1, max_size=4), st.lists(VALUES, min_size=1)), max_size=3))
def test_any_key_gives_a_scene_or_a_refusal(sets):
    try:
        runs = grid("seed=1", *(f"{'.'.join(key)}={','.join(values[:2])}" for key, values in sets))
    except UsageError:
        return
    assert all(tomllib.loads(BIPED.text(run).decode()) == BIPED.tables(run) for run in runs)


def test_samples_are_seeded_and_fill_their_ranges():
    axes = parse_axes(["ground.friction=0.2..0.6", "seed=1..3", "contact=one-step,exact-search"], BIPED)
    runs = sampled(axes, 2000, seed=1)
    assert runs[:50] == sampled(axes, 50, seed=1) != sampled(axes, 50, seed=2)
    assert all(0.2 <= run["ground.friction"] <= 0.6 for run in runs)
    assert len({(run["seed"], run["contact"], run["ground.friction"] < 0.3) for run in runs}) == 12
    verdicts = {number: run["ground.friction"] > 0.4 for number, run in enumerate(runs)}
    assert sum(verdicts.values()) == pytest.approx(1000, abs=90)

    chart = next(charts(runs, verdicts, most=5))
    cells = [cell for _, row in chart.rows for cell in row]
    assert (chart.columns, len(chart.rows)) == (["1", "2", "3"], 10)
    assert chart.rows[0][0] == "0.2..0.24"
    assert Cell(*map(sum, zip(*cells, strict=True))) == (sum(verdicts.values()), 2000)
    assert cells[0].passed == 0 and cells[-1].passed == cells[-1].runs > 0


def test_the_map_of_a_large_grid_has_all_the_cells_that_fit():
    runs = all_combinations(parse_axes(["seed=0..20:21", "gravity.x=0..10:11"], BIPED))
    chart = next(charts(runs, {number: run["seed"] < 7 for number, run in enumerate(runs)}, most=10))
    assert chart.columns[-2:] == ["8", "9..10"]
    assert [(label, cells[0].text) for label, cells in chart.rows[6:8]] == [("6", "pass"), ("7", "FAIL")]


def test_a_script_given_as_the_program_gets_a_hint():
    with pytest.raises(UsageError, match=r"write --controller 'python walk\.py --fast'"):
        parse_command("walk.py --fast")


def test_a_controller_s_files_are_found(tmp_path, monkeypatch):
    files = {"app/main.py": "import json, near\nfrom pack import part", "app/near.py": "import main"}
    files |= {"app/pack/__init__.py": "", "app/pack/part.py": "from . import deep", "app/pack/deep.py": "("}
    files |= {"net/it.toml": 'onnx = "it.onnx"', "net/it.onnx": "", "data/a/b.bin": "b", "run": "#!/bin/sh"}
    for name, text in (files | {"app/unused.py": "", "data/.hidden": ""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "run").chmod(0o755)
    monkeypatch.chdir(tmp_path / "app")
    words = ["../run", "main.py", "--config=../net/it.toml", "x" * 5000]
    folder = ControllerFiles(words, "../run", [Path("../data")]).packed().unpack(tmp_path / "worker")
    copies = {str(each.relative_to(folder.parent)) for each in folder.parent.rglob("*") if each.is_file()}
    assert copies == files.keys()
    assert (folder / "../run").stat().st_mode & 0o100


def test_a_policy_with_a_function_of_the_users_may_change_unseen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("terms.py").touch()
    words = [sys.executable, "-m", "rtsim", "control", "policy", "--config", "policy.toml"]
    for term, is_known in (('term = "q"', True), ('term = "function", file = "terms.py"', False)):
        Path("policy.toml").write_text(f"observation = [{{ {term} }}]")
        assert ControllerFiles(words, sys.executable, []).is_known == is_known


def test_a_link_or_a_pattern_chooses_its_table_and_one_element_keeps_the_others():
    root, *others = BIPED.base.models[0].mechanism.links
    body = f"robot.biped.body.{root.name}"
    sets = ["robot.biped.body.*.mass_scale=2", f"{body}.mass_scale=3", f"{body}.center_of_mass.x=0.5"]
    (model,) = changed(*sets, "robot.biped.drive.left_*.kd_scale=0.5").models
    masses = [link.inertia.mass for link in model.mechanism.links]
    assert masses == [3 * root.inertia.mass, *(2 * link.inertia.mass for link in others)]
    assert model.mechanism.links[0].inertia.center.tolist() == [0.5, *root.inertia.center[1:]]
    assert all((joint.kd_scale == 0.5) == joint.name.startswith("left_") for joint in model.joints)
    with pytest.raises(UsageError, match="would undo"):
        grid(sets[1], sets[0])


def test_a_controllers_argument_fills_its_place_alone():
    runs = grid("controller.n=1..2:2", "controller.w='a {n}'")
    assert filled(["p", "--n={n}", "{w}", "{other}"], arguments_of(runs[1])) == [
        "p",
        "--n=2",
        "a {n}",
        "{other}",
    ]


def test_a_controller_gets_each_word_as_it_was_typed():
    words = ["0500", "1.10", "2024_01", "1e3", "inf", "1.0", "[1,2]", "0.5", "7", "true"]
    assert [arguments_of(run)["v"] for run in grid(f"controller.v={','.join(words)}")] == words


def test_an_argument_needs_a_place_and_the_file_that_it_names_is_the_controllers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    Project(tmp_path).write_sled()
    (tmp_path / "b.onnx").touch()
    command = f"{sys.executable} controller.py --weights={{w}}.onnx"
    with Batch("sweep", BatchOptions("scene.toml", command, 1.0, 60.0, None, None, [], None)) as batch:
        with pytest.raises(UsageError, match=r"write \{v\} in --controller"):
            batch.check([{"controller.v": 1}])
        batch.check([{"controller.w": "a"}, {"controller.w": "b"}])
        with pytest.raises(UsageError, match=r"b\.onnx"):
            batch.check_outputs(report=Path("b.onnx"))


@pytest.fixture
def kept(tmp_path, monkeypatch):
    """How many results a sweep finds. It leaves one behind, as an interrupted sweep does."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    Project(tmp_path).write_sled()

    def kept(arguments="", duration=1.0, values="1,2", end_reason="duration", resume=True):
        command = f"{sys.executable} controller.py {arguments}"
        with Batch(
            "sweep", BatchOptions("scene.toml", command, duration, 60, None, None, [], None, resume)
        ) as batch:
            batch.open_journal(parse_axes([f"seed={values}"], batch.variants))
            found, batch.trouble = len(batch.journal), "interrupted"
            batch.journal["0"] = {"state_hash": "1", "end_reason": end_reason}
        return found

    return kept


@pytest.mark.parametrize("name", ["scene.toml", "robot.urdf", "controller.py", "gains.py"])
def test_results_do_not_outlive_a_change_of_a_file(kept, name):
    assert (kept(), kept()) == (0, 1)
    Path(name).write_text(Path(name).read_text() + "\n")
    assert kept() == 0


def test_results_do_not_outlive_a_file_that_a_shell_s_command_names(kept):
    Path("inner.py").touch()
    command = "-c 'KP=3 python inner.py|cat >log'"
    for found in (0, 1):
        Path("log").write_text(str(found))
        assert kept(command) == found
    Path("inner.py").write_text("\n")
    assert kept(command) == 0


def test_results_of_a_program_that_may_have_changed_unseen_serve_only_when_asked(kept, tmp_path):
    assert [kept(), kept(resume=False)] == [0, 0]
    (earlier,) = tmp_path.glob("*.earlier")
    assert earlier.read_text().count("state_hash") == 1


def test_results_serve_only_the_same_command(kept):
    assert [kept(), kept("--fast"), kept(duration=2.0), kept(values="2,1"), kept()] == [0, 0, 0, 0, 1]


def test_a_controller_s_log_is_no_change_and_a_timeout_is_tried_again(kept):
    kept("log.txt")
    Path("log.txt").write_text("it ran")
    assert kept("log.txt") == 1
    assert (kept(end_reason="timeout"), kept()) == (0, 0)
