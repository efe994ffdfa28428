"""Running a built-in controller."""

import contextlib
import importlib
import logging
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec

from rtsim.base.console import note
from rtsim.base.errors import Error, FileError, UsageError
from rtsim.base.settings import convert_settings, load_settings
from rtsim.base.signals import Interrupts
from rtsim.protocol.endpoints import SCENE_VARIABLE, choose_endpoint
from rtsim.protocol.keys import KEY_VARIABLE, ROBOT_KEY_VARIABLE


def control(
    name: str,
    config_file: Path | None,
    endpoint: str | None,
    key: Path | None,
    robot_key: Path | None,
    scene: str | None = None,
) -> None:
    """Run a built-in controller or motion until the robot says bye."""
    controllers = importlib.import_module("rtsim.controllers")
    names = controllers.NAMES | controllers.MOTIONS
    if name not in names:
        listing = "".join(f"\n  {known:<12}{description}" for known, description in names.items())
        raise UsageError(f"there is no controller {name!r}. The built-in ones are:{listing}")
    if name in controllers.MOTIONS:
        if config_file is not None:
            raise UsageError(
                f"the motion {name} takes no --config; copy {controllers.motion_file(name)}, "
                "and give that to the controller keyframes"
            )
        name, config_file = "keyframes", controllers.motion_file(name)
    if scene is not None and name != "excite":
        raise UsageError(f"the controller {name} takes no --scene")
    endpoint = choose_endpoint(endpoint)
    for variable, path in ((KEY_VARIABLE, key), (ROBOT_KEY_VARIABLE, robot_key)):
        if path is not None:
            os.environ[variable] = str(path)  # where every controller's client looks
    logging.basicConfig(format="rtsim: %(message)s")

    # The interrupt unwinds through the controller's `with`, which says bye to the robot.
    with contextlib.suppress(KeyboardInterrupt), Interrupts().raising():
        module = importlib.import_module(f"rtsim.controllers.{name}")
        if config_file is not None:
            config = _load_config(config_file, module)
        elif needed := [each.encode_name for each in msgspec.structs.fields(module.Config) if each.required]:
            raise UsageError(f"the controller {name} needs --config FILE, which gives {', '.join(needed)}")
        else:
            config = module.Config()
        folder = Path.cwd() if config_file is None else config_file.absolute().parent
        rehearsals = [_rehearsal(scene)] if name == "excite" else []
        note(f"the controller {name} is connecting to {endpoint}")
        try:
            module.run(config, endpoint, folder, *rehearsals)
        except importlib.import_module("rtsim.controllers.base").SetupError as error:
            raise UsageError(str(error)) from None


def _rehearsal(scene: str | None) -> Callable[[str, float], object]:
    from rtsim.scene.builtin import find_scene
    from rtsim.scene.loading import load_scene
    from rtsim.workflows.rehearsal import Rehearsal

    if not (scene := scene or os.environ.get(SCENE_VARIABLE)):
        raise UsageError("excite needs --scene, in which it checks its motion for collisions")
    return partial(Rehearsal, load_scene(find_scene(scene)))


def _load_config(path: Path, controller: ModuleType) -> Any:
    keys = load_settings(path, dict)
    if hasattr(controller, "expand"):
        try:
            keys = controller.expand(keys, path.absolute().parent)
        except Error as error:
            raise FileError(f"{path}: {error}") from None
    return convert_settings(path, keys, controller.Config)
