"""What a device says of itself reaches the controller, and shapes what the bridge writes to it."""

import math
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from bench_device import Bench, bridged, drive, rows, scene_of
from hypothesis import given
from hypothesis import strategies as st
from recording_support import record
from tick_twins import Guarded
from wire_support import Peer, serving, wait_until

import rtsim
from rtsim.base.errors import FileError, ModelWarning, UsageError
from rtsim.hardware import Address, Expected, bridge
from rtsim.protocol.sensors import SensorFacts
from rtsim.recording import read
from rtsim.run import hardware


def sensors(kind, *names):
    return f"{kind} = [" + ", ".join(f'{{ name = "{name}", link = "a_link" }}' for name in names) + "]"


def with_links(scene, **changes):
    """Each of its moving links gets the next of each change's values."""
    model = scene.models[0]
    root, *moving = model.mechanism.links
    moving = [replace(link, **{k: v[i] for k, v in changes.items()}) for i, link in enumerate(moving)]
    mechanism = replace(model.mechanism, links=(root, *moving))
    return replace(scene, models=(replace(model, mechanism=mechanism),))


@given(st.permutations(["wrist", "base", "foot"]), st.integers(1, 3))
def test_sensors_are_matched_by_name(tmp_path_factory, names, count):
    own, names = ["base", "foot", "wrist"], names[:count]
    values = {
        "wrench": [i for i in range(3) for _ in range(6)],
        "imu": [i for i in range(3) for _ in range(10)],
    }
    scene = scene_of(tmp_path_factory.mktemp("s"), sensors("force_sensor", *names), sensors("imu", *names))
    with bridged(Bench(values, force_sensors=own, imus=own), scene) as made:
        assert list(made.description.force_sensors) == list(made.description.imus) == names
        expected = [own.index(name) for name in names]
        assert made.readings.wrench[::6].tolist() == made.readings.imu[::10].tolist() == expected


def test_a_scenes_only_imu_may_have_a_name_of_its_own_and_an_alias_matches(tmp_path):
    facts = {"imus": ("imu", "torso"), "force_sensors": ("ft", "base"), "aliases": {"foot": "base"}}
    device = Bench({"imu": range(20), "wrench": range(12)}, **facts)
    with bridged(
        device, scene_of(tmp_path, sensors("imu", "chest"), sensors("force_sensor", "foot"))
    ) as made:
        assert (made.description.imus, made.description.force_sensors) == (("chest",), ("foot",))
        assert made.readings.sensors.tolist() == [*range(10), *range(6, 12)]
    assert device.address.expected == Expected(("b", "a"), (), ("chest",), ("foot",), (), (0.1, 0.1))


@pytest.mark.parametrize(
    ("kind", "wanted", "offered"),
    [
        ("force_sensor", ["wrist"], ["base"]),
        ("force_sensor", ["wrist", "base"], ["base"]),
        ("imu", ["wrist", "foot"], ["one", "two"]),
        ("imu", ["wrist", "imu"], ["imu"]),
        ("imu", ["wrist", "chest"], ["imu"]),
    ],
)
def test_no_sensor_takes_anothers_place(tmp_path, kind, wanted, offered):
    device, scene = Bench(**{f"{kind}s": offered}), scene_of(tmp_path, sensors(kind, *wanted))
    with pytest.raises(UsageError, match=r"has no .* 'wrist', only"), bridged(device, scene):
        pass


def test_other_sensors_come_in_the_scenes_order_and_must_have_its_channels(tmp_path):
    scene = scene_of(tmp_path, sensors("odometry", "left", "right", "nose"))
    channels = scene.models[0].spec.odometry[0].channels
    own = [SensorFacts(name, "odometry", channels) for name in ("right", "left")]
    device = Bench({"right": 1.0, "left": 2.0}, other_sensors=own)
    with pytest.warns(ModelWarning, match="of the scene: nose"), bridged(device, scene) as made:
        assert [row.name for row in made.description.sensors] == ["left", "right"]
        assert made.readings.sensors.tolist() == [2.0] * 13 + [1.0] * 13
    device = Bench(other_sensors=[SensorFacts("left", "odometry", {"position": "xyz"})])
    with pytest.raises(UsageError, match="left reads"), bridged(device, scene):
        pass


