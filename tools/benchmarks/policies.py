"""Published walking policies through `rtsim control policy` in lockstep, beside a plain loop in MuJoCo.

FOLDER holds your own clones of google-deepmind/mujoco_playground, unitreerobotics/unitree_rl_lab and
unitreerobotics/unitree_mujoco, under those last names. Both simulators get one scene, without its meshes.
"""

import argparse
import math
import shlex
import subprocess
import tempfile
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import onnxruntime
import scenes
import yaml
from measuring import RTSIM, print_table

from rtsim.base.arrays import Array
from rtsim.recording import read

DURATION, PERIOD, CHORD = 20.0, 0.02, 2.0
Table = dict[str, Any]
Step = Callable[[mujoco.MjData, int], None]  # sets the controls before the step of this number

APOLLO_GAIT = """\
import numpy as np

def gait(now):
    speed, cycles = np.linalg.norm(now.velocity), now.memory.get("cycles", 0.0)
    now.memory["cycles"] = cycles + 0.02 * (1.25 + min(speed, 1.5) / 3)
    angles = 2 * np.pi * (cycles + np.array([0.0, 0.5])) if speed >= 0.01 else np.full(2, np.pi)
    return np.cos(angles), np.sin(angles)
"""


def without_meshes(path: Path, folder: Path) -> mujoco.MjModel:
    """Write the scene as world.xml. No foot is a mesh, and Playground's meshes are in another repository."""
    spec = mujoco.MjSpec.from_file(str(path))
    for geom in [geom for geom in spec.geoms if geom.type == mujoco.mjtGeom.mjGEOM_MESH]:
        if not geom.parent.explicitinertial and (geom.density if math.isnan(geom.mass) else geom.mass):
            raise SystemExit(f"{path}: the mass of {geom.parent.name} depends on a mesh")
        spec.delete(geom)
    for mesh in list(spec.meshes):
        spec.delete(mesh)
    (folder / "world.xml").write_text(spec.to_xml())
    return mujoco.MjModel.from_xml_path(str(folder / "world.xml"))


def joint_names(model: mujoco.MjModel) -> list[str]:
    """In the order of the actuators, which both peers take to be that of the joints."""
    assert model.actuator_trnid[:, 0].tolist() == list(range(1, model.njnt))
    return [model.joint(joint).name for joint in range(1, model.njnt)]


def open_network(path: Path) -> Callable[[Array], Array]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(str(path), options)
    return lambda observation: session.run(None, {"obs": np.float32([observation])})[0][0]


def sense(model: mujoco.MjModel, data: mujoco.MjData, site: str) -> tuple[Array, Array, Array]:
    """The linear and angular velocity, and the way down, in a site's frame."""
    mujoco.mj_forward(model, data)
    twist = np.zeros(6)
    mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_SITE, model.site(site).id, twist, True)
    return twist[3:], twist[:3], -data.site(site).xmat[6:]


@dataclass
class Walker:
    """One policy on one robot, as each simulator needs it."""

    model: mujoco.MjModel
    start: Array  # qpos
    site: str  # where the policy's IMU is
    peer: Step
    config: Table
    scene: Table


