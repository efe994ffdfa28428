"""Pushing, grabbing and probing, with the pointer and from the panel."""

from functools import partial
from typing import Any

import numpy as np
import viser

from rtsim.base.arrays import Array
from rtsim.base.errors import UsageError
from rtsim.interaction.client import Attachment, Hand
from rtsim.view.inputs import Job, assign
from rtsim.view.page import Page
from rtsim.view.skeleton import quaternions
from rtsim.view.stage import ROOT, Instances
from rtsim.view.status import note

_PUSH_PER_KILOGRAM = 1.5  # N, for each that moves; in 0.1 s that gives 0.15 m/s
_PUSH_PER_KILOGRAM_METRE = 9.81  # N; a drag of a metre pushes with the model's weight
_GRIPS = {"full": None, "300 N": 300.0, "30 N": 30.0}
_HINT = "Drag a body to pull it, Shift-drag to push it, or click to choose it."


class _Gizmo:
    """A hand that arrows and rings move, for as long as its checkbox is ticked."""

    def __init__(self, page: Page, name: str, checkbox: viser.GuiCheckboxHandle) -> None:
        self._page, self._name, self.checkbox = page, f"{ROOT}/{name}", checkbox
        self._held: tuple[Hand, viser.TransformControlsHandle] | None = None

    def take(self, hand: Hand, position: Array, orientation: Array | None) -> None:
        controls = self._page.server.scene.add_transform_controls(
            self._name,
            scale=self._page.size / 5,
            disable_rotations=orientation is None,
            depth_test=False,
            position=position,
            wxyz=np.eye(4)[0] if orientation is None else orientation,
        )

        def move(phase: str) -> None:
            self._page.is_dragged = phase != "end"
            hand.move(controls.position, None if orientation is None else controls.wxyz)

        controls.on_update(self._page.inputs.later(lambda event: partial(move, event.phase)))
        self._held = hand, controls
        assign(self.checkbox, True)

    def let_go(self) -> None:
        held, self._held = self._held, None
        assign(self.checkbox, False)
        if held is not None:
            self._page.is_dragged = False
            held[1].remove()
            held[0].release()

    def follow(self) -> None:
        if self._held is not None and not self._held[0].holds:
            self.let_go()


