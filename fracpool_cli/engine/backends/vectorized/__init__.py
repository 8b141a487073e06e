"""The NumPy backend. It serves every dtype, and defines the results."""

from fracpool_cli.engine.backends.vectorized.extremes import extremes
from fracpool_cli.engine.backends.vectorized.labels import count_labels, relabel
from fracpool_cli.engine.backends.vectorized.modes import mode_windows
from fracpool_cli.engine.backends.vectorized.sums import sum_windows
from fracpool_cli.engine.backends.vectorized.windows import pool_windows

__all__ = [
    "NAME",
    "SUM_TILE_ELEMENTS",
    "TILE_ELEMENTS",
    "count_labels",
    "extremes",
    "mode_windows",
    "pool_windows",
    "relabel",
    "sum_windows",
]

NAME = "numpy"
TILE_ELEMENTS = 1 << 19
SUM_TILE_ELEMENTS = 1 << 17
