"""Fractional max pooling of tensors, as layers and as functions.

On the CPU the engine finds each window's winner, and `gather` gives the values and their gradient.
Other devices and exported models use the plain tensor operations of `max_over_taps`.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, fx

import fracpool_cli as fp
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.schemes import PADDLE, SCHEMES
from fracpool_cli.torch.tracing import batch_first, is_exporting, record_call

OutputSize: TypeAlias = int | Sequence[int | None] | None
KernelSize: TypeAlias = int | Sequence[int] | None
Floats: TypeAlias = float | Sequence[float] | None
Pooled: TypeAlias = Tensor | tuple[Tensor, Tensor]


class GridOptions(NamedTuple):
    """The arguments of `make_grid` besides the seed. Each tuple has an entry for each axis."""

    output_size: tuple[int, ...] | None = None
    kernel_size: tuple[int, ...] | None = None
    random_u: tuple[float, ...] | None = None
    ratio: tuple[float, ...] | None = None
    scheme: str = "paddle"
    overlap: bool = False

    def is_random(self) -> bool:
        """Whether the grid depends on a seed. An unknown scheme is for `make_grid` to refuse."""
        return self.random_u is None and SCHEMES.get(self.scheme, PADDLE).is_random

    def grid(self, size: Sequence[int], seed: int | None) -> fp.Grid:
        """The grid of a seed, or without one the central grid."""
        if not self.is_random():
            seed = None
        elif seed is None:
            seed = _central_seed(tuple(size), self)
        grid: fp.Grid = fp.make_grid(size, seed=seed, **self._asdict())
        return grid


@lru_cache(maxsize=4096)
def _central_seed(size: tuple[int, ...], options: GridOptions) -> int:
    """Of seeds 0 to 63, the first whose grid's boundaries are nearest to the mean of all 64.

    A network learns the mean grid, so any other shifts its input. Trained models depend on this
    choice, which must never change, and so it is made in exact integers.
    """
    seeds = range(64)

    def boundaries(seed: int) -> Array:
        grid = options.grid(size, seed)
        return np.concatenate([*grid.starts, *grid.ends], dtype=np.int64)

    total = sum(map(boundaries, seeds))
    return min(seeds, key=lambda seed: np.square(len(seeds) * boundaries(seed) - total).sum())


class FractionalMaxPool(torch.nn.Module):
    """The base of the layers for one, two and three pooled axes."""

    axes: ClassVar[int]
    # Whatever these are set to, they hold None or a tuple with an entry for each axis.
    output_size: Any
    kernel_size: Any
    random_u: Any
    ratio: Any
    eval_seed: int | None = 0
    """What a layer that 0.3.0 pickled falls back on, so that it keeps its grid."""

    def __init__(
        self,
        output_size: OutputSize = None,
        kernel_size: KernelSize = None,
        random_u: Floats = None,
        return_mask: bool = False,
        *,
        ratio: Floats = None,
        scheme: str = "paddle",
        overlap: bool = False,
        draw_in_eval: bool = False,
        eval_seed: int | None = None,
    ) -> None:
        super().__init__()
        self.output_size, self.ratio = output_size, ratio
        self.kernel_size, self.random_u = kernel_size, random_u
        self.scheme = scheme
        self.overlap = overlap
        self.return_mask = return_mask
        self.draw_in_eval = draw_in_eval
        self.eval_seed = eval_seed
        # An input of the output's size suits all sound options, so this refuses only the others.
        size = [max(m or 1, 1) for m in self.output_size or [1] * self.axes]
        self.grid_options(size).grid(size, seed=0)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("output_size", "kernel_size", "random_u", "ratio"):
            value = _for_each_axis(name, value, self.axes)
        elif name == "eval_seed":
            value = checked_seed(name, value)
        super().__setattr__(name, value)

    def grid(self, input_size: Sequence[int]) -> fp.Grid:
        """The fixed grid that `eval()` uses for pooled axes of this size."""
        return self.grid_options(input_size).grid(input_size, self.eval_seed)

    def grid_options(self, size: Sequence[int]) -> GridOptions:
        """The layer's options for pooled axes of this size."""
        output_size = _resolve_none(self.output_size, size)
        return GridOptions(
            output_size, self.kernel_size, self.random_u, self.ratio, self.scheme, self.overlap
        )

    def forward(self, input: Tensor) -> Pooled:
        if isinstance(input, fx.Proxy):
            return record_call(self, input)
        options = self.grid_options(pooled_size(input, self.axes))
        draws = self.training or self.draw_in_eval
        return _pool(input, self.axes, options, self.return_mask, draws, self.eval_seed)

    def extra_repr(self) -> str:
        names = *GridOptions._fields, "return_mask", "draw_in_eval", "eval_seed"
        options = {name: getattr(self, name) for name in names}
        return ", ".join(
            f"{name}={value!r}"
            for name, value in options.items()
            if value is not None and value is not False
        )


