"""Runs a program on LeRobot's motor buses, unchanged, without its libraries for learning.

The buses take two helpers from modules that import torch, accelerate, datasets and draccus for other
purposes. This file puts empty modules in their place, and then runs the program that it is given.
"""

import runpy
import sys
from types import ModuleType

UNUSED = {
    "torch": ("device", "dtype"),
    "accelerate": ("Accelerator",),
    "datasets.utils.logging": ("disable_progress_bar", "enable_progress_bar"),
    "draccus.choice_types": ("ChoiceRegistry",),
}


def lerobot_command(program, *arguments):
    """The command line, as a list. The test is skipped without LeRobot's environment."""
    from vendor_clients import client_python

    return [client_python("lerobot"), "-P", __file__, str(program), *map(str, arguments)]


if __name__ == "__main__":
    for name, attributes in UNUSED.items():
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update({attribute: type(attribute, (), {}) for attribute in attributes})
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
