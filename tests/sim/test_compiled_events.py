"""The stage of faults against its slow twin, and what a server that steps on another thread relies on."""

import ctypes
import pickle
import random
import subprocess
import sys
import threading
import time
import warnings

import numpy as np
import pytest
from pytest import approx
from scenes import DT, joint, link, robot_of, shape, write_scene
from slow_faults import SlowFaults, SlowGantry

import rtsim
from rtsim.base.errors import UsageError
from rtsim.compiler.loading import stage_address
from rtsim.compiler.records import pointer_to
from rtsim.kernels import fault_records, step
from rtsim.scene import schedule
from rtsim.scene.faults import effects, physical
from rtsim.scene.faults.kinds import KINDS
from rtsim.scene.loading import load_scene
from rtsim.sim.engine import INTEGER, WORLDS
from rtsim.sim.event_facts import facts_from
from rtsim.sim.events import MAX_FAULTS
from rtsim.sim.events.hands import Spring
from rtsim.sim.events.requests import counted_from, requested_fault
from rtsim.sim.events.windows import HORIZON

URDF = robot_of(
    link("hull", 3.0, (0.05, 0.06, 0.07), shapes=shape('<box size="0.4 0.3 0.1"/>')),
    link("arm", 0.5, (0.01, 0.01, 0.01)),
    link("hand", 0.2, (0.01, 0.01, 0.01)),
    link("tool", 0.1, (0.01, 0.01, 0.01)),
    joint("yaw", "hull", "arm", xyz=(0, 0, 0.1)),
    joint("wrist", "arm", "hand", xyz=(0.2, 0, 0)),
    joint("flange", "hand", "tool", "fixed", xyz=(0.1, 0, 0)),
)
ROBOT = {
    "name": "it",
    "urdf": "robot.urdf",
    "base": "floating",
    "position": [0, 0, 0.05],
    "imu": [{"name": "imu", "link": "hull"}],
    "force_sensor": [{"name": "cell", "link": "tool"}],
    "odometry": [{"name": "odometer", "link": "hull"}],
    "drive": [{"joints": "yaw", "dry_friction": 0.05}],
}
MOVES = [{"time": 0.02, "lift": -0.05, "duration": 0.03}, {"time": 0.05, "lift": -0.08, "duration": 0.1}]
GANTRY = {"lift": -0.06, "move": MOVES, "release": 0.17}
TOGGLING = {"kind": "push", "magnitude": 5.0, "duration": DT, "mean_interval": DT}
TWO_PARTS = ("bodies", "force_sensors")


def build(folder, faults=(), gantry=GANTRY, seed=0):
    robot = ROBOT | ({"gantry": gantry} if gantry else {})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rtsim.ModelWarning)
        scene = load_scene(write_scene(folder, URDF, robot=[robot], ground={}, fault=list(faults), seed=seed))
        sim = rtsim.Simulation(scene)
    sim["it"].command(q=[1.0, -1.0], kp=5.0, kd=0.1)
    return sim, scene


def random_fault(rng):
    def vector(size):
        return [rng.uniform(-size, size) for _ in range(3)]

    place = {"link": rng.choice(["hull", "arm", "hand", "tool"]), "position": vector(0.1)}
    joints = {"joints": rng.choice(["yaw", "wrist", "*"])}
    sensor, value = rng.choice(
        [
            (joints | {"channel": rng.choice(["q", "dq"])}, rng.random()),
            ({"imu": "imu", "channel": rng.choice(["gyro", "accel"])}, vector(1)),
            ({"sensor": "odometer", "channel": rng.choice(["position", "velocity"])}, vector(1)),
            ({"force_sensor": "cell", "channel": rng.choice(["force", "torque"])}, vector(1)),
        ]
    )
    kinds = {
        "push": place | rng.choice([{"magnitude": 20.0}, {"force": vector(20), "torque": vector(1)}]),
        "payload": place | {"mass": rng.uniform(0.1, 1)},
        "friction": {"friction": rng.uniform(0.1, 1)}
        | rng.choice([{}, {"robot": "it", "kinetic_friction": 0.1}]),
        "motor-weak": joints | {"strength": rng.uniform(0.1, 0.9)},
        "motor-dead": joints,
        "motor-locked": joints,
        "sensor-stuck": sensor,
        "sensor-offset": sensor | {"value": value},
        "sensor-spike": sensor | {"value": value, "chance": 0.3},
    }
    lasting = {"duration": rng.choice([DT, rng.uniform(0, 0.05)])}
    recurring = lasting | {"mean_interval": rng.choice([DT, rng.uniform(DT, 0.03)])}
    times = rng.choice([{}, lasting, recurring, recurring | {"until": rng.uniform(0.06, 0.15)}])
    kind = rng.choice(list(kinds))
    return {"kind": kind, "start": rng.choice([0, rng.uniform(0, 0.05)])} | kinds[kind] | times


