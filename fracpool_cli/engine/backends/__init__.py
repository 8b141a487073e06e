"""Choose the backend that works on blocks: the compiled one, or NumPy's."""

from __future__ import annotations

import os

from fracpool_cli.engine.arrays.dtypes import DType
from fracpool_cli.engine.backends import compiled
from fracpool_cli.engine.backends.vectorized import Vectorized
from fracpool_cli.errors import UsageError
from fracpool_cli.settings.reductions import REDUCTIONS


def backend_for(dtype: DType, sums: bool = False) -> compiled.Compiled | Vectorized:
    """The compiled backend if it is built and can compare or sum `dtype`, unless one is forced."""
    asked = os.environ.get("FRACPOOL_BACKEND")
    if asked and asked not in ("numpy", "compiled", "portable"):
        raise UsageError(
            f"FRACPOOL_BACKEND={asked} names no backend; use numpy or compiled, "
            "or portable for compiled without AVX2"
        )
    if asked == "numpy":
        return Vectorized()
    backend = compiled.load(portable=asked == "portable")
    if asked and backend is None:
        raise UsageError(
            f"FRACPOOL_BACKEND={asked}, but that backend was not built; "
            "install again with GCC or Clang at hand, or unset the variable"
        )
    serves = compiled.can_sum(dtype) if sums else compiled.can_compare(dtype)
    return backend if backend and serves else Vectorized()


def backend_name(dtype: DType, reduce: str = "max") -> str:
    """The name of the backend that reduces this dtype: "numpy" or "compiled"."""
    return backend_for(dtype, sums=not REDUCTIONS[reduce].has_winner).NAME
