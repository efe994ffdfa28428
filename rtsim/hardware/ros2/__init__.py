"""ROS 2's standard messages over DDS: as a client of a real robot, and in the place of one."""

from rtsim.hardware.family import Family

ROS2 = Family(device=f"{__name__}.device:Ros2", emulation=f"{__name__}.emulator:Emulator", dt=0.002)