def outcome(sim):
    return sim.state_hash, sim._engine.arrays["measured"].tobytes()


def activity(events):
    rows = events.activity[2:].reshape(-1, 3)[: events.activity[1]].tolist()
    return [(number, window, list(KINDS)[kind]) for number, window, kind in rows]


def twin_of(sim, scene, folder):
    slow, _ = build(folder, gantry=None, seed=scene.spec.seed)
    gantry = SlowGantry(scene.models[0].spec.gantry, sim._engine.arrays["bands"][0], DT)
    twin = SlowFaults(slow._engine, scene.spec.seed, gantry)
    for number, fault in enumerate(scene.spec.fault):
        twin.add(number, fault)
    return slow, twin


def step_both(sim, slow, twin):
    """A payload's inertia rounds otherwise in NumPy, so the twin takes the stage's once they agree."""
    twin.act()
    sim.step()
    for table in TWO_PARTS:
        for key in ("mass", "local_center", "local_inertia"):
            ours, theirs = sim._engine.arrays[table][key], slow._engine.arrays[table][key]
            assert np.abs(ours - theirs).max() < 1e-14
            theirs[...] = ours
    slow._engine.masses_changed()
    slow.step()
    assert outcome(sim) == outcome(slow)
    assert activity(sim._events) == list(twin.acting)


@pytest.mark.parametrize("seed", range(12))
def test_the_stage_does_what_its_twin_does_bit_for_bit(tmp_path, seed):
    rng = random.Random(seed)
    sim, scene = build(tmp_path, [random_fault(rng) for _ in range(10)], seed=seed)
    (slow, twin), events = twin_of(sim, scene, tmp_path), sim._events
    for tick in range(200):
        before, changes, draw = set(twin.acting), events.activity[0], rng.random()
        if draw < 0.08:
            fault = requested_fault("test", scene, random_fault(rng))
            twin.add(events.start(fault), counted_from(fault, tick, DT))
        elif draw < 0.12:
            sim.stop_fault(number := rng.randrange(events.next_number))
            twin.stop(number)
        elif draw < 0.13 and tick < twin.gantry.release:
            events.gantries["it"].move(*(order := (rng.uniform(-0.1, 0), rng.uniform(0, 0.05))))
            twin.gantry.move(tick, *order)
        elif 0.13 <= draw < 0.15:
            facts = events.state()
            sim.restore(rtsim.Snapshot.from_bytes(sim.snapshot().to_bytes()))
            assert events.state() == facts
        step_both(sim, slow, twin)
        if tick and not 0.13 <= draw < 0.15:
            assert events.activity[0] - changes == len(before ^ set(twin.acting))
        assert events.acting() == [(number, kind) for number, _, kind in twin.acting]
        assert events.gantries["it"].lift(tick) == (approx(twin.gantry.lift(tick)) if tick < 170 else None)
    assert events.report() == twin.report(10)
    assert schedule.NEVER == fault_records.NEVER


def test_an_effect_may_be_drawn_anew_for_each_window(tmp_path, monkeypatch):
    def wandering(self, schedule):
        where = ["hull", "hand", "tool"][int(3 * schedule.draw("link"))]
        return effects.PointMass("it", where, (0.0, 0.1, 0.0), schedule.draw("mass"))

    monkeypatch.setattr(physical.Payload, "effect", wandering)
    monkeypatch.setattr("rtsim.sim.events.windows.HORIZON", 10)
    sim, scene = build(tmp_path, [{"kind": "payload", "mass": 1.0, "duration": DT, "mean_interval": DT}])
    slow, twin = twin_of(sim, scene, tmp_path)
    for _ in range(100):
        step_both(sim, slow, twin)


