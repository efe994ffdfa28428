"""The roles that the records declare are true: a snapshot needs no scratch, and no tick changes the model."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from scenes import MODELS, contacts_of, limit, random_tree, simulate
from varied_scenes import ROUGH, SPRINGS, pile

import rtsim
from rtsim.kernels.collision.records import Collider
from rtsim.kernels.roles import roles_of
from rtsim.kernels.world import World
from rtsim.scene.builtin import find_scene
from rtsim.scene.faults.kinds import examples
from rtsim.scene.loading import load_scene
from rtsim.sim.layout import TABLES
from rtsim.sim.state import state_views

FAULTS = [
    {"kind": "push", "robot": "a", "force": [9, 0, 3], "start": 0.02, "duration": 0.25},
    {"kind": "payload", "robot": "a", "link": "l2", "mass": 0.5, "start": 0.1, "duration": 0.2},
    {"kind": "motor-weak", "robot": "a", "joints": "j1", "strength": 0.5, "start": 0.15},
    {"kind": "motor-locked", "robot": "b", "joints": "j1", "start": 0.2, "duration": 0.1},
    {"kind": "sensor-stuck", "robot": "a", "sensor": "odometry", "channel": "velocity", "start": 0.18},
    {"kind": "sensor-spike", "robot": "b", "imu": "imu", "channel": "gyro", "value": 1.0, "chance": 0.2},
]


def scene(seed, faults=FAULTS):
    """Two random robots with every flaw, and solids that fall on them."""
    rng, timing = np.random.default_rng(seed), {"bandwidth": 80, "rate": 500, "delay": 0.003}
    joints = limit(-0.5, 0.5, 5) + '<dynamics friction="0.1"/>'
    urdf = random_tree(rng, 5, shapes=True, kinds=("revolute",), extra=joints)
    robot = {
        "urdf": "robot.urdf",
        "armature": 0.01,
        "drive": [{"lag": 0.003, "backlash": 0.01, "no_load_speed": 20, "rated_torque": 1}],
        "encoder": [{"resolution": 1e-4, "velocity": "differenced", "velocity_filter": 0.01, **timing}],
        "imu": [{"name": "imu", "link": "l1", "gyro_noise": 0.1, "accel_bias_walk": 0.1, **timing}],
        "force_sensor": [{"name": "cell", "link": "l1", "force_noise": 0.1, **timing}],
        "odometry": [{"name": "odometry", "link": "l3", "position_noise": 0.01, **timing}],
    }
    robots = [
        robot | {"name": "a", "base": "floating", "position": [0, 0, 0.25], "self_collision": True},
        robot | {"name": "b", "base": "fixed", "position": [1, 0, 1]},
    ]
    contact = MODELS[seed % len(MODELS)]
    sim = simulate(
        urdf, robot=robots, object=pile(rng), ground=ROUGH, fault=faults, contact=contact, **SPRINGS
    )
    for name in "ab":
        sim[name].command(q=0.3, kp=20, kd=0.01)
    return sim


def trajectory(sim, ticks=150):
    rows = []
    for tick in range(ticks):
        robots = [sim[name] for name in "ab"]
        parts = [robot.sensor(name) for robot in robots for name in robot.sensor_names]
        parts += [part for robot in robots for part in (*robot.encoders(), robot.tau, robot.temperature)]
        parts += [sim[name].contact_force for name in sim]
        rows.append((sim.state_hash, np.concatenate(parts).tobytes(), sim.contact_solves))
        if tick == ticks // 2:
            sim["b"].dq = 0.1
        sim.step()
    return rows


def spoil(values, rng):
    for name in values.dtype.names or ():
        if not (values.dtype[name].shape and values.dtype[name].base == np.intp):  # an address
            spoil(values[name], rng)
    if not values.dtype.names:
        values[...] = np.nan if values.dtype == float else rng.integers(0, 2, values.shape)


def spoil_all_but_the_model(sim, rng):
    arrays, worlds = sim._engine.arrays, sim._engine.worlds
    model = {*roles_of(World).model, *roles_of(Collider).model}
    for name, table in arrays.items():
        if name == "intervals":  # any order of the bodies will do
            table["body"] = rng.permutation(table["body"])
        elif name in TABLES:
            roles = roles_of(TABLES[name])
            if fields := roles.state + roles.scratch:
                spoil(table[fields], rng)
        elif name not in model:
            spoil(table, rng)
    spoil(worlds[roles_of(World).state], rng)


@pytest.mark.parametrize("seed", range(10))
def test_a_snapshot_goes_on_bit_for_bit_whatever_the_state_and_the_scratch_held(seed):
    sim, other, rng = scene(seed), scene(seed), np.random.default_rng(seed)
    sim.step(int(rng.integers(120, 400)))
    stored = sim.snapshot().to_bytes()
    assert len(contacts_of(sim)[1])
    expected = trajectory(sim)
    for target in (other, sim):
        spoil_all_but_the_model(target, rng)
        target.restore(rtsim.Snapshot.from_bytes(stored))
        assert trajectory(target) == expected


def test_no_tick_changes_the_model():
    """A field that changes and is not marked as state would be left out of snapshots in silence."""
    sim = scene(0, faults=[])

    def model():
        arrays = sim._engine.arrays
        fields = [(name, key) for name, record in TABLES.items() for key in roles_of(record).model]
        fields = [(name, key) for name, key in fields if not arrays[name].dtype[key].names]
        return {(name, key): arrays[name][key].tobytes() for name, key in fields}

    before = model()
    sim.step(500)
    assert [field for field, values in model().items() if values != before[field]] == []


def test_a_snapshot_holds_no_address_and_no_scratch():
    first, second = scene(1), scene(1)
    for sim in (first, second):
        sim.step(200)
    second._engine.arrays["bodies"]["articulated"] = np.nan
    tables = [
        {name: table.tobytes() for name, table in sim.snapshot()._tables.items()} for sim in (first, second)
    ]
    assert tables[0] == tables[1]
    assert first.snapshot()._tables["bodies"].dtype.names == ("last_manifold",)


def test_raw_copies_become_a_snapshot_in_a_process_without_numba():
    sim = scene(0)
    views = state_views(sim._engine)
    sim.step(250)
    state, contacts = b"".join(views), b"".join(part.view(np.uint8).tobytes() for part in contacts_of(sim))
    copies = sim._state.layout, state, contacts, sim._state.facts(sim._events.state()) | {"checks": ""}
    program = (
        "import pickle, sys; layout, *rest = pickle.load(sys.stdin.buffer)\n"
        "sys.stdout.buffer.write(layout.snapshot(*rest).to_bytes()); assert 'numba' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", program], input=pickle.dumps(copies), capture_output=True)
    assert done.returncode == 0, done.stderr
    expected, other = trajectory(sim), scene(0)
    other.restore(rtsim.Snapshot.from_bytes(done.stdout))
    assert trajectory(other) == expected
    with pytest.raises(ValueError, match="not a copy of one state"):
        sim._state.layout.snapshot(state, contacts[:-8], {})


def test_a_restore_leaves_nothing_of_any_fault_in_the_motion_or_the_sensors():
    scene = load_scene(find_scene("humanoid"))
    sim = rtsim.Simulation(scene)
    robot, start = sim["humanoid"], sim.snapshot()

    def outcome():
        sim.restore(start)
        robot.command(q=robot.q, kp=1000, kd=30)
        sim.step(30)
        return sim.state_hash, [robot.sensor(name).tolist() for name in robot.sensor_names]

    expected = outcome()
    faults = [
        {"kind": kind, **keys} for kind, keys in examples(scene.fault_targets).items() if "loss" not in kind
    ]
    for keys in [*faults, {"kind": "payload", "link": "left_foot", "mass": 2.0}]:
        sim.start_fault(**keys)
        sim.step(5)
        assert outcome() == expected, keys
