"""The NumPy backend. It serves every dtype, and defines the results."""

from fracpool_cli.engine.backends.vectorized.extremes import extremes
from fracpool_cli.engine.backends.vectorized.windows import pool_windows

__all__ = ["NAME", "TILE_ELEMENTS", "extremes", "pool_windows"]

NAME = "numpy"
TILE_ELEMENTS = 1 << 19
