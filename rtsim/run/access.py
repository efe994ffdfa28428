"""Keys on the command line."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import zmq

from rtsim.base.errors import UsageError
from rtsim.protocol import keys
from rtsim.protocol.keys import Access


def access(key: Path | None, allow: Sequence[Path] | None, insecure: bool) -> Access:
    """From --key, --allow and --insecure."""
    if key is None and not allow:
        return Access(insecure=insecure)
    if key is None or not allow:
        raise UsageError("--key and --allow go together: the robot's secret key, and who may connect")
    if insecure:
        raise UsageError("--insecure is for serving without keys, so it does not go with --key")
    return Access(keys.read_secret(key), keys.read_allowed(allow))


def admit_child(given: Access, stack: ExitStack) -> tuple[Access, dict[str, str]]:
    """Give the --controller program a key for this run alone. Return its variables too."""
    if given.secret is None:
        return given, {keys.KEY_VARIABLE: "", keys.ROBOT_KEY_VARIABLE: ""}
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rtsim-")))
    public, secret = keys.make_keys(folder / "controller")
    robot = folder / "robot.key"
    robot.write_bytes(b'curve\n    public-key = "%b"\n' % zmq.curve_public(given.secret))
    variables = {keys.KEY_VARIABLE: str(secret), keys.ROBOT_KEY_VARIABLE: str(robot)}
    return replace(given, allowed=given.allowed | {keys.read_public(public)}), variables
