"""The sockets of a run, and saying where they are."""

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack

from rtsim.base.console import note, warn
from rtsim.base.errors import UsageError
from rtsim.protocol.endpoints import ANY_FREE_PORT, choose_endpoint, is_local
from rtsim.protocol.keys import Access
from rtsim.run.options import RunOptions
from rtsim.run.source import Source
from rtsim.server.channel.service import BACKLOG
from rtsim.server.exchange import ForeignExchange
from rtsim.server.port import Port


def controller_endpoint(source: Source, ports: Mapping[str, Port], options: RunOptions) -> str:
    """That of the robot without an endpoint of its own, or else the first."""
    shared = [ports[name] for name, own in source.endpoints.items() if own is None]
    first = next(iter(shared or ports.values()), None)
    return first.endpoint if first else options.endpoint


def listen(source: Source, run_endpoint: str, access: Access, stack: ExitStack) -> dict[str, Port]:
    """A port for each robot, by name. They close with the stack."""
    ports: dict[str, Port] = {}
    owners: dict[str, str] = {}
    for name, own in source.endpoints.items():
        endpoint = run_endpoint if own is None else choose_endpoint(own)
        if endpoint in owners:
            raise UsageError(
                f"the robots {owners[endpoint]} and {name} would both listen on {endpoint}; "
                "give one its own `endpoint` in the scene"
            )
        ports[name] = stack.enter_context(Port(endpoint, access))
        owners[ports[name].endpoint] = name
    return ports


def listen_for_peers(
    options: RunOptions, ports: Mapping[str, Port], access: Access, stack: ExitStack
) -> Port:
    """The port of the interaction channel."""
    if options.channel is not None:
        endpoint = choose_endpoint(options.channel)
    elif any(port.endpoint.startswith("ipc://") for port in ports.values()):
        # A port would be open to the machine's other users, whom a socket's file may keep out.
        endpoint = f"ipc://{stack.enter_context(tempfile.TemporaryDirectory(prefix='rtsim-'))}/channel"
    else:
        endpoint = ANY_FREE_PORT
    return stack.enter_context(Port(endpoint, access, option="--channel", backlog=BACKLOG))


def announce(
    ports: Mapping[str, Port | ForeignExchange], dt: float, channel: str | None, options: RunOptions
) -> None:
    """Say what is served where, and warn of an address that anyone can reach."""
    timing = options.timing
    pace = "in lockstep" if timing.lockstep else f"at {timing.speed:g}x real time"
    for name, port in ports.items():
        if not isinstance(port, Port):
            note(f"speaking as {port.role}")
            note(f"serving {name}, {1 / dt:g} Hz, {pace}")
            continue
        note(f"serving {name} on {port.endpoint}, {1 / dt:g} Hz, {pace}")
        if not is_local(port.endpoint) and options.access.secret is None:
            warn(f"anyone who can reach {port.endpoint} can drive {name}")
    if not ports:
        note(f"simulating a scene with no robot, {1 / dt:g} Hz, {pace}")
    if channel is None:
        return
    if options.channel is not None or not any(isinstance(port, Port) for port in ports.values()):
        note(f"the interaction channel is on {channel}")
    if not is_local(channel) and options.access.secret is None:
        warn(f"anyone who can reach {channel} can read the scene's files and stop the run")
