"""A scene that names its robot's family, held against that family's bridge and against closed forms."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import toy_family
from cli_support import REAL, Command, python
from hardware_support import IMU, bridge, new_domain, on_loopback, started, write_robot
from pytest import approx
from scenes import joint, link
from wire_scenes import serving_scene, wheel_scene

import rtsim
from rtsim.base.errors import FileError
from rtsim.hardware.differences import differences, require_family
from rtsim.hardware.unitree import robots
from rtsim.hardware.wiring import Wiring
from rtsim.protocol import operator
from rtsim.recording.reader import Reader
from rtsim.scene.loading import load_scene
from rtsim.workflows.replay.simulate import Replay

pytestmark = pytest.mark.filterwarnings("ignore:the robot")
FACTS = (
    "name",
    "dt",
    "period",
    "joints",
    "imus",
    "force_sensors",
    "axes",
    "buttons",
    "lower",
    "upper",
    "effort",
)
G = 9.81


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", toy_family.install(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)


def experience(endpoint, trials):
    """What one controller sees. A busy machine only adds to a delay, so the least of several counts."""
    modes = []

    def until(robot, is_there, **command):
        for sensors in robot:
            if (mode := (sensors.mode, sensors.reason, sensors.latched)) not in modes[-1:]:
                modes.append(mode)
            if is_there(sensors):
                return sensors
            if command:
                robot.send(**command)

    def take_over(robot):
        operator.rearm(endpoint)
        until(robot, lambda sensors: not sensors.latched)
        robot.resume()
        until(robot, lambda sensors: sensors.mode == "active", tau=0.0)

    with rtsim.connect(endpoint) as robot:
        facts = {key: np.asarray(getattr(robot, key)).tolist() for key in FACTS}
        last = until(robot, lambda sensors: sensors.mode == "active", tau=0.0)
        lags, delays, cycles = [], [], []
        for tau in [1.0, -1.0] * (trials // 2):
            robot.send(tau=tau)
            now = until(robot, lambda sensors, tau=tau: sensors.tau[0] == approx(tau), tau=tau)
            lags.append(now.seq - now.ack)
            delays.append(now.seq - last.seq)
            cycles.append(round((now.time - last.time) / delays[-1], 9))
            last = now
            if len(delays) >= 10 and (min(lags), min(delays)) == (1, 2):
                break
        operator.stop(endpoint)
        until(robot, lambda sensors: sensors.mode == "safe", tau=0.0)
        take_over(robot)
        until(robot, lambda sensors: sensors.mode == "safe")
        take_over(robot)
    with rtsim.connect(endpoint) as robot:
        until(robot, lambda sensors: sensors.mode == "safe")
        take_over(robot)
    return {**facts, "modes": modes, "ack": min(lags), "cycle": set(cycles), "delay": min(delays)}


@pytest.mark.parametrize("kind", ["toy", "unitree-go2"])
def test_a_controller_cannot_tell_the_scene_from_the_bridge(kind, tmp_path):
    keys = f'family = "{kind}"', "watchdog = 1.0"
    trials = 500 if kind == "toy" else 10
    if kind == "toy":
        scene, place = write_robot(tmp_path, ["axle"], *keys), ["--interface", toy_family.free_interface()]
    else:
        scene, place = write_robot(tmp_path, robots.MODELS[kind].slots, IMU, *keys), on_loopback(new_domain())
    with serving_scene(scene) as run:
        simulated = experience(run.endpoint, trials)
    with (
        started(tmp_path, "robot", "run", scene, "--as", kind, *place, *["--lockstep"] * (kind == "toy")),
        bridge(tmp_path, kind, "--scene", scene, *place) as made,
    ):
        real = experience(made.endpoint, trials)
        assert "in the scene" not in made.output()
    active = ("active", "", False)
    breaks = [[("safe", why, True), ("safe", why, False), active] for why in ("stop", "watchdog", "bye")]
    assert real["modes"] == [("waiting", "", False), active, *(mode for each in breaks for mode in each)]
    if kind != "toy":  # two loops that run freely add up to a cycle, and more on a busy machine
        assert real.pop("delay") >= 2 <= simulated.pop("delay")
        assert real.pop("ack") >= 1 <= simulated.pop("ack")
    else:
        assert (real["ack"], real["delay"], real["cycle"]) == (1, 2, {0.01})
    assert simulated == real


def lifts(folder, *keys):
    """Two masses of 1 kg on upright slides, of which `joints` has the first."""
    limit = '<limit lower="-9" upper="9" effort="100"/>'
    parts = [link(name, 1.0) + joint(f"{name}_lift", "base", name, "prismatic", extra=limit) for name in "ab"]
    (folder / "lifts.urdf").write_text(f'<robot name="lifts">{link("base", 1.0)}{"".join(parts)}</robot>')
    table = '[[robot]]\nname = "lifts"\nurdf = "lifts.urdf"\njoints = ["a_lift"]'
    (folder / "scene.toml").write_text("\n".join([table, *keys]))
    return folder / "scene.toml"


def drive(scene, duration, command):
    """In lockstep. Return the packets and the report."""
    seen = []
    with serving_scene(scene, lockstep=True, duration=duration) as run:
        with rtsim.connect(run.endpoint) as robot:
            for sensors in robot:
                seen.append(SimpleNamespace(q=sensors.q[0], dq=sensors.dq[0], reason=sensors.reason))
                robot.send(**command(sensors.time))
        return seen, run.join()


RESUMES = """
import rtsim, warnings
warnings.simplefilter("ignore")
with rtsim.connect() as robot:
    for sensors in robot:
        if sensors.mode == "safe" and not sensors.latched:
            robot.resume()
        robot.send(tau=9.81 + robot.period * sensors.seq % 0.1)
