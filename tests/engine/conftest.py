import os

import pytest

from fracpool_cli.engine.backends import compiled


@pytest.fixture
def built():
    """Skip without the compiled backend, unless it was asked for, as it is in CI."""
    if compiled.load(portable=True) is None and os.environ.get("FRACPOOL_BACKEND") != "compiled":
        pytest.skip("the compiled backend is not built")


@pytest.fixture(params=["numpy", "portable", "compiled"])
def backend(request, monkeypatch):
    if request.param != "numpy":
        request.getfixturevalue("built")
    monkeypatch.setenv("FRACPOOL_BACKEND", request.param)


@pytest.fixture
def each_backend(monkeypatch):
    """`for _ in each_backend():` forces each in turn, so that a slow reference serves them all."""
    is_built = compiled.load(portable=True) is not None
    is_required = os.environ.get("FRACPOOL_BACKEND") == "compiled"

    def each():
        for name in ("numpy", "portable", "compiled") if is_built or is_required else ("numpy",):
            monkeypatch.setenv("FRACPOOL_BACKEND", name)
            yield name

    return each
