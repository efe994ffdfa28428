"""The view in headless Chromium, for its tests and for its picture."""

import re
import shutil
import signal
import subprocess
import sys
import urllib.request
from contextlib import contextmanager

import psutil

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PATIENCE = 120  # s; it draws without a graphics card, beside whatever else runs
_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--enable-unsafe-swiftshader",
]
# Left to itself, it would draw without rest, on every processor. With `drawsNothing`, all else goes on.
_FEW_FRAMES = """window.requestAnimationFrame = draw => setTimeout(
        () => draw(performance.now()), window.drawsNothing ? 60 : 400);
    window.cancelAnimationFrame = clearTimeout.bind(window);
    const calls = WebGL2RenderingContext.prototype;
    for (const name of Object.keys(calls).filter(name => /^(clear$|draw(Arrays|Elements))/.test(name))) {
        const call = calls[name];
        calls[name] = function (...all) { window.drawsNothing || call.apply(this, all) };
    }"""
# The position of every solid part, as the page has it.
PARTS = """() => Object.entries(window.__viserSceneTree?.getState() ?? {})
    .filter(([name]) => /^\\/world\\/\\d+$/.test(name))
    .flatMap(([, node]) => Array.from(node.message.props.batched_positions))"""


@contextmanager
def serving(*arguments, **options):
    """Run rtsim with a view on a free port. Gives the process, and the address once it answers."""
    command = [sys.executable, "-m", "rtsim", *map(str, arguments), "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes, **options) as process:
        try:
            said = ""
            while not (found := re.search(r"http://127\.0\.0\.1:\d+/\w+", said)):
                if not (line := process.stderr.readline()):
                    raise RuntimeError(f"rtsim ended without a view:\n{said}")
                said += line
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            direct.open(found[0], timeout=PATIENCE).close()
            yield process, found[0]
        finally:
            process.kill()


def view_process(process):
    (found,) = (
        each for each in psutil.Process(process.pid).children() if "rtsim.view.process" in each.cmdline()
    )
    return found


def interrupt(process):
    """Return all that it said."""
    process.send_signal(signal.SIGINT)
    return "".join(process.communicate(timeout=PATIENCE))


@contextmanager
def chromium(width, height):
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS) as browser,
    ):
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(PATIENCE * 1000)
        page.add_init_script(_FEW_FRAMES)
        yield page


def open_report(page, path):
    """A page of `--html`, with all that is folded away opened."""
    page.goto(path.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => { each.open = true })")


def open_view(page, address, sharpness=1.0, *, draws=True):
    """`sharpness` is the canvas's pixels for each of the window's."""
    page.goto(address, wait_until="commit")
    page.evaluate("value => { window.drawsNothing = value }", not draws)
    page.wait_for_function("() => window.__viserTestpoints?.devSettings", polling=100)
    page.add_style_tag(content=".mantine-Notifications-root { display: none }")  # "Software WebGL rendering"
    page.evaluate("fixedDpr => window.__viserTestpoints.devSettings.set({ fixedDpr })", sharpness)
    page.wait_for_function(f"() => ({PARTS})().length", polling=100)
