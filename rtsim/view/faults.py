"""Starting a fault from the page. Its keys are typed as in a scene file, over an example."""

import contextlib
import json
import tomllib

from rtsim.base.errors import UsageError
from rtsim.interaction.client import Attachment
from rtsim.interaction.frames import Frame
from rtsim.scene.faults.kinds import examples
from rtsim.view.inputs import assign
from rtsim.view.page import Page


class Faults:
    """The tab from which faults are started and ended."""

    def __init__(self, page: Page, run: Attachment) -> None:
        assert page.world.scene is not None  # only a simulation takes faults
        self._run, self._examples = run, examples(page.world.scene.fault_targets)
        self._started: set[int] = set()  # one that recurs is not always acting
        self._acting: set[int] = set()
        gui = page.server.gui
        self._kind = gui.add_dropdown("Kind", list(self._examples))
        self._keys = gui.add_text("Keys", "", multiline=True)
        page.inputs.changed(self._kind, self._suggest)
        page.inputs.clicked(gui.add_button("Start the fault"), self._start)
        page.inputs.clicked(gui.add_button("End all faults"), self._end)
        self._suggest()

    def follow(self, frame: Frame) -> None:
        self._acting = set(frame.faults)

    def _suggest(self) -> None:
        keys = self._examples[self._kind.value].items()
        assign(
            self._keys, "\n".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys)
        )

    def _start(self) -> None:
        try:
            keys = tomllib.loads(self._keys.value)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise UsageError(f"the fault's keys are not valid TOML: {error}") from None
        self._started.add(self._run.start_fault(keys.pop("kind", self._kind.value), **keys))

    def _end(self) -> None:
        for number in sorted(self._started | self._acting):
            with contextlib.suppress(UsageError):  # it was from before a reset
                self._run.stop_fault(number)
        self._started.clear()
