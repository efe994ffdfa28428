"""The part of the page that only displays: the scene, the marks, the health and the plots."""

import math
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager

import numpy as np
import viser

from rtsim.base.arrays import Array
from rtsim.view import status
from rtsim.view.feet import footing
from rtsim.view.inputs import Inputs
from rtsim.view.looks import ByLink
from rtsim.view.marks import Marks
from rtsim.view.moment import Moment
from rtsim.view.plots import Plots
from rtsim.view.stage import Stage
from rtsim.view.world import PosedScene

FRAME_SECONDS = 1 / 30
SPEEDS = {f"{speed:g}x": speed for speed in (0.01, 0.03, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0)}
NOTHING = "(nothing)"

_PANEL_SECONDS = 0.2
_FOLLOW_SECONDS = 0.4
_MAX_FEET = 12
_EYE = np.array([0.95, -1.2, 0.4])  # from what the camera looks at, in units of its size


class Page:
    def __init__(
        self, server: viser.ViserServer, world: PosedScene, looks: list[ByLink], title: str, remark: str
    ) -> None:
        self.server, self.world, self.inputs = server, world, Inputs()
        self.stage, self.poses = Stage(server, world, looks), world.start
        self.is_dragged = False  # the world must not slide under the pointer
        gui, movable = server.gui, world.movable
        self._subjects = world.robots or movable[:1]
        self.size, self.mass = self._frame_camera(world.robots[:1] or movable or range(len(world.models)))
        self._marks = Marks(server.scene, self.size, 9.81 * self.mass)
        feet = [link for robot in world.robots for link in world.feet(robot)] if world.manifest.models else []
        self._feet = {self._label(link): link for link in feet[:_MAX_FEET]}
        self._panel_at = self._followed_at = -math.inf

        gui.set_panel_label(title)
        gui.main_panel.dock_right()
        gui.main_panel.set_width(340)
        self._status = gui.add_html("")
        gui.add_html(status.remark(remark))
        self._trouble = gui.add_html("")
        self.top = gui.add_folder(None)
        self._tabs = gui.add_tab_group()
        with self.tab("Watch"):
            self.plots = Plots(gui, self.inputs, world)
            floating = [world.names[index] for index in world.robots if world.models[index].mechanism.floats]
            names = [NOTHING, *(world.names[index] for index in movable if world.names[index] != NOTHING)]
            self._follow = gui.add_dropdown("Follow", names, initial_value=(floating or names)[0])
            self._collision = gui.add_checkbox("Collision shapes", False)
            self._see_through = gui.add_checkbox("See through", False)
            is_simulated = bool(world.manifest.models)
            self._contacts = gui.add_checkbox("Contact forces", True, visible=is_simulated)
            self._pressure = gui.add_checkbox("Centres of pressure", True, visible=is_simulated)
            self._centres = gui.add_checkbox("Centre of mass", True)

    def tab(self, name: str) -> AbstractContextManager[object]:
        return self._tabs.add_tab(name)

    def tell(self, trouble: str) -> None:
        """Show an error to the user, or clear it with an empty text."""
        self._trouble.content = status.remark(trouble)

    def _label(self, link: int) -> str:
        skeleton = self.world.skeleton
        owner = f"{self.world.names[skeleton.model_of[link]]}." if len(self.world.robots) > 1 else ""
        return owner + skeleton.links[link].name

    def _frame_camera(self, models: Sequence[int]) -> tuple[float, float]:
        """Return the size of these models together, and the mass of the heaviest."""
        world = self.world
        points = np.vstack([world.start.place(*world.outline(model)) for model in models] or [np.eye(3)])
        middle, extent = (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0)
        size = max(float(np.linalg.norm(extent)), 0.3)
        self.stage.centre_on(middle)
        target = middle - self.stage.origin
        camera = self.server.initial_camera
        camera.look_at, camera.position, camera.fov = tuple(target), tuple(target + size * _EYE), 0.8
        return size, max((world.models[model].mechanism.mass for model in models), default=0.0) or 1.0

    def _keep_in_view(self, now: float) -> None:
        share, self._followed_at = -math.expm1((self._followed_at - now) / _FOLLOW_SECONDS), now
        if self._follow.value in self.world.names and not self.is_dragged:
            target = self.world.skeleton.centre_of_mass(
                self.poses, self.world.names.index(self._follow.value)
            )
            self.stage.centre_on(self.stage.origin + share * (target - self.stage.origin))

    def show(self, moment: Moment) -> None:
        """Add a moment to the plots, and draw it if any browser is connected."""
        self.plots.add(moment)
        self.poses = moment.poses
        if not self.server.get_clients():
            return
        world, marks, now = self.world, self._marks, time.monotonic()
        poses, contacts = moment.poses, moment.contacts
        feet = {name: footing(link, contacts) for name, link in self._feet.items()}
        centres: list[Array] = []
        forces: list[Array] = []
        for foot in feet.values():
            if foot.centre is not None and self._pressure.value:
                centres.append(foot.centre)
                forces.append(foot.force)
        weighed = self._subjects if self._centres.value else []
        with self.server.atomic():
            self._keep_in_view(now)
            self.stage.show(poses, collision=self._collision.value, see_through=self._see_through.value)
            marks.show_contacts(contacts if self._contacts.value else None)
            marks.show_pressure(centres, forces)
            marks.show_mass([world.skeleton.centre_of_mass(poses, model) for model in weighed])
            marks.show_outer_loads(moment)
            if now - self._panel_at >= _PANEL_SECONDS:
                self._panel_at = now
                rows = status.health_rows(world.manifest, moment)
                self._status.content = status.table(
                    [*rows, *(status.foot_row(*each) for each in feet.items())]
                )
                self.plots.draw()