def talkative():
    values = {"temperature": [41, 52], "error": [0, 1 << 31], "inputs": [1, -24], "outputs": [0.5]}
    facts = {"has_temperatures": True, "has_errors": True, "inputs": ("door", "volts"), "outputs": ("valve",)}
    return Bench(values, **facts)


def test_temperatures_errors_inputs_and_outputs_reach_the_controller(tmp_path, both_wires):
    with (
        bridged(device := talkative(), scene_of(tmp_path)) as made,
        serving(made) as run,
        rtsim.connect(run.endpoint, period=0.01) as robot,
        closing(Peer(run.endpoint)) as other,
    ):
        packet = next(robot)
        assert {name: packet[name].tolist() for name in robot.sensors} == {
            "temperature": [52, 41],
            "error": [1 << 31, 0],
            "door": [1],
            "volts": [-24],
            "valve": [0.5],
        }
        for name, value in (("door", 1.0), ("valve", math.nan)):
            with pytest.raises(UsageError, match=name):
                robot.set_output(name, value)
        while next(robot).mode != "active":
            robot.send(kd=1.0)
        for name, code in (("valve", "not-in-control"), ("door", "invalid")):
            other.send("output", name=name, value=3.0)
            assert other.expect("error")["code"] == code
        robot.set_output("valve", 1)
        wait_until(lambda: device.set)
        other.send("stop")
        other.expect("state")
        robot.set_output("valve", 0)
        wait_until(lambda: run.loop.statistics.robots["bot"].rejected == 3)
    assert device.set == [("valve", 1.0)]


def test_they_are_recorded(tmp_path):
    with bridged(talkative(), scene_of(tmp_path)) as made:
        record(made, tmp_path / "run.mcap", 0.01)
    run = read(tmp_path / "run.mcap")
    found = {
        name: run.sensor("bot", name)[-1].tolist() for name in ("temperature", "error", "volts", "valve")
    }
    assert found == {"temperature": [52, 41], "error": [1 << 31, 0], "volts": [-24], "valve": [0.5]}


def check(signal, bound):
    return f'[[check]]\nsignal = "{signal}"\n{bound}'


CHECKS = {"temperature.*": "max = 50.0", "error.*": "max = 0.0", "input.volts": "min = 0.0"}


@pytest.mark.parametrize("signal", CHECKS)
def test_a_check_judges_them_and_a_simulation_says_that_it_cannot(tmp_path, signal):
    scene = scene_of(tmp_path, check(f"bot.{signal}", CHECKS[signal]))
    with bridged(talkative(), scene) as made:
        checks = hardware._checks_on(made, scene)
        safety = Guarded(made, made.dt, checks)
        safety.offer(rows())
        safety.tick()
    (found,) = checks.report()
    expected = {"t": ("temperature.b", 52), "e": ("error.b", 1 << 31), "i": ("input.volts", -24)}[signal[0]]
    assert (found["signal"].removeprefix("bot."), found["value"]) == expected
    if signal == "input.volts":
        with pytest.warns(ModelWarning, match=r"not checked .*: bot.input.volts"):
            rtsim.Simulation.from_file(scene.path)


def test_a_check_of_an_input_that_the_robot_lacks_is_refused(tmp_path):
    scene = scene_of(tmp_path, check("bot.input.dor", "max = 0.0"))
    with bridged(talkative(), scene) as made, pytest.raises(FileError, match="door"):
        hardware._checks_on(made, scene)


def test_read_only_mode_shows_them(tmp_path):
    with bridged(talkative(), read_only=True) as made:
        lines = [line.split() for line in hardware._sensor_lines(made)]
    assert lines[0] == ["q", "dq", "tau", "temp", "error"] and ["volts", "-24.000"] in lines
    assert lines[2] == ["b", "0.000", "0.000", "0.000", "52.000", "2147483648.000"]


def test_a_position_only_joint_follows_or_holds_and_a_torque_for_it_is_trouble(tmp_path):
    device = Bench({"q": [0.1, 0.2]}, position_only=("a",), effort=1.0)
    with bridged(device, scene_of(tmp_path)) as made:
        drive(made, q=1.2, kp=10.0)
        assert device.last("a") == [0, 1.2, 0, 10, 0] and device.last("b")[3] == pytest.approx(1.0)
        for device.values["q"] in ([0.3, 0.3], [0.4, 0.4]):
            drive(made, kd=1.0)
            assert device.last("a")[1::2] == [0.3, 1] and device.last("b")[3] == 0
        drive(made, tau=[0.5, 0.0])
        assert made.trouble is None
        for command in ({"tau": [0.0, 0.5]}, {"dq": 1.0, "kd": 1.0}):
            drive(made, **command)
            assert made.trouble == "position-only"
            assert device.last("a")[:4] == [0, 0.4, 0, 1] and device.last("b") == [0, 0, 0, 0, 2]
            made.step()
            assert made.trouble is None  # so that it can be re-armed


