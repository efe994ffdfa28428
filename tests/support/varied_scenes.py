"""Run scenes that fill the engine's arrays. test_python_api.py runs this with Numba's bounds checks on."""

import numba
import numpy as np
from scenes import limit, random_orientation, random_tree, simulate, with_robot

import rtsim

ROUGH = {"friction": 0.7, "kinetic_friction": 0.5, "restitution": 0.4}
ROUGH |= {"twisting_friction": 0.01, "rolling_friction": 0.002}
SOLIDS = {"box": [0.1, 0.2, 0.3], "sphere": 0.1, "cylinder": [0.1, 0.2], "capsule": [0.05, 0.2]}


def main():
    assert numba.config.BOUNDSCHECK
    rng = np.random.default_rng(0)
    simulate().step(10)
    solids = [
        {
            "name": f"{kind}{i}",
            kind: size,
            "position": [0.1 * i, 0, z],
            "orientation": random_orientation(rng),
        }
        for i, (kind, size) in enumerate(SOLIDS.items())
        for z in [0.3 + 0.35 * i]
    ]
    simulate(object=solids, ground=ROUGH).step(1500)
    for seed in range(12):
        # Buried, with every joint near both limits: each array is as full as it can be.
        joints = limit(-1e-4, 1e-4, 5) if seed % 2 else limit(-0.5, 0.5, 5)
        urdf = random_tree(rng, 2 + seed, shapes=True, extra=joints + '<dynamics friction="0.1"/>')
        robot = {"base": "floating" if seed % 3 else "fixed", "position": [0, 0, -2 if seed % 2 else 0.5]}
        robot |= {"armature": 0.01, "imu": [{"name": "imu", "link": "l1"}]}
        robot |= {"force_sensor": [{"name": "f", "link": f"l{seed + 1}"}]}
        sim, model = with_robot(urdf, robot, ground=ROUGH)
        model.command(q=0.3, kp=20, kd=1)
        sim.step(20 if seed % 2 else 500)
    sim = rtsim.Simulation.from_file("jump")  # soles of 64 vertices
    sim["humanoid"].velocity = [0.4, 0.2, 0]
    sim.step(2000)


if __name__ == "__main__":
    main()
