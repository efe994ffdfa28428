"""Starting a fault from the page. Its keys are typed as in a scene file, over an example."""

import contextlib
import json
import math
import re
import tomllib
from collections.abc import Iterator

from rtsim.base.errors import UsageError
from rtsim.interaction.client import Attachment
from rtsim.interaction.frames import Frame
from rtsim.run.events import PlannedFault, describe_fault, started_fault
from rtsim.scene.faults.kinds import examples
from rtsim.view import status
from rtsim.view.inputs import assign
from rtsim.view.page import Page

_OVER = (math.inf, math.inf)


class Faults:
    """The tab from which faults are started and ended, and which lists those that are armed."""

    def __init__(self, page: Page, run: Attachment) -> None:
        assert page.world.scene is not None  # only a simulation takes faults
        self._run, self._scene = run, page.world.scene.spec
        self._examples = examples(page.world.scene.fault_targets)
        self._windows: dict[int, tuple[PlannedFault, Iterator[tuple[float, float]], tuple[float, float]]] = {}
        self._listed: dict[int, str] = {}
        self._plans: list[PlannedFault] = []
        gui = page.server.gui
        self._kind = gui.add_dropdown("Kind", list(self._examples))
        page.inputs.clicked(gui.add_button("Start the fault"), self._start)
        page.inputs.clicked(gui.add_button("End all faults"), self._end)
        self._keys = gui.add_text("Keys", "", multiline=True)  # what grows is below the buttons
        self._list = gui.add_html("")
        page.inputs.changed(self._kind, self._suggest)
        self._suggest()

    def follow(self, frame: Frame, plans: list[PlannedFault]) -> None:
        """List those that act, and those that were started by hand and have yet to."""
        if plans is not self._plans:
            self._plans = plans
            self._windows = {each.number: (each, each.windows(self._scene), (0.0, 0.0)) for each in plans}
        self._listed = {}
        for number, (plan, windows, window) in list(self._windows.items()):
            while window[1] <= frame.health.time:
                window = next(windows, _OVER)
            self._windows[number] = plan, windows, window
            if number in frame.faults:
                self._listed[number] = f"{plan.text}: acting"
            elif window == _OVER:
                del self._windows[number]
            elif number >= len(self._scene.fault):
                self._listed[number] = f"{plan.text}: armed, next at {window[0]:.3f} s"
        heading = "Armed or acting:" if self._listed else "No fault is acting, and none is armed by hand."
        self._list.content = status.note(heading, list(self._listed.values()))

    def _suggest(self) -> None:
        keys = self._examples[self._kind.value].items()
        assign(
            self._keys, "\n".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys)
        )

    def _start(self) -> str:
        try:
            keys = tomllib.loads(self._keys.value)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            line = re.search(r"at line (\d+)", str(error))
            where = f"line {line[1]}" if line else "the last line"
            raise UsageError(
                f"{where} of the keys cannot be read. Write each key "
                'once, on a line of its own, as in duration = 0.5 or link = "pelvis"'
            ) from None
        keys = {"kind": self._kind.value} | keys
        self._run.start_fault(**keys)
        fault = started_fault({"type": "start-fault", "fault": keys, "time": 0.0}, self._scene.dt)
        assert fault is not None
        pauses = f" It comes at random, about every {fault.mean_interval:g} s." if fault.mean_interval else ""
        return f"Started {describe_fault(fault)}.{pauses}"

    def _end(self) -> str:
        for number in self._listed:
            with contextlib.suppress(UsageError):  # it was from before a reset
                self._run.stop_fault(number)
        return "The faults have ended." if self._listed else "There was no fault to end."
