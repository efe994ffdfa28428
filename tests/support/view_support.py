"""The view in a thread of the test, and a visitor that speaks viser's protocol in place of a browser."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import msgspec
import viser
import zstandard
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from wire_support import PATIENCE, wait_until

CAMERA = {"wxyz": [1, 0, 0, 0], "position": [0, -2, 1], "look_at": [0, 0, 0], "up_direction": [0, 0, 1]}
LENS = {"fov": 1.0, "near": 0.01, "far": 100.0, "image_height": 100, "image_width": 100}


@contextmanager
def in_thread(serve):
    """`serve(listener, token, goes_on)`. Gives its address."""
    done = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        address = "http://{}:{}/sesame".format(*listener.getsockname())
        future = pool.submit(serve, listener, "sesame", lambda: not done.is_set())
        try:
            yield address
        finally:
            done.set()
            future.result(PATIENCE)


def dial(address, origin):
    protocols = [f"viser-v{viser.__version__}"]
    options = {"open_timeout": PATIENCE, "max_size": None, "proxy": None}
    return connect(address.replace("http", "ws", 1), origin=origin, subprotocols=protocols, **options)


class Visitor:
    def __init__(self, connection):
        self._connection = connection
        self.controls, self.nodes, self.draggable = {}, set(), set()
        threading.Thread(target=self._listen, daemon=True).start()
        self.send("ViewerCameraMessage", **CAMERA, **LENS)

    def _listen(self):
        with suppress(ConnectionClosed):
            for data in self._connection:
                packed = data[16 : 16 + int.from_bytes(data[8:16], "little")]
                for message in msgspec.msgpack.decode(zstandard.decompress(packed))["messages"]:
                    self._take(message)

    def _take(self, message):
        if "container_uuid" in message:
            self.controls[message["uuid"]] = {"value": None, "label": None} | message | message["props"]
        elif message["type"] == "GuiUpdateMessage":
            self.controls.get(message["uuid"], {}).update(message["updates"])
        elif message["type"] == "GuiRemoveMessage":
            self.controls.pop(message["uuid"], None)
        elif message["type"] == "RemoveSceneNodeMessage":
            self.nodes.discard(message["name"])
        elif "Drag" in message["type"]:
            self.draggable.add(message["name"])
        elif "props" in message and "name" in message:
            self.nodes.add(message["name"])

    def send(self, kind, **keys):
        self._connection.send(msgspec.msgpack.encode({"type": kind, **keys}))

    @property
    def labels(self):
        return {each["label"] for each in list(self.controls.values()) if each.get("visible")}

    @property
    def html(self):
        return "".join(each.get("content", "") for each in list(self.controls.values()))

    def __getitem__(self, label):
        wait_until(lambda: label in self.labels)
        return next(each for each in list(self.controls.values()) if each["label"] == label)

    def set(self, label, value=True):
        self[label]["value"] = value
        self.send("GuiUpdateMessage", uuid=self[label]["uuid"], updates={"value": value})

    def sees(self, text):
        wait_until(lambda: text in self.html)


@contextmanager
def visiting(address):
    with dial(address, address.rpartition("/")[0]) as connection:
        visitor = Visitor(connection)
        visitor.sees("Overruns")
        yield visitor
