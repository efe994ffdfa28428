"""Choosing and checking a ZeroMQ address, and the transport."""

import ipaddress
import os
import re

from rtsim.base.errors import UsageError

ENDPOINT_VARIABLE = "RTSIM_ENDPOINT"
SCENE_VARIABLE = "RTSIM_SCENE"  # a run tells the program that it starts
DEFAULT_ENDPOINT = "tcp://127.0.0.1:7450"
ANY_FREE_PORT = "tcp://127.0.0.1:*"
TRANSPORT_VARIABLE = "RTSIM_TRANSPORT"
TRANSPORTS = ("zmq", "memory")


def choose_transport(given: str | None, default: str = "zmq") -> str:
    """The transport that was given, else that of the environment, else the default."""
    transport = given if given is not None else os.environ.get(TRANSPORT_VARIABLE) or default
    if transport not in TRANSPORTS:
        source = "transport" if given is not None else f"${TRANSPORT_VARIABLE}"
        raise UsageError(f"{source} must be 'zmq' or 'memory', not {transport!r}")
    return transport


def choose_endpoint(given: str | None, default: str = DEFAULT_ENDPOINT) -> str:
    """The address that was given, else that of the environment, else the default."""
    endpoint = given if given is not None else os.environ.get(ENDPOINT_VARIABLE) or default
    tcp = re.fullmatch(r"tcp://(\S+):(\*|[0-9]{1,5})", endpoint)
    # ZeroMQ would wrap a port above 65535 around without a word.
    valid = (tcp[2] == "*" or int(tcp[2]) < 1 << 16) if tcp else re.fullmatch("ipc://.+", endpoint)
    if not valid or not endpoint.isprintable():
        raise UsageError(f"the endpoint {endpoint!r} is neither tcp://HOST:PORT nor ipc://PATH")
    # ZeroMQ resolves no host names when it binds.
    return endpoint.replace("tcp://localhost:", "tcp://127.0.0.1:")


def is_ipv6(endpoint: str) -> bool:
    """ZeroMQ must be told. If it always were, `*` would listen on IPv6 too, and names would resolve to it."""
    return endpoint.startswith("tcp://") and ("[" in endpoint or "::" in endpoint)


def is_local(endpoint: str) -> bool:
    """Whether only this machine can reach a server at this address."""
    if endpoint.startswith("ipc://"):
        return True
    try:
        return ipaddress.ip_address(
            endpoint.removeprefix("tcp://").rpartition(":")[0].strip("[]")
        ).is_loopback
    except ValueError:  # `*`, or the name of an interface
        return False
