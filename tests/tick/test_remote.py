"""The operator's remote, and the controllers that steer by it."""

import pytest
from controller_helpers import g1_scene_file, g1_settings, heading, scene_file
from wire_scenes import converse, sensors_in, serving_scene, wheel_scene
from wire_support import unpack

from rtsim.base.errors import FileError
from rtsim.base.settings import load_settings
from rtsim.controllers import hold, policy, trot, walk
from rtsim.controllers.base import read_sticks
from rtsim.scene.loading import load_scene


def events(*tables):
    return "".join(f"\n[[robot.remote.event]]\n{table}".replace("; ", "\n") for table in tables)


def driven(scene, controller, config, duration):
    with serving_scene(scene, lockstep=True, duration=duration) as run:
        controller.run(config, run.endpoint, scene.parent)
        return run.join()


def test_sticks_and_buttons_move_on_their_ticks(tmp_path):
    text = 'remote.axes = ["a", "b"]\nremote.buttons = ["X", "Y"]' + events(
        'time = 0.006; axes.b = 0.0; ramp = 0.002; press = ["X", "Y"]; hold = 0.001',
        "time = 0.002; axes = { a = -1.0, b = 1.0 }; ramp = 0.008",
        'time = 0.005; press = "Y"; hold = 0.004',
    )
    with serving_scene(wheel_scene(tmp_path, text), lockstep=True, duration=0.012) as run:
        heard = converse(run, lambda sensor: {})
    a, b = zip(*(unpack(each["axes"]) for each in heard), strict=True)
    assert a == (0, 0, *(-n / 8 for n in range(9)), -1)
    assert b == (0, 0, 0, 0.125, 0.25, 0.375, 0.5, 0.25, 0, 0, 0, 0)
    assert [each["buttons"] for each in heard] == [0, 0, 0, 0, 0, 2, 3, 2, 2, 0, 0, 0]


def test_the_server_enforces_a_stop_of_two_buttons_and_a_held_stop_bars_a_rearm(tmp_path):
    text = 'remote.buttons = ["L2", "B", "rearm"]\nremote.stop = ["L2", "B"]' + events(
        'time = 0.002; press = "L2"; hold = 0.01',
        'time = 0.005; press = "B"; hold = 0.005',
        'time = 0.007; press = "rearm"; hold = 0.008',
        'time = 0.018; press = "rearm"',
    )
    with serving_scene(wheel_scene(tmp_path, text), lockstep=True, duration=0.02) as run:
        heard = sensors_in(converse(run, lambda sensor: {}))
        assert run.join()["failures"] == ["wheel was stopped by the operator at 0.005 s"]
    assert [each["mode"] for each in heard] == ["waiting"] + ["active"] * 4 + ["safe"] * 15
    assert [each["seq"] for each in heard if each.get("latched")] == list(range(5, 18))


def test_a_built_in_controller_takes_over_again_after_a_rearm(tmp_path):
    scene = wheel_scene(
        tmp_path, events('time = 0.02; press = "stop"; hold = 0.01', 'time = 0.06; press = "rearm"')
    )
    with serving_scene(scene, lockstep=True, duration=0.1) as run:
        hold.run(hold.Config(), run.endpoint, tmp_path)
        assert [each["event"] for each in run.join()["robots"]["wheel"]["events"]] == ["stop", "rearm"]
        assert run.loop.sessions[0].mode == "active"


def test_sticks_have_a_dead_zone_and_right_is_negative():
    assert read_sticks({"ly": 0.5, "lx": 0.02, "rx": 1.0}) == [0.5, 0.0, -1.0]
    assert read_sticks({"ly": float("nan"), "lx": -7.0}) == [0.0, 1.0, 0.0]


def test_the_walker_goes_where_the_sticks_say_and_stands_when_they_are_released(tmp_path):
    scene = scene_file(tmp_path, "humanoid")
    pushed = "time = 0.0; axes = { ly = 1.0, lx = -1.0, rx = -1.0 }"
    scene.write_text(
        scene.read_text() + events(pushed, "time = 3.0; axes = { ly = 0.0, lx = 0.0, rx = 0.0 }")
    )
    model = driven(scene, walk, walk.Config(period=0.008), 9.0)["models"]["humanoid"]
    steps = round(heading(model["orientation"]) / 0.2)
    assert 3 <= steps <= 5
    end = sum((0.2 + 0.03j) * 1j ** ((0.2 * step + 0.1) / 1.5708) for step in range(steps))
    assert model["position"] == pytest.approx([end.real, end.imag, 0.864], abs=0.05)


def test_the_trot_waits_for_the_sticks(tmp_path):
    scene = scene_file(tmp_path, "quadruped")
    scene.write_text(scene.read_text() + events("time = 1.0; axes.ly = -0.5"))
    model = driven(scene, trot, trot.Config(), 3.0)["models"]["quadruped"]
    assert model["position"][0] == pytest.approx(-0.5 * 1.75, abs=0.15)  # half a second to gain speed


def test_the_sticks_add_to_the_policys_velocity(tmp_path, unitree):
    scene = g1_scene_file(tmp_path, unitree)
    scene.write_text(scene.read_text() + events("time = 2.0; axes = { ly = -1.0, rx = -1.0 }"))
    (tmp_path / "g1.toml").write_text(g1_settings(unitree))
    model = driven(scene, policy, load_settings(tmp_path / "g1.toml", policy.Config), 5.0)["models"]["g1"]
    assert model["position"][0] == pytest.approx(0.95, abs=0.25)
    assert heading(model["orientation"]) > 0.7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (events("time = 1.0; axes.lz = 1.0"), r"event\[0\].axes: no axis 'lz'"),
        (events("time = 1.0; axes.ly = 2.0"), r"event\[0\].axes"),
        (events('time = 1.0; press = "A"'), "no button 'A'"),
        (events("time = 1.0"), "needs axes or press"),
        ('remote.stop = "B"', "remote.stop: no button 'B'"),
        ('remote.rearm = "stop"', "also press the stop"),
        ('remote.buttons = ["A", "A"]', "twice"),
    ],
)
def test_a_bad_remote_is_refused_at_load(tmp_path, text, message):
    with pytest.raises(FileError, match=message):
        load_scene(wheel_scene(tmp_path, text))
