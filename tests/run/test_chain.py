"""The chain of events behind a failure, and the units of signals."""

import typing

import pytest
from recording_support import sled_scene
from scenes import BALL, joint, link, robot_of, write_scene

from rtsim.mechanism.gauges import OF_JOINTS, Quantity
from rtsim.run.chain import chain_of, moment, steps
from rtsim.run.events import Event, by_episode, describe_fault, events_of, started_fault, why_it_tripped
from rtsim.run.summary import reasons
from rtsim.scene.faults.kinds import examples
from rtsim.scene.loading import load_scene
from rtsim.scene.units import Units
from rtsim.tick.statistics import Failure


def note(kind, time, episode=0, **keys):
    return {"type": kind, "time": time, "episode": episode, **keys}


def test_a_fault_ends_when_it_is_stopped_and_a_reset_before_the_first_command_undoes_it(tmp_path):
    payload = {"kind": "payload", "object": "it", "mass": 2.0, "start": 0.5}
    scene = load_scene(write_scene(tmp_path, object=[BALL], fault=[payload])).spec
    notes = [
        note("push", 0.0, number=1, model="it", force=[9, 0, 0]),
        note("reset", 0.0),
        note("start-fault", 1.0, number=1, fault={"kind": "friction", "friction": 0.1, "start": 0.25}),
        note("grab", 1.5, model="it"),
        note("release", 1.75),
        note("stop-fault", 2.0, number=0),
    ]
    assert [each[1:4] for each in events_of(scene, by_episode(notes)[0], {}, 3.0)] == [
        (0.5, 2.0, "a payload of 2 kg on it"),
        (1.25, 3.0, "a friction fault of 0.1 on the ground, by hand"),
        (1.5, 1.75, "a hand held it"),
    ]


def test_the_chain_has_what_acted_and_the_last_few_events_but_nothing_later(tmp_path):
    pushes = [note("push", n + 1.0, number=n + 1, model="it", force=[n + 1, 0, 0]) for n in range(7)]
    payload = {"kind": "payload", "object": "it", "mass": 2.0}
    scene = load_scene(write_scene(tmp_path, object=[BALL], fault=[payload])).spec
    failure = Failure(1, 6.5, "check", "it failed at 6.5 s")
    chain = chain_of([failure], scene, lambda episode: events_of(scene, pushes, {}, 9.0))
    assert steps(chain, [failure.sentence, "it ended early"]) == [
        ("0.000 s of episode 1", "a payload of 2 kg on it", False),
        *((f"{n}.000 s of episode 1", f"a push of {n} N on it for 0.1 s, by hand", False) for n in (4, 5, 6)),
        ("6.500 s of episode 1", "it failed", True),
        ("", "it ended early", True),
    ]
    assert moment(0, 1.0001, has_episodes=False) == "1.0001 s"


@pytest.mark.parametrize(
    ("way", "cause"),
    [
        ({}, ", since the controller sent none"),
        ({"delay": 0.002}, ""),  # too little to blame
        ({"delay": 0.08}, ", over a link that delays commands by 0.08 s"),
        ({"loss": 0.9}, ", over a link that loses 90% of commands"),
    ],
)
def test_a_watchdog_trip_is_laid_to_what_can_explain_it(tmp_path, way, cause):
    scene = load_scene(sled_scene(tmp_path, {"link": {"command": way}})).spec
    assert why_it_tripped("sled", 1.0, scene, []) == f"no valid command reached it for 0.1 s{cause}"


def test_each_kind_of_fault_has_words(tmp_path):
    kinds = examples(load_scene(sled_scene(tmp_path)).fault_targets)
    for kind, keys in kinds.items():
        text = describe_fault(started_fault(note("start-fault", 0, fault={"kind": kind, **keys}), 0.001))
        assert text.startswith(f"a {kind}") and ("sled" in text or "the ground" in text)
        assert keys.get("joints", keys.get("link", "")) in text


def test_every_signal_has_a_unit(tmp_path):
    urdf = robot_of(
        *(link(name, 1.0) for name in "abc"),
        joint("turn", "a", "b"),
        joint("slide", "b", "c", "prismatic", extra='<limit lower="-1" upper="1" effort="30"/>'),
    )
    on = {"name": "s", "link": "c"}
    of = dict.fromkeys(OF_JOINTS, "slide") | {"accelerometer": "s", "force": "s", "torque": "s"}
    robot = {"name": "it", "urdf": "robot.urdf", "imu": [on], "force_sensor": [on], "odometry": [on]}
    robot |= {
        "rays": [on | {"directions": [[1, 0, 0]], "range": 1}],
        "height_scan": [on | {"size": [0, 0], "cell": 1}],
    }
    robot["gauge"] = [
        {"name": each, "link": "c", "quantity": each, **({"of": of[each]} if each in of else {})}
        for each in typing.get_args(Quantity)
    ]
    patterns = ["it.*.*", "it.tilt", "it.contacts", "it.round_trip", "it.command_success", "timing.*"]
    checks = [{"signal": each, "max": 1} for each in patterns]
    units = Units(load_scene(write_scene(tmp_path, urdf, robot=[robot], check=checks))).of_checks()
    assert len(units) > 100 and all(units.values())
    expected = {"q.turn": "rad", "q.slide": "m", "dq.slide": "m/s", "tau.turn": "N m", "tau.slide": "N"}
    expected |= {"imu.s.accel.z": "m/s²", "wrench.s.torque": "N m", "gauge.jointvel.value.0": "m/s"}
    assert {name: units[f"it.{name}"] for name in expected} == expected
    assert Units(None).of_joint("it", "q", "turn") == "rad or m"


@pytest.mark.parametrize("names", [("a", "b"), ("arm", "arm2"), ("left", "left arm")])
def test_robots_that_trip_together_each_get_their_own_cause(names):
    trips = [Event("watchdog", 1.0, 1.0, f"the watchdog of {n} tripped: why {n}", n) for n in names]
    failures = [Failure(0, 1.0, "watchdog", f"the watchdog of {name} tripped") for name in names[::-1]]
    chain = chain_of(failures, None, lambda episode: trips)
    assert [each["text"] for each in chain] == [each.text for each in trips[::-1]]


def test_the_summary_names_the_episode_of_a_failure_after_a_reset():
    failures = [
        Failure(0, 1.0, "x", "one"),
        Failure(1, 1.0, "x", "two"),
        Failure(2, 1.0, "x", "episode 2: three"),
    ]
    report = {
        "failures": [each.sentence for each in failures],
        "chain": chain_of(failures, None, lambda _: []),
    }
    assert reasons(report) == ["  - one", "  - episode 1: two", "  - episode 2: three"]
