import pytest

from tinygraph.fast import compiled


@pytest.fixture(autouse=True)
def kernels_at_once(monkeypatch):
    """Tests of kernels must not be served by straight-line NumPy at their second set of sizes."""
    monkeypatch.setattr(compiled, "RUNS_FOR_LAYOUT", 0)