class Manipulation:
    """The tab and the pointer's gestures that push, grab and probe."""

    def __init__(self, page: Page, run: Attachment) -> None:
        self._page, self._run, self._skeleton = page, run, page.world.skeleton
        self._dragged: Hand | None = None
        gui, inputs, world = page.server.gui, page.inputs, page.world
        gui.add_html(note(_HINT))
        self._model = gui.add_dropdown("Body", [world.names[model] for model in world.movable])
        self._link = gui.add_dropdown("Link", self._movable_links())
        self._pushed = self._model.value  # the model that the force was chosen for
        self._force = gui.add_vector3("Force, N", self._fitting_force(), step=0.001)
        self._duration = gui.add_number("For, s", 0.1, min=0.0, step=0.001)
        inputs.changed(self._model, self._follow_choice)
        inputs.changed(self._link, self._follow_choice)
        inputs.clicked(gui.add_button("Push"), self._push)
        self._grip = gui.add_dropdown("Grip", list(_GRIPS))
        self._handle = _Gizmo(page, "handle", gui.add_checkbox("Six-axis handle", False))
        self._probe = _Gizmo(page, "probe", gui.add_checkbox("Probe", False))
        inputs.changed(self._handle.checkbox, self._toggle_handle)
        inputs.changed(self._probe.checkbox, self._toggle_probe)
        page.stage.solids.on_movable = self._listen

    def follow(self) -> None:
        """Remove any handle whose hand the run has made let go."""
        self._handle.follow()
        self._probe.follow()

    def let_go(self) -> None:
        self._handle.let_go()
        self._probe.let_go()

    def _movable_links(self) -> list[str]:
        links = self._skeleton.links_of(self._page.world.names.index(self._model.value))
        return [self._skeleton.links[link].name for link in links if self._skeleton.movable[link]]

    def _fitting_force(self) -> tuple[float, float, float]:
        links = self._skeleton.links_of(self._page.world.names.index(self._model.value))
        mass = self._skeleton.masses[links] @ self._skeleton.movable[links]
        return 0.0, float(f"{_PUSH_PER_KILOGRAM * mass:.1g}"), 0.0

    def _follow_choice(self, link: str | None = None) -> None:
        """The links, the force and the handle are those of the chosen body."""
        if self._model.value != self._pushed:
            self._pushed = self._model.value
            self._link.options = tuple(self._movable_links())
            assign(self._force, self._fitting_force())
        if link is not None:
            assign(self._link, link)
        if self._handle.checkbox.value:
            self._toggle_handle()

    def _names(self, link: int) -> tuple[str, str]:
        return self._page.world.names[self._skeleton.model_of[link]], self._skeleton.links[link].name

    def _choose(self, link: int) -> None:
        model, name = self._names(link)
        assign(self._model, model)
        self._follow_choice(name)

    def _chosen(self) -> int:
        key = self._page.world.names.index(self._model.value), self._link.value
        if key not in self._skeleton.numbers:
            raise UsageError("choose a link")
        return self._skeleton.numbers[key]

    def _push(self) -> str:
        model, force, seconds = self._model.value, self._force.value, self._duration.value
        if not any(force):
            raise UsageError("the force is zero, so there is nothing to push with")
        self._run.push(model, force, link=self._link.value, duration=seconds)
        return f"Pushed {model} with {np.linalg.norm(force):.3g} N for {seconds:g} s."

    def _grab(self, link: int, point: Array) -> Hand:
        model, name = self._names(link)
        return self._run.grab(
            model, link=name, position=point, max_force=_GRIPS[self._grip.value], feel=False
        )

    def _toggle_handle(self) -> None:
        is_wanted, poses = self._handle.checkbox.value, self._page.poses
        self._handle.let_go()
        if is_wanted:
            centre = self._skeleton.centres[link := self._chosen()]
            hand = self._grab(link, centre)
            self._handle.take(hand, poses.place(link, centre), quaternions(poses.rotation[link]))

    def _toggle_probe(self) -> None:
        is_wanted, page, link = self._probe.checkbox.value, self._page, self._chosen()
        self._probe.let_go()
        if is_wanted:
            outline = page.poses.place(*page.world.outline(self._skeleton.model_of[link]))
            radius, position = min(page.size / 50, 0.2), page.poses.place(link, self._skeleton.centres[link])
            position[0] = outline[:, 0].max() + 4 * radius  # ahead of the model, clear of it
            self._probe.take(self._run.probe(position, radius=radius, feel=False), position, None)

    def _listen(self, batch: Instances) -> None:
        inputs, handle = self._page.inputs, batch.handle

        def on_link(act: Any, event: Any) -> Job:
            return partial(act, int(batch.links[event.instance_index or 0]), event)

        handle.on_click(inputs.later(partial(on_link, lambda link, event: self._choose(link))))
        handle.on_drag("left")(inputs.later(partial(on_link, self._pull)))
        handle.on_drag("left", modifier="shift")(inputs.later(partial(on_link, self._flick)))

    def _ends(self, link: int, event: viser.SceneNodeDragEvent[Any]) -> tuple[Array, Array]:
        """The point that is held, in its link; and the pointer, in the world."""
        page = self._page
        page.is_dragged = event.phase != "end"
        held = page.poses.within(link, page.stage.origin + event.start_position)
        return held, page.stage.origin + event.end_position

    def _pull(self, link: int, event: viser.SceneNodeDragEvent[Any]) -> None:
        held, pointer = self._ends(link, event)
        if event.phase != "update" and self._dragged is not None:
            hand, self._dragged = self._dragged, None
            hand.release()
        if event.phase == "start":
            self._dragged = self._grab(link, held)
        if self._dragged is not None:
            self._dragged.move(pointer)

    def _flick(self, link: int, event: viser.SceneNodeDragEvent[Any]) -> None:
        (model, name), (held, _) = self._names(link), self._ends(link, event)
        drag = np.subtract(event.end_position, event.start_position)
        if event.phase == "end" and drag.any():
            mass = self._page.world.models[self._skeleton.model_of[link]].mechanism.mass
            force = _PUSH_PER_KILOGRAM_METRE * mass * drag
            self._run.push(model, force, link=name, position=held, duration=self._duration.value)
