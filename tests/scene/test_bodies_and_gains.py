"""[[robot.body]], and the scales of a drive's gains."""

import numpy as np
import pinocchio
import pytest
from file_support import loaded, object_scene, refusal, robot_scene
from scenes import joint, link, robot_of, rotor, with_robot


def arm(last):
    return robot_of(
        '<link name="base"/>',
        link("upper", 2, (0.02, 0.03, 0.04), (0.1, 0, 0)),
        last,
        joint("a", "base", "upper", axis=(0, 1, 0)),
        joint("b", "upper", "lower", axis=(0.6, 0, 0.8), xyz=(0.3, 0, 0)),
    )


ARM = arm(link("lower", 1, (0.01, 0.02, 0.025), (0.2, 0, 0)))
SKEWED = link("lower", 3, (0.1, 0.2, 0.25), (0.2, 0, 0)).replace(
    'ixy="0" ixz="0" iyz="0"', 'ixy="0.01" ixz="0.02" iyz="-0.03"'
)


@pytest.mark.parametrize(
    "tables, same",
    [
        ([{"mass": 2}], link("lower", 2, (0.02, 0.04, 0.05), (0.2, 0, 0))),
        ([{"mass_scale": 5, "mass": 2}, {"mass_scale": 2}], link("lower", 4, (0.04, 0.08, 0.1), (0.2, 0, 0))),
        (
            [{"center_of_mass": [0, 0.1, 0], "center_of_mass_offset": [0, 0, 1]}],
            link("lower", 1, (0.01, 0.02, 0.025), (0, 0.1, 1)),
        ),
        ([{"mass": 3, "inertia": [0.1, 0.2, 0.25, 0.01, 0.02, -0.03]}], SKEWED),
    ],
    ids=range(4),
)
def test_a_changed_link_moves_as_pinocchios_from_an_edited_file(tables, same):
    _, it = with_robot(ARM, {"body": [{"links": "low*", **table} for table in tables]})
    it.q, it.dq = [0.4, -0.7], [2.0, 3.0]
    peer = pinocchio.buildModelFromXML(arm(same))
    q = pinocchio.integrate(peer, pinocchio.neutral(peer), np.array(it.q))
    expected = pinocchio.aba(peer, peer.createData(), q, np.array(it.dq), np.array([1.0, -1.0]))
    assert it.forward_dynamics([1.0, -1.0]) == pytest.approx(expected, rel=1e-9)


def test_a_table_without_links_takes_all_and_an_object_has_one_too(tmp_path):
    assert loaded(robot_scene(tmp_path, ARM, body=[{"mass_scale": 2}]))[0].mechanism.mass == 6
    model, _ = loaded(object_scene(tmp_path, sphere=0.1, body=[{"center_of_mass": [0, 0, -0.05]}]))
    assert model.mechanism.links[0].inertia.center.tolist() == [0, 0, -0.05]


@pytest.mark.parametrize(
    "table, cause",
    [
        ({"links": "lowr"}, "body[0].links: no link 'lowr'"),
        ({"links": "base", "mass_scale": 2}, "no mass to change in base"),
        ({"inertia": [1, 1, 1, 0]}, "inertia is [ixx"),
        ({"inertia": [1, 1, 1, 2, 0, 0]}, "above zero"),
    ],
)
def test_a_body_that_cannot_be_is_refused(tmp_path, table, cause):
    assert cause in refusal(robot_scene(tmp_path, ARM, body=[table]))


@pytest.mark.parametrize("keys", [{}, {"encoder": [{"offset": 0.1}]}])
def test_scaled_gains_act_as_those_gains_commanded(keys):
    ends = []
    for scales, kp, kd in (({"kp_scale": 0.5, "kd_scale": 2}, 8, 0.125), ({}, 4, 0.25), ({}, 8, 0.125)):
        sim, it = with_robot(rotor(), {"drive": [scales], **keys})
        it.command(q=1.0, dq=0.5, tau=1.0, kp=kp, kd=kd)
        sim.step(100)
        ends.append(it.q[0])
    assert ends[0] == pytest.approx(ends[1], rel=1e-12) and abs(ends[0] - ends[2]) > 0.1


def test_a_payload_is_a_point_mass_that_no_other_key_scales():
    body = {"links": "wheel", "mass_scale": 2.0, "payload": 0.5, "payload_position": [0.2, 0.0, 0.0]}
    _, wheel = with_robot(rotor(0.01), {"body": [body]})
    assert wheel.mass == pytest.approx(3.5)
    assert wheel.mass_matrix()[0, 0] == pytest.approx(0.02 + 0.5 * 0.2**2)


@pytest.mark.parametrize(("demand", "torque"), [(1.0, 1.25), (1.9, 2.0)])
def test_a_torque_scale_acts_within_the_effort_and_outlasts_a_fault(demand, torque):
    sim, wheel = with_robot(rotor(0.01), {"drive": [{"torque_scale": 1.25, "peak_torque": 2.0}]})
    sim.stop_fault(sim.start_fault("motor-weak", joints="j", strength=0.5))
    wheel.command(tau=demand)
    sim.step(10)
    assert wheel.dq[0] == pytest.approx(torque / 0.01 * 10 * sim.dt)
