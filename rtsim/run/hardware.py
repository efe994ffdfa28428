"""`rtsim hardware`: a real robot as what a run serves."""

import threading
from collections.abc import Iterator
from functools import partial

from rtsim.base.console import note, say, warn
from rtsim.base.errors import UsageError
from rtsim.base.place import Place
from rtsim.hardware.bridge import Bridge
from rtsim.hardware.device import Address
from rtsim.hardware.family import device_class
from rtsim.run.coverage import require_testable
from rtsim.run.source import Source
from rtsim.scene.builtin import find_scene
from rtsim.scene.loading import load_scene
from rtsim.scene.models import Scene, SceneModel
from rtsim.scene.signals import select_signals
from rtsim.server.backend import Backend
from rtsim.tick.checks.judge import Checks
from rtsim.tick.checks.probes import from_real_robot
from rtsim.tick.robot import Robot

_SECONDS_BETWEEN_TABLES = 1.0


def real_robot(address: Address, scene: str | None, robot: str | None, *, read_only: bool) -> Source:
    """The bridge to a real robot, with the joints' order, the limits and the checks of `scene`, if given."""
    device_class(address.kind)
    if scene is None and robot is not None:
        raise UsageError("--robot chooses among the robots of a --scene, and none is given")
    loaded = None if scene is None else load_scene(find_scene(scene))
    model = None if loaded is None else _robot_of(loaded, robot)

    def load() -> Backend:
        if read_only:
            return _ShownBridge(address, model)
        bridge = Bridge(address, model)
        if model is None:
            warn("without --scene, the joints have no limits but the robot's own")
        if bridge.wiring.held:
            note(f"from the first command, these are held where they stand: {', '.join(bridge.wiring.held)}")
        if loaded is not None and loaded.spec.check:
            bridge.checks = Checks(select_signals(loaded), bridge.dt)
            bridge.checks.connect(partial(from_real_robot, bridge.description, bridge.readings))
        return bridge

    return Source(
        {address.kind if model is None else model.spec.name: None},
        load,
        scene=loaded.path if loaded else None,
        require_testable=lambda duration: (
            require_testable(loaded, duration, simulated=False) if loaded else None
        ),
    )


def _robot_of(scene: Scene, name: str | None) -> SceneModel:
    robots = {model.spec.name: model for model in scene.models[: len(scene.spec.robots)]}
    if name is not None:
        Place(scene.path).require_known("robot", [name], robots)
        return robots[name]
    if len(robots) != 1:
        raise Place(scene.path).error("choose a robot with --robot" if robots else "it has no robot")
    return next(iter(robots.values()))


class _ShownBridge(Bridge):
    """Read-only, so a thread that prints can delay nothing that matters."""

    def __init__(self, address: Address, model: SceneModel | None) -> None:
        super().__init__(address, model, read_only=True)
        self._closed = threading.Event()
        self._printer = threading.Thread(target=self._print, daemon=True)
        self._printer.start()

    def _print(self) -> None:
        while not self._closed.is_set():
            say("\n".join(_sensor_lines(self)))
            self._closed.wait(_SECONDS_BETWEEN_TABLES)

    def close(self) -> None:
        self._closed.set()
        self._printer.join(_SECONDS_BETWEEN_TABLES)
        super().close()


def _sensor_lines(robot: Robot) -> Iterator[str]:
    description, readings = robot.description, robot.readings
    width = max(map(len, ("remote", *description.joints, *description.imus, *description.force_sensors)))

    def line(name: str, *numbers: float) -> str:
        return f"{name:<{width}}" + "".join(f"{number:9.3f}" for number in numbers)

    yield f"\n{'':<{width}}{'q':>9}{'dq':>9}{'tau':>9}"
    for index, name in enumerate(description.joints):
        q = readings.q[index]
        remark = "" if description.lower[index] <= q <= description.upper[index] else "  outside its limits"
        yield line(name, q, readings.dq[index], readings.tau[index]) + remark
    for names, numbers in ((description.imus, readings.imu), (description.force_sensors, readings.wrench)):
        for name, row in zip(names, numbers.reshape(len(names), -1) if names else (), strict=True):
            yield line(name, *row)
    if description.axes or description.buttons:
        pressed = [name for bit, name in enumerate(description.buttons) if robot.buttons >> bit & 1]
        yield "  ".join([line("remote", *readings.axes), *pressed])
    if robot.trouble is not None:
        yield f"trouble: {robot.trouble}"
