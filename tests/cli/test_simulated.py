"""The commands from end to end, on the real simulator."""

import signal

import pytest
from cli_support import ANSWER, REAL, Command, python
from wire_support import PATIENCE, serving, wait_until

REPORT = ["--report", "report.json"]
PENDULUM = """<robot name="pendulum">
  <link name="base"/>
  <link name="arm"><inertial><origin xyz="0.2 0 0"/><mass value="1"/>
    <inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="hinge" type="continuous"><parent link="base"/><child link="arm"/><axis xyz="0 1 0"/></joint>
</robot>"""
ROBOT = '[[robot]]\nname = "{}"\nurdf = "pendulum.urdf"\n'


@pytest.fixture
def rtsim(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    (folder / "pendulum.urdf").write_text(PENDULUM)
    return Command(REAL, folder)


def test_the_demo_stays_up_and_repeats_bit_for_bit_in_lockstep(rtsim):
    del rtsim.environment["RTSIM_ENDPOINT"]  # it then picks a free port
    reports = []
    for _ in range(2):
        result = rtsim("demo", "--lockstep", "--duration", "1", *REPORT)
        assert result.returncode == 0, result.stdout + result.stderr
        assert ":7450," not in result.stderr
        reports.append(rtsim.report())
    (humanoid,) = reports[0]["models"].values()
    assert humanoid["position"][2] > 0.5
    assert reports[0]["ticks"] == 1000
    assert reports[0]["state_hash"] == reports[1]["state_hash"] is not None


def test_a_robot_is_driven_in_real_time(rtsim):
    (rtsim.folder / "scene.toml").write_text(ROBOT.format("arm") + "watchdog = 60.0\n")
    result = rtsim("run", "scene.toml", "--duration", "0.2", *python(ANSWER), *REPORT)
    assert (result.returncode, rtsim.report()["ticks"]) == (0, 200)
    assert rtsim.report()["wall_time"] >= 0.2
    assert rtsim.report()["models"]["arm"]["q"][0] > 0.1


def test_a_scene_with_no_robot_starts_at_once(rtsim):
    (rtsim.folder / "scene.toml").write_text('[[object]]\nname = "ball"\nsphere = 0.1\nmass = 1.0\n')
    assert rtsim("run", "scene.toml", "--lockstep", "--duration", "1", *REPORT).returncode == 0
    assert rtsim.report()["models"]["ball"]["position"][2] == pytest.approx(-9.81 / 2, abs=0.01)


def test_divergence_exits_1_with_a_report(rtsim):
    (rtsim.folder / "scene.toml").write_text(ROBOT.format("arm"))
    result = rtsim("run", "scene.toml", "--lockstep", *python(ANSWER.replace("0.1", "1e308")), *REPORT)
    assert (result.returncode, rtsim.report()["end_reason"]) == (1, "divergence")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "missing.toml"], "missing.toml"),
        (["run", "circle.toml", *REPORT], "circle.toml"),
        (["run", "two.toml"], "endpoint"),
        (["check", "bare.toml"], "bare.toml: robot[0].endpoint"),
        (["check", "missing.urdf"], "missing.urdf"),
        (["control", "nobody"], "hold"),
        (["control", "policy"], "--config"),
        (["control", "hold", "--config", "missing.toml"], "missing.toml"),
    ],
)
def test_what_cannot_start_exits_2(rtsim, arguments, message):
    (rtsim.folder / "two.toml").write_text(ROBOT.format("a") + ROBOT.format("b"))
    (rtsim.folder / "bare.toml").write_text(ROBOT.format("a") + 'endpoint = "localhost:5555"')
    (rtsim.folder / "circle.toml").symlink_to("circle.toml")
    result = rtsim(*arguments)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr


def test_control_exits_2_on_settings_that_prove_unusable(rtsim):
    (rtsim.folder / "hold.toml").write_text("pose = { nothing = 0.1 }")
    (rtsim.folder / "policy.toml").write_text(
        'onnx = "absent.onnx"\njoints = ["j"]\nobservation = [{ term = "q" }]\nkp = 1\nkd = 1'
    )
    with serving(endpoint=rtsim.endpoint, lockstep=True):
        for name, cause in (("policy", "absent.onnx"), ("hold", "no joint named nothing")):
            result = rtsim("control", name, "--config", f"{name}.toml")
            assert (result.returncode, cause in result.stderr) == (2, True), result.stderr


def test_control_holds_its_robot_against_others_and_says_bye_when_told_to_stop(rtsim):
    with serving(endpoint=rtsim.endpoint, lockstep=True) as run, rtsim.started("control", "hold") as process:
        wait_until(lambda: run.backend.steps > 10)
        second = rtsim("control", "hold")
        assert (second.returncode, "busy" in second.stderr) == (2, True)
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE) == 0
        assert run.join()["end_reason"] == "bye"
