from conformance_support import Case
from franka_support import SMOOTH, new_host, private_network, write_scene

HOST = new_host()


def wire(folder, stack):
    stack.enter_context(private_network())
    return ["--interface", HOST, "--lockstep"]  # in real time, a stall of 20 ms would be a reflex


CASES = [
    Case(
        kind="franka",
        # Without friction, so that the arm comes to rest exactly where the gains put it.
        scene=lambda folder, lines: write_scene(folder, "\n".join([*lines, SMOOTH])),
        wire=wire,
        bridge_wire=lambda folder: ["--interface", HOST],
        kp=100.0,
        kd=15.0,
    )
]
