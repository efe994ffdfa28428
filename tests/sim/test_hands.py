"""The spring and the probe against closed forms, with no sockets."""

import math
import warnings

import numpy as np
import pytest
from interaction_support import WALL, world_of
from scenes import (
    BRICK,
    DT,
    G,
    joint,
    link,
    random_orientation,
    random_tree,
    robot_of,
    shape,
    write_scene,
)
from scipy.spatial.transform import Rotation

import rtsim
from rtsim.base.errors import UsageError
from rtsim.interaction.packets import Gantry, Grab, Move, Probe, Push, Release, StartFault
from rtsim.mechanism.transforms import quaternion_from_rotation
from rtsim.scene.loading import load_scene
from rtsim.server.channel.physical import PhysicalActions
from rtsim.server.simulated import SimulatedBackend

WEIGHTLESS = {"gravity": [0, 0, 0]}
CUBE = {"name": "it", "box": [0.1, 0.1, 0.1], "mass": 2.0}
ROBOT = {"name": "it", "urdf": "robot.urdf"}


class Bench:
    def __init__(self, folder, urdf=None, **keys):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rtsim.ModelWarning)
            self.backend = SimulatedBackend(load_scene(write_scene(folder, urdf, **keys)), lambda: None)
        self.sim, self.do = self.backend.sim, PhysicalActions(self.backend).apply
        self.world = world_of(self.sim, self.backend.manifest())

    @property
    def hand(self):
        return self.world().hands[0]

    def hold_at(self, position, ticks):
        self.do(Move(position=tuple(position)))
        self.sim.step(ticks)
        return self.hand


def test_the_spring_has_the_damping_sqrt_2_m_kp(tmp_path):
    bench = Bench(tmp_path, object=[CUBE], **WEIGHTLESS)
    bench.do(Grab(model="it", stiffness=50.0))
    bench.do(Move(position=(0.1, 0.0, 0.0)))
    decay = math.sqrt(50 / 2 / 2)  # at 0.707 of the critical damping, it is also the frequency
    for _ in range(20):
        bench.sim.step(100)
        angle = decay * bench.sim.time
        expected = 0.1 * (1 - math.exp(-angle) * (math.cos(angle) + math.sin(angle)))
        assert bench.sim["it"].position[0] == pytest.approx(expected, abs=3e-4)


