"""The built-in scenes of the contact experiments show what docs/performance.md says they show."""

import contact_experiments as experiments
import numpy as np
import pytest
from pytest import approx
from scenes import G, each_model, each_rigid_model
from scipy.stats import linregress
from stock_scenes import built_in

from rtsim.scene.contact_models import LinearizedPenaltySpec


def test_the_ball_rises_to_a_quarter():
    assert experiments.ball_heights()[1][500:].max() == approx(0.25, rel=0.02)


@each_model
def test_the_brick_stops_on_the_ramp(contact):
    _, (distance, _, friction) = experiments.brick_motion(contact)
    assert (distance[-1], friction[-1]) == approx((0.3987, 3.3552), rel=0.003)


@each_rigid_model
@pytest.mark.parametrize("friction", [0.13, 0.45])
def test_pull_tests_recover_the_static_friction(contact, friction):
    loads = np.array([2.0, 4.0, 7.0])
    pulls = [experiments.pull_test(contact, friction, load)[2] for load in loads]
    assert linregress(loads * G, pulls).slope == approx(friction, abs=0.002)


def test_the_default_depth_keeps_the_walking_biped_on_the_floor():
    weight = 39.6 * G
    assert experiments.corner_forces(0.0)[1][600:].min() < 0.1 * weight
    assert experiments.corner_forces(LinearizedPenaltySpec().depth)[1][600:].min() > 0.4 * weight


@pytest.mark.parametrize("rule", [True, False])
def test_the_heels_leave_when_the_center_of_pressure_reaches_the_toes(rule):
    _, (center, _, loaded, _), _ = experiments.fall(rule)
    tips = np.flatnonzero(loaded > 4)[-1] + 1
    assert center[:tips].max() < experiments.TOES + 1e-3
    assert center[tips : tips + 300] == approx(experiments.TOES, abs=1e-3)


@pytest.mark.parametrize(("settings", "seconds"), [("squats", 2.8), ("sway", 2.5)])
def test_the_floor_force_is_mass_times_acceleration(settings, seconds):
    time, force, expected, _ = experiments.against_mechanics(built_in("humanoid"), settings, seconds)
    assert np.abs(force - expected)[:, time > 0.4].max() < 0.2
    assert np.ptp(force[:, time > 0.4], axis=1).max() > 10


def test_flat_feet_always_have_a_valid_state():
    _, _, repairs = experiments.fall(rule=False)
    assert repairs == 0
