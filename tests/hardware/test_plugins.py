"""A slip in a plugin's device is named before anything is written to the robot."""

import numpy as np
import pytest
from bench_device import Bench, bridged

from rtsim.base.errors import UsageError
from rtsim.protocol.sensors import SensorFacts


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
