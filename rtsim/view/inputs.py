"""What the user does in the page. viser's thread hears of it, and the view's own thread acts, in order."""

import queue
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

import viser

Job = Callable[[], object]  # a text that it returns is shown as its confirmation
Callback = Callable[[Any], Coroutine[Any, Any, None]]


def assign(handle: Any, value: object) -> None:
    """Set a viser control's value, which mypy wrongly takes for read-only."""
    handle.value = value


class Inputs:
    """A queue of the user's actions, from viser's thread to the view's own."""

    def __init__(self) -> None:
        self._jobs = queue.SimpleQueue[Job]()

    def later(self, job_for: Callable[[Any], Job | None]) -> Callback:
        """Make a callback for viser that queues a job.

        `job_for` reads the event at once, since the event's target changes with the next one.
        """

        async def callback(event: Any) -> None:
            if job := job_for(event):
                self._jobs.put(job)

        return callback

    def heard(self, act: Callable[[Any], object]) -> Callback:
        return self.later(lambda event: partial(act, event))

    def clicked(self, button: viser.GuiButtonHandle, act: Job) -> None:
        button.on_click(self.later(lambda event: act))

    def chosen(self, group: viser.GuiButtonGroupHandle, **acts: Job) -> None:
        """Queue the action whose keyword is the label of the button that was clicked."""
        group.on_click(self.later(lambda event: acts.get(event.target.value)))

    def changed(self, handle: viser.GuiInputHandle[Any], act: Job) -> None:
        """Queue `act` when a user changes the control, but not when this program assigns to it."""
        handle.on_update(self.later(lambda event: None if event.client_id is None else act))

    def changed_to(self, handle: viser.GuiInputHandle[Any], act: Callable[[Any], object]) -> None:
        """As `changed`, for a control that the next frame may overwrite: `act` gets the user's value."""
        handle.on_update(
            self.later(lambda event: None if event.client_id is None else partial(act, event.target.value))
        )

    def waiting(self) -> list[Job]:
        """Take all queued jobs, oldest first."""
        return [self._jobs.get() for _ in range(self._jobs.qsize())]

    @property
    def is_idle(self) -> bool:
        return self._jobs.empty()
