"""`rtsim margin` against closed forms, and its search against made-up controllers."""

import math
import signal
import sys

import pytest
from browser import CHROMIUM, chromium
from hypothesis import given
from hypothesis import strategies as st
from page_support import read_report
from scenes import BRICK, G, slope, write_scene
from sweep_support import DRIVEN, Project

from rtsim.base.errors import UsageError
from rtsim.workflows.batch.runner import Batch, BatchOptions
from rtsim.workflows.batch.variants import Variants
from rtsim.workflows.margin import stresses
from rtsim.workflows.margin.plan import plan_margins
from rtsim.workflows.margin.search import search
from rtsim.workflows.margin.stresses import Stress

MARGIN = ["margin", "scene.toml", "--report=report.json", "--record=failures", "--workers=2"]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_the_least_friction_on_a_slope_is_its_tangent(project):
    check = {"name": "stays", "signal": "it.velocity.x", "max": 1e-4}
    write_scene(project.folder, gravity=slope(20), ground={"friction": 0.9}, object=[BRICK], check=[check])
    result = project(*MARGIN, "--duration=0.5", "--tolerance=0.002", "--contact=one-step,spring-damper")
    soft, rigid = project.report()["margins"]
    assert rigid["fails"] < math.tan(math.radians(20)) < rigid["survives"] < rigid["fails"] * 1.0021
    assert rigid["run"]["set"] == {"contact": "one-step", "ground.friction": rigid["fails"]}
    assert f"{rigid['survives']:g}" in result.stdout and "'stays' at" in result.stdout

    # A spring lets the brick creep at any friction.
    assert (soft["name"], soft["contact"], soft["survives"]) == ("base", "spring-damper", None)
    assert result.returncode == 1 and "under spring-damper the base case already fails" in result.stdout
    assert "IDENTICAL" in project("replay", rigid["recording"], "--report=report.json").stdout
    assert project.report()["checks"] == rigid["run"]["checks"]
    assert project.report()["state_hash"] == rigid["run"]["state_hash"]


def test_a_sled_takes_the_push_that_friction_holds_and_the_payload_that_its_motor_lifts(project):
    checks = [{"signal": "sled.velocity.y", "min": -1e-3}, {"signal": "sled.q.lift", "min": -0.025}]
    project.write_sled(check=checks)
    options = [
        "--contact=one-step",
        "--duration=0.4",
        "--link=slider",
        "--tolerance=0.3",
        "--html=margin.html",
    ]
    result = project(*MARGIN, *DRIVEN, *options, "--search=push=400,payload=12,delay=0.001")
    push, payload, delay = project.report()["margins"]
    assert result.returncode == 0, result.stdout
    assert 0.7 * push["fails"] <= push["survives"] < 0.5 * 3 * G < push["fails"]
    assert push["run"]["set"]["fault.0"]["force"] == [0, -push["fails"], 0]
    assert 0.7 * payload["fails"] <= payload["survives"] < 30 / G - 1 < payload["fails"]
    assert all((project.folder / each["recording"]).exists() for each in (push, payload))
    assert (delay["survives"], delay["fails"], delay["recording"]) == (0.001, None, None)
    assert "nothing fails up to this limit" in result.stdout
    if CHROMIUM is not None:
        with chromium(1100, 800) as page:
            each_margin_is_drawn_and_linked_to_its_failure(page, project.folder / "margin.html", payload)


def each_margin_is_drawn_and_linked_to_its_failure(page, path, payload):
    header, texts = read_report(page, path)
    assert f"payload: it survives {payload['survives']:g} kg, and fails at {payload['fails']:g} kg" in header
    assert "delay: it survives 0.001 s, which is the limit of the search." in header
    assert {"push, N", "payload, kg", "delay, s", "one-step", "sled: largest efforts, N"} <= set(texts)
    page.get_by_role("link", name=f"{payload['fails']:g} kg").click()
    assert page.inner_text(":target") == f"payload under one-step: {payload['fails']:g} kg"
    chain = page.inner_text(":target + dl")
    assert -1 < chain.find("kg on sled's slider") < chain.find("the check 'sled.q.lift' failed")
    assert f"rtsim replay {payload['recording']} --view --start" in page.locator("code").last.inner_text()


