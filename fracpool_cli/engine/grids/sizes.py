"""From settings and an input size to a stack of grids."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import TypeVar

import numpy as np

from fracpool_cli.engine.grid import Grid, grid_from_steps
from fracpool_cli.engine.grids.schemes import AxisCut, Draw, cut_axis
from fracpool_cli.engine.grids.seeds import draw_u
from fracpool_cli.engine.grids.windows import Windows
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.grids import GridSettings
from fracpool_cli.settings.schemes import Scheme

Value = TypeVar("Value")

_LONGEST_AXIS = 1 << 36


@lru_cache(maxsize=16)
def make_grids(
    input_size: tuple[int, ...], settings: GridSettings, names: tuple[str, ...], double: bool
) -> tuple[Grid, ...]:
    """One grid for each layer, by our own rules, from settings that have their seed or `u`.

    `names` are the axes', and `double` says that the input is float64.

    >>> grids = make_grids((256,), GridSettings(layers=3, seed=0), ("length",), False)
    >>> [grid.output_size for grid in grids]
    [(181,), (128,), (90,)]
    """
    if settings.has_pixel_size:
        return (_grid_of_pixel_size(input_size, settings, names),)
    layers = []
    for layer, cuts in enumerate(plan_cuts(input_size, settings, names)):
        if settings.random_u is None:
            us = drawn_u(settings.rule, settings.seed or 0, layer, len(names))
        else:
            us = for_each_axis(settings.random_u, names, "values of u")
        layers.append(cut_grid(cuts, settings.rule, us, settings.seed, layer, double))
    return tuple(layers)


def drawn_u(scheme: Scheme, seed: int, layer: int, axes: int) -> tuple[float, ...] | None:
    """Each axis's `u` for one layer, or None for a scheme that has none."""
    if not scheme.has_u:
        return None
    if scheme.shares_u:
        return (draw_u(seed, layer, 0),) * axes
    return tuple(draw_u(seed, layer, axis) for axis in range(axes))


def cut_grid(
    cuts: Sequence[AxisCut],
    scheme: Scheme,
    us: tuple[float, ...] | None,
    seed: int | None,
    layer: int,
    double: bool,
) -> Grid:
    """Make one layer of those that `plan_cuts` gives, from each axis's `u` or from the seed."""
    axes: list[Windows] = []
    for axis, cut in enumerate(cuts):
        if us and axis > 0 and (cut, us[axis]) == (cuts[axis - 1], us[axis - 1]):
            axes.append(axes[-1])  # Both sides of a square are alike.
            continue
        draw = Draw(us[axis] if us else 0.0, double, (seed or 0, layer, axis))
        axes.append(cut_axis(scheme, cut, draw))
    return Grid(axes, us, seed)


def exact_step(pixel_size: float, input_pixel_size: float = 1) -> Fraction:
    """One pixel size over another, as the simple fraction that their decimals stand for.

    A last digit's error would otherwise put a sliver of one more element in many windows.

    >>> exact_step(100, 30), exact_step(10 / 3), exact_step(0.01, 0.000277777777777778)
    (Fraction(10, 3), Fraction(10, 3), Fraction(36, 1))
    """
    step = Fraction(str(pixel_size)) / abs(Fraction(str(input_pixel_size)))
    simple = step.limit_denominator(10_000)
    return simple if abs(simple - step) * 10**12 < step else step


def _grid_of_pixel_size(
    input_size: Sequence[int], settings: GridSettings, names: Sequence[str]
) -> Grid:
    _refuse_overlong_axis(input_size)
    given = settings.pixel_step or [exact_step(size) for size in settings.pixel_size or ()]
    steps = for_each_axis(given, names, "pixel sizes")
    for name, step in zip(names, steps, strict=True):
        if step < 1:
            raise FracpoolError(
                f"{name}: pixel size {float(step):g} is finer than the input's, which is 1 pixel; "
                "pooling only shrinks, so give 1 or more"
            )
    return grid_from_steps(input_size, steps, has_weights=True)


def plan_cuts(
    input_size: Sequence[int], settings: GridSettings, names: Sequence[str]
) -> list[list[AxisCut]]:
    """For each layer and axis, all that is known of its windows before anything is drawn."""
    _refuse_overlong_axis(input_size)
    kernels = for_each_axis(settings.kernel_size or (None,), names, "kernel sizes")
    layers = []
    for layer, output_size in enumerate(_layer_sizes(input_size, settings, names)):
        axes = zip(input_size, output_size, kernels, strict=True)
        cuts = [AxisCut(n, m, kernel, settings.overlap) for n, m, kernel in axes]
        where = f"layer {layer + 1}, " if settings.layers > 1 else ""
        for name, (n, m, kernel, _) in zip(names, cuts, strict=True):
            if m < n and kernel is not None and m + kernel - 1 > n:
                raise _kernel_error(where + name, n, m, kernel)
        layers.append(cuts)
        input_size = output_size
    return layers


