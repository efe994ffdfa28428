"""Run the contact experiments on their built-in scenes, print their figures and draw their plots."""

import argparse
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "lab"))

import experiments_biped as biped
import experiments_simple as simple

PLOTS = Path(__file__).resolve().parents[1] / "docs" / "plots"
EXPERIMENTS = {
    "bounce": simple.bounce,
    "ramp": simple.ramp,
    "pull": simple.pull,
    "false-impacts": biped.false_impacts,
    "toes": biped.toes,
    "sway": biped.sway,
    "squats": biped.squats,
    "jump": biped.jump,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(EXPERIMENTS)}")
    parser.add_argument("--out", type=Path, default=PLOTS, help="folder for the plots")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in EXPERIMENTS]:
        parser.error(f"no experiment {unknown[0]!r}; there are {', '.join(EXPERIMENTS)}")
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or EXPERIMENTS:
        print(f"## {name}\n", flush=True)
        EXPERIMENTS[name]().save(arguments.out / f"{name}.png")


if __name__ == "__main__":
    main()
