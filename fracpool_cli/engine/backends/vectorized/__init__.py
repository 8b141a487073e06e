"""The NumPy backend. It serves every dtype, and defines the results."""

from fracpool_cli.engine.backends.vectorized import counting, extremes, sums, windows


class Vectorized:
    """The loops over one block, which write into arrays that the caller gives."""

    NAME = "numpy"
    TILE_ELEMENTS = 1 << 19
    """The size of block that it works best on."""
    SUM_TILE_ELEMENTS = 1 << 17

    pool_windows = staticmethod(windows.pool_windows)
    sum_windows = staticmethod(sums.sum_windows)
    mode_windows = staticmethod(counting.mode_windows)
    count_labels = staticmethod(counting.count_labels)
    relabel = staticmethod(counting.relabel)
    extremes = staticmethod(extremes.extremes)
