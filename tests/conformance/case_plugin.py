import socket

from conformance_support import Case, wheels
from hardware_support import install_plugin


def free_port(folder, stack):
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return "--interface", "{}:{}".format(*probe.getsockname())


CASES = [
    Case(
        kind="udp-wheel",
        scene=wheels(["axle"]),
        wire=free_port,
        environment=lambda folder: {"PYTHONPATH": install_plugin(folder)},
    )
]
