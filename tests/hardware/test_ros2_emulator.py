"""The simulator in the place of a ROS 2 driver."""

import json
import math
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cli_support import LONGEST_RUN, REAL
from cyclonedds.core import Policy, Qos
from cyclonedds.pub import DataWriter
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic
from dds_support import Stepped, closed_participants, cyclone_peer, in_private_network, run_privately  # noqa: F401
from hardware_support import write_robot
from scipy.spatial.transform import Rotation
from vendor_clients import client_python
from wire_support import untimed_failures, wait_until

from rtsim.base import console
from rtsim.base.errors import FileError, UsageError
from rtsim.hardware import Address, dds
from rtsim.hardware.ros2 import cdr, messages
from rtsim.hardware.ros2.emulator import Emulator
from rtsim.scene.loading import load_scene

NAN = math.nan
GAINS = "hold_kp = { a = 10.0, b = 20.0 }", "hold_kd = { a = 1.0, b = 3.0 }"


class Node:
    """It sends commands to a robot with the joints a, b and c, and reads the torques that they give."""

    def __init__(self, folder, *keys, config="", tags="", scene=None):
        self.scene = scene or write_robot(folder, "abc", *GAINS, *keys)
        if tags:
            urdf = folder / "robot.urdf"
            urdf.write_text(urdf.read_text().replace("</robot>", f"{tags}</robot>"))
        (folder / "ros.toml").write_text(config)
        self.run = Stepped(self.scene, "ros2", config=folder / "ros.toml")
        self.robot, self.model = self.run.emulator, self.run.emulator.model
        self.commands = messages.JOINT_STATE.publication(self.run.participant, "/robot_joint_commands")

    def send(self, names, position=(), velocity=(), effort=(), spoil=lambda data: data):
        arrays = [np.array(each, float) for each in (position, velocity, effort)]
        self.commands.write(spoil(cdr.encode_joint_state(0, tuple(names), arrays)))
        self.run.tick(1)
        return self.model.tau

    def listen(self, kind, topic):
        """Return what gives the newest message, as the DDS binding itself decodes it."""
        subscription = kind.subscription(self.run.participant, topic)
        return lambda: kind.idl.__idl__.deserialize(subscription.take())

    def listen_latched(self, kind, topic):
        qos = Qos(Policy.Reliability.Reliable(0), Policy.Durability.TransientLocal)
        peer = cyclone_peer(self.run.domain)
        reader, heard = DataReader(peer, Topic(peer, f"rt{topic}", dds.raw_type(kind.idl)), qos), []
        wait_until(lambda: heard.extend(reader.take()) or heard)
        return kind.idl.__idl__.deserialize(heard[0].data)

    def counts(self):
        return {cause: count for cause, count in self.robot.counts().items() if count}

    def failures(self):
        return [each.sentence for each in self.robot.statistics.failures]


def about(*numbers):
    return pytest.approx(numbers, rel=0.04, abs=0.02)


def test_commands_are_matched_by_name_and_take_the_scenes_gains(tmp_path):
    assert Node(tmp_path).send("ba", position=[0.1, -0.1]) == about(-1, 2, 0)
    assert Node(tmp_path).send("ba", velocity=[0.5, 1]) == about(1, 1.5, 0)
    assert Node(tmp_path).send("b", [0.1], [0.5], [1]) == about(0, 4.5, 0)
    node = Node(tmp_path, 'joints = ["c"]', "pose = { a = 1.0 }")
    assert node.send("c", effort=[2]) == about(2, 0, 0)
    assert node.send("b", effort=[-1]) == about(2, 0, -1)  # c keeps its own, and a is held where it stood


def test_the_arrays_of_ros2_control_have_only_the_joints_with_that_interface(tmp_path):
    def tag(joint, *interfaces):
        inner = "".join(f'<command_interface name="{each}"/>' for each in interfaces)
        return f'<joint name="{joint}">{inner}<state_interface name="effort"/></joint>'

    tags = f"<ros2_control>{tag('a', 'velocity')}{tag('b', 'position')}{tag('c')}</ros2_control>"
    for node in (
        Node(tmp_path, tags=tags),
        Node(tmp_path, config='interfaces = { position = ["b"], velocity = ["a"] }'),
    ):
        assert node.send("cba", position=[0.1], velocity=[1]) == about(1, 2, 0)
        assert node.send("cba", position=[NAN, -0.1, NAN]) == about(1, -2, 0)
        assert node.counts() == {}
    node = Node(tmp_path)
    assert not node.send("cba", position=[0.1], velocity=[1]).any()
    assert "1 of position for 3 names" in node.failures()[0]


