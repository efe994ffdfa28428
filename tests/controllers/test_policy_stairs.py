"""A policy that is served over the wire gets its scan of a staircase."""

import shlex
import subprocess
import sys

import mujoco
import numpy as np
from policy_helpers import save_linear_network
from scenes import joint, limit, link, robot_of, write_scene

RTSIM = [sys.executable, "-m", "rtsim"]
STEPS = [([0.6 + 0.3 * k, 0, 0.085 * (k + 1)], [0.3, 1.1, 0.17 * (k + 1)]) for k in range(6)]
# A head that runs along a rail over the stairs and turns, and an idle wheel for the third action.
GANTRY = robot_of(
    *map(link, ("rail", "carriage", "head", "wheel")),
    joint("run", "rail", "carriage", "prismatic", (1, 0, 0), extra=limit()),
    joint("turn", "carriage", "head"),
    joint("idle", "rail", "wheel"),
)
TERMS = """
def route(now):
    with open("log.txt", "a") as log:
        print(*now.packet.q[:2], now.actions[2], *now.packet.sensors["scan"], file=log)
    return now.time, 0.5 * now.time
"""


def mujocos_scans(poses):
    """Indexed by pose, x and y."""
    spec = mujoco.MjSpec()
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    for center, size in STEPS:
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, pos=center, size=np.divide(size, 2))
    data = mujoco.MjData(model := spec.compile())
    mujoco.mj_forward(model, data)

    def height(point):
        return mujoco.mj_ray(model, data, [point.real, point.imag, 1.2], [0, 0, -1], None, 1, -1, None)

    grid = np.linspace(-0.8, 0.8, 17)[:, None] + 1j * np.linspace(-0.5, 0.5, 11)
    return np.array([np.vectorize(height)(run + grid * np.exp(1j * turn)) for run, turn in poses])


def test_the_network_gets_the_heights_that_mujocos_rays_find(tmp_path):
    weights = np.zeros((2 + 187, 3))
    weights[:2, :2], weights[2:, 2] = np.eye(2), np.random.default_rng(0).uniform(-1, 1, 187)
    save_linear_network(tmp_path / "policy.onnx", weights)
    (tmp_path / "terms.py").write_text(TERMS)
    scan = {"term": "height_scan", "offset": 0.5, "clip": [-0.2, 1], "grid": [17, 11], "fastest": "y"}
    config = {"onnx": "policy.onnx", "joints": ["run", "turn", "idle"], "kp": [900, 9, 0], "kd": [90, 1, 0]}
    config["observation"] = [{"term": "function", "file": "terms.py", "name": "route"}, scan]
    write_scene(tmp_path, **config).rename(tmp_path / "policy.toml")
    robot = {"name": "it", "urdf": "robot.urdf", "position": [0, 0, 1.2], "joints": config["joints"]}
    robot["height_scan"] = [{"name": "scan", "link": "head", "size": [1.6, 1.0], "cell": 0.1}]
    stairs = [
        {"name": f"s{k}", "box": size, "position": at, "fixed": True} for k, (at, size) in enumerate(STEPS)
    ]
    write_scene(tmp_path, GANTRY, robot=[robot], object=stairs, ground={})
    controller = shlex.join([*RTSIM, "control", "policy", "--config", "policy.toml"])
    command = [*RTSIM, "run", "scene.toml", "--lockstep", "--duration=1.5", "--endpoint=ipc://robot"]
    done = subprocess.run(
        [*command, "--controller", controller], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr

    log = np.loadtxt(tmp_path / "log.txt")[1:]  # the first call is the trial
    expected = mujocos_scans(log[:, :2])
    assert len(np.unique(expected.round(3))) == len(STEPS) + 1
    assert np.abs(log[:, 3:].reshape(-1, 11, 17).transpose(0, 2, 1) - expected).max() < 1e-3
    # The third action is a weighted sum of the network's own input, and is logged one inference later.
    sums = (expected - 0.5).clip(-0.2, 1).reshape(len(log), -1) @ weights[2:, 2]
    assert np.abs(log[1:, 2] - sums[:-1]).max() < 1e-3
