"""What holds for every kind of fault, and so for one that is added."""

import importlib
import pkgutil
from typing import get_args

import msgspec
import numpy as np
import pytest
from scenes import BRICK, write_scene

from rtsim.base.place import Place
from rtsim.scene import faults
from rtsim.scene.builtin import find_scene
from rtsim.scene.faults.base import Fault
from rtsim.scene.faults.effects import Outage, PhysicalEffect
from rtsim.scene.faults.kinds import KINDS, FaultSpec, check_fault, examples
from rtsim.scene.faults.network import NetworkFault
from rtsim.scene.faults.physical import PhysicalFault
from rtsim.scene.loading import load_scene
from rtsim.scene.schedule import Schedule
from rtsim.sim.simulation import Simulation


def descendants(base):
    return {each for child in base.__subclasses__() for each in (child, *descendants(child))}


def example_in(scene, kind):
    """As its check leaves it, or None if it has none for this scene."""
    if (keys := KINDS[kind].example(scene.fault_targets)) is None:
        return None
    fault = msgspec.convert({"kind": kind, **keys}, FaultSpec)
    check_fault(Place(scene.path), fault, scene.fault_targets)
    return fault


def effect_of(fault):
    return fault.effect(Schedule(fault, 0.001, 0, 0))


@pytest.fixture(scope="module")
def humanoid():
    return load_scene(find_scene("humanoid"))


def test_every_kind_is_in_the_list():
    for module in pkgutil.walk_packages(faults.__path__, f"{faults.__name__}."):
        importlib.import_module(module.name)
    # msgspec tags a class that was given no tag with its name.
    kinds = {
        each
        for each in descendants(Fault)
        if each.__struct_config__.tag != each.__name__ or not each.__subclasses__()
    }
    assert kinds == set(get_args(FaultSpec)) == set(KINDS.values())


@pytest.mark.parametrize("kind", KINDS)
def test_its_effect_is_one_that_its_family_carries_out(humanoid, kind):
    fault = example_in(humanoid, kind)
    assert type(fault) is KINDS[kind] and isinstance(fault, NetworkFault | PhysicalFault)
    assert isinstance(effect_of(fault), Outage if isinstance(fault, NetworkFault) else PhysicalEffect)


def test_no_kind_acts_as_another(humanoid):
    assert len({repr(effect_of(example_in(humanoid, kind))) for kind in KINDS}) == len(KINDS)


@pytest.mark.parametrize("name", ["arm", "bounce", "cart", "grasp", "pull", "quadruped"])
def test_each_example_passes_its_own_check(name):
    scene = load_scene(find_scene(name))
    assert [kind for kind in KINDS if example_in(scene, kind)]


def test_an_example_is_offered_only_where_it_can_act(tmp_path):
    scene = load_scene(write_scene(tmp_path, object=[BRICK]))  # no robot, and no ground
    assert {kind for kind in KINDS if example_in(scene, kind)} >= {"push", "payload", "friction"}
    assert examples(load_scene(write_scene(tmp_path)).fault_targets) == {}


@pytest.mark.parametrize("kind", [name for name, kind in KINDS.items() if issubclass(kind, PhysicalFault)])
def test_its_example_changes_what_the_robot_does_or_senses(humanoid, kind):
    def sensed(**keys):
        sim = Simulation(humanoid)
        robot = sim["humanoid"]
        if keys:
            sim.start_fault(**keys)
        robot.velocity = [0.5, 0.0, 0.0]  # so that the floor's friction matters
        robot.command(q=robot.q + 0.05, kp=500.0, kd=10.0)
        seen = []
        for _ in range(500):
            sim.step()
            seen.append([*robot.position, *np.concatenate(robot.encoders())])
        return np.array(seen)

    keys = KINDS[kind].example(humanoid.fault_targets) | {"mean_interval": None}  # at once
    assert np.abs(sensed(kind=kind, **keys) - sensed()).max() > 1e-3
