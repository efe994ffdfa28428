"""The layout of the memory that a robot shares with a controller on its machine.

docs/packets.md describes the exchange. Places count 8-byte words, in the machine's own byte order.

Three rules keep the memory in step with ZeroMQ:
- The robot closes the Unix socket once it has handled a bye. The controller waits for that before it closes
  its own end, which would otherwise overtake the bye and count as a lost connection.
- The robot never replaces a sensor frame by one of a lower `seq`, as a simulated network with jitter could.
- HELLOS is a lower bound. Every hello with the token counts, a refused one too.
"""

MAGIC = int.from_bytes(b"rtsimSM1", "little")
TOKEN_DIGITS = 32
REASON_BYTES = 128

# Written once, by the robot: the magic, the float64 values in a sensor frame, and the command frame's place
MAGIC_AT, READING_COUNT, COMMAND_AT = range(3)
# Written by the robot
NOTICES = 8  # the packets sent to this controller over ZeroMQ since the welcome that gave the memory
ROBOT_SLEEPS = 9
# Written by the controller
CONTROLLER_SLEEPS = 16

# Each frame begins with a counter, which is odd while the frame is being written.
SENSOR_AT = 24
SEQ, TIME, EPISODE, ACK, BUTTONS, MODE, LATCHED, REASON_SIZE, REASON = range(1, 10)  # from SENSOR_AT
READINGS = REASON + REASON_BYTES // 8  # q, dq, tau, imu, wrench, axes and sensors, as in a packet

COMMAND_SEQ, HELLOS, GIVEN = range(1, 4)  # from the command frame's place
ROWS = 4  # tau, q, dq, kp and kd. Bit i of GIVEN is set if row i is given; the others are not read.


def socket_name(token: str) -> bytes:
    """The abstract Unix socket on which a controller listens for its memory."""
    return b"\0rtsim-memory-" + token.encode()
