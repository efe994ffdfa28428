from conformance_support import Case
from franka_support import SMOOTH, new_host, write_scene

HOST = new_host()
CASES = [
    Case(
        kind="franka",
        # Without friction, so that the arm comes to rest exactly where the gains put it.
        scene=lambda folder, lines: write_scene(folder, "\n".join([*lines, SMOOTH])),
        # In real time, a stall of 20 ms on a busy machine would be a reflex.
        wire=lambda folder, stack: ["--interface", HOST, "--lockstep"],
        bridge_wire=lambda folder: ["--interface", HOST],
        kp=100.0,
        kd=15.0,
    )
]