@pytest.mark.parametrize("share", [0.0, 1.0, None])
def test_gravity_is_compensated_only_if_the_scenes_robot_has_that_too(tmp_path, share):
    device = Bench({"gravity": [3.0, 5.0], "tau": [0.25, 0.5]}, compensates_gravity=True)
    scene = None if share is None else with_links(scene_of(tmp_path), gravcomp=[share] * 2)
    with bridged(device, scene) as made:
        for _ in range(2):
            drive(made, tau=1.0)
            assert device.written[-1][0].tolist() == ([-2, -4] if share == 0 else [1, 1])
            assert sorted(made.readings.tau) == ([3.25, 5.5] if share == 0 else [0.25, 0.5])
        device.values["gravity"] = math.nan
        made.step()
        assert device.written[-1][0].tolist() == ([-2, -4] if share == 0 else [1, 1])
        made.set_mode("safe", "stop")
        made.step()
        assert not device.written[-1][0].any()  # it must not fall


def test_a_scene_that_compensates_a_part_of_its_weight_is_refused(tmp_path):
    scene = with_links(scene_of(tmp_path), gravcomp=[0.0, 1.0])
    with pytest.raises(UsageError, match="only a part"), bridged(Bench(compensates_gravity=True), scene):
        pass


def test_a_compensation_that_the_device_does_not_report_is_not_doubled(tmp_path):
    with (
        pytest.raises(UsageError, match="set family"),
        bridged(Bench(), scene_of(tmp_path), compensates_gravity=True),
    ):
        pass


def test_gains_come_from_the_scene_then_the_device_then_the_family(tmp_path):
    device, scene = Bench(gains={"safe_kp": 7.0}), scene_of(tmp_path, "safe_kd = { a = 3.0 }")
    with bridged(device, scene, gains={"safe_kd": 8.0, "safe_kp": 9.0}) as made:
        drive(made)
        made.set_mode("safe", "stop")
        made.step()
        assert device.written[-1][3:].tolist() == [[7, 7], [3, 8]]


@pytest.mark.parametrize(
    ("parks", "key", "kp"),
    [
        (True, "", [100, 100]),
        (True, "safe_kp = { a = 0.0, b = 4.0 }", [0, 4]),
        (True, 'base = "floating"', [0, 0]),
        (False, "", [0, 0]),
    ],
)
def test_an_arm_is_left_holding_where_it_stands(tmp_path, parks, key, kp):
    device = Bench({"q": [0.5, 1.0]}, parks=parks)
    with bridged(device, scene_of(tmp_path, key)) as made:
        drive(made, tau=1.0, q=2.0, kp=1.0)
    held_at = [q * (gain > 0) for q, gain in zip([0.5, 1.0], kp, strict=True)]
    assert device.written[-1].tolist() == [[0, 0], held_at, [0, 0], kp, [2, 2]]


def test_a_joint_that_will_go_limp_is_let_down_first(tmp_path):
    device = Bench({"q": [0.5, 1.0]}, parks=True, goes_limp=["a"])
    with bridged(device, scene_of(tmp_path, "safe_kp = 4.0")) as made:
        drive(made)
    assert device.written[-1].tolist() == [[0, 0], [0, 1], [0, 0], [0, 4], [2, 2]]


def test_a_device_that_doubts_is_not_claimed_but_can_be_looked_at(tmp_path):
    def verify(state, model):
        raise rtsim.Error(f"{model.spec.name} cannot be at {state.q[1]}")

    device, scene = Bench({"q": [0.0, 0.5]}, verify=verify), scene_of(tmp_path)
    with pytest.raises(UsageError, match=r"bot cannot be at 0\.5"), bridged(device, scene):
        pass
    with pytest.warns(UserWarning, match="cannot be at"), bridged(device, scene, read_only=True):
        assert not device.is_claimed and not device.written


