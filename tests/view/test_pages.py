"""The pages of a sweep and of a comparison, in a real browser."""

import re
from urllib.parse import unquote, urlsplit

import pytest
from browser import chromium
from page_support import needs_chromium, read_report
from sweep_support import DRIVEN, Project

pytestmark = needs_chromium

DELAY = "robot.sled.link.command.delay"
TRIP = "the watchdog of sled tripped: no valid command reached it for 0.1 s, over a link that delays commands"


@pytest.fixture
def project(tmp_path):
    """Its slider sinks once the watchdog has tripped, and that fails its check."""
    project = Project(tmp_path)
    project.write_sled(check=[{"name": "stays up", "signal": "sled.q.lift", "min": -0.03}])
    return project


def test_a_sweep_shows_the_trip_behind_a_failed_check_and_its_recording_can_be_compared(project):
    options = ["--duration=1", "--workers=1", "--record=failed runs", "--html=sweep.html"]
    assert project("sweep", "scene.toml", *DRIVEN, "--set", f"{DELAY}=0,0.15", *options).returncode == 1
    with chromium(1100, 800) as page:
        header, _ = read_report(page, project.folder / "sweep.html")
        chain = [
            "^FAILED: 1 of 2",
            "the link of sled delays commands by 0.15 s",
            TRIP,
            "the check 'stays up' failed",
        ]
        assert re.search(".*".join(chain), header, re.DOTALL), header
        assert re.search(r"rtsim replay 'failed runs/run-1.mcap' --view --start 0\.\d+", header)
        assert "so the watchdog of 0.1 s will trip" in page.inner_text("section:has(h2:text('Warnings'))")
        recording = unquote(urlsplit(page.get_by_role("link").evaluate("link => link.href")).path)
        assert recording == str(project.folder / "failed runs" / "run-1.mcap")

        assert "m, m/s, N" in project("compare", recording, recording, "--html=compare.html").stdout
        _, texts = read_report(page, project.folder / "compare.html", leads_with_verdict=False)
        assert {"q, m", "tau, N", "error in q (B - A), m"} <= set(texts)
        assert page.get_by_role("cell", name="m, m/s, N").count() == 1