def test_a_joint_does_not_obey_an_interface_that_it_lacks(tmp_path):
    node = Node(tmp_path, config='interfaces = { position = ["b"], velocity = ["a"] }')
    assert node.send("ba", position=[0.1, 0], velocity=[0, -1]) == about(-1, 2, 0) and node.counts() == {}
    assert node.send("ba", position=[-0.1, 1], velocity=[0, 1]) == about(1, -2, 0)
    assert node.counts() == {"spare": 1} and not node.failures()
    assert node.send("b", effort=[5]) == about(1, -2, 0)
    assert "take no such command" in node.failures()[0]


@pytest.mark.parametrize(
    ("plugin", "threshold", "has_gaps", "warns"),
    [
        ("joint_state_topic_hardware_interface/JointStateTopicSystem", " -1 ", True, False),
        ("joint_state_topic_hardware_interface/JointStateTopicSystem", "0", True, True),
        ("joint_state_topic_hardware_interface/JointStateTopicSystem", None, True, True),
        ("mock_components/GenericSystem", None, False, False),
    ],
)
def test_the_plugin_of_ros2_control_gets_only_its_own_states_and_its_threshold_is_checked(
    tmp_path, monkeypatch, plugin, threshold, has_gaps, warns
):
    """It throws at a finite number for a state interface that the joint does not declare."""
    monkeypatch.setattr(console, "_warnings", {})
    param = f'<param name="trigger_joint_command_threshold">{threshold}</param>' if threshold else ""
    position, velocity = '<state_interface name="position"/>', '<state_interface name="velocity"/>'
    joints = f'<joint name="b">{position}</joint><joint name="a">{position}{velocity}</joint>'
    hardware = f"<hardware><plugin>{plugin}</plugin>{param}</hardware>"
    node = Node(tmp_path, tags=f"<ros2_control>{hardware}{joints}</ros2_control>")
    states = node.listen(messages.JOINT_STATE, "/robot_joint_states")
    node.run.tick()
    state = states()
    gaps = np.isnan([state.position, state.velocity, state.effort])
    assert state.name == ["a", "b", "c"]
    assert gaps.tolist() == (has_gaps * np.array([[0, 0, 0], [0, 1, 0], [1, 1, 0]])).tolist()
    assert any("fall silent" in each for each in console.warnings_so_far()) == warns


def test_a_mimic_joint_may_be_named_with_or_without_a_number(tmp_path):
    scene, urdf = write_robot(tmp_path, "abc", *GAINS), tmp_path / "robot.urdf"
    urdf.write_text(
        urdf.read_text().replace('<child link="c_link"/>', '<child link="c_link"/><mimic joint="b"/>')
    )
    node = Node(tmp_path, scene=scene)
    assert node.send("cab", effort=[1, 2]) == about(1, 2)
    assert node.send("cab", effort=[9, 3, 4]) == about(3, 4)


def test_the_nans_that_ros2_control_sends_before_a_claim_move_nothing_and_do_not_fail(tmp_path):
    node = Node(tmp_path)
    assert not node.send("ab", [NAN, NAN], [NAN, NAN]).any() and not node.send("ab", [0.1, NAN]).any()
    assert node.robot.mode == "waiting"
    assert node.send("ab", [0.1, 0.1], [NAN, NAN]) == about(1, 2, 0)
    assert node.counts() == {"empty": 1, "nan": 1, "unclaimed": 1} and node.failures() == []


BAD = {
    "one NaN": ("nan", {"names": "ab", "effort": [NAN, 5]}),
    "an interface that turns to NaN": ("nan", {"names": "ab", "position": [1, 1], "effort": [NAN, NAN]}),
    "infinity": ("invalid", {"names": "ab", "effort": [5, math.inf]}),
    "unknown name": ("name", {"names": "az", "effort": [5, 5]}),
    "repeated name": ("name", {"names": "aa", "effort": [5, 5]}),
    "short": ("length", {"names": "ab", "effort": [5]}),
    "long": ("length", {"names": "ab", "effort": [5, 5, 5]}),
    "no names": ("length", {"names": "", "effort": [5, 5, 5]}),
    "huge": ("malformed", {"names": "ab", "effort": [5, 5], "spoil": lambda data: data + bytes(1 << 16)}),
}