def breaches(made, device, positions):
    """After which of these positions of joint a the robot is in safe mode."""
    safety = Guarded(made, made.dt)
    safety.offer(rows())
    for q in positions:
        device.values["q"] = [q, 0.0]
        made.step()
        if safety.tick() == "safe":
            made.step()
            assert device.last("a") == [0, 0, 0, 0, 2]
            return q, safety.statistics.events[0]["joint"]
    return None


@pytest.mark.parametrize(
    ("key", "positions", "breach"),
    [
        ("", [0.0, 3.09, -2.09, 3.11], 3.11),  # it may lean on a stop
        ("", [-2.3, -2.34, 0.0, -2.3, -2.36], -2.36),  # and lie down as it lay at the start
        ("limits = { speed = 9.0, position.b = [-1, 1] }", [0.0, -2.11], -2.11),
        ('base = "floating"', [0.0, -2.12, 3.19, -2.21], -2.21),  # a leg that is lain on gives more
        ("limits = { position.a = [-1, 1] }", [1.01], 1.01),
        ("limits = { position_margin = -1.0 }", [3.9, 4.1], 4.1),
    ],
)
def test_a_joint_that_leaves_its_range_breaches_a_limit(tmp_path, key, positions, breach):
    with bridged(device := Bench({"q": [positions[0], 0.0]}), scene_of(tmp_path, key)) as made:
        assert breaches(made, device, positions) == (breach, "a")


def test_a_servo_that_is_sent_far_out_of_its_range_is_stopped_near_its_end(tmp_path):
    device = Bench({"q": np.zeros(2), "dq": np.zeros(2)})
    with bridged(device, scene_of(tmp_path)) as made:
        safety, q, dq, furthest = Guarded(made, made.dt), device.values["q"], device.values["dq"], 0.0
        safety.offer(rows(q=[0.0, 4.5], kp=20.0, kd=2.5))
        for _ in range(1500):  # a wheel of 0.1 kg m² with no stop
            safety.tick()
            made.step()
            tau, target, _, kp, kd = device.written[-1]
            dq += made.dt * (tau + kp * (target - q) - kd * dq) / 0.1
            q += made.dt * dq
            furthest = max(furthest, q[0])
    assert 3.1 < furthest < 3.2 and safety.reason == "limit" and safety.statistics.has_failed("safety")


def test_a_joint_far_outside_its_range_is_refused(tmp_path):
    device = Bench({"q": [3.6, 0.0]})
    with pytest.raises(UsageError, match=r"a is at 3\.6, far outside"), bridged(device, scene_of(tmp_path)):
        pass
    assert not device.is_claimed


@pytest.mark.parametrize(("base", "sent"), [("fixed", [3.15, -2.15]), ("floating", [9, -9])])
def test_an_arms_target_ends_just_past_its_range_but_a_legs_does_not(tmp_path, base, sent):
    with bridged(device := Bench(), scene_of(tmp_path, f'base = "{base}"')) as made:
        drive(made, q=[-9.0, 9.0], kp=1.0)
        assert device.written[-1][1] == pytest.approx(sent)
        assert made.results()["hardware"].get("cut_targets") == {"fixed": 1}.get(base)
        made.set_mode("safe", "limit")
        device.values["q"] = [3.4, 0.0]
        made.step()
        drive(made, q=[0.0, 3.4], kp=1.0)
        assert device.last("a")[1] == 3.4  # one that has sunk further does not snap back


@pytest.mark.parametrize("form", ["{}/can", "slcan:{}/can", "slcan:{}/link", "slcan:socket://127.0.0.1/{}"])
def test_a_second_bridge_is_refused_from_any_folder_and_by_any_name(tmp_path, monkeypatch, form):
    (tmp_path / "link").symlink_to("can")
    with bridge._lock(Address("bench", form.replace("link", "can").format(tmp_path))):
        monkeypatch.chdir(tmp_path)
        with pytest.raises(UsageError, match="another rtsim hardware"):
            bridge._lock(Address("bench", form.format(tmp_path)))


@pytest.mark.parametrize("exclusive", [False, True])
def test_a_guard_that_would_kill_gives_the_final_damping_a_second_more(tmp_path, exclusive):
    with bridged(Bench(exclusive=exclusive), scene_of(tmp_path)) as made:
        drive(made, tau=1.0)
        leads = []
        made._guard.stamp = lambda stamp: leads.append(stamp - time.monotonic())
    settling = leads[1 + exclusive : -1]  # between the first damping and the release
    assert settling and all((lead > 0) == exclusive for lead in settling)
