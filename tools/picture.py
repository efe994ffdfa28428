"""Makes the README's picture of `rtsim demo --view`. It needs chromium, and a machine that is idle."""

import argparse
import io
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "lab"))

from browser import chromium, open_view, serving, view_process
from PIL import Image

from rtsim.interaction import attach

SECONDS = 8.0  # of the walk


def screenshot(process, address, run):
    run.pause()
    with chromium(1060, 640) as page:
        open_view(page, address)
        # Drawn in software, the page would take the processors from the run, so it draws only afterwards.
        page.evaluate("window.drawsNothing = true")
        time.sleep(5)
        run.resume()
        while run.frame().health.time < SECONDS:
            time.sleep(0.02)
        view_process(process).suspend()
        run.pause()
        page.evaluate("window.drawsNothing = false")
        time.sleep(5)
        return page.screenshot()


def main(path):
    with tempfile.TemporaryDirectory() as folder:
        endpoint = f"ipc://{folder}/robot"
        with serving("demo", "--view", "--endpoint", endpoint) as (process, address), attach(endpoint) as run:
            view = view_process(process)
            try:
                picture = screenshot(process, address, run)
            finally:
                view.resume()
    Image.open(io.BytesIO(picture)).convert("RGB").save(path, quality=85, method=6)
    print(f"{path}: {path.stat().st_size // 1024} KiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "file", nargs="?", type=Path, default=Path(__file__).parents[1] / "docs" / "demo.webp"
    )
    main(parser.parse_args().file)
