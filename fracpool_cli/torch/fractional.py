"""Fractional max pooling layers."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

import fracpool_cli as fp
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.schemes import PADDLE, SCHEMES
from fracpool_cli.torch.taps import grid_taps, is_exporting, max_over_taps

EVAL_SEED = 0
"""The seed of the grid in `eval()`. Trained models depend on it, so it must not change."""
_GRID_OPTIONS = ("output_size", "kernel_size", "random_u", "ratio", "scheme", "overlap")


class FractionalMaxPool(torch.nn.Module):
    """What the layers for one, two and three axes share."""

    axes: ClassVar[int]

    def __init__(
        self,
        output_size: int | Sequence[int | None] | None = None,
        kernel_size: int | Sequence[int] | None = None,
        random_u: float | Sequence[float] | None = None,
        return_mask: bool = False,
        *,
        ratio: float | Sequence[float] | None = None,
        scheme: str = "paddle",
        overlap: bool = False,
        draw_in_eval: bool = False,
    ) -> None:
        super().__init__()
        self.output_size = self._for_each_axis("output_size", output_size)
        self.kernel_size = self._for_each_axis("kernel_size", kernel_size)
        self.random_u = self._for_each_axis("random_u", random_u)
        self.ratio = self._for_each_axis("ratio", ratio)
        self.scheme = scheme
        self.overlap = overlap
        self.return_mask = return_mask
        self.draw_in_eval = draw_in_eval
        # An input of the output's size suits all sound options, so this refuses only the others.
        sizes = self.output_size or [1] * self.axes
        self.grid([m if isinstance(m, int) and m > 0 else 1 for m in sizes])

    def _for_each_axis(self, name: str, given: Any) -> tuple[Any, ...] | None:
        if given is None:
            return None
        values = np.ravel(np.array(given, object)).tolist()
        if len(values) not in (1, self.axes):
            raise FracpoolError(
                f"{name} has {len(values)} entries, but {type(self).__name__} pools {self.axes} "
                "axes; give one number, or one for each axis"
            )
        return tuple(map(_plain_number, values * (self.axes // len(values))))

    def grid(self, input_size: Sequence[int]) -> fp.Grid:
        """The fixed grid that `eval()` uses for pooled axes of this size."""
        return _make_grid(input_size, EVAL_SEED, *self._options(input_size))

    def _options(self, size: Sequence[int]) -> tuple[Any, ...]:
        """The arguments of `_make_grid` after its seed."""
        output_size = self.output_size
        if output_size is not None:
            output_size = tuple(size[at] if m is None else m for at, m in enumerate(output_size))
        return output_size, self.kernel_size, self.random_u, self.ratio, self.scheme, self.overlap

    def forward(self, input: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        if input.ndim - self.axes not in (1, 2):
            raise FracpoolError(
                f"the input has shape {tuple(input.shape)}, but {type(self).__name__} takes "
                f"{self.axes + 2} axes, or {self.axes + 1} without the batch"
            )
        size = input.shape[-self.axes :]
        is_random = self.random_u is None and SCHEMES[self.scheme].is_random
        draws = is_random and (self.training or self.draw_in_eval)
        if is_exporting():
            if draws:
                raise FracpoolError(
                    f"{type(self).__name__} draws a grid for each call, which cannot be exported; "
                    "export freeze(model, example) instead"
                )
            grid = self.grid([int(n) for n in size])
            return max_over_taps(input, grid_taps(grid), self.return_mask)
        # A seed on the CPU is read without waiting for the input's device.
        seed = torch.randint(2**62, (), device="cpu") if draws else None
        mask = _winners(input.detach(), self.axes, seed, *self._options(size))
        values = input.flatten(-self.axes).gather(-1, mask.flatten(-self.axes)).view(mask.shape)
        return (values, mask) if self.return_mask else values

    def extra_repr(self) -> str:
        options = {name: getattr(self, name) for name in _GRID_OPTIONS}
        return ", ".join(f"{name}={value!r}" for name, value in options.items() if value)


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
    generator, unless `random_u` fixes it. In `eval()` the grid is that of seed 0, unless
    `draw_in_eval`. With `return_mask` the result is `(values, mask)`, where the mask holds each
    winner's `y * W + x`.
    """

    axes = 2


class FractionalMaxPool3d(FractionalMaxPool):
    """`FractionalMaxPool2d` for `[N, C, D, H, W]`."""

    axes = 3


def _plain_number(value: Any) -> Any:
    """An operator takes no NumPy scalars. Whatever is no number is left for `make_grid`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        return value
    return int(value) if isinstance(value, numbers.Integral) else float(str(value))


def _make_grid(size: Sequence[int], seed: int, *options: Any) -> fp.Grid:
    named = dict(zip(_GRID_OPTIONS, options, strict=True))
    # An unknown scheme is left for `make_grid` to refuse.
    if named["random_u"] is None and SCHEMES.get(named["scheme"], PADDLE).is_random:
        named["seed"] = seed
    grid: fp.Grid = fp.make_grid(size, **named)
    return grid


@torch.library.custom_op("fracpool::winners", mutates_args=())
def _winners(
    x: Tensor,
    axes: int,
    seed: Tensor | None,
    output_size: Sequence[int] | None,
    kernel_size: Sequence[int] | None,
    random_u: Sequence[float] | None,
    ratio: Sequence[float] | None,
    scheme: str,
    overlap: bool,
) -> Tensor:
    """The mask. As an operator it is one step to `torch.compile`, so the graph does not break."""
    options = output_size, kernel_size, random_u, ratio, scheme, overlap
    grid = _make_grid(x.shape[-axes:], EVAL_SEED if seed is None else int(seed), *options)
    if x.device.type != "cpu" or x.numel() == 0:
        return max_over_taps(x, grid_taps(grid), return_mask=True)[1].contiguous()
    layout = ("NC" + "DHW"[-axes:])[-x.ndim :]
    _, mask = fp.pool(x, grid, return_mask=True, data_format=layout)
    return torch.from_numpy(mask).to(torch.int64).contiguous()


@_winners.register_fake
def _shape_of_winners(x: Tensor, axes: int, seed: Tensor | None, *options: Any) -> Tensor:
    output_size = options[0]
    if output_size is None:
        size = [int(n) for n in x.shape[-axes:]]
        output_size = _make_grid(size, EVAL_SEED, *options).output_size
    return x.new_empty((*x.shape[:-axes], *output_size), dtype=torch.int64)
