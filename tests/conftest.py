import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(params=["zmq", "memory"])
def both_wires(request, monkeypatch):
    """Runs a test once on each transport, for the clients that it makes or starts."""
    monkeypatch.setenv("RTSIM_TRANSPORT", request.param)


@pytest.fixture(scope="session")
def unitree():
    folder = os.environ.get("RTSIM_UNITREE")
    if not folder:
        pytest.skip("RTSIM_UNITREE does not name a folder with Unitree's G1 files")
    return Path(folder).resolve()
