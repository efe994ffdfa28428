"""The process that makes a run for `api.py`. It answers with the endpoint, then the report or an error."""

import contextlib
import sys
import warnings
from dataclasses import replace
from multiprocessing.connection import Connection

import msgspec

from rtsim.base.console import show_warning
from rtsim.base.errors import Error
from rtsim.base.signals import Interrupts, inbox_of
from rtsim.run.emulation import allows_lockstep, source_for
from rtsim.run.run import Run
from rtsim.scene.builtin import find_scene
from rtsim.scene.loading import load_scene


def main(caller: Connection) -> None:
    warnings.showwarning, interrupts = show_warning, Interrupts()
    inbox = inbox_of(caller)
    with interrupts.raising():
        scene, options, vendor = inbox.get()
    try:
        options.outputs.check(
            options.recording and options.recording.path, scene, vendor and vendor.address.config
        )
        lockstep = options.timing.lockstep and allows_lockstep(vendor)
        options = replace(options, timing=replace(options.timing, lockstep=lockstep))
        run = Run(
            lambda: source_for(load_scene(find_scene(scene)), vendor, lockstep=lockstep), options, interrupts
        )
        report = run.execute(on_ready=caller.send)
    except Error as error:
        caller.send(error)
    else:
        caller.send(msgspec.json.decode(msgspec.json.encode(report)))  # the same values as in its file


if __name__ == "__main__":
    with contextlib.suppress(ConnectionError, KeyboardInterrupt):
        main(Connection(int(sys.argv[1])))