class FractionalMaxPool1d(FractionalMaxPool):
    """`FractionalMaxPool2d` for `[N, C, L]`.

    >>> FractionalMaxPool1d(5, random_u=0.3)(torch.tensor([[[2.0, 4, 3, 1, 5, 2, 3]]]))
    tensor([[[2., 4., 1., 5., 3.]]])
    """

    axes = 1


class FractionalMaxPool2d(FractionalMaxPool):
    """Pool `[N, C, H, W]` down to `output_size`, or by `ratio`, on one grid for all planes.

    >>> FractionalMaxPool2d(ratio=1.5)(torch.randn(8, 3, 30, 45)).shape
    torch.Size([8, 3, 20, 30])

    The arguments are those of `make_grid`. In training, each call draws a grid from PyTorch's
    generator, unless `random_u` fixes it. `eval()` uses the grid nearest to the mean of those, or
    that of `eval_seed`, or with `draw_in_eval` goes on drawing. With `return_mask` the result is
    `(values, mask)`, where the mask holds each winner's `y * W + x`.
    """

    axes = 2


class FractionalMaxPool3d(FractionalMaxPool):
    """`FractionalMaxPool2d` for `[N, C, D, H, W]`."""

    axes = 3


def fractional_max_pool1d(
    x: Tensor,
    output_size: OutputSize,
    kernel_size: KernelSize = None,
    random_u: Floats = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Pooled:
    """`fractional_max_pool2d` for `[N, C, L]`."""
    return _pool_once(x, 1, output_size, kernel_size, random_u, return_mask)


def fractional_max_pool2d(
    x: Tensor,
    output_size: OutputSize,
    kernel_size: KernelSize = None,
    random_u: Floats = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Pooled:
    """Pool `[N, C, H, W]` down to `output_size`, as Paddle's function does, with gradients.

    >>> fractional_max_pool2d(torch.arange(49.0).view(1, 1, 7, 7), (2, 3), random_u=0.3)[0, 0]
    tensor([[15., 18., 20.],
            [43., 46., 48.]])

    Without `random_u` each call draws a grid from PyTorch's generator, in `eval()` too. `name` has
    no effect: it is there so that Paddle calls port.
    """
    return _pool_once(x, 2, output_size, kernel_size, random_u, return_mask)


def fractional_max_pool3d(
    x: Tensor,
    output_size: OutputSize,
    kernel_size: KernelSize = None,
    random_u: Floats = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Pooled:
    """`fractional_max_pool2d` for `[N, C, D, H, W]`."""
    return _pool_once(x, 3, output_size, kernel_size, random_u, return_mask)


@fx.wrap
def _pool_once(
    x: Tensor,
    axes: int,
    output_size: OutputSize,
    kernel_size: KernelSize,
    random_u: Floats,
    return_mask: bool,
) -> Pooled:
    """Check a function's arguments, and pool as a layer does in training."""
    size = pooled_size(x, axes)
    options = GridOptions(
        _resolve_none(_for_each_axis("output_size", output_size, axes), size),
        _for_each_axis("kernel_size", kernel_size, axes),
        _for_each_axis("random_u", random_u, axes),
    )
    return _pool(x, axes, options, return_mask, draws=True, eval_seed=None)


def pooled_size(x: Tensor, axes: int) -> tuple[int, ...]:
    """The size of the last `axes` axes of a tensor that has channels, and perhaps a batch."""
    if not isinstance(x, Tensor):
        raise FracpoolError(f"the input is a {type(x).__name__}, but must be one tensor")
    if x.ndim - axes not in (1, 2):
        raise FracpoolError(
            f"the input has shape {tuple(x.shape)}, but {axes}d pooling takes {axes + 2} axes, or "
            f"{axes + 1} without the batch"
        )
    # A trace gives sizes as tensors.
    return tuple(int(n) if isinstance(n, Tensor) else n for n in x.shape[-axes:])


def checked_seed(name: str, seed: Any) -> int | None:
    """Return a seed as an `int`, and refuse any that a tensor could not hold."""
    if seed is None:
        return None
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or not 0 <= seed < 2**63:
        raise FracpoolError(f"{name} = {seed!r} must be a whole number from 0 to 2**63 - 1")
    return int(seed)


def _for_each_axis(name: str, given: Any, axes: int) -> tuple[Any, ...] | None:
    """Turn one number, or one for each axis, into a tuple of Python's own numbers."""
    if given is None:
        return None
    if isinstance(given, np.ndarray | Tensor):
        given = given.tolist()
    is_several = isinstance(given, Sequence) and not isinstance(given, str)
    values = tuple(given) if is_several else (given,)
    if len(values) not in (1, axes):
        raise FracpoolError(
            f"{name} has {len(values)} entries, but {axes} axes are pooled; give one number, or "
            "one for each axis"
        )
    return tuple(_python_number(name, value) for value in values) * (axes // len(values))


def _python_number(name: str, value: Any) -> Any:
    """Convert an option's entry to the type that the operator takes, or refuse it."""
    if isinstance(value, np.generic | Tensor):
        value = float(str(value)) if isinstance(value, np.floating) else value.item()
    is_size = name.endswith("_size")
    if isinstance(value, int | torch.SymInt) and not isinstance(value, bool):
        return value
    if (value is None and name == "output_size") or (isinstance(value, float) and not is_size):
        return value
    raise FracpoolError(f"{name} has {value!r}, which is no {'whole ' * is_size}number")


def _resolve_none(output_size: Sequence[int | None] | None, size: Sequence[int]) -> Any:
    """Replace each None in an output size by the input's size on that axis."""
    if output_size is None:
        return None
    return tuple(n if m is None else m for n, m in zip(size, output_size, strict=True))


def _pool(
    x: Tensor,
    axes: int,
    options: GridOptions,
    return_mask: bool,
    draws: bool,
    eval_seed: int | None,
) -> Pooled:
    """Pool on a newly drawn grid if `draws`, and else on that of `eval()`."""
    draws = draws and options.is_random()
    if is_exporting():
        if draws:
            raise FracpoolError(
                "fractional pooling that draws a grid for each call cannot be exported; export "
                "freeze(model, example) instead, and give a function its random_u"
            )
        size = tuple(operator.index(n) for n in x.shape[-axes:])  # This fixes a symbolic size.
        taps = [torch.tensor(each) for each in _exported_taps(size, eval_seed, *options)]
        return max_over_taps(x, taps, return_mask)

    # A seed on the CPU is read without waiting for the input's device.
    if draws:
        seed = torch.randint(2**62, (), device="cpu")
    else:
        seed = None if eval_seed is None else torch.tensor(eval_seed, device="cpu")
    if _is_channels_last(x, axes):
        pixels = x.movedim(1, -1)
        mask = _winners(pixels.detach(), axes, True, seed, *options)
        values = pixels.flatten(1, -2).gather(1, mask.flatten(1, -2)).view(mask.shape)
        values, mask = values.movedim(-1, 1), mask.movedim(-1, 1)
    else:
        mask = _winners(x.detach(), axes, False, seed, *options)
        values = x.flatten(-axes).gather(-1, mask.flatten(-axes)).view(mask.shape)
    return (values, mask) if return_mask else values


def _is_channels_last(x: Tensor, axes: int) -> bool:
    """Whether a batch of images or volumes keeps each pixel's channels together in memory."""
    return bool(axes > 1 and x.ndim == axes + 2 and x.stride(1) == 1 and x.stride(-1) > 1)


@torch.compiler.assume_constant_result
def _exported_taps(size: tuple[int, ...], seed: int | None, *options: Any) -> list[Any]:
    """Each axis's taps as lists, which strict export takes as constants without looking in here."""
    return [taps.tolist() for taps in grid_taps(GridOptions(*options).grid(size, seed))]


@torch.library.custom_op("fracpool::winners", mutates_args=())
def _winners(
    x: Tensor,
    axes: int,
    channels_last: bool,
    seed: Tensor | None,
    output_size: Sequence[int] | None,
    kernel_size: Sequence[int] | None,
    random_u: Sequence[float] | None,
    ratio: Sequence[float] | None,
    scheme: str,
    overlap: bool,
) -> Tensor:
    """Find the mask of `[..., H, W]`, or with `channels_last` of `[..., H, W, C]`.

    As an operator it is one step to `torch.compile`, so the graph does not break.
    """
    tuples: list[Any] = [
        each and tuple(each) for each in (output_size, kernel_size, random_u, ratio)
    ]
    options = GridOptions._make([*tuples, scheme, overlap])
    first = x.ndim - axes - channels_last
    grid = options.grid(x.shape[first : first + axes], None if seed is None else int(seed))
    if x.device.type != "cpu" or x.numel() == 0:
        channels = -1 if channels_last else 0
        mask = max_over_taps(x.movedim(channels, 0), grid_taps(grid), return_mask=True)[1]
        return mask.movedim(0, channels).contiguous()
    layout = "N" + "DHW"[-axes:] + "C" * channels_last
    _, found = fp.pool(x.flatten(0, first - 1), grid, return_mask=True, data_format=layout)
    return torch.from_numpy(found).unflatten(0, x.shape[:first]).long().contiguous()


@_winners.register_fake
def _shape_of_winners(
    x: Tensor, axes: int, channels_last: bool, seed: Tensor | None, *given: Any
) -> Tensor:
    """An empty tensor of the mask's shape, for compiling without data."""
    options, shape = GridOptions(*given), list(x.shape)
    first = x.ndim - axes - channels_last
    pooled = slice(first, first + axes)
    ratios = options.ratio or [math.sqrt(2)] * axes
    # The rule of `make_grid`, but on symbols, so that one compiled graph serves every size.
    shape[pooled] = options.output_size or [
        torch.sym_max(1, math.floor((n * ratio if ratio < 1 else n / ratio) + 1e-9))
        for n, ratio in zip(shape[pooled], ratios, strict=True)
    ]
    return x.new_empty(shape, dtype=torch.int64)


@_winners.register_vmap
def _batched_winners(
    info: Any, dims: Any, x: Tensor, axes: int, channels_last: bool, seed: Tensor, *options: Any
) -> tuple[Tensor, int]:
    """Find the masks of all samples that `torch.vmap` maps over."""
    x = batch_first(x, dims[0], info.batch_size)
    if dims[3] is None:
        return _winners(x, axes, channels_last, seed, *options), 0
    samples = zip(x, seed, strict=True)  # With randomness="different", each has its own seed.
    return torch.stack([_winners(one, axes, channels_last, s, *options) for one, s in samples]), 0


def window_taps(starts: ArrayLike, ends: ArrayLike) -> Array:
    """List the elements of each window of one axis, its *taps*, as `[windows, widest window]`.

    >>> window_taps([0, 1, 3], [1, 3, 4]).tolist()
    [[0, 0], [1, 2], [3, 3]]

    A narrower window repeats its last element, which changes neither its maximum nor its first
    winner. Bounds of shape `[N, C, windows]` give each plane its own taps.
    """
    first, last = np.asarray(starts)[..., None], np.asarray(ends)[..., None] - 1
    taps: Array = np.minimum(first + np.arange((last - first).max() + 1), last)
    return taps


def grid_taps(grid: fp.Grid) -> list[Array]:
    """The taps of each axis of a grid."""
    return [window_taps(starts, ends) for starts, ends in zip(grid.starts, grid.ends, strict=True)]


def max_over_taps(x: Tensor, taps: Sequence[Tensor | Array], return_mask: bool) -> Pooled:
    """Pool the last axes of `x`, one for each of `taps`, in plain tensor operations.

    The last axis goes first, so that a tie and its gradient go to the first element row by row.
    """
    size, channels_last = [int(n) for n in x.shape[-len(taps) :]], _is_channels_last(x, len(taps))
    if torch.jit.is_tracing():
        # A trace drops Python's checks. This step stays in it, and fails at any other size.
        for axis, n in enumerate(size, x.ndim - len(taps)):
            x = x.reshape(*x.shape[:axis], n, *x.shape[axis + 1 :])
    mask = None
    if return_mask:
        mask = torch.arange(math.prod(size), device=x.device).reshape(size).expand(x.shape)
    for axis, axis_taps in zip(reversed(range(x.ndim)), reversed(taps), strict=False):
        axis_taps = torch.as_tensor(axis_taps).to(x.device)
        x, winners = _windows(x, axis, axis_taps).max(axis + 1)
        if mask is not None:
            candidates = _windows(mask, axis, axis_taps)
            mask = candidates.gather(axis + 1, winners.unsqueeze(axis + 1)).squeeze(axis + 1)
    if channels_last:
        x = x.movedim(1, -1).contiguous().movedim(-1, 1)
    return x if mask is None else (x, mask)


def _windows(x: Tensor, axis: int, taps: Tensor) -> Tensor:
    """Replace `axis` of `x` by two axes: the windows, and the taps of each."""
    windows, width = map(int, taps.shape[-2:])
    if taps.ndim == 2:
        picked = x.index_select(axis, taps.flatten())
    else:
        picked = x.gather(axis, _index_by_plane(x, axis, taps.flatten(2)))
    return picked.reshape(*x.shape[:axis], windows, width, *x.shape[axis + 1 :])


def _index_by_plane(x: Tensor, axis: int, taps: Tensor) -> Tensor:
    """Spread `[N, C, taps]` over `x` for `gather`. A batch above `N` starts again at the first."""
    samples, channels, count = map(int, taps.shape)
    rows = taps.index_select(0, torch.arange(x.shape[0], device=x.device) % samples)
    shape = [-1, channels] + [1] * (x.ndim - 2)
    shape[axis] = count
    return rows.reshape(shape).expand(*x.shape[:axis], count, *x.shape[axis + 1 :])
