"""Which user of this machine is at the far end of a connection, as Linux tells it."""

import os
import socket
import struct

_ROOT = 0
# From linux/netlink.h, linux/sock_diag.h and linux/inet_diag.h.
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_TCP_ESTABLISHED = 1
_ANY_STATE, _ANY_INTERFACE, _NO_COOKIE = 2**32 - 1, 0, 2**64 - 1
_QUESTION = struct.Struct("=IH H 8x BB2xI 36s IQ")  # nlmsghdr, inet_diag_req_v2
_ANSWER = struct.Struct("=4xH10x xB2x 48x 12x II")  # of nlmsghdr the type; of inet_diag_msg state, uid, inode
_ENDS = struct.Struct("!HH16s16s")
_CREDENTIALS = struct.Struct("iII")  # ucred


def owners() -> frozenset[int]:
    """This user; root, who can become any; and whoever started this with sudo, and may need to stop it."""
    user, starter = os.geteuid(), os.environ.get("SUDO_UID", "")
    return frozenset({user, _ROOT, int(starter) if user == _ROOT and starter.isdecimal() else user})


def user_of_unix_peer(connection: socket.socket) -> int:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return int(_CREDENTIALS.unpack(credentials)[1])


class Users:
    def __init__(self) -> None:
        """Its socket is opened now, so that a flood of connections cannot leave it without one."""
        self._kernel: socket.socket | None
        try:
            self._kernel = socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG)
        except OSError:
            self._kernel = None

    def of_peer(self, connection: socket.socket) -> int | None:
        """None on any doubt."""
        try:
            if connection.family != socket.AF_UNIX:
                return self._of_tcp_peer(connection)
            return user_of_unix_peer(connection)
        except (OSError, struct.error):
            return None

    def close(self) -> None:
        if self._kernel is not None:
            self._kernel.close()

    def _of_tcp_peer(self, connection: socket.socket) -> int | None:
        """One look-up in a hash table, where /proc/net/tcp would list every socket of the machine."""
        if self._kernel is None:
            return None
        family, far, near = connection.family, connection.getpeername(), connection.getsockname()
        ends = _ENDS.pack(
            far[1], near[1], socket.inet_pton(family, far[0]), socket.inet_pton(family, near[0])
        )
        header = _QUESTION.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST
        self._kernel.send(
            _QUESTION.pack(*header, family, socket.IPPROTO_TCP, _ANY_STATE, ends, _ANY_INTERFACE, _NO_COOKIE)
        )
        answer, (sender, _) = self._kernel.recvfrom(4096, socket.MSG_DONTWAIT)  # it answers within the send
        kind, state, user, inode = _ANSWER.unpack_from(answer)
        connection.getpeername()  # raises after a reset, when its ports may be another connection's
        # A socket that was closed passes for root's, and for one that is gone a listener may answer.
        is_sure = sender == 0 and kind == _SOCK_DIAG_BY_FAMILY and state == _TCP_ESTABLISHED and inode
        return user if is_sure else None
