"""The dtype of a reduction's results, and the value that marks a missing one."""

from __future__ import annotations

import math

import numpy as np

from fracpool_cli.engine.arrays.dtypes import DType, dtype_name, is_float, native
from fracpool_cli.settings.reductions import Reduction


def result_dtype(reduction: Reduction, dtype: DType, weighted: bool) -> DType:
    given = dtype_name(dtype)
    name = reduction.result_dtype(given, weighted)
    return native(dtype) if name == given else np.dtype(name)


def result_nodata(
    reduction: Reduction, nodata: float | None, dtype: DType, result: DType
) -> float | None:
    """What marks a missing result, where `nodata` marks missing elements of `dtype`.

    Elements can add up to a value such as 255, so a sum takes one that it cannot reach.
    """
    if nodata is None or not reduction.adds_up:
        return nodata
    if is_float(result):
        return nodata if is_float(dtype) and nodata < 0 else math.nan
    # Formats hold the value as a float64, which the highest uint64 is not.
    return 2**63 if result.kind == "u" else -(2**63)
