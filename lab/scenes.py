"""Scenes and URDFs for tests and benchmarks, written to files as a user would."""

import json
import math
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pytest

import rtsim

G = 9.81
DT = 0.001
RIGID = ["one-step", "exact-search", "gauss-seidel"]
SOFT = ["linearized-penalty", "spring-damper"]
MODELS = RIGID + SOFT
each_rigid_model = pytest.mark.parametrize("contact", RIGID)
each_model = pytest.mark.parametrize("contact", MODELS)
BRICK = {"name": "it", "box": [0.2, 0.2, 0.05], "mass": 1.0, "position": [0, 0, 0.025]}
BALL = {"name": "it", "sphere": 0.05, "mass": 1.0, "position": [0, 0, 0.05]}


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple | np.ndarray):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(str(value) if isinstance(value, Path) else value)


def write_scene(folder, urdf=None, **keys):
    if urdf:
        (folder / "robot.urdf").write_text(urdf)
    path = folder / "scene.toml"
    path.write_text("".join(f"{key} = {toml(value)}\n" for key, value in keys.items()))
    return path


def simulate(urdf=None, **keys):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", rtsim.ModelWarning)
        return rtsim.Simulation.from_file(write_scene(Path(folder), urdf, **keys))


def with_object(item, ground=None, **keys):
    sim = simulate(object=[item], ground={} if ground is None else ground, **keys)
    return sim, sim[item["name"]]


def with_robot(urdf, robot=None, **keys):
    sim = simulate(urdf, robot=[{"name": "it", "urdf": "robot.urdf", **(robot or {})}], **keys)
    return sim, sim["it"]


def with_g1(unitree, file="g1_29dof_rev_1_0.urdf", robot=None, **keys):
    g1 = {"urdf": unitree / "g1" / file, "base": "floating", "position": [0, 0, 0.793], "meshes": "ignore"}
    return with_robot(None, {**g1, "armature": 0.01, **(robot or {})}, **keys)


def slope(degrees, heading=0.0):
    """The gravity that a tilted floor feels."""
    tilt, heading = math.radians(degrees), math.radians(heading)
    return [
        G * math.sin(tilt) * math.cos(heading),
        G * math.sin(tilt) * math.sin(heading),
        -G * math.cos(tilt),
    ]


def words(values):
    return " ".join(repr(float(value)) for value in values)


def link(name, mass=1.0, moments=(0.01, 0.01, 0.01), center=(0, 0, 0), rpy=(0, 0, 0), shapes=""):
    xx, yy, zz = moments
    return f"""<link name="{name}"><inertial><origin xyz="{words(center)}" rpy="{words(rpy)}"/>
      <mass value="{mass}"/><inertia ixx="{xx}" iyy="{yy}" izz="{zz}" ixy="0" ixz="0" iyz="0"/>
      </inertial>{shapes}</link>\n"""


def shape(geometry, xyz=(0, 0, 0), rpy=(0, 0, 0)):
    origin = f'<origin xyz="{words(xyz)}" rpy="{words(rpy)}"/>'
    return f"<collision>{origin}<geometry>{geometry}</geometry></collision>"


def joint(name, parent, child, kind="continuous", axis=(0, 0, 1), xyz=(0, 0, 0), rpy=(0, 0, 0), extra=""):
    return f"""<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>
      <origin xyz="{words(xyz)}" rpy="{words(rpy)}"/><axis xyz="{words(axis)}"/>{extra}</joint>\n"""


def limit(lower=-100, upper=100, effort=1e6, velocity=0):
    return f'<limit lower="{lower}" upper="{upper}" effort="{effort}" velocity="{velocity}"/>'


def robot_of(*parts):
    return f'<robot name="test">\n{"".join(parts)}</robot>\n'


def rotor(inertia=0.01, kind="continuous", extra=""):
    """One joint about the vertical."""
    wheel = link("wheel", 1.0, (inertia, inertia, inertia))
    return robot_of(link("base"), wheel, joint("j", "base", "wheel", kind, extra=extra))


def random_tree(rng, count, shapes=False, kinds=("revolute", "continuous", "prismatic", "fixed"), extra=None):
    parts = []
    for i in range(count):
        sides = rng.uniform(0.05, 0.3, 3)
        mass, squares = rng.uniform(0.2, 4), sides**2
        geometry = [
            f'<box size="{words(sides)}"/>',
            f'<sphere radius="{sides[0] / 2}"/>',
            f'<cylinder radius="{sides[0] / 2}" length="{sides[1]}"/>',
        ][rng.integers(3)]
        center, rpy = rng.normal(0, 0.04, 3), rng.uniform(-3, 3, 3)
        collision = shape(geometry, center, rpy) if shapes else ""
        parts.append(link(f"l{i}", mass, mass * (squares.sum() - squares) / 12, center, rpy, collision))
        if i:
            axis, kind = rng.normal(size=3), kinds[rng.integers(len(kinds))] if i > 1 else kinds[0]
            place = axis / np.linalg.norm(axis), rng.normal(0, 0.12, 3), rng.uniform(-3, 3, 3)
            parts.append(joint(f"j{i}", f"l{rng.integers(i)}", f"l{i}", kind, *place, extra=extra or limit()))
    return robot_of(*parts)


def random_orientation(rng):
    quaternion = rng.normal(size=4)
    return quaternion / np.linalg.norm(quaternion)


def problem_of(sim):
    return sim._engine.world["problem"]


def contacts_of(sim):
    """The records of the last tick's manifolds and points. Impulses are in their manifold's frame."""
    arrays, world = sim._engine.arrays, sim._engine.world
    row, collider = (world["tick"] - 1) % 2, world["collider"]
    return arrays["manifold_store"][row, : collider["manifold_count"]], arrays["point_store"][
        row, : collider["point_count"]
    ]


def assert_legal(sim, mu):
    impulses = contacts_of(sim)[1]["impulse"]
    assert (impulses[:, 2] >= 0).all(), f"the floor pulls at {sim.time}"
    friction = np.hypot(impulses[:, 0], impulses[:, 1])
    assert (friction <= mu * impulses[:, 2] * (1 + 1e-9) + 1e-15).all(), f"outside the cone at {sim.time}"
