"""The controls of a replay: a time slider, play and pause, single ticks and the speed."""

import time
from functools import partial

from rtsim.view import plots
from rtsim.view.inputs import Job, assign
from rtsim.view.page import FRAME_SECONDS, SPEEDS, Page
from rtsim.view.timeline import Timeline


class Player:
    def __init__(self, page: Page, timeline: Timeline, start: float | None) -> None:
        self._page, self._timeline, self._dt = page, timeline, page.world.manifest.dt
        self._index = self._within(timeline.first if start is None else start / self._dt)
        self._is_playing, self._has_jumped, self._moved_at = False, True, 0.0
        gui, first, last = page.server.gui, self._seconds(timeline.first), self._seconds(timeline.last)
        with page.top:
            self._slider = gui.add_slider("Time", first, last, self._dt, self._seconds(self._index), marks=())
            self._button = gui.add_button("Play")
            ticks = gui.add_button_group("One tick", ("Back", "On"))
            self._speed = gui.add_dropdown("Speed", list(SPEEDS), initial_value="1x")
        # The value is read at once: the next frame of a playing replay overwrites it.
        self._slider.on_update(
            page.inputs.later(lambda event: None if event.client_id is None else self._seeking())
        )
        page.inputs.clicked(self._button, self._toggle)
        page.inputs.chosen(
            ticks, Back=lambda: self._seek(self._index - 1), On=lambda: self._seek(self._index + 1)
        )

    def _seconds(self, index: float) -> float:
        return round(round(index) * self._dt, 9)

    def _within(self, index: float) -> float:
        return min(max(index, self._timeline.first), self._timeline.last)

    def _seeking(self) -> Job:
        return partial(self._seek, self._slider.value / self._dt)

    def _seek(self, index: float) -> None:
        self._play(False)
        self._has_jumped |= not 0 <= index - self._index <= 1
        self._index = self._within(index)

    def _toggle(self) -> None:
        if not self._is_playing and self._index >= self._timeline.last:
            self._seek(self._timeline.first)
        self._play(not self._is_playing)

    def _play(self, is_playing: bool) -> None:
        self._is_playing, self._moved_at = is_playing, time.monotonic()
        self._button.label = "Pause" if is_playing else "Play"

    def advance(self) -> None:
        """Move on by the wall time that has passed, if playing, and show that tick."""
        timeline = self._timeline
        if self._is_playing:
            seconds, self._moved_at = time.monotonic() - self._moved_at, time.monotonic()
            self._index = self._within(self._index + seconds * SPEEDS[self._speed.value] / self._dt)
            if self._index >= timeline.last:
                self._play(False)
        index = round(self._index)
        assign(self._slider, self._seconds(index))
        moment = timeline.at(index)
        if self._has_jumped:
            self._page.plots.restart([moment])
        self._page.show(moment)
        # The plot's past takes several chunks to read, so it waits until the slider rests.
        if self._has_jumped and self._page.inputs.is_idle:
            begin = max(timeline.first, index - round(plots.SECONDS / self._dt))
            past = range(begin, index, max(round(FRAME_SECONDS / self._dt), 1))
            self._page.plots.restart([*map(timeline.at, past), moment])
            self._has_jumped = False
