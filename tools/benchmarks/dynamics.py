"""Forward dynamics of the 29-joint G1, beside Pinocchio's."""

import argparse
import timeit

import numpy as np
import pinocchio
import scenes
from measuring import least_of, parse_repeats, print_table
from stock_scenes import g1

from rtsim.kernels.step import KINEMATICS


def main(parser: argparse.ArgumentParser) -> None:
    repeats = parse_repeats(parser)
    scene, rng = g1(armature=0.0), np.random.default_rng(0)
    sim = scenes.simulate(**scene)
    ours, engine = sim["it"], sim._engine
    ours.q, ours.dq, tau = rng.uniform(-0.1, 0.1, (3, len(ours.q)))
    model = pinocchio.buildModelFromUrdf(scene["robot"][0]["urdf"], pinocchio.JointModelFreeFlyer())
    assert list(model.names)[2:] == ours.joint_names
    q, root = np.concatenate([pinocchio.neutral(model)[:7], ours.q]), np.zeros(6)
    arguments = model, model.createData(), q, np.concatenate([root, ours.dq]), np.concatenate([root, tau])
    error = np.abs(ours.forward_dynamics(tau) - pinocchio.aba(*arguments)[6:]).max()

    def with_kinematics() -> None:
        engine.step(engine.worlds, KINEMATICS)
        ours.forward_dynamics(tau)

    calls = {
        "`forward_dynamics`": lambda: ours.forward_dynamics(tau),
        "The same, after computing the links' poses again": with_kinematics,
        **{
            f"Pinocchio {pinocchio.__version__}, `aba` in {axes.name.lower()} axes": (
                lambda axes=axes: pinocchio.aba(*arguments, axes)
            )
            for axes in (pinocchio.Convention.LOCAL, pinocchio.Convention.WORLD)
        },
    }
    times = least_of(lambda: [timeit.timeit(call, number=100) * 1e4 for call in calls.values()], 40 * repeats)
    rows = [
        [name, f"{each:.1f}", f"{times[2:].min() / each:.2f}"]
        for name, each in zip(calls, times, strict=True)
    ]
    print_table(["The 29-joint G1", "µs", "Speed against Pinocchio's best"], rows)
    print(f"The accelerations differ by {error:.1e} rad/s².\n")
