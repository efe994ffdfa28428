"""What the bridge makes of a ROS 2 driver's messages, and what it sends back."""

import math

import numpy as np
import pytest
from dds_support import Stepped, closed_participants  # noqa: F401
from hardware_support import Cycling, new_domain
from wire_support import wait_until

from rtsim.base.errors import UsageError
from rtsim.hardware import Address, State, dds
from rtsim.hardware.device import Expected
from rtsim.hardware.ros2 import cdr, device, messages
from rtsim.hardware.ros2.device import Ros2
from rtsim.hardware.wiring import expected_of
from rtsim.protocol.sensors import SensorFacts
from rtsim.scene.builtin import find_scene
from rtsim.scene.loading import load_scene
from rtsim.scene.sensors import OdometrySpec

ODOMETRY = SensorFacts("mocap", "odometry", OdometrySpec(name="mocap", link="base").channels)


class Driver(Cycling):
    """Its joints are b and a, each with q, dq and an effort."""

    interval = 10**7  # of its stamps

    def __init__(self, folder, config=""):
        self.domain, self.config = new_domain(), folder / "ros.toml"
        self.config.write_text(config)
        self.participant = dds.Participant("lo", self.domain)
        self.states = messages.JOINT_STATE.publication(self.participant, "/robot_joint_states")
        self.commands = messages.JOINT_STATE.subscription(self.participant, "/robot_joint_commands")
        self.parts, self.sensors, self.nanoseconds = [("ba", [0.2, 0.1], [2, 1], [20, 10])], {}, 0

    def cycle(self):
        self.nanoseconds += self.interval
        for names, *arrays in self.parts:
            arrays = [np.array(each, float) for each in arrays]
            self.states.write(cdr.encode_joint_state(self.nanoseconds, tuple(names), arrays))
        for publication, (frames, numbers) in self.sensors.items():
            publication.write(cdr.encode_stamped(self.nanoseconds, ("link",) * frames, numbers))

    def _run(self):
        wait_until(lambda: (self.cycle(), self._stop)[1])

    def add(self, kind, topic):
        """A sensor whose doubles count from 0."""
        message = messages.SENSORS[kind]
        numbers = np.arange(float(message.size))
        self.sensors[message.type.publication(self.participant, topic)] = message.frames, numbers
        return numbers

    def connect(self, expected=None):
        with self:
            made = Ros2(Address("ros2", "lo", self.domain, self.config, expected=expected))
            made.claim(0.1)
        made.state = State(made)
        self.cycle()
        assert made.read(made.state)
        return made

    def heard(self):
        message = cdr.decode_joint_state(self.commands.take())
        return "".join(message.names), *(array.tolist() for array in message.arrays)


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(device, "_SECONDS_OF_LISTENING", 0.01)


AB = Expected(("a", "b"))
COMMAND = np.array([[1, 0], [0.3, 0.5], [0, 0], [10, 0], [2, 3]], float)


def test_joints_go_by_name_and_the_drives_law_becomes_an_effort(tmp_path):
    driver = Driver(tmp_path)
    driver.parts = [("bza", [0.2, 9, 0.1], [2, 9, 1], [math.nan, 9, 10])]
    ros = driver.connect(Expected(("a", "b"), prismatic=("b",)))
    assert (ros.joints, ros.prismatic) == (("a", "b"), ["b"]) and driver.commands.take() is None
    assert ros.state.numbers.tolist() == [0.1, 0.2, 1, 2, 10, 0]
    ros.write(COMMAND)
    assert driver.heard() == ("ab", [], [], pytest.approx([1 + 10 * 0.2 - 2 * 1, -3 * 2]))
    ros.release()
    assert driver.heard() == ("ab", [0.1, 0.2], [], [0, 0])


def test_only_joints_that_are_said_to_take_positions_are_left_holding(tmp_path):
    driver = Driver(tmp_path)
    assert driver.connect(AB).goes_limp == ["a", "b"]
    driver.config.write_text('interfaces = { effort = ["a", "b"], position = ["a"] }')
    assert driver.connect(AB).goes_limp == ["b"]
    driver.config.write_text('command = "position"')
    assert not driver.connect(AB).goes_limp
    driver.config.write_text('interfaces = { effort = ["a"], position = ["a", "b"] }')
    with pytest.raises(UsageError, match="sends effort, which `interfaces` does not give b"):
        driver.connect(AB)


def test_without_a_scene_it_has_the_robots_joints(tmp_path, monkeypatch):
    monkeypatch.setattr(device, "_SECONDS_TO_GATHER", 0.01)
    assert Driver(tmp_path).connect().joints == ("b", "a")


@pytest.mark.parametrize(
    ("part", "count"),
    [
        (None, None),
        (("b", [math.nan], [0], []), "invalid"),
        (("b", [0], [math.inf], []), "invalid"),
        (("b", [0], [], []), "invalid"),
        (("b", [0, 1], [0], []), "malformed"),
        (("bb", [0, 1], [0, 0], []), "malformed"),
    ],
)
def test_no_effort_is_computed_from_a_state_that_has_stopped_coming(tmp_path, part, count):
    driver = Driver(tmp_path)
    driver.parts = [("b", [0.2], [2], []), ("a", [0.1], [1], [])]
    ros = driver.connect(AB)
    driver.parts[:1] = [part] if part else []
    for _ in range(26):
        ros.write(COMMAND)
        assert any(driver.heard()[3])
        driver.cycle()
        assert not ros.read(ros.state)
    ros.write(COMMAND)
    assert driver.heard() == ("ab", [], [], [0, 0])
    assert {cause: number for cause, number in ros.counts().items() if number} == (
        {count: 26} if count else {}
    )