@dataclass(frozen=True)
class Playground:
    """The settings of one of the scripts in Playground's experimental/sim2sim."""

    robot: str
    policy: str
    keyframe: str = "home"
    site: str = "imu"
    action_scale: float = 0.5
    has_phase: bool = True
    unseen: int = 0  # the first joints, whose readings the script sets to zero

    def __call__(self, clones: Path, folder: Path, speed: float) -> Walker:
        root = clones / "mujoco_playground" / "mujoco_playground"
        xmls = root / "_src" / "locomotion" / self.robot / "xmls"
        model = without_meshes(xmls / "scene_mjx_feetonly_flat_terrain.xml", folder)
        onnx = root / "experimental" / "sim2sim" / "onnx" / f"{self.policy}_policy.onnx"
        start = model.key(self.keyframe).qpos
        config = {
            "onnx": onnx,
            "joints": joint_names(model),
            "rest": start[7:].tolist(),
            "kp": model.actuator_gainprm[:, 0].tolist(),
            "kd": np.abs(model.actuator_biasprm[:, 2]).tolist(),
            "action_scale": self.action_scale,
            "clip_targets": "range",
            "observation": self.terms(model.nu, folder),
        }
        peer = self.peer(model, open_network(onnx), speed)
        return Walker(model, start, self.site, peer, config, {"keyframe": self.keyframe})

    def terms(self, joints: int, folder: Path) -> list[Table]:
        seen = {"scale": [0] * self.unseen + [1] * (joints - self.unseen)} if self.unseen else {}
        base = [{"term": "base_velocity", "sensor": "policy_odometry"}]
        base += [{"term": term, "sensor": "policy_imu"} for term in ("gyro", "gravity")]
        body = [{"term": "q", **seen}, {"term": "dq", **seen}, {"term": "actions"}]
        if not self.has_phase:
            return [*base, *body, {"term": "velocity"}]
        phase = {"term": "phase", "period": 1 / 1.5, "legs": [0, 0.5], "layout": "cos-sin"}
        if self.robot == "t1":
            phase["standing"] = [-1, -1, 0, 0]
        if self.robot == "apollo":
            (folder / "terms.py").write_text(APOLLO_GAIT)
            phase = {"term": "function", "file": "terms.py", "name": "gait"}
        return [*base, {"term": "velocity"}, *body, phase]

    def peer(self, model: mujoco.MjModel, network: Callable[[Array], Array], speed: float) -> Step:
        rest, actions = model.key(self.keyframe).qpos[7:], np.zeros(model.nu)
        frequency = 1.25 + min(speed, 1.5) / 3 if self.robot == "apollo" else 1.5
        seen = np.arange(model.nu) >= self.unseen

        def step(data: mujoco.MjData, number: int) -> None:
            if number % round(PERIOD / model.opt.timestep):
                return
            base, wanted = sense(model, data, self.site), [speed, 0, 0]
            body = seen * (data.qpos[7:] - rest), seen * data.qvel[6:], actions
            angles = math.tau * frequency * data.time + np.array([0, math.pi])
            tail = (wanted, *body, np.cos(angles), np.sin(angles)) if self.has_phase else (*body, wanted)
            actions[:] = network(np.concatenate([*base, *tail]))
            data.ctrl = rest + self.action_scale * actions

        return step


def unitree_rl_lab(clones: Path, folder: Path, speed: float) -> Walker:
    model = without_meshes(clones / "unitree_mujoco/unitree_robots/g1/scene_29dof.xml", folder)
    policy = next((clones / "unitree_rl_lab").glob("deploy/robots/g1*/config/policy/velocity/v0"))
    onnx, deploy = policy / "exported/policy.onnx", policy / "params/deploy.yaml"
    # The peer reads the file for itself, so that a mistake in rtsim's reading of it would show.
    file = yaml.load(deploy.read_text(), yaml.BaseLoader)
    order = np.array(file["joint_ids_map"], int)
    kp, kd, rest = (np.array(file[key], float) for key in ("stiffness", "damping", "default_joint_pos"))
    start = model.qpos0.copy()
    start[7 + order] = rest
    network, actions, targets = open_network(onnx), np.zeros(model.nu), np.zeros(model.nu)
    frames: deque[tuple[Array, ...]] = deque(maxlen=5)

    def step(data: mujoco.MjData, number: int) -> None:
        q, dq = data.qpos[7:], data.qvel[6:]
        if number % round(PERIOD / model.opt.timestep) == 0:
            _, gyro, down = sense(model, data, "imu")
            frame = 0.2 * gyro, down, [speed, 0, 0], q[order] - rest, 0.05 * dq[order], actions.copy()
            frames.extend([frame] * (1 if frames else 5))
            actions[:] = network(np.concatenate([np.ravel(term) for term in zip(*frames, strict=True)]))
            targets[order] = rest + 0.25 * actions
        data.ctrl = kp * (targets - q) - kd * dq

    names = joint_names(model)
    terms = {name: {"sensor": "policy_imu"} for name in ("base_ang_vel", "projected_gravity")}
    config = {"onnx": onnx, "deploy": {"file": deploy, "motors": names, "terms": terms}}
    pose = dict(zip(names, start[7:].tolist(), strict=True))
    return Walker(model, start, "imu", step, config, {"robot": {"pose": pose}})


