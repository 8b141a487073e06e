"""Replace a model's fractional and adaptive max layers by fixed grids that can be exported."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, fx, nn

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.errors import FracpoolError
from fracpool_cli.torch.fractional import (
    FractionalMaxPool,
    FractionalMaxPool1d,
    FractionalMaxPool2d,
    FractionalMaxPool3d,
    GridOptions,
    Pooled,
    checked_seed,
    grid_taps,
    max_over_taps,
    pooled_size,
    window_taps,
)
from fracpool_cli.torch.tracing import record_call

Size = tuple[int, ...]

_ADAPTIVE = nn.AdaptiveMaxPool1d, nn.AdaptiveMaxPool2d, nn.AdaptiveMaxPool3d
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


def freeze(
    model: nn.Module, example: Tensor | tuple[Any, ...], seed: int | None = None
) -> nn.Module:
    """Copy `model` in `eval()`, with a fixed grid in each fractional and adaptive max layer.

    >>> frozen = freeze(nn.Sequential(nn.AdaptiveMaxPool2d(5)), torch.zeros(1, 3, 12, 12))
    >>> frozen[0]
    FrozenMaxPool(12x12)
    >>> frozen(torch.zeros(8, 3, 12, 12)).shape
    torch.Size([8, 3, 5, 5])

    `example` is an input, or a tuple of the model's arguments. It is run once, to learn each
    layer's input size. The copy then takes inputs of that size, in batches of any size. The grids
    are those of `eval()`, or with `seed` one independent draw for each layer.
    """
    seeds = None if checked_seed("seed", seed) is None else np.random.PCG64(seed)
    holder = nn.ModuleDict({"model": _copy_of(model)}).eval()  # The model may be one layer.
    frozen = {}
    for layer, sizes in _run_for_sizes(holder["model"], example).items():
        if _exports_as_it_is(layer, sizes):
            continue
        taps = {}
        for size, (output_size, device) in sizes.items():
            own_seed = None if seeds is None else int(seeds.random_raw())
            arrays = _fixed_taps(layer, size, output_size, own_seed)
            taps[size] = [torch.from_numpy(each).to(device) for each in arrays]
        ours = isinstance(layer, FractionalMaxPool)
        frozen[layer] = FrozenMaxPool(taps, layer.return_mask if ours else layer.return_indices)
        for name, hooks in vars(layer).items():
            if "hook" in name:  # PyTorch has no public way to read a module's hooks.
                setattr(frozen[layer], name, hooks)
    for name, layer in list(holder.named_modules(remove_duplicate=False)):
        if layer in frozen:
            holder.set_submodule(name, frozen[layer])
    return holder["model"].eval()


def _copy_of(model: nn.Module) -> nn.Module:
    """Copy a model, even if it holds computed tensors, which `deepcopy` alone refuses.

    A model that keeps its last features has such tensors, and so has one under `weight_norm`.
    """
    held = (value for layer in model.modules() for value in vars(layer).values())
    computed = (value for value in held if isinstance(value, Tensor) and not value.is_leaf)
    return copy.deepcopy(model, {id(tensor): tensor.detach().clone() for tensor in computed})


def _run_for_sizes(
    model: nn.Module, example: Tensor | tuple[Any, ...]
) -> dict[nn.Module, dict[Size, tuple[Size, torch.device]]]:
    """Run the model, and note each pooling layer's input sizes, with output size and device."""
    axes = {layer: count for layer in model.modules() if (count := _pooled_axes(layer))}
    found: dict[nn.Module, dict[Size, tuple[Size, torch.device]]] = {}

    def note(layer: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], y: Any) -> None:
        x = args[0] if args else kwargs["input"]
        values = y[0] if isinstance(y, tuple) else y
        size, output_size = (pooled_size(each, axes[layer]) for each in (x, values))
        found.setdefault(layer, {})[size] = output_size, x.device

    # This hook goes first, since one of the user's may change the output.
    hooks = [layer.register_forward_hook(note, prepend=True, with_kwargs=True) for layer in axes]
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        model(*(example if isinstance(example, tuple) else (example,)))
    for hook in hooks:
        hook.remove()
    return found


def _pooled_axes(layer: nn.Module) -> int | None:
    """How many axes a layer pools, or None if it is no layer that can be frozen."""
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


def _exports_as_it_is(layer: nn.Module, sizes: Mapping[Size, tuple[Size, torch.device]]) -> bool:
    """Whether this is an adaptive layer whose output sizes all divide its input's."""
    return isinstance(layer, _ADAPTIVE) and not any(
        np.remainder(size, output_size).any() for size, (output_size, _) in sizes.items()
    )


def _fixed_taps(layer: nn.Module, size: Size, output_size: Size, seed: int | None) -> list[Array]:
    """The taps of each axis that stand in for a layer at one input size."""
    if isinstance(layer, FractionalMaxPool):
        own = layer.grid(size) if seed is None else layer.grid_options(size).grid(size, seed)
        return grid_taps(own)
    if isinstance(layer, _ADAPTIVE):
        return [_adaptive_taps(n, m) for n, m in zip(size, output_size, strict=True)]
    if layer._random_samples is not None:
        return _taps_by_plane(layer, size)
    options = GridOptions(output_size, tuple(layer.kernel_size), scheme="torch")
    return grid_taps(options.grid(size, seed))


def _adaptive_taps(n: int, m: int) -> Array:
    """The taps of `m` adaptive windows on `n` elements. Unlike in a `Grid`, `m` may exceed `n`."""
    numbers = np.arange(m)
    return window_taps(numbers * n // m, ((numbers + 1) * n + m - 1) // m)


def _taps_by_plane(layer: nn.Module, size: Size) -> list[Array]:
    """Find each plane's windows in PyTorch's layer by running it, as they follow dtype and device.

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

    def forward(self, input: Tensor) -> Pooled:
        if isinstance(input, fx.Proxy):
            return record_call(self, input)
        axes = len(self.sizes[0])
        given = pooled_size(input, axes)
        matches = [size for size in self.sizes if size == given]
        if not matches:
            raise FracpoolError(
                f"the layer's input has size {_size_text(given)}, but it was frozen for "
                f"{self.extra_repr()}; freeze the model with an example of the size that you use"
            )
        taps = [getattr(self, _buffer_name(matches[0], axis)) for axis in range(axes)]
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