@pytest.mark.parametrize(("cause", "command"), BAD.values(), ids=BAD)
def test_a_flood_of_bad_commands_moves_nothing_is_counted_and_does_not_feed_the_watchdog(
    tmp_path, cause, command
):
    node = Node(tmp_path)
    node.send("abc", effort=[1, -1, 0])
    for _ in range(90):
        assert node.send(**command).tolist() == [1, -1, 0]
    assert node.counts() == {cause: 90} and len(node.failures()) == 1
    for _ in range(20):
        node.send(**command)
    assert node.robot.mode == "safe"


def test_more_commands_than_are_read_are_counted_and_the_newest_holds(tmp_path):
    node = Node(tmp_path)
    for effort in np.linspace(0, 1, 500):
        node.commands.write(cdr.encode_joint_state(0, ("a",), (None, None, np.array([effort]))))
    node.run.tick(1)
    assert node.model.tau[0] == 1 and node.counts() == {"flood": 1}


def test_a_dead_node_leads_to_damping_and_its_commands_do_not_come_back(tmp_path):
    node = Node(tmp_path)
    node.send("a", effort=[1])
    node.run.tick(110)
    assert node.robot.statistics.watchdog_trips == 1 and node.model.tau[0] == pytest.approx(
        -2 * node.model.dq[0]
    )
    node.run.tick(900)
    assert node.send("b", effort=[2]) == about(0, 2, 0)


def test_one_node_does_not_feed_the_watchdog_for_another(tmp_path):
    node = Node(tmp_path)
    node.send("a", effort=[1])
    node.send("c", position=[0.5])
    for _ in range(110):
        tau = node.send("b", effort=[0.1])
    assert tau[0] < 0 and len(node.failures()) == 1 and "the commands for a stopped" in node.failures()[0]
    assert node.model.q[2] > 0.4  # a position may stand


def test_nodes_that_shut_down_have_said_bye_though_an_idle_publisher_stays(tmp_path):
    node = Node(tmp_path)
    node.idle = messages.JOINT_STATE.publication(node.run.participant, "/robot_joint_commands")
    node.send("a", effort=[1])
    node.run.cycle()
    assert node.robot.mode == "active"
    del node.commands
    node.run.cycle()
    assert (node.robot.mode, node.robot.safety.reason, node.failures()) == ("safe", "bye", [])


TURN = Rotation.from_euler("ZYX", [0.3, -0.2, 0.1])
SENSORS = (
    f"orientation = {TURN.as_quat(scalar_first=True).tolist()}",
    "position = [1, 2, 3]",
    'force_sensor = [{ name = "scale", link = "left_link" }]',
    'odometry = [{ name = "mocap", link = "base" }]',
)


def numbers(message):
    return list((message if isinstance(message, dict) else vars(message)).values())


def test_the_topics_have_the_namespace_the_frames_and_the_clock(tmp_path):
    imus = (
        'imu = [{ name = "a", link = "base", gyro_noise = 0.1 }, { name = "2nd imu", link = "left_link", '
        "position = [0.1, 0, 0], orientation = [0, 0, 0, 1] }]"
    )
    config = (
        'namespace = "/bot"\nrate = 100\ntopics = { states = "joints", commands = "/robot_joint_commands" }'
    )
    scene = write_robot(
        tmp_path, ["left"], *SENSORS[:3], imus, 'odometry = [{ name = "o", link = "left_link" }]'
    )
    node = Node(tmp_path, scene=scene, config=f'{config}\nsensors = {{ scale = "/ft" }}')
    kinds = {kind: message.type for kind, message in messages.SENSORS.items()}
    states, clock = node.listen(messages.JOINT_STATE, "/bot/joints"), node.listen(messages.CLOCK, "/clock")
    first, second = node.listen(kinds["imu"], "/bot/imu"), node.listen(kinds["imu"], "/bot/_2nd_imu/imu")
    wrench, odometry = node.listen(kinds["force_sensor"], "/ft"), node.listen(kinds["odometry"], "/bot/odom")
    times = []
    for _ in range(3):
        node.run.tick(10)
        times.append(clock().clock.nanosec)
    assert np.diff(times).tolist() == [10**7] * 2  # also before the first command
    node.send(["left"], effort=[1])
    node.run.tick(49)
    state, imu = states(), second()
    assert state.header.stamp == imu.header.stamp == clock().clock
    assert (state.name, state.effort) == (["left"], [1]) and state.velocity == pytest.approx(
        [0.45], abs=0.051
    )
    assert numbers(imu.angular_velocity) == pytest.approx([0, 0, state.velocity[0]])
    place = odometry()
    assert (place.header.frame_id, place.child_frame_id) == ("odom", "left_link")
    assert numbers(place.twist.twist.angular) == pytest.approx([0, 0, state.velocity[0]])
    assert first().angular_velocity_covariance == pytest.approx(0.01 * np.eye(3).ravel())
    assert wrench().header.frame_id == "left_link"
    (mount,) = node.listen_latched(messages.TRANSFORMS, "/tf_static").transforms
    assert (mount.header.frame_id, mount.child_frame_id) == ("left_link", imu.header.frame_id)
    assert numbers(mount.transform.translation) + numbers(mount.transform.rotation) == [0.1, 0, 0, 0, 0, 1, 0]


