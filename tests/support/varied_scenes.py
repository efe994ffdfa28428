"""Run scenes that fill the engine's arrays, and fail unless they run every stage and entry point.

tests/kernels/test_bounds.py runs this with Numba's bounds checks on.
"""

import ast
import tempfile
import warnings
from pathlib import Path
from typing import get_args

import numba
import numpy as np
import pytest
import trimesh
from scenes import (
    BRICK,
    SOFT,
    joint,
    limit,
    link,
    random_orientation,
    random_tree,
    robot_of,
    simulate,
    with_robot,
    write_scene,
)
from stock_scenes import built_in

import rtsim
from rtsim import kernels
from rtsim.interaction.packets import Grab, Move, Probe, Release
from rtsim.scene.faults.kinds import KINDS, examples
from rtsim.scene.faults.physical import PhysicalFault
from rtsim.scene.loading import load_scene
from rtsim.scene.schema import ContactModel
from rtsim.server.channel.physical import PhysicalActions
from rtsim.server.simulated import SimulatedBackend
from rtsim.sim import engine
from rtsim.sim.layout.devices import MEASURES

ROUGH = {"friction": 0.7, "kinetic_friction": 0.5, "restitution": 0.4}
ROUGH |= {"twisting_friction": 0.01, "rolling_friction": 0.002}
SOLIDS = {"box": [0.1, 0.2, 0.3], "sphere": 0.1, "cylinder": [0.1, 0.2], "capsule": [0.05, 0.2]}
SPRINGS = {"spring-damper": {"stiffness": 1e3, "damping": 1.0}}  # soft enough for light, buried links


def stages():
    """The functions that take the engine's records and are no other kernel's callee."""
    folder = Path(kernels.__file__).parent
    return {
        ".".join([kernels.__name__, *path.relative_to(folder).with_suffix("").parts, node.name])
        for path in folder.rglob("*.py")
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.FunctionDef) and not node.decorator_list and node.args.args
        if ast.unparse(node.args.args[0]).endswith((": World", ": Array[World]", ": Problem"))
    }


def watch_stages():
    """Returns a set that gathers each entry point called, and each stage that its world points at."""
    ran, by_address = set(), {}
    entry_point, stage_address = engine.entry_point, engine.stage_address

    def name_of(function):
        return f"{function.__module__}.{function.__name__}"

    def watched_stage(function, *types):
        by_address[address := stage_address(function, *types)] = name_of(function)
        if function in MEASURES.values():  # asked for only by a sensor that runs it in every tick
            ran.add(name_of(function))
        return address

    def watched_entry(function, *types):
        compiled = entry_point(function, *types)

        def call(worlds, number, *rest):
            ran.add(name_of(function))
            if function.__name__ == "step" and number > 0:
                fields = (worlds[0][name] for name in worlds.dtype.names)
                ran.update(by_address.get(each) for each in fields if isinstance(each, np.integer))
                ran.add(by_address.get(worlds[0]["faults"]["stage"]))
            return compiled(worlds, number, *rest)

        return call

    engine.entry_point, engine.stage_address = watched_entry, watched_stage
    return ran


def pile(rng):
    return [
        {
            "name": f"{kind}{i}",
            kind: size,
            "position": [0.1 * i, 0, 0.3 + 0.35 * i],
            "orientation": random_orientation(rng),
        }
        for i, (kind, size) in enumerate(SOLIDS.items())
    ]


def solids(rng, **keys):
    simulate(**keys).step(10)
    simulate(object=pile(rng), ground=ROUGH, **keys).step(1500)


def terrain(rng, **keys):
    """The solids land in its middle, on its edges and at its corners, and some slide off."""
    field = {"name": "field", "terrain": {"size": [0.6, 0.4], "cell": 0.05, "roughness": 0.05, "seed": 0}}
    for place in ([0, 0, 0], [0.3, 0.2, 0], [-0.3, -0.2, 0]):
        simulate(object=[field | {"position": place}, *pile(rng)], **keys).step(800)


