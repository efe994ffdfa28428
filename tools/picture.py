"""Makes the README's pictures of the view and of a report. It needs chromium, and a machine that is idle."""

import argparse
import io
import json
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "lab"))

from browser import chromium, open_report, open_view, serving, view_process
from PIL import Image

from rtsim.interaction import attach
from rtsim.scene.builtin import find_scene

SECONDS = 8.0  # of the walk
OUTAGE = '[[fault]]\nkind = "command-loss"\nstart = 4.0\nduration = 0.15\n'


def screenshot(process, address, run):
    run.pause()
    with chromium(1240, 700) as page:
        # Drawn in software, the page would take the processors from the run, so it draws only afterwards.
        open_view(page, address, draws=False)
        time.sleep(5)
        run.resume()
        while run.frame().health.time < SECONDS:
            time.sleep(0.02)
        view_process(process).suspend()
        run.pause()
        page.add_style_tag(content=".rtsim-silent { display: none }")  # the view is held still on purpose
        page.evaluate("window.drawsNothing = false")
        time.sleep(5)
        return page.screenshot()


def of_the_view(folder):
    endpoint = f"ipc://{folder}/robot"
    with serving("demo", "--view", "--endpoint", endpoint) as (process, address), attach(endpoint) as run:
        view = view_process(process)
        try:
            return screenshot(process, address, run)
        finally:
            view.resume()


def of_a_report(folder):
    """The walker loses its commands for longer than its watchdog."""
    built_in, rtsim = find_scene("humanoid"), [sys.executable, "-m", "rtsim"]
    urdf = json.dumps(str(built_in.with_suffix(".urdf")))
    (folder / "walk.toml").write_text(built_in.read_text().replace('"humanoid.urdf"', urdf) + OUTAGE)
    options = ["--lockstep", "--duration=6", "--record=walk.mcap", "--html=walk.html"]
    options += [
        "--endpoint",
        f"ipc://{folder}/robot",
        "--controller",
        shlex.join([*rtsim, "control", "walk"]),
    ]
    subprocess.run([*rtsim, "run", "walk.toml", *options], cwd=folder, check=False)
    with chromium(1040, 800) as page:
        open_report(page, folder / "walk.html")
        return page.screenshot()


def main(names, destination):
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            picture, path = PICTURES[name](Path(folder)), destination / f"{name}.webp"
        Image.open(io.BytesIO(picture)).convert("RGB").save(path, quality=85, method=6)
        print(f"{path}: {path.stat().st_size // 1024} KiB")


PICTURES = {"demo": of_the_view, "report": of_a_report}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PICTURES)
    parser.add_argument("--folder", type=Path, default=Path(__file__).parents[1] / "docs")
    arguments = parser.parse_args()
    main([arguments.only] if arguments.only else PICTURES, arguments.folder)
