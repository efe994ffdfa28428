"""Kill and stop controller, bridge and guard at random, and hear on the wire that each ends in damping.

The robot is a board on loopback with no timeout of its own, which takes either several connections or one.
It exits 1 unless every trial ends in damping for good.
"""

import argparse
import random
import sys
import tempfile
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import numpy as np
from kill_rig import BLOWS, Rig
from measuring import count, print_table


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trials", type=count, default=100, help="for each of the two boards")
    parser.add_argument("--watchdog", type=float, default=0.1)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    chance, rows, repeats = random.Random(arguments.seed), [], 0
    for board in ("shared", "exclusive"):
        outcomes = defaultdict(list)
        with (
            tempfile.TemporaryDirectory() as folder,
            closing(Rig(Path(folder), board == "exclusive", arguments.watchdog)) as rig,
        ):
            for blows in chance.choices(BLOWS, k=arguments.trials):
                while (outcome := rig.strike(blows, chance)) is None:
                    repeats += 1
                outcomes[blows].append(outcome)
        for blows in filter(outcomes.get, BLOWS):
            delays, damped, _ = zip(*outcomes[blows], strict=True)
            words = ", then ".join(f"{how.name} to the {who}" for who, how in blows)
            times = (round(1e3 * each) for each in (np.median(delays), max(delays)))
            rows.append([board, words, len(delays), sum(damped), *times])
    print(f"The watchdog's time is {1e3 * arguments.watchdog:g} ms.")
    print(f"{repeats} trials were begun again, since the robot was damped before the blow.")
    print_table(["Board", "Blow", "Trials", "Damped", "Median, ms", "Longest, ms"], rows)
    sys.exit(any(trials != damped for _, _, trials, damped, *_ in rows))
