"""What a viewer or a device costs a real-time run of the walking humanoid.

One run goes through the phases in turn, several times. The viewer is `rtsim view`, with a page's socket
open whose data is thrown away: drawing is the browser's work, and may be another machine's.
"""

import argparse
import contextlib
import importlib.metadata
import multiprocessing
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import zmq
from measuring import RTSIM, print_table
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect
from websockets.typing import Origin, Subprotocol

from rtsim.interaction import attach, packets
from rtsim.protocol.packets import encode

PATIENCE = 120.0  # s; the physics may have to compile
CAMERA = {
    "type": "ViewerCameraMessage",
    **{"wxyz": [1, 0, 0, 0], "position": [3, 3, 2], "look_at": [0, 0, 1], "up_direction": [0, 0, 1]},
    **{"fov": 1.0, "near": 0.01, "far": 100.0, "image_height": 720, "image_width": 1280},
}


def health(endpoint: str) -> packets.Health:
    with attach(endpoint, timeout=PATIENCE) as run:
        return run.frame().health


@contextlib.contextmanager
def viewer(endpoint: str) -> Iterator[tuple["subprocess.Popen[bytes]", list[int]]]:
    """Its process, and the sizes of the updates that the page has had."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [*RTSIM, "view", "--endpoint", endpoint, "--port", str(port)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        try:
            said = process.stderr.readline() if process.stderr else b""
            assert b"the view is at" in said, said
            protocol = Subprotocol(f"viser-v{importlib.metadata.version('viser')}")
            address = said.decode().split()[-1].replace("http", "ws", 1)
            with connect(
                address,
                origin=Origin(f"http://127.0.0.1:{port}"),
                subprotocols=[protocol],
                max_size=None,
                open_timeout=PATIENCE,
                proxy=None,
            ) as page:
                updates: list[int] = []

                def discard() -> None:
                    with contextlib.suppress(WebSocketException):
                        for update in page:
                            updates.append(len(update))

                # The view shows nothing to a page that has not told it of a camera.
                page.send(encode(CAMERA))
                page.recv()
                threading.Thread(target=discard, daemon=True).start()
                yield process, updates
        finally:
            process.kill()


def device(endpoint: str) -> None:
    """A probe that rubs the floor, and answers every reaction."""
    with attach(endpoint) as run, run.probe([0.0, 2.0, 0.1]) as hand:
        while reaction := hand.reaction():
            hand.move([0.1 * np.sin(reaction.time), 2.0, 0.0])


def flood(endpoint: str) -> None:
    """It asks for frames as fast as they are taken, and reads none."""
    with attach(endpoint) as run, zmq.Context() as context, context.socket(zmq.DEALER) as peer:
        peer.connect(run.endpoint)
        peer.send(encode(packets.Hello(protocol=packets.PROTOCOL)))
        while True:
            peer.send(encode(packets.Look()))


@contextlib.contextmanager
def beside(job: Callable[[str], None], endpoint: str) -> Iterator[None]:
    process = multiprocessing.get_context("fork").Process(target=job, args=(endpoint,))
    process.start()
    try:
        yield
        assert process.is_alive(), f"the {job.__name__} has ended"
    finally:
        process.kill()
        process.join()


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seconds", type=float, default=4.0, help="of each phase")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    phases = defaultdict[str, list[list[float]]](list)

    def measure(name: str, begin: Callable[[], object] = lambda: None) -> None:
        before = health(endpoint)
        begin()
        time.sleep(arguments.seconds)
        after = health(endpoint)
        spans = [getattr(after, key) - getattr(before, key) for key in ("ticks", "overruns", "time", "clock")]
        phases[name].append(spans)

    with tempfile.TemporaryDirectory() as folder:
        endpoint = f"ipc://{Path(folder, 'robot')}"
        command = [*RTSIM, "demo", "--interactive", "--endpoint", endpoint, "--channel", "tcp://127.0.0.1:*"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
            try:
                while health(endpoint).time < 1.0:
                    time.sleep(0.2)
                for _ in range(arguments.rounds):
                    measure("none")
                    with viewer(endpoint) as (process, updates):
                        time.sleep(1.0)
                        measure("viewer attached", updates.clear)
                        print(f"The page had {len(updates) / arguments.seconds:.0f} updates a second.")
                        measure("viewer stalled", lambda: process.send_signal(signal.SIGSTOP))
                        measure("viewer killed", process.kill)
                    for name, job in (("device at 1 kHz", device), ("flood of requests", flood)):
                        with beside(job, endpoint):
                            measure(name)
            finally:
                run.terminate()
    totals = {name: np.sum(spans, axis=0) for name, spans in phases.items()}
    shares = {name: 100 * overruns / ticks for name, (ticks, overruns, _, _) in totals.items()}
    rows = [
        [
            name,
            f"{ticks:.0f}",
            f"{shares[name]:.2f}",
            f"{shares[name] - shares['none']:+.2f}",
            f"{seconds / wall:.4f}",
        ]
        for name, (ticks, _, seconds, wall) in totals.items()
    ]
    print_table(["Peer", "Ticks", "Overruns, %", "Against none", "Real-time factor"], rows)