def test_what_hangs_from_a_hand_weighs_on_it(tmp_path):
    bench = Bench(tmp_path, object=[CUBE])
    bench.do(Grab(model="it", position=(0.05, 0.0, 0.0), stiffness=4000.0, angular_stiffness=1000.0))
    bench.sim.step(2000)
    hand = bench.hand
    assert hand.force == pytest.approx([0, 0, -2 * G], abs=1e-6)
    assert hand.torque == pytest.approx([0, -0.05 * 2 * G, 0], abs=1e-5)
    assert hand.position == pytest.approx([0.05, 0, -2 * G / 4000], abs=1e-8)
    bench.do(Release())
    bench.sim.step(100)
    assert bench.sim["it"].velocity[2] == pytest.approx(-0.1 * G, rel=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_a_link_follows_the_hand_in_all_six_axes_and_the_hand_feels_its_momentum(tmp_path, seed):
    rng = np.random.default_rng(seed)
    start, goal, target = random_orientation(rng), random_orientation(rng), rng.normal(0, 0.3, 3)
    bench = Bench(tmp_path, object=[CUBE | {"orientation": start.tolist()}], **WEIGHTLESS)
    bench.do(Grab(model="it", position=(0.03, -0.02, 0.05)))
    bench.do(Move(position=tuple(target), orientation=tuple(3 * goal)))
    impulse = np.zeros(3)
    for _ in range(50):
        bench.sim.step()
        impulse += bench.hand.force * DT
    it = bench.sim["it"]
    assert -impulse == pytest.approx(2.0 * it.velocity, rel=1e-2, abs=1e-3)
    bench.sim.step(5000)
    assert abs(it.orientation @ goal) == pytest.approx(1, abs=1e-9)
    turn = Rotation.from_quat(np.roll(it.orientation, -1))
    assert it.position + turn.apply([0.03, -0.02, 0.05]) == pytest.approx(target, abs=1e-6)


def test_a_hand_far_away_pulls_with_its_greatest_force(tmp_path):
    bench = Bench(tmp_path, object=[CUBE], **WEIGHTLESS)
    bench.do(Grab(model="it", max_force=30.0))
    assert bench.hold_at([0, 1e6, 0], 100).force == pytest.approx([0, -30, 0], abs=1e-3)
    assert bench.sim["it"].velocity[1] == pytest.approx(1.5, rel=1e-4)


@pytest.mark.parametrize("stiffness", [None, 1e7])
def test_the_spring_is_stable_on_a_link_of_a_gram(tmp_path, stiffness):
    finger = link("finger", 0.001, (1e-8,) * 3, center=(0.01, 0, 0))
    urdf = robot_of(link("hull", 30.0, (1, 1, 1)), finger, joint("j", "hull", "finger", xyz=(0.3, 0, 0)))
    bench = Bench(tmp_path, urdf, robot=[ROBOT | {"base": "floating"}], **WEIGHTLESS)
    bench.do(Grab(model="it", link="finger", position=(0.02, 0.0, 0.0), stiffness=stiffness))
    bench.hold_at([0.5, 0.3, 0.1], 3000)
    # The hull swings on about the joint, which has no friction. It must lose speed, and nothing may buzz.
    spin = np.linalg.norm(bench.sim["it"].angular_velocity)
    bench.sim.step(7000)
    hands = [bench.hold_at([0.5, 0.3, 0.1], 1) for _ in range(5)]
    assert hands[0].position == pytest.approx([0.5, 0.3, 0.1], abs=0.01)
    assert np.abs(np.diff([hand.force for hand in hands], 2, axis=0)).max() < 0.1
    assert np.linalg.norm(bench.sim["it"].angular_velocity) < spin


def test_a_box_that_is_dragged_along_a_wall_feels_steady_on_every_tick(tmp_path):
    bench = Bench(tmp_path, object=[BRICK, WALL], ground={"friction": 0.5})
    bench.do(Grab(model="it", stiffness=2000.0))
    for tick in range(800):
        bench.do(Move(position=(0.2 * tick * DT, 0.01, 0.025), velocity=(0.2, 0.0, 0.0)))
        bench.sim.step()
        if tick > 600:
            assert bench.hand.force == pytest.approx([-(0.5 * G + 0.3 * 20), -20, 0], abs=0.01)
    states = {patch.other_model: (patch.state, patch.sliding) for patch in bench.world().patches}
    assert states == {None: ("face", True), "wall": ("face", True)}


def test_a_force_sensor_reads_what_the_hand_feels(tmp_path):
    urdf = robot_of(
        link("base"), link("tool"), joint("j", "base", "tool", "prismatic", extra='<limit effort="99"/>')
    )
    urdf = urdf.replace('<limit effort="99"/>', '<limit lower="-1" upper="1" effort="999" velocity="9"/>')
    robot = ROBOT | {"force_sensor": [{"name": "wrist", "link": "tool"}]}
    bench = Bench(tmp_path, urdf, robot=[robot], **WEIGHTLESS)
    bench.sim["it"].command(q=0, kp=1000, kd=60)
    bench.do(Grab(model="it", link="tool", stiffness=1000.0))
    hand = bench.hold_at([0.01, 0, 0.02], 2000)
    assert hand.force == pytest.approx([-10, 0, -10], abs=1e-6)
    assert bench.sim["it"].wrench("wrist")[:3] == pytest.approx(-hand.force, abs=1e-6)
    with pytest.raises(UsageError, match="fixed to the world"):
        bench.do(Grab(model="it", hand=1))


def test_a_hand_without_news_coasts_for_20_ms(tmp_path):
    bench = Bench(tmp_path, object=[CUBE], **WEIGHTLESS)
    bench.do(Grab(model="it"))
    bench.do(Move(position=(0.0, 0.0, 0.0), velocity=(1.0, 0.0, 0.0)))
    bench.sim.step(500)
    assert bench.hand.target == pytest.approx([0.02, 0, 0])


def test_a_probe_feels_a_corner_and_passes_no_thin_wall(tmp_path):
    wall = {"name": "wall", "box": [0.001, 4, 4], "fixed": True, "position": [0.5005, 0, 0]}
    bench = Bench(tmp_path, object=[wall], ground={})
    bench.do(Probe(position=(0.0, 0.0, 0.5), stiffness=200.0))
    assert not bench.hold_at([0.2, 0, 0.3], 20).force.any()
    hand = bench.hold_at([1.5, 0.2, -0.04], 50)
    assert hand.position == pytest.approx([0.49, 0.2, 0.01], abs=1e-6)
    assert hand.force == pytest.approx([-200 * 1.01, 0, 200 * 0.05], abs=1e-3)
    assert (hand.model, hand.link) == ("wall", bench.backend.scene.models[0].mechanism.links[0].name)
    assert np.linalg.norm(bench.hold_at([100, 0.2, 1], 50).force) == pytest.approx(500)


def test_a_probe_slides_a_brick_with_the_force_of_its_friction(tmp_path):
    bench = Bench(tmp_path, object=[BRICK], ground={"friction": 0.4})
    bench.do(Probe(position=(-0.12, 0.0, 0.02)))
    forces = []
    for tick in range(100):
        bench.do(Move(position=(-0.12 + 0.001 * tick, 0.0, 0.02), velocity=(0.05, 0.0, 0.0)))
        bench.sim.step(20)
        forces.append(bench.hand.force)
    assert np.mean(forces[50:], axis=0) == pytest.approx([-0.4 * G, 0, 0], abs=0.05)
    (patch,) = bench.world().patches
    assert (patch.state, patch.sliding) == ("face", True)
    assert patch.force == pytest.approx([-0.4 * G, 0, G], abs=0.01)
    # The push is 2 cm above the floor, where the friction acts.
    assert patch.center_of_pressure - bench.sim["it"].position == pytest.approx([0.008, 0, -0.025], abs=5e-4)


SOLIDS = {
    "sphere": ({"sphere": 0.2}, lambda p: np.linalg.norm(p) - 0.2),
    "box": ({"box": [0.4, 0.2, 0.1]}, lambda p: np.linalg.norm(np.maximum(np.abs(p) - [0.2, 0.1, 0.05], 0))),
    "cylinder": (
        {"cylinder": [0.2, 0.3]},
        lambda p: math.hypot(max(math.hypot(*p[:2]) - 0.2, 0), max(abs(p[2]) - 0.15, 0)),
    ),
}


@pytest.mark.parametrize("solid", SOLIDS)
def test_a_probe_never_enters_a_shape(tmp_path, solid):
    (keys, distance), rng = SOLIDS[solid], np.random.default_rng(0)
    bench = Bench(tmp_path, object=[{"name": "it", "fixed": True, **keys}])
    bench.do(Probe(position=(0.3, 0.0, 0.0)))
    touches = 0
    for _ in range(60):
        target = rng.normal(0, 0.15, 3)
        for _ in range(5):
            hand = bench.hold_at(target, 2)
            assert distance(hand.position) > 0.01 - 1e-5
            touches += hand.force.any()
        if distance(target) == 0:
            assert hand.force.any()
    assert touches > 30


def test_a_probe_rides_over_terrain(tmp_path):
    field = {"name": "field", "terrain": {"size": [2.0, 2.0], "cell": 0.1, "roughness": 0.02, "seed": 1}}
    bench = Bench(tmp_path, object=[field])
    bench.do(Probe(position=(-0.5, 0.0, 0.3)))
    heights = []
    for x in np.linspace(-0.5, 0.5, 100):
        hand = bench.hold_at([x, 0.03, -0.05], 10)
        assert hand.force == pytest.approx(1000 * (hand.position - hand.target), abs=0.01)
        heights.append(hand.position[2])
    assert hand.position[0] == pytest.approx(0.5, abs=0.03)
    assert -0.02 < min(heights) < max(heights) - 0.005 < 0.04


def test_frames_give_each_links_pose_and_each_patchs_state(tmp_path):
    arm = link("arm", 3.0, center=(0.2, 0, 0))
    parts = (
        joint("j", "base", "arm", axis=(0, 1, 0), xyz=(0, 0, 1)),
        joint("f", "arm", "tip", "fixed", xyz=(0.4, 0, 0)),
    )
    urdf = robot_of(link("base"), arm, link("tip", 4.0), *parts)
    half = math.pi / 8
    objects = [
        {"name": "ball", "sphere": 0.05, "mass": 1.0, "position": [1, 0, 0.05]},
        {
            "name": "log",
            "capsule": [0.05, 0.3],
            "mass": 1.0,
            "position": [2, 0, 0.05],
            "orientation": [1, 1, 0, 0],
        },
        BRICK | {"name": "brick", "position": [3, 0, 0.025]},
        BRICK | {"name": "near", "position": [4, 0, 0.0258]},
    ]
    bench = Bench(tmp_path, urdf, robot=[ROBOT | {"pose": {"j": 2 * half}}], object=objects, ground={})
    model, along = bench.world().models["it"], np.array([1, 0, -1]) / math.sqrt(2)
    assert model.positions == pytest.approx(np.array([[0, 0, 0], [0, 0, 1], [0, 0, 1] + 0.4 * along]))
    assert model.orientations[2] == pytest.approx([math.cos(half), 0, math.sin(half), 0])
    assert model.center_of_mass == pytest.approx(([0, 0, 7] + (3 * 0.2 + 4 * 0.4) * along) / 8)
    bench.sim.step(2)
    states = {patch.model: (patch.state, patch.sliding, patch.other_model) for patch in bench.world().patches}
    expected = {"ball": "vertex", "log": "edge", "brick": "face", "near": "none"}
    assert states == {name: (state, False, None) for name, state in expected.items()}


def test_quaternions_of_any_rotation():
    turns = Rotation.concatenate([Rotation.random(200, 0), Rotation.from_rotvec(math.pi * np.eye(3))])
    found = quaternion_from_rotation(turns.as_matrix())
    assert np.abs(np.sum(found * np.roll(turns.as_quat(), 1, axis=1), axis=1)) == pytest.approx(1)


def meddle(bench):
    bench.do(Grab(model="it", link="l3", position=(0.02, 0.0, 0.0)))
    bench.do(Move(position=(0.2, 0.1, 0.6), velocity=(0.1, 0.0, 0.0), angular_velocity=(0.0, 1.0, 0.0)))
    bench.do(Probe(hand=1, position=(0.0, 0.0, 1.2), radius=0.1))
    bench.do(Move(hand=1, position=(0.0, 0.0, 0.3)))
    bench.do(Gantry(lift=0.2, duration=0.3))
    bench.do(Push(model="it", force=(5.0, 0.0, 0.0), duration=0.2))
    bench.do(StartFault(fault={"kind": "motor-weak", "joints": "j1", "strength": 0.5, "duration": 0.005}))
    bench.do(StartFault(fault={"kind": "payload", "mass": 1.0}))
    bench.sim.step(10)


def test_snapshots_and_resets_carry_or_drop_all_that_hands_did(tmp_path):
    urdf = random_tree(np.random.default_rng(2), 5, shapes=True)
    robot = ROBOT | {"base": "floating", "position": [0, 0, 0.5], "gantry": {}, "armature": 0.01}
    first, second, fresh = (Bench(tmp_path, urdf, robot=[robot], ground={}) for _ in range(3))
    first.backend.plant.prepare_for_interaction()

    def driven(bench):
        bench.sim["it"].command(q=0.3, kp=20, kd=1)
        bench.sim.step(400)
        return bench.sim.state_hash

    meddle(first)
    second.sim.restore(rtsim.Snapshot.from_bytes(first.sim.snapshot().to_bytes()))
    assert driven(first) == driven(second) != (untouched := driven(fresh))
    first.backend.reset()
    assert driven(first) == untouched


def test_a_probe_touches_the_fixed_base_of_a_lone_robot(tmp_path):
    base = link("base", shapes=shape('<box size="0.2 0.2 0.2"/>'))
    bench = Bench(tmp_path, robot_of(base, link("arm"), joint("j", "base", "arm")), robot=[ROBOT])
    bench.do(Probe(position=(0.0, 0.0, 0.5)))
    assert bench.hold_at([0, 0, 0.1], 20).force == pytest.approx([0, 0, 10], abs=1e-4)
