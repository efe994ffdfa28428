"""A device in the test's own process, and a bridge to it whose cycles the test runs, with no guard."""

from contextlib import closing, contextmanager
from unittest import mock

import numpy as np
from hardware_support import write_robot

from rtsim.hardware import Address, Device, Family, bridge, guard, wiring
from rtsim.scene.loading import load_scene


class Bench(Device):
    """It reads what the test puts in `values`, by the names of a state's arrays, and keeps each command."""

    dt, joints = 0.001, ("a", "b")

    def __init__(self, values=None, **facts):
        self.values, self.written, self.set, self.is_claimed = values or {}, [], [], False
        self.__dict__ |= facts

    def claim(self, watchdog):
        self.is_claimed = True

    def read(self, state):
        for name, values in self.values.items():
            (getattr(state, name) if hasattr(state, name) else state.other_sensors[name])[:] = values
        return True

    def write(self, command):
        self.written.append(command.copy())

    def write_output(self, name, value):
        self.set.append((name, value))

    def last(self, joint):
        """tau, q, dq, kp and kd."""
        return self.written[-1][:, self.joints.index(joint)].tolist()


def scene_of(folder, *keys, joints=("b", "a")):
    """Its joints are in another order than a bench's. Each has the range -2 to 3."""
    return load_scene(write_robot(folder, joints, "watchdog = 4.0", *keys))


@contextmanager
def plugged_in(device, **family):
    """It is the device of every kind."""

    def opener(address):
        device.address = address
        return device

    opener.shared_reading = False
    idle = mock.Mock(is_stalled=lambda: False)
    with (
        mock.patch.object(bridge, "device_class", lambda kind: opener),
        mock.patch.object(bridge, "Guard", lambda *arguments: idle),
        mock.patch.object(wiring, "family_of", lambda kind: Family(**family)),
        mock.patch.object(guard, "_STILL_SECONDS", 0.001),
    ):
        yield Address("bench", f"bench-{id(device)}-{np.random.default_rng().integers(1 << 60)}")


@contextmanager
def bridged(device, scene=None, read_only=False, **family):
    with (
        plugged_in(device, **family) as address,
        closing(bridge.Bridge(address, scene and scene.models[0], read_only=read_only)) as made,
    ):
        yield made


def rows(tau=0.0, q=0.0, dq=0.0, kp=0.0, kd=0.0):
    return np.array([np.broadcast_to(row, 2) for row in (tau, q, dq, kp, kd)], float)


def drive(made, **command):
    """One cycle with this command, in the scene's order."""
    made.drive(rows(**command))
    made.set_mode("active", "")
    made.step()
