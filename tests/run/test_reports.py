"""The JUnit file and the HTML page, as the command line writes them."""

import base64
import re
import shlex
import sys
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
from cli_support import REAL, Command
from controller_helpers import g1_scene_file, g1_settings
from lxml import etree
from scenes import BALL, write_scene

from rtsim.base.errors import UsageError
from rtsim.run import events
from rtsim.run.outputs import Outputs
from rtsim.run.report import build_report
from rtsim.run.reports import plots
from rtsim.run.reports.account import Account, Episode
from rtsim.run.reports.page import page
from rtsim.scene.loading import load_scene
from rtsim.tick.statistics import Latency, RunStatistics
from rtsim.tick.timing import End

FILES = ["--report=report.json", "--html=report.html", "--junit=junit.xml"]
ODD = "<script>alert(1)</script> ]]> &amp; \"'$\\frac$ [red]{0} 膝"


def parse(folder):
    return etree.parse(folder / "report.html", etree.HTMLParser())


def texts_of(figure):
    texts = []
    for image in figure.iter("img"):
        svg = ElementTree.fromstring(base64.b64decode(image.get("src").partition(",")[2]))
        assert not [each for each in svg.iter() if each.tag.endswith("script")]
        texts += [each.text for each in svg.iter("{http://www.w3.org/2000/svg}text")]
    return texts


def test_names_stay_text_in_every_report(tmp_path):
    rtsim, name = Command(REAL, tmp_path), "_<b>$x$"
    checks = [
        {"name": ODD + "\x01", "signal": f"{name}.position.z", "min": 0.0},
        {"name": "calm", "signal": f"{name}.tilt", "max": 1.0},
        {"name": "later", "signal": f"{name}.tilt", "max": 1.0, "start": 0.9},
    ]
    scene = write_scene(tmp_path, object=[{**BALL, "name": name}], check=checks)
    result = rtsim("run", str(scene), "--lockstep", "--duration=1", *FILES)
    assert result.returncode == 1 and "never judged" in result.stdout
    assert rtsim.report()["checks"][0]["name"] == ODD + "\x01" and "recording" not in rtsim.report()

    (suite,) = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["4", "2", "0", "1"]
    assert [(case.get("name"), [each.tag for each in case]) for case in suite.iter("testcase")] == [
        ("run", ["failure"]),
        (f"check: {ODD}\\x01", ["failure"]),
        ("check: calm", []),
        ("check: later", ["skipped"]),
    ]

    html = parse(tmp_path)
    assert html.xpath("string(//body/*[1]/h1)").startswith("FAILED")
    assert html.xpath("string(//td)") == f"{ODD}\\x01"
    assert not html.xpath("//script | //link | //*[@href] | //*[@src and not(starts-with(@src, 'data:'))]")
    around, timeline, histograms = map(texts_of, html.xpath("//*[img]"))
    assert {f"{name}.position.z", f"{name}: height, m"} <= set(around)
    assert "<script>" in "".join(around) and "$\\frac$" in "".join(around)
    assert "failure" in timeline and "physics step" in histograms


def test_a_g1_on_ice_fails_and_the_page_shows_when_and_how(tmp_path, unitree):
    rtsim, scene = Command(REAL, tmp_path), g1_scene_file(tmp_path, unitree, friction=0.02)
    scene.write_text(scene.read_text() + '[[check]]\nname = "stays up"\nsignal = "g1.position.z"\nmin = 0.5')
    (tmp_path / "policy.toml").write_text(g1_settings(unitree))
    controller = shlex.join([*REAL, "control", "policy", "--config=policy.toml"])
    result = rtsim("run", str(scene), "--controller", controller, "--lockstep", "--duration=20", *FILES)
    report = rtsim.report()
    assert (result.returncode, report["end_reason"]) == (1, "check")
    assert (
        report["checks"][0]["time"] == report["sim_time"]
        and 0.49 < report["models"]["g1"]["position"][2] < 0.5
    )
    html = parse(tmp_path)
    assert f"{report['sim_time']:.3f} sthe check 'stays up' failed: " in html.xpath("string(//header)")
    shown = {
        "check: stays up, m",
        "g1: tilt, rad",
        "g1: contact force, N",
        "g1: largest errors of position, rad",
    }
    assert shown <= set(texts_of(html.xpath("//figure")[0]))


def test_without_matplotlib_the_page_keeps_its_text(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    statistics = RunStatistics()
    statistics.step.counts[14_000], statistics.step.longest = 1, 1e-4
    report = build_report(End("error", "it broke"), None, statistics, {})
    text = page(Account("a scene", report, statistics, [Episode(report)]), "", {})
    assert b"it broke" in text and b'pip install ".[plots]"' in text and b"<img" not in text


def test_of_very_many_faults_those_before_the_end_are_shown(tmp_path, monkeypatch):
    monkeypatch.setattr(events, "_MAX_OCCURRENCES", 3)
    push = {"kind": "push", "object": "it", "magnitude": 1.0, "duration": 0.1, "mean_interval": 0.001}
    spec = load_scene(write_scene(tmp_path, object=[BALL], fault=[push])).spec
    report = {"sim_time": 2.0, "robots": {}}
    begins = [event.begin for event in Episode(report, 0.0, spec).events]
    assert begins == pytest.approx([1.718, 1.819, 1.92])


def test_a_report_overwrites_no_other_file_of_the_run(tmp_path):
    with pytest.raises(UsageError, match="--junit would overwrite"):
        Outputs(html=tmp_path / "a", junit=tmp_path / "a").check(None)
    with pytest.raises(UsageError, match="--html would overwrite"):
        Outputs(html=tmp_path / "scene.toml").check(None, str(tmp_path / "scene.toml"))
    with pytest.raises(UsageError, match="--html: cannot write"):
        Outputs(html=tmp_path / "no" / "folder").check(None)


def test_a_histogram_holds_every_duration_in_its_bin():
    latency, seconds = Latency(), [0.0, *[11e-6] * 5, 230e-6, 230e-6, 2.7]
    for each in seconds:
        latency.counts[max(int(np.float64(each).view(np.int64) >> Latency.SHIFT) - Latency.FIRST_BIN, 0)] += 1
    edges, counts = latency.bins()
    assert counts == np.histogram(np.maximum(np.array(seconds) * 1e6, edges[0]), edges)[0].tolist()
    assert sum(counts) == len(seconds)


def test_a_thinned_line_keeps_its_spikes_and_its_end():
    values = np.zeros(50_003)
    values[[776, 777, 31_000, -1]] = np.nan, 9, -4, 1
    times, kept = plots._thinned(np.arange(len(values)), values)
    assert len(kept) < 1000 and times[kept != 0].tolist() == [777, 31_000, 50_002]


@pytest.mark.parametrize(("peak", "is_cut"), [(900.0, False), (50_000.0, True)])
def test_an_impact_does_not_flatten_the_forces_before_it(peak, is_cut):
    forces = np.r_[np.full(99, 500.0), peak]
    (svg,) = plots.line_plots([plots.Panel("N", {"": (np.arange(100), forces)}, cuts_peaks=True)], "s")
    assert (f"Peaks of up to {peak:g} are cut off".encode() in svg) == is_cut
    assert 800 < max(map(int, re.findall(rb">(\d+)</text>", svg))) <= 1500  # the axis' last number
