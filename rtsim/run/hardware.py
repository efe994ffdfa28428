"""`rtsim hardware`: a real robot as what a run serves."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from rtsim.base.console import note, say, warn
from rtsim.base.errors import UsageError
from rtsim.base.place import Place
from rtsim.hardware.bridge import Bridge
from rtsim.hardware.device import Address
from rtsim.hardware.differences import differences, require_family
from rtsim.hardware.family import device_class
from rtsim.protocol.sensors import INPUT, MOTORS, OUTPUT, TEMPERATURE
from rtsim.run.coverage import require_testable
from rtsim.run.source import Source
from rtsim.scene.builtin import find_scene
from rtsim.scene.choosing import chosen_robot
from rtsim.scene.loading import load_scene
from rtsim.scene.models import Scene, SceneModel
from rtsim.scene.signals import select_signals
from rtsim.server.backend import Backend
from rtsim.tick.checks.judge import Checks
from rtsim.tick.checks.probes import from_real_robot
from rtsim.tick.robot import Robot

_SECONDS_BETWEEN_TABLES = 1.0
_MAX_VALUES_SHOWN = 13
_LAST_DIGIT = 0.001  # of the table; a joint on its stop reads a rounding error past it


def real_robot(address: Address, scene: str | None, robot: str | None, *, read_only: bool) -> Source:
    """The bridge to a real robot, with the joints' order, the limits and the checks of `scene`, if given."""
    device_class(address.kind)
    if scene is None and robot is not None:
        raise UsageError("--robot chooses among the robots of a --scene, and none is given")
    loaded = None if scene is None else load_scene(find_scene(scene))
    model = None if loaded is None else chosen_robot(loaded, robot)

    if model is not None:
        require_family(address.kind, model)

    def load() -> Backend:
        if read_only:
            return _ShownBridge(address, model)
        bridge = Bridge(address, model)
        if loaded is None or model is None:
            warn("without --scene, the joints have no limits but the robot's own")
        else:
            for sentence in differences(address.kind, model, loaded.spec.dt, bridge.wiring, bridge.dt):
                warn(sentence)
        if (wiring := bridge.wiring).held:
            note(f"from the first command, these are held where they stand: {', '.join(wiring.held)}")
        if only := [name for name, is_so in zip(wiring.names, wiring.position_only, strict=True) if is_so]:
            note(f"these only follow positions, with gains of their own: {', '.join(only)}")
        if bridge.compensates_gravity:
            note("the robot carries its own weight; add none to the torques")
        if loaded is not None and loaded.spec.check:
            with ExitStack() as stack:
                stack.callback(bridge.close)
                bridge.checks = _checks_on(bridge, loaded)
                stack.pop_all()
        return bridge

    return Source(
        {address.kind if model is None else model.spec.name: None},
        load,
        scene=loaded.path if loaded else None,
        require_testable=lambda duration: (
            require_testable(loaded, duration, simulated=False) if loaded else None
        ),
    )


def _checks_on(bridge: Bridge, scene: Scene) -> Checks:
    selections, robot = select_signals(scene), bridge.description
    for index, (_, signals) in enumerate(selections):
        for owner, group, item, *_ in signals:
            if owner == robot.name and group in (INPUT, OUTPUT):  # no other run could judge it
                place = Place(scene.path) / f"check[{index}].signal"
                place.require_known(group, [item], robot.sensors.of_kind(group))
    checks = Checks(selections, bridge.dt)
    checks.connect(partial(from_real_robot, robot, bridge.readings))
    return checks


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
    rows = [row for row in description.sensors if row.kind != MOTORS]
    motors = {name: readings.sensors[row.span] for name, row in description.sensors.of_kind(MOTORS).items()}
    columns = {"q": readings.q, "dq": readings.dq, "tau": readings.tau, **motors}
    width = max(map(len, ("remote", *description.joints, *(row.name for row in rows))))

    def line(name: str, *numbers: float) -> str:
        return f"{name:<{width}}" + "".join(f" {number:8.3f}" for number in numbers)

    yield f"\n{'':<{width}}" + "".join(f" {name[:4] if name == TEMPERATURE else name:>8}" for name in columns)
    for index, name in enumerate(description.joints):
        beyond = max(
            description.lower[index] - readings.q[index], readings.q[index] - description.upper[index]
        )
        remark = "  outside its limits" if beyond > _LAST_DIGIT else ""
        yield line(name, *(column[index] for column in columns.values())) + remark
    for row in rows:
        yield line(row.name, *readings.sensors[row.span][:_MAX_VALUES_SHOWN])
    if description.axes or description.buttons:
        pressed = [name for bit, name in enumerate(description.buttons) if robot.buttons >> bit & 1]
        yield "  ".join([line("remote", *readings.axes), *pressed])
    if robot.trouble is not None:
        yield f"trouble: {robot.trouble}"