"""


def test_held_joints_are_damped_then_held_where_they_sank_and_that_replays(tmp_path):
    events = 'remote.event = [{ time = 0.5, press = "halt" }, { time = 1.5, press = "go" }]'
    scene = lifts(tmp_path, 'family = "toy"', "hold_kp = 2500", "hold_kd = 100", events)
    file = tmp_path / "run.mcap"
    rtsim.run_scene(scene, [sys.executable, "-c", RESUMES], duration=2.5, record=file)
    for start in (None, 1.2):
        replay = Replay(Reader(file), start, lambda: None)
        assert replay.run() and replay.difference is None
    held = replay.backend.sim["lifts"]._with_held
    # It falls for 1 s towards g / safe_kd, with a time constant of 0.1 s, and sags by g / hold_kp twice.
    assert held.q[1] == approx(-G / 10 * 0.9 - 2 * G / 2500, abs=0.015) and abs(held.dq[1]) < 1e-6
    result = Command(REAL, tmp_path)("replay", file, *python(RESUMES))
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_position_only_robot_has_its_own_gains_and_takes_no_torque(tmp_path):
    def command(time):
        return (
            {"q": 0.5, "kp": 1.0, "tau": 50.0} if time < 0.8 else {"kd": 1.0} if time < 1.6 else {"tau": 1.0}
        )

    seen, report = drive(lifts(tmp_path, 'family = "toy-servo"'), 2.4, command)
    sag = G / 400
    assert [seen[index].q for index in (79, 159, 239)] == approx([0.5 - n * sag for n in (1, 2, 3)], abs=1e-3)
    assert seen[-1].reason == "position-only" and "the trouble position-only" in report["failures"][0]


def test_a_robot_that_compensates_gravity_floats_and_its_commands_come_a_cycle_late(tmp_path):
    scene = lifts(tmp_path, 'family = "toy-arm"')
    assert load_scene(scene).spec.dt == approx(0.0025 / 3)
    seen, _ = drive(scene, 0.02, lambda time: {"tau": 2.0 * (time > 0.004)})
    assert [each.dq for each in seen] == approx([0, 0, 0, 0, 0.005, 0.01, 0.015, 0.02], abs=1e-9)


@pytest.mark.parametrize(
    ("top", "keys", "message"),
    [
        ("", 'family = "unitree-g2"', r"family: there is no kind of robot.*unitree-go2"),
        ("dt = 0.003", 'family = "toy"', "its cycle of 0.01 s is no multiple of dt, 0.003 s"),
        ("", "cycle = 0.01", "it goes with `family`"),
        ("", 'family = "toy"\ncycle = 0.05', "watchdog: it must be at least 3"),
        ("", 'family = "toy"\nremote.stop = "go"', "on the real robot it is halt"),
        ("", 'family = "toy"\nremote.buttons = ["stop"]', "no button"),
        ("", 'family = "toy-arm"\nbase = "floating"', "its base must be fixed"),
    ],
)
def test_a_scene_that_the_real_robot_could_not_be_is_refused(tmp_path, top, keys, message):
    path = write_robot(tmp_path, ["axle"], keys)
    path.write_text(f"{top}\n{path.read_text()}")
    with pytest.raises(FileError, match=message):
        load_scene(path)


def test_the_bridge_says_where_the_scene_differs(tmp_path):
    def found(keys, **changes):
        model = load_scene(wheel_scene(tmp_path, keys)).models[0]
        device = type("Changed", (toy_family.Board,), {"__init__": lambda self: None, **changes})()
        return list(differences("toy", model, 0.001, Wiring("toy", device, model, False), device.dt))

    assert found('family = "toy"') == []
    period, damping = found("")
    assert "every 0.01 s here, but every 0.001 s in the scene" in period and 'family = "toy"' in period
    assert damping == "safe_kd of axle is 10 here, but 2 in the scene"
    period, effort, only = found('family = "toy"', dt=0.02, effort=3.0, position_only=True)
    assert "cycle = 0.02" in period and "only follow positions" in only
    assert effort == "the effort of axle is 3 here, but 1000 in the scene"
    assert found('family = "toy"', stop_buttons=(), rearm_buttons=("halt", "go")) == [
        "the remote's stop is no button here, but halt in the scene",
        "the remote's rearm is go with halt here, but go in the scene",
    ]
    with pytest.raises(FileError, match="stands for a toy, and this is a unitree-g1"):
        require_family("unitree-g1", load_scene(wheel_scene(tmp_path, 'family = "toy"')).models[0])


def test_a_family_needs_no_vendors_library(tmp_path):
    code = """
import sys
from pathlib import Path
from rtsim.base.families import BUILT_IN
from rtsim.scene.loading import scene_of
for kind in BUILT_IN:
    scene_of(Path("scene.toml"), {"robot": [{"name": "bot", "urdf": "wheel.urdf", "family": kind}]})
print(*{"cyclonedds", "dynamixel_sdk", "scservo_sdk", "serial", "can", "pylibfranka"} & set(sys.modules))
"""
    wheel_scene(tmp_path)
    result = Command([sys.executable], tmp_path)("-c", code)
    assert (result.returncode, result.stdout.strip()) == (0, "")