def test_an_effect_that_outgrows_its_room_is_refused(tmp_path, monkeypatch):
    def spreading(self, schedule):
        return effects.SensorError("it", "imu", ["imu"], None if schedule.window.number else "gyro", "stuck")

    monkeypatch.setattr(physical.StuckSensor, "effect", spreading)
    with pytest.raises(TypeError, match="no more readings"):
        build(tmp_path, [{"kind": "sensor-stuck", "imu": "imu", "duration": DT, "mean_interval": DT}])


def test_a_queue_lasts_its_horizon_and_a_starved_step_goes_on_exactly(tmp_path):
    (sim, _), (other, _) = build(tmp_path, [TOGGLING]), build(tmp_path, [TOGGLING])
    engine, total = sim._engine, 2 * HORIZON
    left = engine.step(engine.worlds, total)
    assert 0 < left <= total - HORIZON
    assert engine.step(engine.worlds, left) == left
    sim._events.replenish()
    assert engine.step(engine.worlds, left) == 0
    for _ in range(total // 100):
        other.step(100)
        other._events.replenish()
    assert outcome(sim) == outcome(other)
    assert sim._events.report()[0]["count"] == total // 2


def test_queues_are_replenished_while_another_thread_steps(tmp_path, monkeypatch):
    faults = [TOGGLING, TOGGLING | {"mean_interval": 3 * DT}]
    alone, _ = build(tmp_path, faults)
    alone.step(20_000)
    monkeypatch.setattr("rtsim.sim.events.windows.HORIZON", 400)
    sim, _ = build(tmp_path, faults)
    # By Numba's convention, and through ctypes, which lets go of the GIL
    call = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_int64] * 10)(stage_address(step.step, WORLDS, INTEGER))
    left, error = ctypes.c_int64(20_000), ctypes.c_int64()

    def run():
        while left.value > 0:
            call(ctypes.addressof(left), ctypes.addressof(error), *pointer_to(sim._engine.worlds), left.value)
            time.sleep(0)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    while thread.is_alive():
        sim._events.replenish()
        time.sleep(0)
    assert outcome(sim) == outcome(alone)


def operations(sim):
    events, tree, still = sim._events, sim._engine.layout.trees[0], (0.0, 0.0, 0.0)
    return [
        lambda: sim.start_fault("payload", link="hand", mass=1.0, start=0.002),
        lambda: events.hands.grab(3, tree, "tool", None, Spring()),
        lambda: sim.start_fault("push", magnitude=9.0, duration=DT, mean_interval=0.003, until=0.03),
        lambda: events.hands.move(3, (0.3, 0.1, 0.2), None, (0.1, 0.0, 0.0), still),
        lambda: events.gantries["it"].move(0.02, 0.05),
        lambda: sim.start_fault("sensor-stuck", joints="*"),
        lambda: events.hands.probe(1, (0.0, 0.0, 0.13), 0.02, 500.0, 10.0),
        lambda: events.hands.move(1, (0.0, 0.0, 0.05), (1.0, 0.0, 0.0, 0.0), still, still),
        lambda: sim.start_fault("motor-weak", joints="wrist", strength=0.3, duration=0.02),
        lambda: sim.stop_fault(0),
        lambda: events.take_number(),
        lambda: events.hands.release(3),
    ]


def commit_late(sim, delay):
    """As if the step went on while Python prepared each operation. Returns the ticks of the commits."""
    engine, ticks = sim._engine, []

    def commit(writes):
        sim.step(delay)
        assert sum(len(data) for _, data in writes) < 2048
        ticks.append(engine.commit_now(writes))
        return ticks[-1]

    engine.commit = commit
    return ticks


