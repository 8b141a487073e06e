"""The one choice of backend."""

from __future__ import annotations

import os

from fracpool_cli.engine.arrays.dtypes import DType
from fracpool_cli.engine.backends import vectorized
from fracpool_cli.engine.backends.seam import Backend
from fracpool_cli.errors import UsageError


def backend_for(dtype: DType) -> Backend:
    asked = os.environ.get("FRACPOOL_BACKEND")
    if asked and asked not in ("numpy", "compiled"):
        raise UsageError(f"FRACPOOL_BACKEND={asked} names no backend; use numpy or compiled")
    if asked == "compiled":
        raise UsageError(
            "FRACPOOL_BACKEND=compiled, but that backend was not built; "
            "install again with a C++ compiler at hand, or unset the variable"
        )
    return vectorized


def backend_name(dtype: DType, reduce: str = "max") -> str:
    """Which backend does that work: "numpy" or "compiled". Means are always NumPy's."""
    backend = backend_for(dtype)
    return vectorized.NAME if reduce == "mean" else backend.NAME
