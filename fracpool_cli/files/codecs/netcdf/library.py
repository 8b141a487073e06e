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

if hasattr(
    os, "register_at_fork"
):  # Or a child could inherit the lock from a thread that it lacks.
    os.register_at_fork(
        before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release
    )


def open_dataset(path: str, mode: str = "r", **options: object) -> Any:
    """By its absolute path, which the library cannot take for a URL."""
    dataset = netCDF4.Dataset(os.path.abspath(path), mode, **options)
    dataset.set_auto_chartostring(False)
    return dataset


def drop_cache(variable: Any) -> None:
    """Each variable keeps chunks of its own, so memory would grow with their number."""
    if isinstance(variable.chunking(), list):
        variable.set_var_chunk_cache(size=0)
