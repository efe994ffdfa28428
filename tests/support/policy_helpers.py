"""Stand-ins for a policy's network, and a made-up robot with every kind of sensor."""

import dataclasses
from pathlib import Path

import msgspec
import numpy as np
import onnx
import onnx.parser
from controller_helpers import made_up_robot, packet

from rtsim.controllers.policy import Config, Policy

KINDS = {"torso": "imu", "pelvis": "imu", "base": "odometry", "scan": "height_scan"}
ROBOT = dataclasses.replace(made_up_robot(["hip", "neck", "knee"], imus=("torso", "pelvis")), sensors=KINDS)
REST = [-0.5, 0.3, 0.5]
SETTINGS = {"onnx": "policy.onnx", "joints": ["knee", "hip"], "rest": [0.5, -0.5], "kp": 30, "kd": 2}


class Listener:
    """It keeps its last observation, and always gives the same actions."""

    def __init__(self, observations, actions=(3.0, 4.0)):
        self.observations, self.actions = observations, actions

    def forget(self):
        self.heard = None

    def infer(self, observation):
        assert observation.shape == (self.observations,)
        self.heard = observation.tolist()
        return np.array(self.actions)


def listening(size, observation, robot=ROBOT, folder=Path(), **keys):
    config = msgspec.convert(SETTINGS | {"observation": observation} | keys, Config)
    network = Listener(size)
    return Policy(config, robot, network, folder), network


def sensed(time=0.0, q=REST, pelvis=(1, 0, 0, 0, 4, 5, 6, 0, 0, 9), **keys):
    imu = np.array([(1, 0, 0, 0, 1, 2, 3, 0, 0, 9), pelvis], dtype=float)
    sensors = {"base": np.arange(13.0), "scan": np.arange(6.0)}
    return dataclasses.replace(packet(q, time, **keys), imu=imu, sensors=sensors)


def save_linear_network(path, weights):
    """Actions = observation @ weights."""
    inputs, outputs = np.shape(weights)
    numbers = ", ".join(f"{weight:.9f}" for weight in np.ravel(weights))
    text = f"""
        <ir_version: 8, opset_import: ["" : 17]>
        linear (float[1, {inputs}] obs) => (float[1, {outputs}] actions)
        <float[{inputs}, {outputs}] weights = {{{numbers}}}>
        {{ actions = MatMul(obs, weights) }}
    """
    onnx.save(onnx.parser.parse_model(text), path)
