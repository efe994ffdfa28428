"""A second recording, laid over the first."""

import numpy as np
from scipy.spatial.transform import Rotation

from rtsim.view.looks import ByLink
from rtsim.view.moment import Moment
from rtsim.view.page import Page
from rtsim.view.skeleton import Poses
from rtsim.view.stage import Solids
from rtsim.view.status import note
from rtsim.view.timeline import Timeline
from rtsim.view.world import PosedScene


def _heading(moment: Moment, link: int) -> float:
    rotation = moment.poses.rotation[link]
    return float(np.arctan2(rotation[1, 0], rotation[0, 0]))


class Ghost:
    """It shows the same time of its own recording, or one that is later by the user's shift."""

    def __init__(
        self,
        page: Page,
        main: Timeline,
        name: str,
        world: PosedScene,
        looks: list[ByLink],
        timeline: Timeline,
    ) -> None:
        self._timeline, self._dt, self._name, gui = timeline, world.manifest.dt, name, page.server.gui
        self._solids = Solids(page.server, world, looks, is_ghost=True)
        with page.top:
            self._is_shown = gui.add_checkbox("Ghost", True)
            self.shift = gui.add_number("Ghost shift, s", 0.0, step=min(self._dt, 0.001))
            self._remark = gui.add_html("")
        page.plots.compare_with(world)
        # Nothing measures where a real robot is, or where its heading is counted from.
        self._anchor: tuple[int, int, float] | None = None
        is_real = not (world.manifest.models and page.world.manifest.models)
        if is_real and world.robots and page.world.robots and world.models[world.robots[0]].mechanism.floats:
            own, other = (int(each.skeleton.roots[each.robots[0]]) for each in (world, page.world))
            turn = _heading(main.at(main.first), other) - _heading(timeline.at(timeline.first), own)
            self._anchor = own, other, turn

    def at(self, seconds: float) -> Moment | None:
        """None where its recording has nothing."""
        index = round((seconds + self.shift.value) / self._dt)
        return self._timeline.at(index) if self._timeline.first <= index <= self._timeline.last else None

    def show(self, main: Moment) -> None:
        lacks = " lacks this moment" * (main.ghost is None)
        self._remark.content = note(f"{self._name}{lacks or ' is violet and dashed'}.")
        if main.ghost is None or not self._is_shown.value:
            self._solids.hide()
            return
        poses = main.ghost.poses
        if self._anchor is not None:
            own, other, angle = self._anchor
            turn, level = Rotation.from_rotvec([0, 0, angle]).as_matrix(), np.array([1.0, 1.0, 0.0])
            position = (poses.position - level * poses.position[own]) @ turn.T
            poses = Poses(turn @ poses.rotation, position + level * main.poses.position[other])
        self._solids.show(poses, collision=False, see_through=True)
