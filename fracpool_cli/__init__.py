"""Fractional max pooling and Weldon pooling on NumPy arrays.

>>> import fracpool_cli as fp
>>> fp.fractional_max_pool1d([[[2, 4, 3, 1, 5, 2, 3]]], 5, random_u=0.3).tolist()
[[[2, 4, 1, 5, 3]]]

The names in `__all__` are the public interface. Every submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from fracpool_cli.errors import FracpoolError

__version__ = "0.1.0"

__all__ = [
    "FracpoolError",
    "Grid",
    "fractional_max_pool1d",
    "fractional_max_pool2d",
    "fractional_max_pool3d",
    "k_max_pool",
    "k_min_pool",
    "make_grid",
    "pool",
    "unpool",
    "weldon_pool",
    "weldon_score",
]

if TYPE_CHECKING:
    from fracpool_cli.engine.grid import Grid
    from fracpool_cli.library.fractional import (
        fractional_max_pool1d,
        fractional_max_pool2d,
        fractional_max_pool3d,
    )
    from fracpool_cli.library.grids import make_grid, pool, unpool
    from fracpool_cli.library.weldon import k_max_pool, k_min_pool, weldon_pool, weldon_score
else:

    def __getattr__(name: str) -> object:
        """Import on first use, so that `fracpool --help` starts without NumPy."""
        if name in __all__:
            for part in ("grids", "fractional", "weldon"):
                module = import_module(f"fracpool_cli.library.{part}")
                if hasattr(module, name):
                    return globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
