"""Built-in controllers. They use the public client and nothing else of rtsim.

Each name in `NAMES` is a module with a `Config` struct and `run(config, endpoint, folder)`.
That of `excite` also takes what opens its rehearsal.
It may have `expand(keys, folder)`, which rewrites the keys of a config file before they are checked.
Each name in `MOTIONS` is a file of settings for `keyframes`, made for the built-in scene of the same name.
"""

from pathlib import Path

NAMES: dict[str, str] = {
    "hold": "Hold the measured pose, or a given one, on any robot.",
    "excite": "Move every joint so as to make a log for `rtsim fit` (any arm, or a robot on a gantry).",
    "squat": "Squat and shift weight, balancing on the sensors (built-in humanoid or biped).",
    "policy": "Run an ONNX locomotion policy, set up by --config.",
    "jump": "Bend, jump and land (built-in humanoid or biped).",
    "walk": "Walk, turn and stop with ZMP preview and a stabiliser (built-in humanoid or biped).",
    "trot": "Trot, turn and stop (built-in quadruped).",
    "keyframes": "Play a whole-body motion given by --config (built-in humanoid or arm).",
    "admittance": "Follow a push on the hand, as a damped mass would (built-in arm or humanoid).",
    "look": "The same on the humanoid, whose head also follows a target, such as the user's hand.",
    "carry": "Carry a board with the user, and keep it level (built-in scene carry).",
}

MOTIONS: dict[str, str] = {
    "lean": "Lean on a table with one hand.",
    "topple": "Push a carton over on a table.",
    "cart": "Push a cart, tip its box off and let go.",
    "sit": "Sit down on a soft seat.",
    "pillar": "Push against a pillar.",
    "lift": "Lift a crate of 8.4 kg.",
    "lift-heavy": "Lift a crate of 23.4 kg.",
    "stairs": "Climb three steps.",
    "grasp": "Pick up a can with the arm.",
}

DEMO: str = "walk"


def motion_file(name: str) -> Path:
    """The settings for `keyframes` of one of MOTIONS."""
    return Path(__file__).parent / "motions" / f"{name}.toml"
