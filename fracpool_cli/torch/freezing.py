"""Replace a model's fractional and adaptive max layers by fixed grids that can be exported."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import fracpool_cli as fp
from fracpool_cli.errors import FracpoolError
from fracpool_cli.torch.fractional import (
    EVAL_SEED,
    FractionalMaxPool,
    FractionalMaxPool1d,
    FractionalMaxPool2d,
    FractionalMaxPool3d,
)
from fracpool_cli.torch.taps import grid_taps, max_over_taps, window_taps

Size = tuple[int, ...]

_POOLED_AXES = {
    FractionalMaxPool1d: 1,
    FractionalMaxPool2d: 2,
    FractionalMaxPool3d: 3,
    nn.FractionalMaxPool2d: 2,
    nn.FractionalMaxPool3d: 3,
    nn.AdaptiveMaxPool1d: 1,
    nn.AdaptiveMaxPool2d: 2,
    nn.AdaptiveMaxPool3d: 3,
}


def freeze(model: nn.Module, example: Tensor | tuple[Any, ...]) -> nn.Module:
    """A copy of `model` in `eval()`, whose fractional and adaptive max layers have fixed grids.

    >>> frozen = freeze(nn.Sequential(nn.AdaptiveMaxPool2d(5)), torch.zeros(1, 3, 12, 12))
    >>> frozen[0]
    FrozenMaxPool(12x12)
    >>> frozen(torch.zeros(8, 3, 12, 12)).shape
    torch.Size([8, 3, 5, 5])

    `example` is an input, or a tuple of the model's arguments. It is run once, to learn each
    layer's input size. The copy then takes inputs of that size, in batches of any size.
    """
    holder = nn.ModuleDict({"model": copy.deepcopy(model)}).eval()  # The model may be one layer.
    axes = {layer: count for layer in holder.modules() if (count := _pooled_axes(layer))}
    taps: dict[nn.Module, dict[Size, list[Tensor]]] = {layer: {} for layer in axes}

    def record(layer: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], y: Any) -> None:
        x = args[0] if args else kwargs["input"]
        values = y[0] if isinstance(y, tuple) else y
        size, output_size = (tuple(each.shape[-axes[layer] :]) for each in (x, values))
        taps[layer][size] = [each.to(x.device) for each in _taps_of(layer, size, output_size)]

    hooks = [layer.register_forward_hook(record, with_kwargs=True) for layer in axes]
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        holder["model"](*(example if isinstance(example, tuple) else (example,)))
    for hook in hooks:
        hook.remove()

    for name, layer in list(holder.named_modules(remove_duplicate=False)):
        if taps.get(layer):
            ours = isinstance(layer, FractionalMaxPool)
            return_mask = layer.return_mask if ours else layer.return_indices
            holder.set_submodule(name, FrozenMaxPool(taps[layer], return_mask))
    return holder["model"].eval()


def _pooled_axes(layer: nn.Module) -> int | None:
    """None for a layer that is not to be replaced."""
    for kind, axes in _POOLED_AXES.items():
        if not isinstance(layer, kind):
            continue
        if type(layer).forward is kind.forward:
            return axes
        warnings.warn(
            f"{type(layer).__name__} has its own forward, so it was not frozen; make the "
            f"{kind.__name__} a submodule of it, not its base class",
            stacklevel=3,
        )
    return None


def _taps_of(layer: nn.Module, size: Size, output_size: Size) -> list[Tensor]:
    if isinstance(layer, FractionalMaxPool):
        return grid_taps(layer.grid(size))
    if not isinstance(layer, nn.FractionalMaxPool2d | nn.FractionalMaxPool3d):
        return [_adaptive_taps(n, m) for n, m in zip(size, output_size, strict=True)]
    if layer._random_samples is not None:
        return _taps_by_plane(layer, size)
    kernel = layer.kernel_size
    return grid_taps(
        fp.make_grid(size, output_size, kernel_size=kernel, scheme="torch", seed=EVAL_SEED)
    )


def _adaptive_taps(n: int, m: int) -> Tensor:
    """PyTorch allows more windows than elements here, which a `Grid` does not."""
    numbers = np.arange(m)
    return window_taps(numbers * n // m, ((numbers + 1) * n + m - 1) // m)


def _taps_by_plane(layer: nn.Module, size: Size) -> list[Tensor]:
    """The layer's own windows, which depend on its dtype and its device.

    On a flat input each window's first element wins, so the indices tell where windows start.
    """
    samples = layer._random_samples
    pool = getattr(nn.functional, f"fractional_max_pool{len(size)}d_with_indices")
    flat = samples.new_zeros((*samples.shape[:2], *size))
    _, firsts = pool(flat, layer.kernel_size, layer.output_size, layer.output_ratio, True, samples)
    taps = []
    for axis, corners in enumerate(np.unravel_index(firsts.cpu().numpy(), size)):
        other_axes = tuple(2 + other for other in range(len(size)) if other != axis)
        starts = corners.min(other_axes)
        taps.append(window_taps(starts, starts + layer.kernel_size[axis]))
    return taps


class FrozenMaxPool(nn.Module):
    """Max pooling on a fixed grid. A layer that a model calls at several sizes has one for each."""

    def __init__(self, taps: Mapping[Size, Sequence[Tensor]], return_mask: bool) -> None:
        super().__init__()
        self.sizes = list(taps)
        self.return_mask = return_mask
        for size, axes in taps.items():
            for axis, axis_taps in enumerate(axes):
                self.register_buffer(_buffer_name(size, axis), axis_taps, persistent=False)

    def forward(self, input: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        axes = len(self.sizes[0])
        size = tuple(int(n) for n in input.shape[-axes:])
        if size not in self.sizes:
            raise FracpoolError(
                f"the layer's input has size {_size_text(size)}, but it was frozen for "
                f"{self.extra_repr()}; freeze the model with an example of the size that you use"
            )
        taps = [getattr(self, _buffer_name(size, axis)) for axis in range(axes)]
        if input.ndim == axes + 2:
            return max_over_taps(input, taps, self.return_mask)
        batch = max_over_taps(input.unsqueeze(0), taps, self.return_mask)
        return (batch[0][0], batch[1][0]) if self.return_mask else batch[0]

    def extra_repr(self) -> str:
        return " and ".join(map(_size_text, self.sizes))


def _size_text(size: Size) -> str:
    return "x".join(map(str, size))


def _buffer_name(size: Size, axis: int) -> str:
    return f"taps_{_size_text(size)}_{axis}"
