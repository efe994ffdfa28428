"""Checks in a scene that is stepped from Python, against closed forms and the public readings."""

import math
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scenes import BALL, BRICK, DT, G, simulate, write_scene
from scipy.spatial.transform import Rotation
from tick_twins import Guarded
from wire_scenes import wheel_scene
from wire_support import FakeRobot

import rtsim
from rtsim.base.errors import FileError
from rtsim.scene.builtin import find_scene
from rtsim.scene.checks import CheckSpec
from rtsim.scene.loading import load_scene
from rtsim.scene.signals import Selection, Signal
from rtsim.sim.guard import Guard
from rtsim.sim.signals import checks_of
from rtsim.tick.checks.judge import Checks
from rtsim.tick.checks.probes import number

FALLING = {**BALL, "position": [0, 0, 1]}
STAYS_UP = {"name": "stays up", "signal": "it.position.z", "min": 0.5}
FIRST_TICK_BELOW = next(n for n in range(1000) if 1 - G * DT**2 * n * (n + 1) / 2 < 0.5)


def test_a_fall_raises_on_its_tick_and_only_once():
    sim = simulate(object=[FALLING], check=[STAYS_UP])
    with pytest.raises(
        rtsim.CheckError, match=r"'stays up' failed at 0.319 s: it.position.z was 0.49.*below 0.5"
    ):
        sim.step(5000)
    assert sim.time == approx(FIRST_TICK_BELOW * DT)
    sim.step(10)
    assert sim.time == approx((FIRST_TICK_BELOW + 10) * DT)


def test_a_value_just_past_its_bound_is_not_rounded_onto_it():
    sim = simulate(object=[FALLING], gravity=[0, 0, -0.001], check=[{**STAYS_UP, "min": 1.0}])
    with pytest.raises(rtsim.CheckError, match=r"was 0\.999999999\d*, below 1\.0$"):
        sim.step()


def test_checks_do_not_alter_the_motion():
    sims = [
        simulate(ground={}, object=[FALLING], check=check)
        for check in ([], [{"signal": "it.link.*", "max": 1e6}, {"signal": "it.contacts", "max": 1}])
    ]
    for sim in sims:
        sim.step(700)
    assert sims[0].state_hash == sims[1].state_hash


def test_a_snapshot_carries_what_the_checks_remember():
    keys = {"object": [FALLING], "check": [{**STAYS_UP, "window": 0.1, "for": 0.05}]}
    first, second = simulate(**keys), simulate(**keys)
    first.step(380)
    second.restore(first.snapshot())
    messages = []
    for sim in (first, second):
        with pytest.raises(rtsim.CheckError, match=r"the mean of .* since 0.36") as caught:
            sim.step(1000)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def judge_values(values, resume_at=None, **keys):
    """The tick, counted from 1, at which a signal with these values fails."""
    now = np.zeros(1)

    def fresh():
        signal = Signal("it", "", "", "tilt")
        checks = Checks([Selection(CheckSpec(signal=signal.name, **keys), [signal])], 1.0)
        checks.connect(lambda signal: number(now, 0))
        return checks, Guarded(FakeRobot(), 1.0, checks)

    checks, guarded = fresh()
    for tick, now[0] in enumerate(values, 1):
        if tick == resume_at:
            snapshot, (checks, guarded) = checks.snapshot(), fresh()
            checks.restore(snapshot)
            guarded.core.t.tick = tick - 1
        guarded.tick()
        if checks.failure(tick):
            return tick
    return None


@given(
    st.lists(st.integers(-4, 4), min_size=20, max_size=40),
    *(st.integers(low, high) for low, high in ((0, 8), (10, 45), (1, 5), (0, 3), (1, 30))),
)
def test_verdicts_follow_the_definition(values, start, until, window, lasting, resume_at):
    def is_out(tick):
        judged = max(start, 1) + window - 1 <= tick <= until
        return judged and not -1 <= sum(values[tick - window : tick]) / window <= 2

    ticks = range(1, len(values) + 1)
    expected = next((t for t in ticks if all(is_out(t - back) for back in range(lasting + 1))), None)
    keys = {"min": -1, "max": 2, "start": start, "until": until, "window": window, "lasting": lasting}
    assert judge_values(values, resume_at, **keys) == expected


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("bound", [{"min": -1}, {"max": 1}])
def test_what_is_not_finite_is_out_of_any_bounds(value, bound):
    assert judge_values([0, 0, value], **bound) == 3


def test_a_huge_spike_leaves_no_error_in_later_means():
    assert judge_values([1e18] + [1.0] * 50, min=1.0, max=1.0, window=4, lasting=8) is None


def every_signal(path, *patterns):
    """The simulation, and a function that reads all signals that match."""
    scene = load_scene(path)
    scene.spec.check = [CheckSpec(signal=pattern, max=1e9) for pattern in patterns]
    sim = rtsim.Simulation(scene)
    checks = checks_of(scene, sim._engine, sim._models)
    sim._guard = Guard(sim._engine, sim._physics, sim._models, [], checks)

    def read():
        rows = [
            (check.watched, check._trace[(check._record.traced - 1) % len(check._trace)])
            for check in checks._all
        ]
        return {
            name: value for names, values in rows for name, value in zip(names, values.tolist(), strict=True)
        }

    return sim, read


def vector(signals, name):
    values = [signals[f"{name}.{axis}"] for axis in "xyz"]
    assert signals[name] == approx(np.linalg.norm(values))
    return values