def _refuse_overlong_axis(input_size: Sequence[int]) -> None:
    if max(input_size) > _LONGEST_AXIS:
        raise FracpoolError(
            f"size {max(input_size)} is too large; an axis may have {_LONGEST_AXIS}"
        )


def seed_matters(layers: Sequence[Grid], settings: GridSettings) -> bool:
    """Whether another seed could give other windows. Equal, whole steps leave no choice."""
    if not settings.rule.is_random:
        return False
    kernels = settings.kernel_size or (None,)
    for grid in layers:
        for axis, (n, m) in enumerate(zip(grid.input_size, grid.output_size, strict=True)):
            kernel = kernels[axis % len(kernels)]
            if n == m:
                continue
            if not settings.rule.starts_at_zero:
                return True
            length, steps = (n, m) if kernel is None else (n - kernel, m - 1)
            if steps > 0 and length % steps != 0:
                return True
            # Rounding can still bend a step, where u is very near 1 or the axis very long.
            if m <= 1 << 20 and np.diff(grid.starts[axis], 2).any():
                return True
    return False


def for_each_axis(values: Sequence[Value], names: Sequence[str], what: str) -> tuple[Value, ...]:
    """One value for each named axis, from one for all or one for each. `what` is for errors."""
    if len(values) == 1:
        return tuple(values) * len(names)
    if len(values) != len(names):
        axes = f"{len(names)} pooled {'axis' if len(names) == 1 else 'axes'} ({', '.join(names)})"
        raise FracpoolError(
            f"{len(values)} {what} were given for {axes}; give one for all, or one for each"
        )
    return tuple(values)


def _layer_sizes(
    input_size: Sequence[int], settings: GridSettings, names: Sequence[str]
) -> list[tuple[int, ...]]:
    """The output size of each layer."""
    depths = range(1, settings.layers + 1)
    output_size = (
        settings.output_size
        if settings.fit is None
        else _fit_longest_side(input_size, settings.fit)
    )
    if output_size is None:
        ratios = for_each_axis(settings.ratio or (math.sqrt(2),), names, "ratios")
        pairs = list(zip(input_size, ratios, strict=True))
        shrunk = _SHRINKERS.get(settings.like, _shrunk)
        return [tuple(shrunk(n, ratio, depth) for n, ratio in pairs) for depth in depths]
    wanted = for_each_axis(output_size, names, "output sizes")
    final = tuple(m or n for n, m in zip(input_size, wanted, strict=True))
    for name, n, m in zip(names, input_size, final, strict=True):
        if m > n:
            raise FracpoolError(
                f"{name}: output size {m} is larger than the input's {n}; "
                f"the largest that works is {n}"
            )
    steps = [
        (n, m, (n / m) ** (1 / settings.layers)) for n, m in zip(input_size, final, strict=True)
    ]
    inner = [tuple(max(m, _shrunk(n, step, depth)) for n, m, step in steps) for depth in depths]
    return [*inner[:-1], final]


def _shrunk(n: int, ratio: float, depth: int) -> int:
    """The length of an axis after `depth` layers of this ratio."""
    try:
        size = n * ratio**depth if ratio < 1 else n / ratio**depth
    except OverflowError:
        return 1
    return max(1, math.floor(size + 1e-9))


def _shrunk_like_torch(n: int, ratio: float, depth: int) -> int:
    for _ in range(depth):
        n = max(1, int(n * (ratio if ratio < 1 else 1 / ratio)))
    return n


def _shrunk_like_tensorflow(n: int, ratio: float, depth: int) -> int:
    divisor = np.float32(min(1 / ratio if ratio < 1 else ratio, 2 * _LONGEST_AXIS))
    for _ in range(depth):
        if divisor > n:
            raise FracpoolError(
                f"TensorFlow refuses ratio {divisor:g} for an axis of {n} elements; "
                f"give a ratio of at most {n}"
            )
        n = min(n, int(np.float32(n) / divisor))
    return n


_SHRINKERS: dict[str | None, Callable[[int, float, int], int]] = {
    "torch": _shrunk_like_torch,
    "tensorflow": _shrunk_like_tensorflow,
}


def _fit_longest_side(size: Sequence[int], fit: int) -> tuple[int, ...]:
    """Scale the size so that its longest side is at most `fit`. Halves round up.

    >>> _fit_longest_side((768, 1024), 510), _fit_longest_side((3, 5000), 100)
    ((383, 510), (1, 100))
    >>> _fit_longest_side((30, 20), 512)
    (30, 20)
    """
    longest = max(size)
    return tuple(max(1, (2 * n * min(fit, longest) + longest) // (2 * longest)) for n in size)


def _kernel_error(name: str, n: int, m: int, kernel: int) -> FracpoolError:
    fix = f"the largest kernel size that works is {n - m + 1}"
    if kernel <= n:
        fix += f", or with this kernel the largest output size is {n - kernel + 1}"
    return FracpoolError(
        f"{name}: output size {m} with kernel size {kernel} needs {m + kernel - 1} elements, "
        f"but the input has {n}; {fix}"
    )