def trees(rng, **keys):
    for seed in range(12):
        # Buried, with every joint near both limits: each array is as full as it can be.
        joints = limit(-1e-4, 1e-4, 5) if seed % 2 else limit(-0.5, 0.5, 5)
        urdf = random_tree(rng, 2 + seed, shapes=True, extra=joints + '<dynamics friction="0.1"/>')
        robot = {"base": "floating" if seed % 3 else "fixed", "position": [0, 0, -2 if seed % 2 else 0.5]}
        robot |= {"armature": 0.01, "imu": [{"name": "imu", "link": "l1"}]}
        robot |= {"force_sensor": [{"name": "f", "link": f"l{seed + 1}"}], "self_collision": seed % 4 == 2}
        sim, model = with_robot(urdf, robot, ground=ROUGH, **keys)
        model.command(q=0.3, kp=20, kd=1)
        model.forward_dynamics(0.0)
        try:
            sim.step(20 if seed % 2 else 500)
        except rtsim.DivergenceError:
            # A soft floor pushes without end on a robot that is bolted down 2 m inside it.
            if not (seed % 2 and robot["base"] == "fixed" and keys["contact"] in SOFT):
                raise


def couplings(rng, **keys):
    """A parallelogram that a loop closes, geared to a wheel."""
    urdf = robot_of(
        *(link(name, center=(0, 0, -0.1)) for name in ("base", "left", "right", "coupler", "wheel")),
        joint("a", "base", "left", axis=(0, 1, 0)),
        joint("b", "left", "coupler", axis=(0, 1, 0), xyz=(0, 0, -0.3)),
        joint("c", "base", "right", axis=(0, 1, 0), xyz=(0.4, 0, 0)),
        joint("d", "base", "wheel", extra='<mimic joint="a" multiplier="2"/>'),
    )
    loop = {"links": ["coupler", "right"], "points": [[0.4, 0, 0], [0, 0, -0.3]]}
    sim, model = with_robot(urdf, {"loop": [loop]}, **keys)
    model.command(tau=1.0)
    sim.step(200)
    model.forward_dynamics(0.0)


def soles(rng, **keys):
    sim = simulate(**built_in("jump", **keys))  # soles of 64 vertices
    sim["humanoid"].velocity = [0.4, 0.2, 0]
    sim.step(2000)


def meshes(rng, **keys):
    """A pile and a ring fall into a bowl, and a probe follows them."""
    with tempfile.TemporaryDirectory() as folder:
        bowl, ring = Path(folder) / "bowl.stl", Path(folder) / "ring.stl"
        sphere = trimesh.creation.icosphere(2, 1.0)
        sphere.update_faces(sphere.triangles_center[:, 2] < 0)
        sphere.export(bowl)
        trimesh.creation.annulus(0.05, 0.1, 0.05).export(ring)
        bowl = {"name": "bowl", "mesh": bowl, "fixed": True, "position": [0, 0, 0.8]}
        ring = {"name": "ring", "mesh": ring, "position": [0.5, 0, 0.3]}
        backend = served(object=[ring, bowl, *pile(rng)], **keys)
    do = PhysicalActions(backend).apply
    do(Probe(position=(0.0, 0.5, 0.8), radius=0.05))
    for tick in range(800):
        do(Move(position=(0.0, 0.5, 0.8 - 0.002 * tick)))
        backend.sim.step()


def served(**keys):
    with tempfile.TemporaryDirectory() as folder:
        return SimulatedBackend(load_scene(write_scene(Path(folder), **keys)), lambda: None)


