"""Checks that state success: at the end, by a time, and in other frames than the world's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recording_support import record, replayed, sled_scene
from scipy.spatial.transform import Rotation
from tick_twins import Guarded
from wire_scenes import converse, serving_scene, wheel_scene
from wire_support import FakeRobot, pack

import rtsim
from rtsim.run.coverage import require_testable
from rtsim.scene.checks import CheckSpec
from rtsim.scene.loading import load_scene
from rtsim.scene.signals import Selection, Signal
from rtsim.tick.checks.judge import Checks
from rtsim.tick.checks.probes import number


def spun(tmp_path, check):
    """Its speed is the time."""
    path = wheel_scene(tmp_path, f'[[check]]\nsignal = "wheel.dq.axle"\n{check}')
    with serving_scene(path, lockstep=True, duration=0.1) as run:
        converse(run, lambda sensor: {"tau": pack(1)})
        return run.join()


@pytest.mark.parametrize(
    ("check", "ticks", "failure"),
    [
        ('at = "end"\nmin = 0.0995', 100, None),
        ('at = "end"\nmax = 0.0995', 100, "failed at 0.1 s: wheel.dq.axle was 0.1, above 0.0995"),
        ('at = "end"\nmin = 0.096\nwindow = 0.011', 100, "over 0.011 s was 0.095, below 0.096"),
        ("by = 0.05\nmin = 0.0195\nmax = 0.0205", 100, None),
        ("by = 0.05\nmin = 0.0505", 50, "was not met by 0.05 s: wheel.dq.axle was 0.05, below 0.0505"),
        ("by = 0.05\nmax = 0.0205\nstart = 0.03", 50, "was 0.05, above 0.0205"),
        ("by = 0.05\nmin = 0.0395\nfor = 0.01", 100, None),
        ("by = 0.05\nmin = 0.0405\nfor = 0.01", 50, "had not stayed within its bounds for 0.01 s"),
    ],
)
def test_a_run_is_judged_at_its_end_or_by_a_time(tmp_path, check, ticks, failure):
    report = spun(tmp_path, check)
    assert (report["passed"], report["ticks"], report["checks"][0]["judged"]) == (not failure, ticks, True)
    assert not failure or (failure in report["failures"][0] and not report["checks"][0]["passed"])


@given(
    st.lists(st.tuples(st.booleans(), st.booleans()), min_size=20, max_size=20),
    *[st.integers(0, 4)] * 2,
    st.integers(1, 20),
)
def test_by_follows_its_definition_across_a_snapshot(rows, start, lasting, resume_at):
    now, signals = np.zeros(2), [Signal("it", "", "", name) for name in ("tilt", "roll")]

    def fresh():
        checks = Checks(
            [Selection(CheckSpec(signal="*", min=1, by=15, start=start, lasting=lasting), signals)], 1.0
        )
        checks.connect(lambda signal: number(now, signals.index(signal)))
        return checks, Guarded(FakeRobot(), 1.0, checks)

    (checks, guarded), failed = fresh(), []
    for tick, now[:] in enumerate(rows, 1):
        if tick == resume_at:
            snapshot, (checks, guarded) = checks.snapshot(), fresh()
            checks.restore(snapshot)
        guarded.core.t.tick, guarded.core.t.end = tick - 1, 0
        guarded.tick()
        failed += [tick] * bool(checks.failure(tick))
    is_met = any(np.all(rows[first - 1 : first + lasting]) for first in range(max(start, 1), 16 - lasting))
    assert failed == ([] if is_met else [15])


def rotation(model):
    return Rotation.from_quat(model.orientation, scalar_first=True)


def test_signals_in_other_frames_equal_scipys(tmp_path):
    box = {"name": "box", "box": [0.1, 0.2, 0.3], "mass": 1.0, "position": [1, 0.5, 2]}
    keys = [
        {"signal": "box.*", "relative_to": "sled"},
        {"signal": "sled.link.arm.*", "relative_to": "sled.link.hull"},
        {"signal": "box.position", "relative_to": [1, 2, 3]},
        {"signal": "box.*velocity*", "axes": "body"},
    ]
    sim = rtsim.Simulation.from_file(
        sled_scene(tmp_path, object=[box], check=[each | {"max": 1e6} for each in keys])
    )
    sled, box, draw = sim["sled"], sim["box"], np.random.default_rng(1)
    for _ in range(20):
        sled.position, sled.q = draw.normal(size=3) + 9, draw.uniform(-1, 1, 2)
        sled.orientation, box.orientation, box.angular_velocity = (
            draw.normal(size=size) for size in (4, 4, 3)
        )
        sim.step()
        checks = sim._guard.checks._all
        found = {n: v for c in checks for n, v in zip(c.watched, c._trace[c._record.traced - 1], strict=True)}
        turn, offset = (
            rotation(sled).inv() * rotation(box),
            rotation(sled).inv().apply(box.position - sled.position),
        )
        names = [f"position.{axis}" for axis in "xyz"] + ["position", "angle", "tilt", "roll", "pitch", "yaw"]
        tilt = np.arccos(turn.as_matrix()[2, 2])
        expected = [*offset, np.linalg.norm(offset), turn.magnitude(), tilt, *turn.as_euler("xyz")]
        assert [found[f"box.{name} relative to sled"] for name in names] == pytest.approx(expected, abs=1e-9)
        assert found["sled.link.arm.angle relative to sled.link.hull"] == pytest.approx(abs(sled.q[0]))
        assert found["sled.link.arm.position.z relative to sled.link.hull"] == pytest.approx(0.1)
        distance = np.linalg.norm(box.position - [1, 2, 3])
        assert found["box.position relative to [1.0, 2.0, 3.0]"] == pytest.approx(distance)
        for name in ("velocity", "angular_velocity"):
            own = [found[f"box.{name}.{axis} in its own axes"] for axis in "xyz"]
            assert own == pytest.approx(rotation(box).inv().apply(getattr(box, name)))


def test_a_replay_from_a_checkpoint_knows_that_a_check_was_met(tmp_path):
    check = {
        "signal": "sled.link.hand.angle",
        "relative_to": "sled",
        "min": 0.1,
        "by": 1.2,
        "start": 0.2,
        "for": 0.3,
    }
    assert record(sled_scene(tmp_path, check=[check]), tmp_path / "run.mcap", 1.3)["passed"]
    again = replayed(tmp_path / "run.mcap", 1.0)
    assert (again.difference, again.check_failure) == (None, None)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"at": "end", "for": 0.1}, "takes none of"),
        ({"at": "start"}, "at"),
        ({"by": 0.5, "until": 0.6}, "ends at that time"),
        ({"by": 0.5, "start": 0.4, "for": 0.2}, "could not pass before 0.6 s"),
        ({"by": 1.5}, "could not fail before 1.5 s"),
        ({"relative_to": "sledge"}, "no model or link 'sledge'; the nearest are sled"),
        ({"relative_to": "sled.link.*"}, "matches 3 frames"),
        ({"relative_to": "sled"}, "relative to itself"),
        ({"axes": "body"}, "no signal 'sled.position' that takes axes"),
        ({"axes": "body", "relative_to": [0, 0, 0]}, "not both"),
        ({"signal": "sled.angle"}, "no signal 'sled.angle'"),
        ({"signal": "sled.angle", "relative_to": [0, 0, 0], "max": 4}, "could never fail"),
    ],
)
def test_a_check_that_makes_no_sense_is_refused(tmp_path, keys, words):
    with pytest.raises(rtsim.Error, match=words):
        require_testable(
            load_scene(sled_scene(tmp_path, check=[{"signal": "sled.position", "max": 1} | keys])), 1.0
        )


def test_a_check_between_two_fixed_roots_is_refused(tmp_path):
    goal = '[[object]]\nname = "goal"\nsphere = 0.1\nfixed = true\nposition = [1, 0, 0]\n'
    check = '[[check]]\nsignal = "{}.position"\nrelative_to = "{}"\nmax = 2\nat = "end"'
    require_testable(load_scene(wheel_scene(tmp_path, goal + check.format("goal", "wheel.link.disc"))), 1.0)
    with pytest.raises(rtsim.Error, match="could never fail: the root of wheel is fixed"):
        require_testable(load_scene(wheel_scene(tmp_path, goal + check.format("wheel", "goal"))), 1.0)