WALKERS: dict[str, Callable[[Path, Path, float], Walker]] = {
    "go1": Playground("go1", "go1", has_phase=False),
    "g1": Playground("g1", "g1", "knees_bent", "imu_in_pelvis"),
    "t1": Playground("t1", "t1", action_scale=1.0, unseen=2),
    "berkeley": Playground("berkeley_humanoid", "bh"),
    "apollo": Playground("apollo", "apollo", "knees_bent"),
    "g1-rl-lab": unitree_rl_lab,
}


def pace(times: Array, positions: Array) -> float:
    """The mean speed along a path of chords, which follows a drift of the heading but not the gait's sway."""
    marks = np.arange(0, DURATION + CHORD / 2, CHORD)
    x, y = (np.interp(marks, times, positions[:, axis]) for axis in range(2))
    return np.hypot(np.diff(x), np.diff(y)).sum() / DURATION


def in_mujoco(walker: Walker) -> tuple[float, bool]:
    """The speed, and whether the robot stayed up."""
    model, data = walker.model, mujoco.MjData(walker.model)
    data.qpos, rows = walker.start, []
    for number in range(round(DURATION / model.opt.timestep)):
        walker.peer(data, number)
        mujoco.mj_step(model, data)
        rows.append([data.time, *data.qpos[:3]])
    path = np.array(rows)
    return pace(path[:, 0], path[:, 1:]), path[:, 3].min() > walker.start[2] / 2


def in_rtsim(walker: Walker, folder: Path, speed: float) -> tuple[float, bool]:
    """The speed, and whether the run passed."""
    model, site = walker.model, walker.model.site(walker.site)
    place = {"link": model.body(site.bodyid[0]).name, "position": site.pos.tolist()}
    place["orientation"] = site.quat.tolist()
    robot = {"name": model.body(model.jnt_bodyid[0]).name, **walker.scene.get("robot", {})}
    robot |= {"imu": [{"name": "policy_imu", **place}], "odometry": [{"name": "policy_odometry", **place}]}
    scenes.write_scene(folder, velocity=[speed, 0, 0], **walker.config).rename(folder / "policy.toml")
    scenes.write_scene(folder, world="world.xml", **walker.scene | {"robot": [robot]})
    controller = shlex.join([*RTSIM, "control", "policy", "--config", "policy.toml"])
    command = [*RTSIM, "run", "scene.toml", "--lockstep", f"--duration={DURATION}", "--report=report.json"]
    command += ["--record=run.mcap", "--endpoint=ipc://robot", "--controller", controller]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise SystemExit(done.stdout + done.stderr)
    state = read(folder / "run.mcap").state[robot["name"]]
    return pace(state["time"], state["position"]), done.returncode == 0


def compare(name: str, clones: Path, folder: Path, speed: float) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    walker = WALKERS[name](clones, folder, speed)
    (ours, passed), (theirs, stood) = in_rtsim(walker, folder, speed), in_mujoco(walker)
    return [
        name,
        f"{ours:.3f}" + ("" if passed else ", FAILED"),
        f"{theirs:.3f}" + ("" if stood else ", fell"),
        f"{100 * (ours / theirs - 1):+.1f}%",
    ]


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="the folder of the three clones")
    parser.add_argument("--only", choices=WALKERS, action="append", help="just this policy; repeatable")
    parser.add_argument("--speed", type=float, default=0.5, help="the wanted speed, in m/s")
    parser.add_argument(
        "--keep", type=Path, help="leave each policy's scene, config and results in this folder"
    )
    options = parser.parse_args()
    if not options.folder.is_dir() or options.speed < 0.1:
        parser.error("FOLDER must be a folder, and the speed at least 0.1")
    with tempfile.TemporaryDirectory() as temporary:
        rows = [
            compare(name, options.folder.absolute(), (options.keep or Path(temporary)) / name, options.speed)
            for name in options.only or WALKERS
        ]
    print_table(["Policy", "rtsim, m/s", "MuJoCo, m/s", "Difference"], rows)
