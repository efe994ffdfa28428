"""What checks add to a tick of the built-in humanoid, beside the time of its physics."""

import argparse
import timeit

from measuring import print_table

import rtsim
from rtsim.scene.builtin import find_scene
from rtsim.scene.checks import CheckSpec
from rtsim.scene.loading import load_scene
from rtsim.sim.signals import checks_of

CASES = {
    "Height": [("position.z", None)],
    "Height, tilt and mean speed": [("position.z", None), ("tilt", None), ("velocity.x", 1.0)],
    "The speeds of all 30 joints": [("dq.*", None)],
    "A hand's height": [("link.left_hand.position.z", None)],
    "Contact on the pelvis": [("link.pelvis.contact_force", None)],
    "Contact on a loaded foot": [("link.left_foot.contact_force", None)],
}


def microseconds(work) -> float:
    return min(timeit.repeat(work, number=100, repeat=20)) * 1e4


def main(parser: argparse.ArgumentParser) -> None:
    parser.parse_args()
    scene = load_scene(find_scene("humanoid"))
    sim = rtsim.Simulation(scene)
    sim["humanoid"].command(q=sim["humanoid"].q, kp=1000, kd=50)
    step = microseconds(sim.step)
    rows = [["One step of the physics", f"{step:.1f}", ""]]
    for label, signals in CASES.items():
        scene.spec.check = [
            CheckSpec(signal=f"humanoid.{name}", max=1e6, window=window) for name, window in signals
        ]
        checks = checks_of(scene, sim._engine, sim._models)
        cost = microseconds(lambda checks=checks: checks.judge(1))
        rows.append([label, f"{cost:.1f}", f"{cost / step:.2f}"])
    print_table(["", "µs", "Steps"], rows)