def test_a_model_in_mjcf_is_described_with_the_same_kinematics(tmp_path):
    (tmp_path / "arm.xml").write_text(
        """<mujoco><worldbody><body name="base"><geom size=".1"/>
        <body name="upper" pos="0 .1 .3" euler="10 90 30">
        <joint name="a" axis="0 1 0" pos=".1 0 0"/><geom size=".1"/>
        <body name="hand" pos=".2 0 0" euler="5 6 7">
        <joint name="b" type="slide" range="0 1"/><geom size=".1"/>
        </body></body></body></worldbody></mujoco>"""
    )
    (tmp_path / "mjcf.toml").write_text('[[robot]]\nname = "bot"\nmjcf = "arm.xml"')
    urdf = Node(tmp_path, scene=tmp_path / "mjcf.toml").listen_latched(messages.STRING, "/robot_description")
    pinocchio = pytest.importorskip("pinocchio")
    model = pinocchio.buildModelFromXML(urdf.data)
    pinocchio.framesForwardKinematics(
        model, data := model.createData(), np.array([math.cos(0.4), math.sin(0.4), 0.3])
    )
    own = load_scene(tmp_path / "mjcf.toml").models[0].mechanism.frames({"a": 0.4, "b": 0.3})["hand"]
    theirs = data.oMf[model.getFrameId("hand")]
    assert theirs.translation == pytest.approx(own.position) and theirs.rotation == pytest.approx(
        own.rotation, abs=1e-6
    )


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ('namespace = "a b"', "'/a b/robot_joint_states' is no name of a ROS topic"),
        ('topics = { states = "" }', "is no name of a ROS topic"),
        ('topics = { commands = "/robot_joint_states" }', "another topic too"),
        ('sensors = { gyro = "/gyro" }', "no sensor 'gyro'"),
        ('interfaces = { position = ["z"] }', "no joint 'z'"),
        ('interfaces = { torque = ["a"] }', "torque"),
    ],
)
def test_bad_settings_are_refused(tmp_path, config, cause):
    with pytest.raises(FileError, match=cause):
        Node(tmp_path, config=config)


def test_it_never_speaks_beside_a_robot_or_on_a_guessed_domain(tmp_path):
    node = Node(tmp_path)
    for domain, cause in ((node.run.domain, "choose another --domain"), (None, "ROS_DOMAIN_ID")):
        with pytest.raises(UsageError, match=cause):
            Emulator(Address("ros2", "lo", domain), load_scene(node.scene))


def test_a_cyclone_peer_drives_it_with_types_of_its_own_and_a_wrong_qos_is_named(tmp_path, monkeypatch):
    types, node = dds.types, Node(tmp_path, "watchdog = 9.0")
    time = dds.idl_struct("builtin_interfaces.msg.dds_.Time_", {"sec": types.int32, "nanosec": types.uint32})
    header = dds.idl_struct("std_msgs.msg.dds_.Header_", {"stamp": time, "frame_id": str})
    arrays = dict.fromkeys(("position", "velocity", "effort"), types.sequence[types.float64])
    kind = dds.idl_struct(
        "sensor_msgs.msg.dds_.JointState_", {"header": header, "name": types.sequence[str]} | arrays
    )
    peer = cyclone_peer(node.run.domain)
    states = Topic(peer, "rt/robot_joint_states", kind)
    reader, writer = DataReader(peer, states), DataWriter(peer, Topic(peer, "rt/robot_joint_commands", kind))

    def has_arrived():
        writer.write(kind(header(time(0, 0), "x"), ["b"], [0.25], [], []))
        node.run.tick(5)
        return any(abs(state.position[1] - 0.25) < 1e-3 for state in reader.take())

    wait_until(has_arrived)
    monkeypatch.setattr(console, "_warnings", {})
    latched = DataReader(peer, states, Qos(Policy.Durability.TransientLocal))
    wait_until(lambda: node.run.cycle() or console.warnings_so_far())
    assert "robot_joint_states does not match rtsim in its QoS: durability" in console.warnings_so_far()[0]
    assert not latched.take()


