"""Fractional max pooling and Weldon pooling on NumPy arrays.

>>> import fracpool_cli as fp
>>> fp.fractional_max_pool1d([[[2, 4, 3, 1, 5, 2, 3]]], 5, random_u=0.3).tolist()
[[[2, 4, 1, 5, 3]]]

The names in `__all__` are the public interface. So are the layers in `torch` and `keras`; every
other submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from fracpool_cli.errors import FracpoolError as FracpoolError

__version__ = "0.4.0"

_MODULES = {
    "Comparison": "checking.comparison",
    "Grid": "engine.grid",
    "Picture": "library.drawing",
    "PoolResult": "library.files",
    "WeldonResult": "library.files",
    "check": "library.checking",
    "draw": "library.drawing",
    "draw_weldon": "library.drawing",
    "fractional_max_pool1d": "library.fractional",
    "fractional_max_pool2d": "library.fractional",
    "fractional_max_pool3d": "library.fractional",
    "k_max_pool": "library.weldon",
    "k_min_pool": "library.weldon",
    "make_grid": "library.grids",
    "pool": "library.grids",
    "pool_backward": "library.gradients",
    "pool_file": "library.files",
    "unpool": "library.gradients",
    "weldon_backward": "library.gradients",
    "weldon_file": "library.files",
    "weldon_pool": "library.weldon",
    "weldon_score": "library.weldon",
}

if TYPE_CHECKING:
    from fracpool_cli.checking.comparison import Comparison as Comparison
    from fracpool_cli.engine.grid import Grid as Grid
    from fracpool_cli.library.checking import check as check
    from fracpool_cli.library.drawing import Picture as Picture
    from fracpool_cli.library.drawing import draw as draw
    from fracpool_cli.library.drawing import draw_weldon as draw_weldon
    from fracpool_cli.library.files import PoolResult as PoolResult
    from fracpool_cli.library.files import WeldonResult as WeldonResult
    from fracpool_cli.library.files import pool_file as pool_file
    from fracpool_cli.library.files import weldon_file as weldon_file
    from fracpool_cli.library.fractional import fractional_max_pool1d as fractional_max_pool1d
    from fracpool_cli.library.fractional import fractional_max_pool2d as fractional_max_pool2d
    from fracpool_cli.library.fractional import fractional_max_pool3d as fractional_max_pool3d
    from fracpool_cli.library.gradients import pool_backward as pool_backward
    from fracpool_cli.library.gradients import unpool as unpool
    from fracpool_cli.library.gradients import weldon_backward as weldon_backward
    from fracpool_cli.library.grids import make_grid as make_grid
    from fracpool_cli.library.grids import pool as pool
    from fracpool_cli.library.weldon import k_max_pool as k_max_pool
    from fracpool_cli.library.weldon import k_min_pool as k_min_pool
    from fracpool_cli.library.weldon import weldon_pool as weldon_pool
    from fracpool_cli.library.weldon import weldon_score as weldon_score
else:
    __all__ = ["FracpoolError", *_MODULES]

    def __getattr__(name: str) -> object:
        """Import on first use, so that `fracpool --help` starts without NumPy."""
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = import_module(f"{__name__}.{_MODULES[name]}")
        return globals().setdefault(name, getattr(module, name))

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
