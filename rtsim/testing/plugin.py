"""The fixture `rtsim_run`. Every pytest beside an installed rtsim imports this, so it imports no more."""

from collections.abc import Callable
from typing import Any

import pytest


@pytest.fixture
def rtsim_run(tmp_path_factory: pytest.TempPathFactory, request: pytest.FixtureRequest) -> Callable[..., Any]:
    """Run a controller, a function or a program, against an rtsim scene. A failed run fails the test."""
    from rtsim.testing.runner import Runner

    return Runner(request.path.parent, lambda: tmp_path_factory.mktemp("rtsim"))
