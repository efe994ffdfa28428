"""A plain rclpy node, which knows nothing of rtsim. It moves three joints, and prints what it has heard.

`left` gets a position, `right` an effort from the node's own loop, and `wheel` a velocity.
"""

import json
import math
import sys

import rclpy
from geometry_msgs.msg import WrenchStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import String

TOPICS = {"/imu": Imu, "/scale/wrench": WrenchStamped, "/odom": Odometry}


def plain(value):
    if hasattr(value, "get_fields_and_field_types"):
        return {name: plain(getattr(value, name)) for name in value.get_fields_and_field_types()}
    return value.tolist() if hasattr(value, "tolist") else value


class Mover(Node):
    def __init__(self, goal):
        super().__init__("mover", parameter_overrides=[Parameter("use_sim_time", value=True)])
        self.goal, self.heard, self.state, self.is_there = goal, {}, None, False
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.listen("/robot_description", String, latched)
        for topic, kind in TOPICS.items():
            self.listen(topic, kind, 10)
        self.create_subscription(JointState, "/robot_joint_states", self.on_state, qos_profile_sensor_data)
        self.commands = self.create_publisher(JointState, "/robot_joint_commands", 10)
        self.create_timer(0.01, self.control)  # on /clock

    def listen(self, topic, kind, qos):
        def once(message):
            self.heard[topic] = plain(message)
            self.destroy_subscription(subscription)

        subscription = self.create_subscription(kind, topic, once, qos)

    def on_state(self, message):
        self.state = dict(
            zip(message.name, zip(message.position, message.velocity, strict=True), strict=True)
        )

    def control(self):
        if self.state is None or len(self.heard) <= len(TOPICS):
            return
        (left, _), (q, dq), (_, speed) = (self.state[name] for name in ("left", "right", "wheel"))
        self.commands.publish(JointState(name=["left"], position=[self.goal]))
        self.commands.publish(JointState(name=["right"], effort=[3.0 * (-self.goal - q) - 0.9 * dq]))
        self.commands.publish(JointState(name=["wheel"], velocity=[0.2]))
        self.is_there = math.hypot(left - self.goal, q + self.goal, dq, speed - 0.2) < 0.03


rclpy.init()
node = Mover(float(sys.argv[1]))
while not node.is_there:
    rclpy.spin_once(node)
topics = ["/robot_joint_states", "/clock", "/robot_description", *TOPICS]
hashes = {topic: str(node.get_publishers_info_by_topic(topic)[0].topic_type_hash) for topic in topics}
print(json.dumps({"heard": node.heard, "hashes": hashes}))
node.destroy_node()
rclpy.shutdown()
