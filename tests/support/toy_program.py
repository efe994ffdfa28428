"""A program for a toy robot with one joint, which knows nothing of rtsim. It asks for a torque of 2."""

import os
import socket
import struct
import sys
import time
from pathlib import Path

(host, port), deeds = sys.argv[1].split(":"), sys.argv[2:]
if "stray" in deeds and not os.fork():
    os.setsid()
    Path(deeds[-1]).write_text(str(os.getpid()))
    time.sleep(60)
    sys.exit()
while "stray" in deeds and not Path(deeds[-1]).read_text():
    time.sleep(0.01)
robot = socket.socket(type=socket.SOCK_DGRAM)
robot.settimeout(0.05)
count = 0
while True:
    try:
        robot.recv(64)
    except TimeoutError:
        robot.sendto(b"hello", (host, int(port)))
        continue
    count += 1
    for deed in {"cut", "odd"}.intersection(deeds) if count in (3, 5) else ():
        robot.sendto(deed.encode(), (host, int(port)))
    if "leave" in deeds and count > 5:
        robot.sendto(b"bye", (host, int(port)))
    elif "firmware" in deeds and count > 5:
        robot.sendto(b"again", (host, int(port)))
    else:
        robot.sendto(struct.pack("5d", 2.0, 0, 0, 0, 0), (host, int(port)))
