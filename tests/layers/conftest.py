"""These tests are skipped without their framework, unless FRACPOOL_REQUIRE_FRAMEWORKS is set."""

import importlib
import os

import pytest

os.environ.setdefault("KERAS_BACKEND", "torch")


def framework(name):
    if os.environ.get("FRACPOOL_REQUIRE_FRAMEWORKS"):
        return importlib.import_module(name)
    return pytest.importorskip(
        name, reason=f"{name} is not installed; bash .ci/frameworks runs this"
    )


@pytest.fixture
def no_vmap_fallback():
    """Make it an error for `torch.vmap` to loop over samples, of which it otherwise only warns."""
    functorch = framework("torch")._C._functorch
    functorch._set_vmap_fallback_enabled(False)
    yield
    functorch._set_vmap_fallback_enabled(True)
