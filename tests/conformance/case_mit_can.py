from conformance_support import Case, wheels

from rtsim.hardware.mit_can.makers import MAKERS

CASES = [
    Case(
        kind=kind,
        scene=wheels(["a", "b", "c"]),
        wire=lambda folder, stack: ["--interface", f"slcan:{folder}/can"],
    )
    for kind in MAKERS
]
