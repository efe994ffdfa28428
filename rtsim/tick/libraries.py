"""The C functions that the tick calls. libzmq is the one that pyzmq has loaded, so nothing is compiled."""

import ctypes
import functools
import inspect

import zmq

LIBC = ctypes.CDLL(None)
LIBZMQ = ctypes.CDLL(inspect.getfile(zmq.backend.Frame))  # a search of a library covers those that it needs
LIBZMQ.zmq_msg_data.restype = ctypes.c_void_p


@functools.cache
def address_of_function(name: str) -> int:
    return ctypes.cast((LIBZMQ if name.startswith("zmq_") else LIBC)[name], ctypes.c_void_p).value or 0
