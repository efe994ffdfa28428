"""Unchanged programs on pylibfranka and franky, against the emulation."""

import json
import shlex
import subprocess
import sys

import numpy as np
import pinocchio
import pytest
from franka_support import OVER_THE_BLOCK, emulated, fault, new_host, program, wait_until, write_scene
from franka_support import apart as apart

from rtsim.hardware.franka.emulator import Emulator
from rtsim.scene.builtin import builtin_folder
from rtsim.scene.loading import load_scene
from rtsim.workflows.soak.episodes import disturbances

ARRIVES = """
[[check]]
name = "arrives"
signal = "fr3.q.joint4"
min = -2.27
max = -2.24
at = "end"
"""
LIFTED = """
[[check]]
name = "lifted"
signal = "block.position.z"
min = 0.06
at = "end"
"""


def rtsim(command, scene, client, name, *arguments, options=()):
    host, report = new_host(), scene.with_name("report.json")
    controller = shlex.join(program(client, name, host, *arguments))
    options = "--as", "franka", "--interface", host, "--controller", controller, "--report", report, *options
    done = subprocess.run(
        [sys.executable, "-m", "rtsim", command, scene, *options],
        capture_output=True,
        text=True,
        cwd=scene.parent,
    )
    assert report.exists(), done.stdout + done.stderr
    return json.loads(report.read_text()), done.stdout + done.stderr


def judged(franka):
    """The run has ended."""
    return [each.sentence for each in franka.loop.statistics.failures] + franka.failures


@pytest.mark.parametrize(("stiffness", "arrives"), [(600, True), (5, False)])
def test_pylibfranka_in_torque_control_passes_a_check_that_soft_gains_fail(tmp_path, stiffness, arrives):
    with emulated(write_scene(tmp_path, tables=ARRIVES)) as franka:
        franka.run("pylibfranka", "impedance.py", stiffness, 0.55)
    assert ["arrives" in sentence for sentence in judged(franka)] == ([] if arrives else [True])


@pytest.mark.parametrize(("force", "holds"), [(20, True), (1, False)])
def test_franky_lifts_a_block_only_if_friction_can_carry_it(tmp_path, force, holds):
    with emulated(write_scene(tmp_path, tables=LIFTED, pose=OVER_THE_BLOCK)) as franka:
        assert franka.run("franky", "pick.py", force) == "True True 0.04\n"
    assert franka.model.link("hand_tcp").position == pytest.approx([0.45, 0, 0.07], abs=1e-3)
    assert ["lifted" in sentence for sentence in judged(franka)] == ([] if holds else [True])
    if holds:
        assert abs(franka.model.link("left_finger").contact_force[1]) == pytest.approx(force, rel=0.02)


def test_pylibfranka_survives_the_default_outages_of_a_soak(tmp_path):
    outages = disturbances(load_scene(write_scene(tmp_path)), None, None, Emulator.watchdog)
    tables = [fault(o["kind"], start=0.05 * n, duration=o["duration"]) for n, o in enumerate(outages, 1)]
    with emulated(write_scene(tmp_path, tables="".join(tables))) as franka:
        franka.run("pylibfranka", "impedance.py", 600, 0.15)
    assert not franka.failures and franka.counts()["lost"] == 8


def test_a_killed_program_leaves_the_arm_standing_in_a_reflex():
    with emulated() as franka:
        with subprocess.Popen(program("pylibfranka", "impedance.py", franka.host, 600, 1e9)) as child:
            wait_until(lambda: franka.loop.tick > 100)
            child.kill()
        wait_until(lambda: franka.robot.mode == "safe")
    assert "communication_constraints_violation" in franka.failures[0]
    assert np.abs(franka.model.dq).max() < 0.02


@pytest.fixture(scope="module")
def stepped():
    with emulated() as franka:
        return json.loads(franka.run("pylibfranka", "step.py").splitlines()[-1]), franka


def test_pylibfranka_raises_its_own_reflex_error_after_a_step_in_torque_and_recovers(stepped):
    seen, franka = stepped
    assert seen["step"].startswith("ControlException")
    assert 'motion aborted by reflex! ["controller_torque_discontinuity"]' in seen["step"]
    assert seen["mode"] == "Reflex" and 'not possible in the current mode ("Reflex")' in seen["unrecovered"]
    assert seen["recovered"] == pytest.approx([0.9, 1.0])
    assert franka.failures[0].startswith("fr3 had the reflex controller_torque_discontinuity at")


def test_libfranka_gets_to_an_asynchronous_target_and_is_refused_a_wrong_setting(stepped):
    seen, _ = stepped
    assert seen["planned"][0] == "kTargetReached" and seen["planned"][1] < 1e-3
    assert "invalid argument" in seen["too_stiff"]


def test_libfrankas_model_is_the_scenes_with_the_load_and_the_tool_that_were_set(stepped):
    seen = {name: np.array(value) for name, value in stepped[0]["model"].items()}
    model = pinocchio.buildModelFromUrdf(str(builtin_folder() / "fr3.urdf"))
    flange = pinocchio.SE3(np.eye(3), np.array([0, 0, 0.107]))
    load = pinocchio.Inertia(0.5, np.array([0.01, 0.02, 0.03]), np.diag([0.001, 0.002, 0.003]))
    model.inertias[7] += flange.act(load)
    offset = pinocchio.SE3(np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]]), np.array([0.01, 0.02, 0.03]))
    tip = model.frames[model.getFrameId("hand_tcp")].placement * offset
    frame = model.addFrame(pinocchio.Frame("ee", 7, tip, pinocchio.FrameType.OP_FRAME))
    data, q = model.createData(), np.append(seen["q"], [0.04, 0.04])
    assert seen["mass"].reshape(7, 7) == pytest.approx(pinocchio.crba(model, data, q)[:7, :7], abs=1e-5)
    assert seen["gravity"] == pytest.approx(pinocchio.computeGeneralizedGravity(model, data, q)[:7], abs=1e-4)
    jacobian = pinocchio.computeFrameJacobian(model, data, q, frame, pinocchio.LOCAL_WORLD_ALIGNED)
    assert pytest.approx(jacobian[:, :7], abs=1e-6) == seen["jacobian"].reshape(7, 6).T
    pinocchio.framesForwardKinematics(model, data, q)
    assert pytest.approx(data.oMf[frame].homogeneous, abs=1e-6) == seen["pose"].reshape(4, 4).T


def test_margin_finds_how_late_a_command_of_pylibfranka_may_be(tmp_path):
    options = "--duration", "0.1", "--search", "delay=0.001", "--contact", "gauss-seidel", "--workers", "1"
    arguments = "pylibfranka", "impedance.py", 600, 1
    report, output = rtsim("margin", write_scene(tmp_path), *arguments, options=options)
    (delay,) = report["margins"]
    assert (delay["survives"], delay["fails"]) == (0, 0.001), output  # the robot drops a late command
    assert "communication_constraints_violation" in str(delay["run"]["failures"])
    assert "did not repeat" not in output
