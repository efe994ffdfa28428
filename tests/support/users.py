"""A second user of the machine, played by a child process."""

import os
import subprocess
import sys

import pytest
from wire_support import PATIENCE

OWNER, STRANGER = 0, 65534
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")


def as_user(user, imports, *attempts):
    """What each expression gives, or raises. The imports come first, since the user may not read them."""
    program = f"""
import encodings.idna, os, sys
sys.path += {sys.path!r}
import {imports}
os.setgroups([]), os.setgid({user}), os.setuid({user})
for attempt in {attempts!r}:
    try:
        print(eval(attempt))
    except Exception as error:
        print(f"{{type(error).__name__}}: {{error}}".replace("\\n", " "))
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=2 * PATIENCE
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()
