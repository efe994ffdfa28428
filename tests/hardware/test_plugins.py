"""A slip in a plugin's device is named, and costs no report."""

import json
from unittest import mock

import numpy as np
import pytest
from bench_device import Bench, bridged, drive, scene_of

from rtsim.base.errors import Error, UsageError
from rtsim.protocol.sensors import SensorFacts
from rtsim.run.hardware import _sensor_lines


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        ({"dt": 0.0}, "`dt` above zero"),
        ({"joints": ()}, "must set `joints`"),
        ({"joints": "axle"}, r"`joints` of bench must be a list of names, such as \['axle'\]"),
        ({"buttons": ["halt"], "stop_buttons": ["Halt"]}, "no button 'Halt'"),
        ({"position_only": ["c"]}, "no joint 'c'"),
    ],
)
def test_wrong_attributes_are_refused(facts, cause):
    with pytest.raises(UsageError, match=cause), bridged(device := Bench(**facts)):
        pass
    assert not device.is_claimed


def test_a_misspelt_gain_is_named():
    with pytest.warns(UserWarning, match="no gain 'save_kd'"), bridged(Bench(gains={"save_kd": 0.1})):
        pass


@pytest.mark.parametrize(
    ("replace", "name"),
    [
        (lambda state: setattr(state, "q", np.ones(2)), r"state\.q;"),
        (lambda state: state.other_sensors.update(mocap=[1.0]), r"other_sensors\['mocap'\];"),
    ],
)
def test_a_read_that_replaces_an_array_is_refused(replace, name):
    device = Bench(other_sensors=[SensorFacts("mocap", "odometry", {"height": 1})])
    device.read = lambda state: replace(state) or True
    with pytest.raises(UsageError, match=name), bridged(device):
        pass
    assert not device.is_claimed


def test_counts_may_be_numpys():
    with bridged(Bench(counts=lambda: {"lost": np.int64(3)})) as made:
        assert json.loads(json.dumps(made.results()))["hardware"]["lost"] == 3


def test_a_failure_to_disconnect_follows_the_damping_and_is_an_error_of_the_run():
    device = Bench(close=mock.Mock(side_effect=OSError(5, "it is unplugged")))
    with pytest.raises(Error, match=r"cannot disconnect .* unplugged"), bridged(device) as made:
        drive(made, tau=1.0)
    assert device.last("a") == [0, 0, 0, 0, 2]


def test_a_joint_on_its_stop_is_not_shown_as_outside_its_limits(tmp_path):
    with bridged(Bench({"q": [-2 - 1e-7, 3.01]}), scene_of(tmp_path), read_only=True) as made:
        assert [line[0] for line in _sensor_lines(made) if "outside" in line] == ["b"]