def test_the_signals_of_a_toppling_humanoid_are_what_python_reads():
    groups = ("pos*", "*velocity*", "contact*", "tilt", "roll", "pitch", "yaw", "link.*", "imu.*", "wrench.*")
    groups += ("q.*", "dq.*", "tau.*", "temperature.*")
    sim, read = every_signal(find_scene("humanoid"), *(f"humanoid.{group}" for group in groups))
    robot = sim["humanoid"]
    robot.command(q=robot.q, kp=30, kd=1)
    robot.angular_velocity = [0.5, 0.2, 1.0]
    touched = set()
    for _ in range(14):
        sim.step(151)
        signals = {name.removeprefix("humanoid."): value for name, value in read().items()}
        for key in ("position", "velocity", "angular_velocity", "contact_force"):
            assert vector(signals, key) == getattr(robot, key).tolist()
        for key in ("q", "dq", "tau", "temperature"):
            assert [signals[f"{key}.{joint}"] for joint in robot.joint_names] == getattr(robot, key).tolist()
        for prefix, quaternion in (("", robot.orientation), ("imu.imu.", robot.imu("imu").orientation)):
            turn = Rotation.from_quat(quaternion, scalar_first=True)
            assert [signals[prefix + key] for key in ("roll", "pitch", "yaw")] == approx(turn.as_euler("xyz"))
            assert signals[prefix + "tilt"] == approx(math.acos(turn.as_matrix()[2, 2]))
        assert vector(signals, "imu.imu.gyro") == robot.imu("imu").gyro.tolist()
        assert vector(signals, "imu.imu.accel") == robot.imu("imu").accel.tolist()
        wrench = [each for key in ("force", "torque") for each in vector(signals, f"wrench.right_foot.{key}")]
        assert wrench == robot.wrench("right_foot").tolist()

        links = [name for name in signals if name.startswith("link.") and name.endswith("contact_force")]
        assert np.sum([vector(signals, name) for name in links], 0) == approx(robot.contact_force, abs=1e-6)
        touched |= {name for name in links if signals[name]}
        mechanism = sim._engine.layout.trees[0].model.mechanism
        for link, frame in mechanism.frames(dict(zip(robot.joint_names, robot.q, strict=True))).items():
            place = robot.position + Rotation.from_quat(robot.orientation, scalar_first=True).apply(
                frame.position
            )
            assert vector(signals, f"link.{link}.position") == approx(place, abs=1e-9)
    assert len(touched) > 2


def test_both_sides_of_a_contact_feel_it(tmp_path):
    top = {**BRICK, "name": "top", "mass": 3.0, "box": [0.1, 0.1, 0.05], "position": [0, 0, 0.075]}
    table = {**BRICK, "name": "table", "fixed": True}
    hovering = {**BALL, "name": "ball", "position": [1, 0, 5]}
    path = write_scene(tmp_path, object=[table, top, hovering], gravity=[1, 0, -G])
    sim, read = every_signal(path, "*.contacts", "*.link.*.contact_force*")
    sim.step(101)
    signals = read()
    assert [signals[f"{name}.contacts"] for name in ("table", "top", "ball")] == [1, 1, 0]
    assert vector(signals, "top.link.top.contact_force") == approx([-3, 0, 3 * G], abs=1e-6)
    assert vector(signals, "table.link.table.contact_force") == approx([3, 0, -3 * G], abs=1e-6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            'signal = "wheel.postion.z"\nmin = 0',
            r"check\[0\].signal: no signal .* nearest are wheel.position.z, ",
        ),
        ('signal = "wheel.axle.dq"\nmin = 0', "nearest are .*wheel.dq.axle"),
        ('signal = "wheel.q.knee*"\nmin = 0', "no signal"),
        ("signal = \"__import__('os').abort()\"\nmin = 0", "no signal"),
        ('signal = "wheel.q.[a]xl?*"\nmin = 0', "no signal"),
        ('signal = "wheel.*"\nmin = 0', "both timing and other"),
        ('signal = "wheel.tilt"', "give min, max or both"),
        ('signal = "wheel.tilt"\nmin = 2\nmax = 1', "cannot exceed max"),
        ('signal = "wheel.tilt"\nmax = nan', "not a finite number"),
        ('signal = "wheel.tilt"\nmax = 1\nwindw = 1', "nearest is 'window'"),
        ('signal = "wheel.tilt"\nmax = 1\nstart = 2\nuntil = 1', "could not fail before 2 s"),
        ('signal = "wheel.tilt"\nmax = 1\nfor = 2\nuntil = 1', "could not fail before 2.001 s"),
        ('signal = "wheel.tilt"\nmax = 1\nwindow = 1e9', "limit of 1000000 samples"),
        ("min = 0", "missing the key signal"),
        (
            'name = "a"\nsignal = "wheel.tilt"\nmax = 1\n[[check]]\n' * 2 + 'signal = "x"',
            "'a' is given twice",
        ),
        ('signal = "wheel.tilt"\nmax = 1\n[[check]]\n' * 200 + 'signal = "x"', "limit of 200 checks"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_check_is_refused_at_load(tmp_path, text, cause):
    with pytest.raises(FileError, match=cause):
        load_scene(wheel_scene(tmp_path, f"[[check]]\n{text}"))


def test_python_says_that_it_has_no_timing(tmp_path):
    with pytest.warns(rtsim.ModelWarning, match="timing.lateness"):
        rtsim.Simulation.from_file(wheel_scene(tmp_path, '[[check]]\nsignal = "timing.lateness"\nmax = 1'))
    with warnings.catch_warnings(action="error"):
        rtsim.Simulation.from_file(wheel_scene(tmp_path, '[[check]]\nsignal = "wheel.q.axle"\nmax = 1'))