CUTTER = """
import time, rclpy, rclpy.serialization
from sensor_msgs.msg import JointState
rclpy.init()
node = rclpy.create_node("cutter")
publisher = node.create_publisher(JointState, "/robot_joint_commands", 10)
whole = rclpy.serialization.serialize_message(JointState(name=["a", "b"], effort=[1.0, 1.0]))
while True:
    for end in range(8, 68, 4):
        publisher.publish(whole[:end])
        time.sleep(0.002)
"""


def count_cut_commands(folder):
    """Cyclone refuses to send them, so they come from rclpy."""
    node, python = Node(folder), client_python("rclpy")
    environment = os.environ | {"ROS_DOMAIN_ID": str(node.run.domain), "ROS_HOME": str(folder)}
    with subprocess.Popen([python, "-c", CUTTER], env=environment) as cutter:
        try:
            wait_until(lambda: node.run.cycle() or node.counts().get("malformed", 0) > 45)
        finally:
            cutter.kill()
    print(*node.counts(), node.robot.mode, len(node.failures()))


def test_cut_commands_that_dds_itself_drops_move_nothing_and_are_counted(tmp_path):
    client_python("rclpy")
    assert run_privately(__file__, tmp_path).split() == ["malformed", "waiting", "1"]


CHECKS = """
[[check]]
name = "left"
signal = "bot.q.left"
min = 0.45
max = 0.55
at = "end"

[[check]]
name = "right"
signal = "bot.q.right"
min = -0.55
max = -0.45
at = "end"

[[check]]
name = "another goal"
signal = "bot.q.left"
max = 0.15
at = "end"
"""


def test_an_rclpy_node_on_fast_dds_passes_the_checks_of_its_goal_and_fails_another(tmp_path):
    python = client_python("rclpy")
    imu = 'imu = [{ name = "chest", link = "base" }]'
    scene = write_robot(tmp_path, ["wheel", "right", "left"], "watchdog = 30.0", imu, *SENSORS, CHECKS)
    node = shlex.join([python, str(Path(__file__).parents[1] / "support" / "ros_node.py"), "0.5"])
    options = "--as", "ros2", "--interface", "lo", "--domain", 0, "--report", tmp_path / "report.json"
    result = subprocess.run(
        in_private_network(*REAL, "run", scene, *options, "--controller", node),
        env=os.environ | {"ROS_DOMAIN_ID": "0", "ROS_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=LONGEST_RUN,
    )
    failures = untimed_failures(json.loads((tmp_path / "report.json").read_text()))
    assert len(failures) == 1 and failures[0].count("the check '") == 1, result.stderr
    assert "the check 'another goal' failed" in failures[0]

    said = json.loads(next(line for line in result.stdout.splitlines() if line.startswith("{")))
    imu, wrench, odometry = (said["heard"][topic] for topic in ("/imu", "/scale/wrench", "/odom"))
    up = TURN.inv().apply([0, 0, 9.81])
    assert numbers(imu["orientation"]) == pytest.approx(TURN.as_quat())  # SciPy has w last, as ROS does
    assert numbers(imu["linear_acceleration"]) == pytest.approx(up)
    assert numbers(wrench["wrench"]["force"]) == pytest.approx(-up)  # the weight of the 1 kg beyond it
    assert numbers(odometry["pose"]["pose"]["position"]) == pytest.approx([1, 2, 3])
    assert numbers(odometry["pose"]["pose"]["orientation"]) == pytest.approx(TURN.as_quat())
    assert said["heard"]["/robot_description"]["data"] == (tmp_path / "robot.urdf").read_text()
    described = {
        json.loads(path.read_text())["type_hashes"][0]["hash_string"]
        for name in ("JointState", "Clock", "String", "Imu", "WrenchStamped", "Odometry")
        for path in Path(python).parents[1].glob(f"share/*/msg/{name}.json")
    }
    assert set(said["hashes"].values()) == described


if __name__ == "__main__":
    count_cut_commands(Path(sys.argv[1]))
