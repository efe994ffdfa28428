"""How late a scene says that its sensors read. A log's own clock is that of its encoders."""

import numpy as np

from rtsim.scene.drives import EncoderSpec, TorqueSensorSpec, by_joint
from rtsim.scene.family import cycle_of
from rtsim.scene.schema import RobotSpec
from rtsim.scene.sensors import ImuSpec, sampling
from rtsim.workflows.fit.dynamics import Chain

_FILTER = 0.205  # s Hz: by how much a sensor's bandwidth delays a slow signal


def lateness(sensor: EncoderSpec | TorqueSensorSpec | ImuSpec, dt: float) -> float:
    """The mean age of a reading."""
    period, delay = sampling(sensor.rate, sensor.delay, dt)
    return (delay + (period - 1) / 2) * dt + (_FILTER / sensor.bandwidth if sensor.bandwidth else 0.0)


def joint_lateness(chain: Chain, key: str, dt: float) -> float:
    """Of a typical "encoder" or "torque_sensor"."""
    sensors = by_joint(chain.model.place, key, getattr(chain.model.spec, key, ()), chain.model.joints)
    each = [lateness(sensors[joint.name], dt) if joint.name in sensors else 0.0 for joint in chain.joints]
    return float(np.median(each or [0.0]))


def hidden_delay(chain: Chain, dt: float) -> float:
    """What the scene puts between a true position and the answer to it, besides the command's delay."""
    if not isinstance(spec := chain.model.spec, RobotSpec):
        return 0.0
    return spec.link.sensor.delay + joint_lateness(chain, "encoder", dt) + (cycle_of(chain.model) or 0.0)
