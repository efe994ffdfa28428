"""The options that record a run."""

from pathlib import Path
from typing import Annotated

from typer import Option

_PANEL = "Recording"
Record = Annotated[
    Path | None, Option(metavar="FILE", help="Write an MCAP recording here.", rich_help_panel=_PANEL)
]
RecordCap = Annotated[
    float | None,
    Option(metavar="MB", help="Record in parts, and delete the oldest past this.", rich_help_panel=_PANEL),
]
BlackBox = Annotated[
    float | None,
    Option(metavar="S", help="Keep only this many seconds around each failure.", rich_help_panel=_PANEL),
]