def test_an_operation_counts_from_its_commit_however_early_it_was_prepared(tmp_path):
    (live, _), (replay, _) = build(tmp_path, [TOGGLING]), build(tmp_path, [TOGGLING])
    ticks = commit_late(live, 7)
    for count, (early, again) in enumerate(zip(operations(live), operations(replay), strict=True), 1):
        early()
        assert ticks == list(range(7, 7 * count + 1, 7))
        replay.step(7)
        again()
        assert live._events.state() == replay._events.state()
        assert outcome(live) == outcome(replay)


def test_a_move_that_the_release_overtakes_is_refused(tmp_path):
    sim, _ = build(tmp_path)
    commit_late(sim, 170)
    with pytest.raises(UsageError, match="has been released"):
        sim._events.gantries["it"].move(0.1, 1.0)
    assert sim._events.state()["gantries"] == {"it": None}


def test_a_copy_of_the_live_state_gives_the_facts_without_numba(tmp_path):
    sim, _ = build(tmp_path, [TOGGLING])
    views, description, start = sim._events.live_state(), sim._events.describe(), sim.snapshot()
    sim.restore(start)
    copies, states = [], []
    for operation in operations(sim):
        operation()
        sim.step(3)
        copies.append(b"".join(view.tobytes() for view in views))
        states.append(sim._events.state())
        resumed, _ = build(tmp_path, [TOGGLING])
        resumed.restore(taken := sim.snapshot())
        for each in (sim, resumed):
            each.step(20)
        assert outcome(resumed) == outcome(sim)
        sim.restore(taken)
    program = (
        "import pickle, sys; from rtsim.sim.event_facts import facts_from;"
        "copies, description, states = pickle.load(sys.stdin.buffer);"
        "assert [facts_from(each, description) for each in copies] == states and 'numba' not in sys.modules"
    )
    subprocess.run(
        [sys.executable, "-c", program], input=pickle.dumps((copies, description, states)), check=True
    )
    assert states[2]["faults"][2]["keys"]["until"] == approx(0.006 + 0.03)
    with pytest.raises(ValueError, match="bytes"):
        facts_from(copies[0] + b"\0", description)


def test_a_commit_that_was_not_settled_gives_no_facts(tmp_path):
    sim, _ = build(tmp_path)
    sim._engine.commit = lambda writes: [ctypes.memmove(at, data, len(data)) for at, data in writes]
    sim.start_fault("motor-dead", joints="*")
    with pytest.raises(ValueError, match="settled"):
        sim._events.state()
    sim.step()
    assert sim._events.acting() == [(0, "motor-dead")]


def test_a_simulation_takes_any_number_of_faults_and_a_server_its_limit(tmp_path):
    sim, _ = build(tmp_path, gantry=None)
    for _ in range(3 * MAX_FAULTS):
        sim.start_fault("payload", mass=0.5)
    assert sim._engine.arrays["bodies"]["mass"][0] == 3.0 + 1.5 * MAX_FAULTS
    served, _ = build(tmp_path, gantry=None)
    commit_late(served, 0)
    for _ in range(MAX_FAULTS):
        served.start_fault("payload", mass=0.5)
    with pytest.raises(UsageError, match=f"limit is {MAX_FAULTS}"):
        served.start_fault("payload", mass=0.5)


def test_a_scene_without_faults_needs_no_stage(tmp_path):
    sim, _ = build(tmp_path, gantry=None)
    sim.step(2)
    sim.restore(sim.snapshot())
    assert sim._engine.world["faults"]["stage"] == 0


@pytest.mark.parametrize(("old", "new"), [({"channel": "gyro"}, {}), ({}, {"channel": "gyro"})])
def test_a_stuck_sensor_whose_channels_were_edited_keeps_the_readings_of_the_snapshot(tmp_path, old, new):
    stuck = {"kind": "sensor-stuck", "imu": "imu", "start": 0.01}
    (sim, _), (edited, _) = build(tmp_path, [stuck | old]), build(tmp_path, [stuck | new])
    sim.step(20)
    edited.restore(sim.snapshot())
    edited.step(20)
    assert edited["it"].imu("imu").gyro.tolist() == sim["it"].imu("imu").gyro.tolist() != [0, 0, 0]
