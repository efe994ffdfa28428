from conformance_support import Case, wheels
from hardware_support import IMU, new_domain, on_loopback

from rtsim.hardware.unitree.robots import MODELS

CASES = [
    Case(
        kind=kind,
        scene=wheels(list(model.slots)[::-4], IMU),
        wire=lambda folder, stack: on_loopback(new_domain()),
    )
    for kind, model in MODELS.items()
]
