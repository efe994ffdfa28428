"""`--view` and `rtsim view`."""

from typing import Annotated

from typer import Option

from rtsim.base.console import note
from rtsim.base.errors import Error, UsageError
from rtsim.base.processes import lower_priority
from rtsim.base.signals import Interrupts
from rtsim.cli.options import Endpoint, OwnKey, RobotKey
from rtsim.run.viewer import DEFAULT_PORT, announce_view, listen_for_view

_PANEL = "View"
View = Annotated[bool, Option("--view", help="Serve the 3D view on loopback.", rich_help_panel=_PANEL)]
ViewPort = Annotated[
    int | None,
    Option(
        "--port",
        metavar="P",
        min=0,
        max=65535,
        help=f"The view's port; 0 is any free one. Default: {DEFAULT_PORT}.",
        rich_help_panel=_PANEL,
    ),
]


def view(
    endpoint: Endpoint = None, port: ViewPort = None, key: OwnKey = None, robot_key: RobotKey = None
) -> None:
    """Serve the 3D view of a run that is going on, until either is ended."""
    with listen_for_view(port) as listening:
        lower_priority()
        from rtsim.interaction.client import attach
        from rtsim.view.controls import HOLD_SECONDS
        from rtsim.view.live import watch

        try:
            run = attach(endpoint, hold=HOLD_SECONDS, key=key, robot_key=robot_key)
        except Error as error:
            raise UsageError(str(error)) from None  # it could not start
        with run:
            interrupts = Interrupts()
            token = announce_view(listening)
            if run.manifest.scene is not None and "push" not in run.actions:
                note("this run can only be watched and stopped; start it with --interactive to touch it")
            watch(run, listening, token, lambda: not interrupts.received)
            if run.ended:
                note("the run has ended")
