"""Small scenes, served by the real simulator in a thread of the test."""

from contextlib import contextmanager

from wire_support import serving

from rtsim.scene.loading import load_scene
from rtsim.server.simulated import SimulatedBackend

WHEEL = """<robot name="wheel">
  <link name="base"/>
  <link name="disc"><inertial><mass value="1"/>
    <inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="axle" type="revolute"><parent link="base"/><child link="disc"/><axis xyz="0 0 1"/>
    <limit lower="-100" upper="100" effort="1000"/></joint>
</robot>"""


def wheel_scene(folder, text="", top=""):
    """One joint of unit inertia. `text` goes on in its [[robot]] table."""
    (folder / "wheel.urdf").write_text(WHEEL)
    path = folder / "scene.toml"
    path.write_text(f'{top}\n[[robot]]\nname = "wheel"\nurdf = "wheel.urdf"\n{text}')
    return path


@contextmanager
def serving_scene(path, **options):
    with serving(SimulatedBackend(load_scene(path), lambda: None), **options) as run:
        yield run


def converse(run, answer, wire="zmq", **hello):
    """Answer each sensor packet with the keys that `answer` gives, if any. Return all that the robot sent."""
    peer, heard = run.peer(wire=wire), []
    peer.hello(**hello)
    while (packet := peer.receive())["type"] != "bye":
        heard.append(packet)
        if packet["type"] == "sensor" and (keys := answer(packet)) is not None:
            peer.send("command", seq=packet["seq"], **keys)
    return heard


def sensors_in(heard):
    return [packet for packet in heard if packet["type"] == "sensor"]
