"""The tutorial works as it is written, and the manual's links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def targets(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    return [target for each in inline if (target := each.attrs.get("href") or each.attrs.get("src"))]


def anchors(page):
    """As GitHub names them."""
    parsed = tokens(page)
    headings = (parsed[i + 1].content for i, token in enumerate(parsed) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, target):
    name, _, anchor = target.partition("#")
    file = page.parent / name if name else page
    return file.exists() and (not anchor or anchor in anchors(file))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert [target for target in targets(page) if "://" not in target and not resolves(page, target)] == []


def test_the_readme_lists_every_page():
    listed = {ROOT / target for target in targets(PAGES[0])}
    assert [page.name for page in PAGES[1:] if page not in listed] == []


def test_the_tutorial(tmp_path):
    """A block with a title is a file, `sh` is run, and `text` is part of what the last command printed.

    `sh fails` must exit 1. `sh install` needs a package index, so this environment stands in for it.
    """
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "RTSIM_ENDPOINT": "tcp://127.0.0.1:*",
    }
    output = ""
    for block in (token for token in tokens(ROOT / "docs/tutorial.md") if token.type == "fence"):
        if title := re.fullmatch(r'\w+ title="(.+)"', block.info):
            (tmp_path / title[1]).write_text(block.content)
        elif block.info in ("sh", "sh fails"):
            done = subprocess.run(
                ["bash", "-ec", block.content], cwd=tmp_path, env=environment, capture_output=True, text=True
            )
            output = done.stdout + done.stderr
            assert done.returncode == (block.info == "sh fails"), output
        elif block.info == "text":
            assert block.content.strip() in output
        else:
            assert block.info == "sh install"
    assert 'failures="0"' in (tmp_path / "junit.xml").read_text()
    assert "holds the goal" in (tmp_path / "heavy.html").read_text()
