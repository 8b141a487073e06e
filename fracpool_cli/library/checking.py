"""Check someone's result against the right one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from fracpool_cli.checking.comparison import Comparison
from fracpool_cli.checking.differences import their_result
from fracpool_cli.checking.pooling import check_on_layers, check_on_settings
from fracpool_cli.checking.trial import Trial
from fracpool_cli.checking.weldon import check_weldon
from fracpool_cli.checking.weldon_mistakes import WeldonTrial
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.missing import Missing, fill_value
from fracpool_cli.engine.grids.planes import Layer
from fracpool_cli.errors import FracpoolError
from fracpool_cli.library import arguments
from fracpool_cli.library.arguments import Input, Kernel, Ratio, Reals, Size
from fracpool_cli.library.grids import grid_settings, layering_of, split_samples, warn
from fracpool_cli.library.weldon import weldon_settings
from fracpool_cli.settings.comparing import CHECKED_REDUCTIONS, Tolerance
from fracpool_cli.settings.operators import PoolSettings
from fracpool_cli.settings.validation import check_choice


def check(
    x: ArrayLike,
    theirs: ArrayLike,
    their_mask: ArrayLike | None = None,
    *,
    output_size: Size = None,
    ratio: Ratio = None,
    kernel_size: Kernel = None,
    overlap: bool = False,
    scheme: str | None = None,
    random_u: Reals = None,
    seed: int | None = None,
    fit: int | None = None,
    like: str | None = None,
    skip: int = 0,
    global_seed: int | None = None,
    grid: Layer | Sequence[Layer] | None = None,
    reduce: str = "max",
    k: float | None = None,
    k_low: float | None = None,
    alpha: float | None = None,
    rank_by: int | str | None = None,
    pad_short: bool = False,
    rtol: float = 0.0,
    atol: float = 0.0,
    data_format: str | None = None,
    nan_policy: str | None = None,
    nodata: float | None = None,
) -> Comparison:
    """Compare `theirs` with what pooling `x` gives, and say where and why they differ.

    >>> found = check([-2, -4, 3, 1], [0, 3], random_u=0.5, data_format="L")
    >>> found.agree, found.causes
    (False, ['zero-start'])

    The keywords are those of `make_grid` and `pool` but `priority`, or with `k` those of
    `weldon_pool`, where `alpha` says that `theirs` holds scores. Without `random_u`, `seed` or
    `grid`, the grid is inferred. `data_format` is "NCHW", or with `k` "NLC", unless it is given.
    """
    given = arguments.taken("x", x, nodata)
    mask = None if their_mask is None else arguments.array("their_mask", their_mask, masked_as=-1)
    result = their_result(_their_values(theirs, given), mask)
    tolerance = Tolerance(arguments.real("rtol", rtol), arguments.real("atol", atol))
    missing = given.missing or Missing()
    cut: dict[str, Any] = {"output_size": output_size, "ratio": ratio, "kernel_size": kernel_size}
    cut |= {"overlap": overlap, "scheme": scheme, "random_u": random_u, "seed": seed}
    cut |= {"skip": skip, "global_seed": global_seed, "fit": fit}
    if k is not None:
        unused = cut | {"like": like, "grid": grid, "reduce": reduce != "max"}
        _refuse(unused, "is for fractional pooling, but k asks for Weldon pooling")
        alpha = arguments.optional(arguments.real, "alpha", alpha)
        ranking = weldon_settings(k, k_low, rank_by, pad_short, nan_policy, alpha)
        layout = arguments.layout(data_format or "NLC")
        return check_weldon(WeldonTrial(given.data, layout, ranking, missing), result, tolerance)
    _refuse(
        {"k_low": k_low, "alpha": alpha, "pad_short": pad_short}, "is for Weldon pooling: give k"
    )
    check_choice("reduce", reduce, CHECKED_REDUCTIONS)
    settings = PoolSettings(reduce, nan_policy, arguments.channel(rank_by))
    layout = arguments.layout(data_format or "NCHW")
    return _check_pooling(
        Trial(given.data, layout, result, settings, like, tolerance, missing), grid, cut
    )


def _check_pooling(trial: Trial, grid: Any, cut: dict[str, Any]) -> Comparison:
    heard: list[str] = []
    if grid is not None:
        _refuse(cut, "makes a grid, but one was given")
        found = check_on_layers(
            trial, layering_of(grid, trial.x, trial.layout, trial.like), heard.append
        )
    else:
        random_u, samples = split_samples(cut["random_u"])
        cut |= {"random_u": random_u, "plane_u": samples, "like": trial.like}
        settings = grid_settings(**cut)
        found = check_on_settings(trial, settings, heard.append)
    warn(heard)
    return found


def _their_values(theirs: ArrayLike, given: Input) -> Array:
    """Under a mask, their values are taken to be what ours are there."""
    data, missing, _ = arguments.taken("theirs", theirs)
    if missing is None or missing.where is None:
        return data
    filled = data.copy()
    filled[missing.where] = fill_value((given.missing or Missing()).value, data.dtype)
    return filled


def _refuse(options: dict[str, Any], why: str) -> None:
    for name, value in options.items():
        if value is not None and value is not False and not (name == "skip" and value == 0):
            raise FracpoolError(f"{name} {why}")
