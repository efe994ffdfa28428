"""A one-motor board on TCP that has no timeout of its own, and its devices. It keeps each command."""

import selectors
import socket
import struct
import threading
import time

from rtsim.hardware import Device

_MESSAGE = struct.Struct("<?5d")  # whether it is a command, which is otherwise a request for the state


class Board(threading.Thread):
    """If it is exclusive, it hangs up on a second connection."""

    def __init__(self, is_exclusive: bool) -> None:
        super().__init__()
        self.heard: list[tuple[float, bool]] = []  # when, and whether it was nothing but damping
        self._is_exclusive, self._is_over = is_exclusive, False
        self._server = socket.create_server(("127.0.0.1", 0))
        self.interface = str(self._server.getsockname()[1])
        self.start()

    def close(self) -> None:
        self._is_over = True
        self.join()

    def run(self) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self._server, selectors.EVENT_READ)
            while not self._is_over:
                for key, _ in selector.select(0.02):
                    if key.fileobj is self._server:
                        self._accept(selector)
                    elif not self._serve(key.fileobj):
                        selector.unregister(key.fileobj).fileobj.close()
            for key in selector.get_map().values():
                key.fileobj.close()

    def _accept(self, selector: selectors.BaseSelector) -> None:
        connection, _ = self._server.accept()
        if self._is_exclusive and len(selector.get_map()) > 1:
            connection.close()
        else:
            selector.register(connection, selectors.EVENT_READ)

    def _serve(self, connection: socket.socket) -> bool:
        try:
            is_command, tau, _, dq, kp, kd = _MESSAGE.unpack(
                connection.recv(_MESSAGE.size, socket.MSG_WAITALL)
            )
            if is_command:
                self.heard.append((time.monotonic(), kd > 0 and not (tau or dq or kp)))
            else:
                connection.send(b"!")
        except (OSError, struct.error):
            return False
        return True


class Shared(Device):
    dt, joints = 0.005, ("axle",)

    def __init__(self, address) -> None:
        self._socket = socket.create_connection(("127.0.0.1", int(address.interface)))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.read(None)

    def read(self, state) -> bool:
        self._socket.sendall(bytes(_MESSAGE.size))
        if not self._socket.recv(1):
            raise ConnectionResetError("the board has hung up")
        return True

    def write(self, command) -> None:
        self._socket.sendall(_MESSAGE.pack(True, *command[:, 0]))

    def close(self) -> None:
        self._socket.close()


class Exclusive(Shared):
    exclusive = True
