"""The one choice of backend."""

from __future__ import annotations

import os

from fracpool_cli.engine.arrays.dtypes import DType
from fracpool_cli.engine.backends import compiled, vectorized
from fracpool_cli.engine.backends.seam import Backend
from fracpool_cli.errors import UsageError


def backend_for(dtype: DType) -> Backend:
    """The compiled backend where it is built and serves `dtype`, unless the user chose."""
    asked = os.environ.get("FRACPOOL_BACKEND")
    if asked and asked not in ("numpy", "compiled", "portable"):
        raise UsageError(
            f"FRACPOOL_BACKEND={asked} names no backend; use numpy or compiled, "
            "or portable for compiled without AVX2"
        )
    if asked == "numpy":
        return vectorized
    backend = compiled.load(portable=asked == "portable")
    if asked and backend is None:
        raise UsageError(
            f"FRACPOOL_BACKEND={asked}, but that backend was not built; "
            "install again with GCC or Clang at hand, or unset the variable"
        )
    return backend if backend and compiled.serves(dtype) else vectorized


def backend_name(dtype: DType, reduce: str = "max") -> str:
    """Which backend does that work: "numpy" or "compiled". Means are always NumPy's."""
    backend = backend_for(dtype)
    return vectorized.NAME if reduce == "mean" else backend.NAME