def hardware_flaws():
    """Real motors, delayed and noisy sensors, flexible links and a gantry, under every physical fault."""
    scene = built_in("humanoid-realistic")
    scene["robot"][0]["gantry"] = {}
    flaws = {"bandwidth": 50, "delay": 0.003, "orientation_noise": 0.01, "angular_velocity_noise": 0.1}
    scene["robot"][0]["odometry"] = [{"name": "odometry", "link": "pelvis", **flaws}]
    scene["robot"][0]["encoder"].append({"bandwidth": 100})
    backend = served(**scene)
    sim, robot = backend.sim, backend.sim["humanoid"]
    robot.command(q=robot.q, kp=1000, kd=30)
    for kind, keys in examples(backend.scene.fault_targets).items():
        if issubclass(KINDS[kind], PhysicalFault):
            sim.start_fault(kind, **keys)
            sim.step(100)
    sim.restore(sim.snapshot())
    sim.step(100)


def hands(rng):
    """Two springs drag a robot and a solid, while a probe sweeps through them, the terrain and the floor."""
    scene = built_in("rough")
    backend = served(**scene | {"object": scene["object"] + pile(rng)})
    do = PhysicalActions(backend).apply
    do(Grab(model="quadruped", link="RR_calf"))
    do(Probe(position=(0.0, 0.0, 1.5), radius=0.2, hand=1))
    do(Grab(model="box0", hand=2))
    for tick in range(1500):
        do(Move(position=(0.0, 0.0, 0.5)))
        do(Move(position=(0.1, 0.0, 1.5 - 0.001 * tick), hand=1))
        backend.sim.step()
    for hand in range(3):
        do(Release(hand=hand))
        backend.sim.step(10)


def sights(rng):
    """A tumbling robot scans, and casts rays at, every kind of shape."""
    with tempfile.TemporaryDirectory() as folder:
        trimesh.creation.annulus(0.3, 0.6, 0.1).export(ring := Path(folder) / "ring.stl")
        scene = built_in("rough")
        scene["object"] += [{"name": "ring", "mesh": ring, "fixed": True}, *pile(rng)]
        scene["object"].append({**scene["object"][0], "name": "slope", "orientation": [1, 0.02, 0, 0]})
        on_trunk = {"name": "it", "link": "trunk", "rate": 50, "range": 20}
        scene["robot"][0] |= {
            "height_scan": [{"size": [8, 8], "cell": 0.5, "height_noise": 0.01, **on_trunk}],
            "rays": [{"directions": rng.normal(size=(99, 3)), "delay": 0.002, **on_trunk}],
            "contact_sensor": [{"name": "belly", "link": "trunk"}],
            "torque_sensor": [{"noise": 0.1, "bandwidth": 100, "delay": 0.002}],
            "gauge": [{"name": "up", "link": "trunk", "quantity": "framezaxis"}],
            "angular_velocity": [3, 4, 5],
        }
        sim = simulate(**scene)
    sim.step(300)
    sim.cast_rays(rng.normal(size=(999, 3)), rng.normal(size=(999, 3)))
    sim["quadruped"].link("trunk")


def stray_index():
    """The checks are on, and an error inside a stage comes out of the step."""
    backend = served(object=[BRICK])
    PhysicalActions(backend).apply(Grab(model="it"))
    arrays = backend.sim._engine.arrays
    arrays["hands"]["body"] = len(arrays["bodies"])
    with pytest.raises(IndexError):
        backend.sim.step()


def main():
    assert numba.config.BOUNDSCHECK
    warnings.simplefilter("ignore", rtsim.ModelWarning)
    ran, rng = watch_stages(), np.random.default_rng(0)
    for contact in get_args(ContactModel):
        for scenes in (solids, terrain, trees, couplings, soles, meshes):
            print(contact, scenes.__name__, flush=True)
            scenes(rng, contact=contact, **SPRINGS)
    hardware_flaws()
    hands(rng)
    sights(rng)
    assert ran - {None} == stages(), f"not both found and run: {sorted((ran - {None}) ^ stages())}"
    stray_index()


if __name__ == "__main__":
    main()