@pytest.fixture
def planned(project, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)
    project.write_sled()
    options = BatchOptions(str(project.folder / "scene.toml"), sys.executable, 1.0, 60, None, None, [], None)

    def planned(sets=(), searches=(), contacts=(), robot=None, link=None):
        return plan_margins(Batch("margin", options), sets, searches, contacts, robot, link)

    return planned


def test_with_no_checks_a_fall_is_the_failure(planned):
    plan = planned()
    assert [stress.name for stress in plan.stresses] == list(stresses.NAMES) and len(plan.contacts) == 5
    assert "no fall" in plan.surviving and "nothing judges" in plan.surviving


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"searches": ["loss=1.5"]}, "loss: expected float < 1"),
        ({"searches": ["friction=0.7"]}, "no harsher than the scene's own 0.5"),
        ({"searches": ["push=nan"]}, "no harsher"),
        ({"searches": ["delay=20ms"]}, "must be a number"),
        ({"searches": ["psh"]}, "nearest is 'push'"),
        ({"contacts": ["onestep"]}, "nearest is 'one-step'"),
        ({"link": "slide"}, "nearest is 'slider'"),
        ({"sets": ["seed=1,2"]}, "one value"),
    ],
)
def test_a_search_that_cannot_start_is_refused(planned, options, message):
    with pytest.raises(UsageError, match=message):
        planned(**options)


def searched(stress, survives, tolerance=0.05):
    steps, tried = search(stress, tolerance), []
    try:
        tried.append(next(steps)["value"])
        while True:
            tried.append(steps.send({"passed": survives(tried[-1])})["value"])
    except StopIteration as stop:
        return stop.value, tried


def made_up(base, limit, **keys):
    return Stress("it", "", "", base, limit, lambda value: {"": {"value": value}}, **keys)


@given(st.floats(0, 99.9), st.floats(1e-4, 0.5), st.booleans())
def test_the_search_brackets_a_threshold(threshold, tolerance, is_rising):
    stress = made_up(0.0, 100.0) if is_rising else made_up(100.0, 0.0)
    margin, tried = searched(stress, lambda value: (value <= threshold) == is_rising, tolerance)
    low, high = sorted([margin.survives, margin.failure.value])
    assert low <= threshold < high
    assert high - low <= tolerance * high or high <= 0.1
    assert len(set(tried)) == len(tried) < 32 and not margin.survives_beyond


def test_a_delay_is_found_to_the_tick():
    margin, _ = searched(made_up(0.0, 0.1, grain=0.001), lambda value: value < 0.0095)
    assert (margin.survives, margin.failure.value) == (0.009, 0.01)


def test_an_island_of_survival_is_reported_but_is_not_the_margin():
    margin, _ = searched(made_up(0.0, 64.0), lambda value: value < 5 or 30 < value < 40)
    assert margin.survives < 5 <= margin.failure.value < 5.3
    assert margin.survives_beyond == [32]


def test_friction_caps_every_surface_and_raises_none(tmp_path):
    keys = {"ground": {"friction": 1.2, "kinetic_friction": 0.6, "material": "a"}}
    keys |= {"object": [BRICK | {"friction": 0.3}], "pair": [{"materials": ["a", "a"], "friction": 2.0}]}
    variants = Variants(write_scene(tmp_path, **keys, fault=[{"kind": "friction", "friction": 0.9}]))
    stress = stresses.friction(variants.base)
    spec = variants.load(stress.trials(0.5)[""]).spec
    assert stress.base == 2.0 and spec.objects[0].friction == 0.3
    assert {spec.ground.friction, spec.ground.kinetic_friction, spec.pairs[0].friction} == {0.5}
    assert spec.fault[0].friction == 0.5


def test_loss_is_both_ways_and_keeps_bursts_possible(project):
    project.write_sled({"link": {"command": {"loss": 0.1, "burst": 0.002}}})
    variants = Variants(project.folder / "scene.toml")
    stress = stresses.loss(variants.base, variants.base.models[0])
    link = variants.load(stress.trials(0.9)[""]).spec.robots[0].link
    assert (stress.base, link.sensor.loss, link.command.loss) == (0.1, 0.9, 0.9)
    assert link.command.burst == pytest.approx(0.009)
