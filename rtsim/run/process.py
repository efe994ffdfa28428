"""The process that makes a run for `api.py`. It answers with the endpoint, then the report or an error."""

import contextlib
import sys
import warnings
from multiprocessing.connection import Connection

import msgspec

from rtsim.base.console import show_warning
from rtsim.base.errors import Error
from rtsim.base.signals import Interrupts, inbox_of
from rtsim.run.run import Run
from rtsim.run.source import simulated_scene


def main(caller: Connection) -> None:
    warnings.showwarning, interrupts = show_warning, Interrupts()
    inbox = inbox_of(caller)
    with interrupts.raising():
        scene, options = inbox.get()
    try:
        options.outputs.check(options.recording and options.recording.path, scene)
        report = Run(lambda: simulated_scene(scene), options, interrupts).execute(on_ready=caller.send)
    except Error as error:
        caller.send(error)
    else:
        caller.send(msgspec.json.decode(msgspec.json.encode(report)))  # the same values as in its file


if __name__ == "__main__":
    with contextlib.suppress(ConnectionError, KeyboardInterrupt):
        main(Connection(int(sys.argv[1])))
