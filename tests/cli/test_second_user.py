"""Another user of the machine gets in nowhere that the owner does, with the commands' defaults."""

import os
import socket
from contextlib import closing

from browser import serving, view_process
from hardware_support import WheelBoard, install_plugin, write_robot
from users import OWNER, STRANGER, as_user, needs_root

from rtsim.protocol import operator, packets
from rtsim.protocol.dealer import Dealer

pytestmark = needs_root


def test_a_bridge_its_channel_and_its_view(tmp_path):
    scene, environment = (
        write_robot(tmp_path, ["axle"]),
        os.environ | {"PYTHONPATH": install_plugin(tmp_path)},
    )
    with WheelBoard() as board, socket.create_server(("127.0.0.1", 0)) as free:
        endpoint = "tcp://{}:{}".format(*free.getsockname())
        free.close()
        bridge = ["udp-wheel", "--interface", board.interface, "--endpoint", endpoint, "--scene", scene]
        with serving("hardware", *bridge, "--view", env=environment) as (process, address):
            with closing(Dealer(endpoint, None)) as dealer:
                channel = operator.ask(dealer, packets.Status(), endpoint).channel
            view, (origin, _, token) = view_process(process), address.rpartition("/")

            def attempts(page):
                return (
                    f"rtsim.protocol.client.connect({endpoint!r}, timeout=20).simulated",
                    f"rtsim.interaction.client.attach({channel!r}).ended",
                    f"urllib.request.build_opener(urllib.request.ProxyHandler({{}})).open({page!r}).status",
                    f"view_support.dial({page!r}, {origin!r}).close()",
                    f"{token!r} in open('/proc/{view.pid}/environ').read()",
                )

            imports = "rtsim.protocol.client, rtsim.interaction.client, urllib.request, view_support"
            robot, peer, page, websocket, variables = as_user(STRANGER, imports, *attempts(f"{origin}/"))
            assert "you are user 65534" in robot and "you are user 65534" in peer
            assert "403" in page and "403" in websocket and "PermissionError" in variables
            assert len(token) == 32 and token not in " ".join(view.cmdline())
            assert as_user(OWNER, imports, *attempts(address)) == ["False", "False", "200", "None", "True"]
