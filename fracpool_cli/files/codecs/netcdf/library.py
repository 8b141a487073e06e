"""netCDF4, whose C library serves one thread at a time."""

from __future__ import annotations

import os
import threading
from typing import Any

from fracpool_cli.errors import missing_extra

try:
    import netCDF4
except ImportError:
    raise missing_extra("netCDF", "netcdf") from None

LOCK = threading.RLock()
DEFAULT_FILLS = netCDF4.default_fillvals


def open_dataset(path: str, mode: str = "r", **options: object) -> Any:
    """By its absolute path, which the library cannot take for a URL."""
    dataset = netCDF4.Dataset(os.path.abspath(path), mode, **options)
    dataset.set_auto_chartostring(False)
    return dataset
