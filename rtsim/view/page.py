"""The part of the page that only displays: the scene, the marks, the banner, the health and the plots."""

import math
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np
import viser

from rtsim.base.arrays import Array
from rtsim.view import status
from rtsim.view.feet import footing
from rtsim.view.inputs import Inputs
from rtsim.view.looks import ByLink
from rtsim.view.marks import Marks
from rtsim.view.moment import LoopHealth, Moment
from rtsim.view.plots import Plots
from rtsim.view.sensors import Sensed, Sensors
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
        self._sensors = Sensors(world, self.size)
        self._last: Moment | None = None
        self.has_episodes = False  # whether even the first one is to be named
        self._panel_at = self._followed_at = -math.inf

        gui.set_panel_label(title)
        gui.main_panel.dock_right()
        gui.main_panel.set_width(340)
        gui.add_html(status.FOLD)
        self.banner = gui.add_folder("Status")  # for Stop, whose order must be below zero
        with self.banner:
            gui.add_html('<i class="rtsim-banner"></i>')
            self._status, self._message, self._story = (gui.add_html("") for _ in range(3))
        gui.add_html(status.note(remark, tone=status.DOUBT))
        self.top = gui.add_folder(None)
        self._tabs = gui.add_tab_group()
        with self.tab("Watch"):
            self._health = gui.add_html("")
            self.plots = Plots(gui, self.inputs, world)
        with self.tab("Show"):
            floating = [world.names[index] for index in world.robots if world.models[index].mechanism.floats]
            names = [NOTHING, *(world.names[index] for index in movable if world.names[index] != NOTHING)]
            self._follow = gui.add_dropdown("Follow", names, initial_value=(floating or names)[0])
            self._collision = gui.add_checkbox("Collision shapes", False)
            self._see_through = gui.add_checkbox("See through", False)
            is_simulated = bool(world.manifest.models)
            self._contacts = gui.add_checkbox("Contact forces", True, visible=is_simulated)
            self._pressure = gui.add_checkbox("Centres of pressure", True, visible=is_simulated)
            self._centres = gui.add_checkbox("Centre of mass", True)
            self._sensed = gui.add_checkbox("Scans, rays, odometry", True, visible=bool(self._sensors))

    def tab(self, name: str) -> AbstractContextManager[object]:
        return self._tabs.add_tab(name)

    def tell(self, text: str, tone: str = status.BAD) -> None:
        """Answer the user's last action, or clear the answer with an empty text."""
        self._message.content = status.message(text, tone)

    def narrate(self, story: status.Story) -> None:
        self._story.content = status.story(story)

    def end(self, text: str, story: status.Story | None = None) -> None:
        """Say that nothing more will come, and show nothing that looks as if it did."""
        self._status.content = status.ended(text, self._last, has_episodes=self.has_episodes)
        self.tell("")
        if story is not None:
            self.narrate(story)
        if self._last is not None:
            still = replace(self._last, health=LoopHealth(None, None, None, self._last.health.overruns, None))
            self._health.content = status.table(status.health_rows(self.world.manifest, still))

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
        self._last = moment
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
            self.stage.solids.show(
                poses, collision=self._collision.value, see_through=self._see_through.value
            )
            marks.show_contacts(contacts if self._contacts.value else None)
            marks.show_pressure(centres, forces)
            marks.show_mass([world.skeleton.centre_of_mass(poses, model) for model in weighed])
            marks.show_outer_loads(moment)
            marks.show_sensed(self._sensors.at(moment) if self._sensed.value else Sensed())
            if now - self._panel_at >= _PANEL_SECONDS:
                self._panel_at = now
                rows = status.health_rows(world.manifest, moment)
                self._status.content = status.status(
                    world.manifest, moment, int(now), has_episodes=self.has_episodes
                )
                self._health.content = status.table(
                    [*rows, *(status.foot_row(*each) for each in feet.items())]
                )
                self.plots.draw()
