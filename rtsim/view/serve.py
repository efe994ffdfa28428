"""The view from start to end."""

import contextlib
import socket
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

from rtsim.base import embedded
from rtsim.base.errors import Error, FileError, ModelWarning
from rtsim.protocol.manifest import Manifest
from rtsim.recording.reader import Reader
from rtsim.scene.loading import load_scene
from rtsim.view.looks import ByLink, Looks
from rtsim.view.page import FRAME_SECONDS, Page
from rtsim.view.player import Player
from rtsim.view.server import open_server
from rtsim.view.timeline import Timeline
from rtsim.view.world import PosedScene

_UNWATCHED_SECONDS = 0.25
_REST = 3  # times as long as it has worked


def load_world(
    manifest: Manifest, files: embedded.Files, scene_path: str | None
) -> tuple[PosedScene, list[ByLink], list[str]]:
    """Load the scene from a run's files. Also return each model's visuals, and why any are missing."""
    with embedded.reading_from(files), warnings.catch_warnings(action="ignore", category=ModelWarning):
        scene = None if scene_path is None else load_scene(Path(scene_path))
        world = PosedScene(scene, manifest)
        looks = Looks(world.shapes)
        return world, [looks.of(model) for model in world.models], looks.troubles


def _remark(world: PosedScene, troubles: list[str]) -> str:
    if not world.models and world.manifest.scene is None:
        return "Without --scene there is no model to draw."
    more = f" (and {len(troubles) - 1} more)" * (len(troubles) > 1)
    return (
        f"Collision shapes stand in for visuals that cannot be read: {troubles[0]}{more}" if troubles else ""
    )


@contextlib.contextmanager
def open_page(
    listener: socket.socket, token: str, world: PosedScene, looks: list[ByLink], troubles: list[str]
) -> Iterator[Page]:
    manifest = world.manifest
    title = manifest.robots[0].name if manifest.scene is None else Path(manifest.scene).stem
    with open_server(listener, token) as server:
        yield Page(server, world, looks, f"rtsim: {title}", _remark(world, troubles))


def keep_showing(page: Page, show: Callable[[], None], goes_on: Callable[[], bool]) -> None:
    """The view's main loop: act on the user's inputs, call `show`, and rest.

    A refusal stays in the page until the next action, and a failure to show for as long as it lasts.
    """
    has_failed = False
    while goes_on():
        began = time.monotonic()
        for job in page.inputs.waiting():
            try:
                job()
                page.tell("")
            except Error as error:
                page.tell(str(error))
        try:
            show()
            if has_failed:
                page.tell("")
            has_failed = False
        except Error as error:
            page.tell(str(error))
            has_failed = True
        period = FRAME_SECONDS if page.server.get_clients() else _UNWATCHED_SECONDS
        # A large scene gets fewer pictures, rather than more of the processor.
        worked = time.monotonic() - began
        time.sleep(max(period - worked, min(_REST * worked, _UNWATCHED_SECONDS)))


def _lent_scene(files: embedded.Files) -> str | None:
    """A recording does not name a real robot's --scene, but that is the first file that was read."""
    with (
        embedded.reading_from(files),
        warnings.catch_warnings(action="ignore"),
        contextlib.suppress(FileError),
    ):
        for path in files.contents:
            load_scene(Path(path))
            return path
    return None


def play(
    path: Path, start: float | None, listener: socket.socket, token: str, goes_on: Callable[[], bool]
) -> None:
    """Serve the page of a recording on `listener`, from `start` seconds, until `goes_on` returns false."""
    reader = Reader(path)
    files = reader.files()
    scene_path = reader.manifest.scene or _lent_scene(files)
    with reader.explaining():
        world, looks, troubles = load_world(reader.manifest, files, scene_path)
    timeline = Timeline(reader, world)
    with open_page(listener, token, world, looks, troubles) as page:
        keep_showing(page, Player(page, timeline, start).advance, goes_on)