def test_a_robot_that_follows_positions_needs_no_velocities(tmp_path):
    driver = Driver(tmp_path)
    driver.parts = [("ba", [0.2, 0.1], [], [])]
    with pytest.raises(UsageError, match="has no velocities"):
        driver.connect(AB)
    driver.config.write_text('command = "position"')
    ros = driver.connect(AB)
    driver.parts = [("ba", [0.2, 0.11], [], [])]
    driver.cycle()
    assert ros.read(ros.state) and ros.position_only and ros.state.dq == pytest.approx([1, 0])
    ros.write(COMMAND)
    assert driver.heard() == ("a", [0.3], [], [])


def test_sensors_come_in_rtsims_order_and_a_silent_one_is_trouble(tmp_path):
    driver = Driver(tmp_path)
    imu, *_ = (
        driver.add("imu", "/imu"),
        driver.add("force_sensor", "/wrist/wrench"),
        driver.add("odometry", "/odom"),
    )
    ros = driver.connect(Expected(("a",), (), ("chest",), ("wrist",), (ODOMETRY,)))
    assert ros.state.imu.tolist() == [3, 0, 1, 2, 13, 14, 15, 25, 26, 27]
    assert ros.state.wrench.tolist() == [0, 1, 2, 3, 4, 5]
    assert ros.state.other_sensors["mocap"].tolist() == [0, 1, 2, 6, 3, 4, 5, 43, 44, 45, 46, 47, 48]
    imu[4] = -1  # ROS's sign for an IMU without an orientation
    for _ in range(51):
        assert ros.state.trouble is None
        driver.cycle()
        ros.read(ros.state)
    assert ros.state.trouble == "chest-stale" and ros.counts()["invalid"] == 51


def speeds_of_the_held_arm(*, knows_inertias=True, config=None):
    """In each cycle of a second with stiff gains, and whether the bridge lowered them."""
    model, run = load_scene(find_scene("arm")).models[0], Stepped(find_scene("arm"), "ros2", config=config)
    expected = expected_of(model)
    arm = run.emulator.model
    assert np.all(np.array(expected.inertias) <= np.diag(arm.mass_matrix()) + 1e-9)
    with run:
        ros = Ros2(
            Address(
                "ros2", "lo", run.domain, expected=expected if knows_inertias else Expected(expected.joints)
            )
        )
        ros.claim(0.1)
    state, command, speeds = State(ros), np.zeros((5, len(ros.joints))), []
    command[1], command[3], command[4] = model.pose[: model.visible], model.by_joint("safe_kp")[0], 30.0
    for _ in range(500):
        ros.read(state)
        run.tick()  # the state is a cycle old when its answer arrives
        ros.write(command)
        speeds.append(np.abs(arm.dq).max())
    return speeds, bool(ros.counts()["softened"])


@pytest.mark.parametrize("knows_inertias", [True, False])
def test_the_arms_stiff_safe_gains_hold_it_still_only_because_they_are_lowered(knows_inertias):
    speeds, is_softened = speeds_of_the_held_arm(knows_inertias=knows_inertias)
    assert (speeds[-1] < 0.01) == knows_inertias == is_softened


def test_the_gains_suit_a_driver_that_is_slower_than_the_bridge(tmp_path):
    """With gains for the bridge's own rate, the wrist swings at over 20 rad/s."""
    (config := tmp_path / "driver.toml").write_text("rate = 25")
    speeds, _ = speeds_of_the_held_arm(config=config)
    assert max(speeds[250:]) < 2


def test_a_driver_that_is_too_slow_for_efforts_can_only_follow_positions(tmp_path):
    driver = Driver(tmp_path)
    driver.interval = 10**8
    with pytest.raises(UsageError, match="comes only 10 times a second"):
        driver.connect(AB)
    driver.config.write_text('command = "position"')
    assert driver.connect(AB).position_only


def test_a_driver_without_stamps_is_timed_by_its_arrivals():
    assert device._interval([(0, 1.0), (0, 1.0), (0, 1.04)]) == pytest.approx(0.02)


def test_it_refuses_a_missing_a_deaf_and_a_driven_robot(tmp_path, monkeypatch):
    driver = Driver(tmp_path)
    with (
        monkeypatch.context() as patch,
        pytest.raises(UsageError, match="no robot publishes /robot_joint_states"),
    ):
        patch.setattr(device, "_SECONDS_TO_DISCOVER", 0.01)
        Ros2(Address("ros2", "lo", driver.domain))
    ros = driver.connect(AB)
    rival = messages.JOINT_STATE.publication(driver.participant, "/robot_joint_commands")
    driver.cycle = lambda: rival.write(cdr.encode_joint_state(0, (), [None] * 3))
    with (
        monkeypatch.context() as patch,
        driver,
        pytest.raises(UsageError, match="another program is sending"),
    ):
        patch.setattr(device, "_SECONDS_OF_LISTENING", 30.0)
        ros.claim(0.1)
    driver.commands.close()
    monkeypatch.setattr(device, "_SECONDS_TO_DISCOVER", 0.01)
    with pytest.raises(UsageError, match="does not listen to /robot_joint_commands"):
        ros.claim(0.1)
