"""python faulty.py MODE: a controller for one joint that goes wrong after 50 packets, as MODE says.

`by-name` takes the mode from the robot's name, and `by-episode:A,B` from the episode's number.
"""

import os
import signal
import struct
import sys
import threading
import time

import rtsim
from rtsim.protocol import packets

mode = sys.argv[1]
sys.excepthook = lambda kind, error, trace: print(error, file=sys.stderr)  # a traceback would be rtsim's
with rtsim.connect() as robot:
    mode = robot.name if mode == "by-name" else mode
    for count, sensors in enumerate(robot):
        if mode.startswith("by-episode:"):
            mode = mode.partition(":")[2].split(",")[sensors.episode]
        if mode == "mute":
            continue
        if count >= 50 and mode == "nan" and count % 50:  # past the client, which would refuse it
            robot._send(packets.Command(sensors.seq, struct.pack("<d", float("nan"))))
            continue
        if count == 50:
            if mode == "hangs":
                time.sleep(1e4)
            if mode == "crashes":
                threading.Thread(target=time.sleep, args=(5,)).start()  # it outlives the exception
                raise RuntimeError("a bug in the controller")
            if mode == "killed":
                os.kill(os.getpid(), signal.SIGKILL)
            if mode == "vanishes":
                os._exit(0)
            if mode == "leaves":
                break
            if mode == "stops":
                robot._send(packets.Stop())
        if mode == "slow":
            time.sleep(0.15)
        robot.send(q=0, kp=100, kd=2)
if mode == "fails-late":
    time.sleep(2.5)
if mode in ("fails-at-the-end", "fails-late"):
    sys.exit("the controller's own assertion failed")
