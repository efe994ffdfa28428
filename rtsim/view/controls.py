"""The controls of a run. The page offers only those that the run takes."""

from functools import partial
from typing import Any

from rtsim.base.errors import Error
from rtsim.interaction.client import Attachment
from rtsim.interaction.frames import Frame
from rtsim.protocol.manifest import RobotFacts
from rtsim.run.events import PlannedFault
from rtsim.view.faults import Faults
from rtsim.view.inputs import assign
from rtsim.view.page import SPEEDS, Page
from rtsim.view.touch import Manipulation

HOLD_SECONDS = 2.0  # of the view's silence, after which the run lets go of all that it holds

_MAX_LIFT = 1.0  # m, either way


class _Remote:
    def __init__(self, page: Page, run: Attachment, robot: RobotFacts) -> None:
        gui, self._send = page.server.gui, partial(run.remote, robot=robot.name)
        self._axes = {name: gui.add_slider(name, -1.0, 1.0, 0.05, 0.0, marks=(0.0,)) for name in robot.axes}
        self._buttons = {name: gui.add_checkbox(name, False) for name in robot.buttons}
        self._handles: list[Any] = [*self._axes.values(), *self._buttons.values()]
        for handle in self._handles:
            page.inputs.changed(handle, self._hold)
        page.inputs.clicked(gui.add_button("Let go"), self.let_go)

    def _hold(self) -> None:
        axes = {name: slider.value for name, slider in self._axes.items() if slider.value}
        self._send(axes, [name for name, box in self._buttons.items() if box.value])

    def let_go(self) -> None:
        if any(handle.value for handle in self._handles):
            for slider in self._axes.values():
                assign(slider, 0.0)
            for box in self._buttons.values():
                assign(box, False)
            self._hold()


class _Gantry:
    """Its slider shows the hook's lift, until the user moves it and so drops the scene's own moves."""

    def __init__(self, page: Page, run: Attachment, robot: str, lift: float) -> None:
        limit = max(_MAX_LIFT, abs(lift))
        self._run, self._robot, self._was_moved = run, robot, False
        self._slider = page.server.gui.add_slider("Gantry, m", -limit, limit, 0.01, lift, marks=(0.0,))
        page.inputs.changed_to(self._slider, self._move)

    def _move(self, lift: float) -> None:
        self._was_moved = True
        assign(self._slider, lift)
        self._run.gantry(lift, robot=self._robot)

    def follow(self, frame: Frame) -> None:
        if not self._was_moved:
            assign(self._slider, round(frame.robots[self._robot].lift or 0.0, 2))

    def restart(self) -> None:
        self._was_moved = False


class Controls:
    """The buttons and tabs that act on a run."""

    def __init__(self, page: Page, run: Attachment) -> None:
        self._page, self._run, self._frame = page, run, run.frame()
        self._touch: Manipulation | None = None
        self._faults: Faults | None = None
        self._remotes: list[_Remote] = []
        self._gantries: list[_Gantry] = []
        gui, inputs, takes = page.server.gui, page.inputs, run.actions
        with page.banner:
            if run.manifest.robots:
                gui.add_button("Stop", color="red", order=-1).on_click(lambda event: self._stop())
        with page.top:  # none of these comes or goes, so none ever moves
            if "pause" in takes:
                group = gui.add_button_group("Time", ("Pause", "Step", "Run", "Reset"))
                inputs.chosen(group, Pause=run.pause, Step=run.step, Run=run.resume, Reset=self._reset)
            has_speed = "speed" in takes and not self._frame.health.lockstep
            self._speed = gui.add_dropdown("Speed", list(SPEEDS), initial_value="1x", visible=has_speed)
            self._speed.on_update(
                inputs.later(lambda event: event.client and partial(self._set_speed, event.target.value))
            )
            self._show_speed()
            can_rearm = "rearm" in takes and bool(run.manifest.robots)
            self._rearm = gui.add_button("Re-arm", visible=can_rearm, disabled=True)
            inputs.clicked(self._rearm, run.rearm)
        if "push" in takes and page.world.movable:
            with page.tab("Touch"):
                self._touch = Manipulation(page, run)
        if "start-fault" in takes:
            with page.tab("Faults"):
                self._faults = Faults(page, run)
        self._add_rigs()

    def _add_rigs(self) -> None:
        page, run = self._page, self._run
        gantries = run.gantries if "gantry" in run.actions else []
        remotes = [
            each.name
            for each in run.manifest.robots
            if "remote" in run.actions and (each.axes or each.buttons)
        ]
        if not gantries and not remotes:
            return
        with page.tab("Operate"):
            for robot in run.manifest.robots:
                with page.server.gui.add_folder(robot.name if len(run.manifest.robots) > 1 else None):
                    if robot.name in gantries:
                        lift = self._frame.robots[robot.name].lift or 0.0
                        self._gantries.append(_Gantry(page, run, robot.name, lift))
                    if robot.name in remotes:
                        self._remotes.append(_Remote(page, run, robot))

    def _stop(self) -> None:
        """This runs in viser's own thread, so that a stop never waits for drawing."""
        try:
            self._run.stop()
            self._page.tell("")
        except Error as error:
            self._page.tell(f"The stop did not arrive: {error}.")

    def _reset(self) -> None:
        self._run.reset()
        self._restart()  # before the first command, a reset begins no new episode

    def _restart(self) -> None:
        for gantry in self._gantries:
            gantry.restart()

    def _set_speed(self, label: str) -> None:
        self._run.set_speed(float(label.removesuffix("x")))

    def _show_speed(self) -> None:
        label = f"{self._frame.health.speed:g}x"
        if label not in self._speed.options:
            self._speed.options = (*SPEEDS, label)
        assign(self._speed, label)

    def follow(self, frame: Frame, plans: list[PlannedFault]) -> None:
        """Update the controls from a new frame, and let go after a reset or when no page is open."""
        before, self._frame = self._frame.health, frame
        self._rearm.disabled = not any(each.latched for each in frame.robots.values())
        if frame.health.episode != before.episode:
            self._restart()
        for gantry in self._gantries:
            gantry.follow(frame)
        if frame.health.speed != before.speed:
            self._show_speed()
        was_let_go = (
            frame.health.episode != before.episode or frame.health.clock - before.clock > HOLD_SECONDS
        )
        if was_let_go or not self._page.server.get_clients():
            for remote in self._remotes:
                remote.let_go()
            if self._touch is not None:
                self._touch.let_go()
        if self._touch is not None:
            self._touch.follow()
        if self._faults is not None:
            self._faults.follow(frame, plans)
