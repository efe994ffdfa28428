"""The controls of a replay: a time slider, play and pause, single ticks, jumps to events, and the speed."""

import time
from dataclasses import replace

from rtsim.base.errors import UsageError
from rtsim.run.recollection import FAILURE, FAULT, MODE, RESET, Bookmark
from rtsim.view import plots
from rtsim.view.bookmarks import Bookmarks
from rtsim.view.ghost import Ghost
from rtsim.view.inputs import assign
from rtsim.view.moment import Moment
from rtsim.view.page import FRAME_SECONDS, SPEEDS, Page
from rtsim.view.timeline import Timeline

_SIGNS = {FAILURE: "✖", RESET: "↺", MODE: "■", FAULT: "▲"}  # the first ones win where marks would overlap
_PLACES = 80  # for marks along the slider
_MAX_LISTED = 300
_CHOOSE = "(an event)"


class Player:
    def __init__(self, page: Page, timeline: Timeline, bookmarks: Bookmarks, start: float | None) -> None:
        self._page, self._timeline, self._bookmarks = page, timeline, bookmarks
        self._dt = page.world.manifest.dt
        self._index = self._within(timeline.first if start is None else start / self._dt)
        self._is_playing, self._has_jumped, self._moved_at = False, True, 0.0
        self._ghost: Ghost | None = None
        page.has_episodes = bookmarks.has_episodes
        page.narrate(bookmarks.story)
        ranked = sorted(bookmarks.all, key=lambda each: list(_SIGNS).index(each.kind))
        self._listed = {
            f"{_SIGNS[each.kind]} {bookmarks.when(each)}: {each.text}": each.at
            for each in sorted(ranked[:_MAX_LISTED], key=lambda each: each.at)
        }
        gui, inputs = page.server.gui, page.inputs
        with page.top:
            self._add_slider(ranked)
            self._exact = gui.add_number("Exactly, s", self._slider.value, step=self._dt)
            self._button = gui.add_button("Play")
            ticks = gui.add_button_group("One tick", ("Back", "On"))
            jumps = gui.add_button_group("Event", ("Previous", "Next"), visible=bool(ranked))
            self._events = gui.add_dropdown("Go to", [_CHOOSE, *self._listed], visible=bool(ranked))
            self._speed = gui.add_dropdown("Speed", list(SPEEDS), initial_value="1x")
        inputs.changed_to(self._slider, self._slide)
        inputs.changed_to(self._exact, lambda seconds: self._seek(seconds / self._dt))
        inputs.changed_to(self._events, self._go_to)
        inputs.clicked(self._button, self._toggle)
        inputs.chosen(ticks, Back=lambda: self._seek(self._index - 1), On=lambda: self._seek(self._index + 1))
        inputs.chosen(jumps, Previous=lambda: self._jump(-1), Next=lambda: self._jump(1))

    def _add_slider(self, ranked: list[Bookmark]) -> None:
        gui, first, last = self._page.server.gui, self._timeline.first, self._timeline.last
        marks: list[Bookmark] = []
        for each in ranked:
            if all(abs(each.at - other.at) > (last - first) / _PLACES for other in marks):
                marks.append(each)
        self._marked, self._reach = [each.at for each in marks], (last - first) / _PLACES / 2
        failures = sum(each.kind == FAILURE for each in marks)  # they come first
        red = f".mantine-Slider-markWrapper:nth-child(-n+{failures}) > div {{ color: #c41e1e !important }}"
        with gui.add_folder("Timeline"):
            gui.add_html(f'<style class="rtsim-timeline">{red}</style>')
            self._slider = gui.add_slider(
                "Recording, s",
                self._seconds(first),
                self._seconds(last),
                self._dt,
                self._seconds(self._index),
                marks=tuple((self._seconds(each.at), _SIGNS[each.kind]) for each in marks),
            )

    def lay_over(self, ghost: Ghost) -> None:
        self._ghost = ghost
        self._page.inputs.changed(ghost.shift, lambda: setattr(self, "_has_jumped", True))

    def _seconds(self, index: float) -> float:
        return round(round(index) * self._dt, 9)

    def _within(self, index: float) -> float:
        return min(max(index, self._timeline.first), self._timeline.last)

    def _slide(self, seconds: float) -> None:
        """A pixel is many ticks, so a mark catches the slider."""
        index = seconds / self._dt
        self._seek(next((at for at in self._marked if abs(at - index) <= self._reach), index))

    def _go_to(self, label: str) -> None:
        self._seek(self._listed.get(label, self._index))
        assign(self._events, _CHOOSE)  # so that the same event can be chosen again

    def _jump(self, way: int) -> str:
        ahead = (each for each in self._bookmarks.all[::way] if way * (each.at - round(self._index)) > 0)
        if (found := next(ahead, None)) is None:
            raise UsageError(f"there is no {'later' if way > 0 else 'earlier'} event")
        self._seek(found.at)
        return (
            "At this moment: "
            + "; ".join(each.text for each in self._bookmarks.all if each.at == found.at)
            + "."
        )

    def _moment(self, index: int) -> Moment:
        moment = self._timeline.at(index)
        return moment if self._ghost is None else replace(moment, ghost=self._ghost.at(index * self._dt))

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
        assign(self._exact, self._seconds(index))
        moment = self._bookmarks.judged(self._moment(index))
        if self._ghost is not None:
            self._ghost.show(moment)
        if self._has_jumped:
            self._page.plots.restart([moment])
        self._page.show(moment)
        # The plot's past takes several chunks to read, so it waits until the slider rests.
        if self._has_jumped and self._page.inputs.is_idle:
            begin = max(timeline.first, index - round(plots.SECONDS / self._dt))
            past = range(begin, index, max(round(FRAME_SECONDS / self._dt), 1))
            self._page.plots.restart([*map(self._moment, past), moment])
            self._has_jumped = False
