"""The view from start to end."""

import contextlib
import socket
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

from rtsim.base import embedded
from rtsim.base.errors import Error, ModelWarning
from rtsim.protocol.manifest import Manifest
from rtsim.recording.reader import Reader
from rtsim.run.recorded import recorded_scene
from rtsim.scene.loading import load_scene
from rtsim.scene.models import Scene
from rtsim.view.bookmarks import Bookmarks
from rtsim.view.ghost import Ghost
from rtsim.view.looks import ByLink, Looks
from rtsim.view.page import FRAME_SECONDS, Page
from rtsim.view.player import Player
from rtsim.view.server import open_server
from rtsim.view.status import GOOD
from rtsim.view.timeline import Timeline
from rtsim.view.wording import sentence
from rtsim.view.world import PosedScene

_UNWATCHED_SECONDS = 0.25
_REST = 3  # times as long as it has worked


def load_world(
    manifest: Manifest, files: embedded.Files, scene: Scene | str | None
) -> tuple[PosedScene, list[ByLink], list[str]]:
    """`scene` may be a path among `files`. Also return each model's visuals, and why any are missing."""
    with embedded.reading_from(files), warnings.catch_warnings(action="ignore", category=ModelWarning):
        world = PosedScene(load_scene(Path(scene)) if isinstance(scene, str) else scene, manifest)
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
    name = manifest.robots[0].name if manifest.scene is None else Path(manifest.scene).stem
    if name == "scene" and world.names:  # so many files have that name that it would tell no two tabs apart
        name += f" ({world.names[0]})"
    with open_server(listener, token, f"{name} - rtsim") as server:
        yield Page(server, world, looks, f"rtsim: {name}", _remark(world, troubles))


def keep_showing(page: Page, show: Callable[[], None], goes_on: Callable[[], bool]) -> None:
    """The view's main loop: act on the user's inputs, call `show`, and rest.

    A refusal or a confirmation stays until the next action, and a failure to show for as long as it lasts.
    """
    has_failed = False
    while goes_on():
        began = time.monotonic()
        for job in page.inputs.waiting():
            try:
                answer = job()
                page.tell(answer if isinstance(answer, str) else "", GOOD)
            except Error as error:
                page.tell(sentence(str(error)))
        try:
            show()
            if has_failed:
                page.tell("")
            has_failed = False
        except Error as error:
            page.tell(sentence(str(error)))
            has_failed = True
        period = FRAME_SECONDS if page.server.get_clients() else _UNWATCHED_SECONDS
        # A large scene gets fewer pictures, rather than more of the processor.
        worked = time.monotonic() - began
        time.sleep(max(period - worked, min(_REST * worked, _UNWATCHED_SECONDS)))


def _open_recording(path: Path) -> tuple[Reader, PosedScene, list[ByLink], list[str], Timeline]:
    reader = Reader(path)
    with reader.explaining():
        world, looks, troubles = load_world(reader.manifest, reader.files(), recorded_scene(reader))
    return reader, world, looks, troubles, Timeline(reader, world)


def play(
    path: Path,
    start: float | None,
    listener: socket.socket,
    token: str,
    goes_on: Callable[[], bool],
    ghost: Path | None = None,
) -> None:
    """Serve the page of a recording on `listener`, from `start` seconds, until `goes_on` returns false."""
    reader, world, looks, troubles, timeline = _open_recording(path)
    bookmarks = Bookmarks(reader, world, timeline)
    second = None if ghost is None else _open_recording(ghost)
    with open_page(listener, token, world, looks, troubles) as page:
        player = Player(page, timeline, bookmarks, start)
        if ghost is not None and second is not None:
            _, world, looks, _, other = second
            player.lay_over(Ghost(page, timeline, ghost.name, world, looks, other))
        keep_showing(page, player.advance, goes_on)
        page.end("The view was closed.")
