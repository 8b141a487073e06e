"""The PyTorch layers beside PyTorch's own, forward and backward on the CPU."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import torch
from torch import Tensor

from benchmarks.timing import call_medians, heading, row, shape_text
from fracpool_cli.torch import FractionalMaxPool2d, WeldonPool, WeldonScore

Layer: TypeAlias = Callable[[Tensor], Tensor]

_MAPS = [(32, 64, 56, 56), (128, 256, 14, 14), (8, 3, 224, 224)]
_BAGS = (8, 10_000, 128)
_CLASS_MAPS = (32, 1000, 14, 14)
_RATIO, _K, _SHARE = 0.7, 5, 0.2
TARGET = 2.5
"""How many times as fast as PyTorch ours should be, on the first maps and on the class maps."""


def run(rounds: int) -> None:
    """Print a table of each layer's time beside its peer's."""
    torch.manual_seed(0)
    columns = "Input", "Layer", "PyTorch", "fracpool", "Times as fast"
    heading(f"A training step of one layer, in ms (the target is {TARGET})", *columns)
    theirs = torch.nn.FractionalMaxPool2d(2, output_ratio=_RATIO)
    ours = FractionalMaxPool2d(kernel_size=2, ratio=_RATIO, scheme="torch")
    for shape in _MAPS:
        _compare(torch.randn(shape), "Fractional, kernel 2", theirs, ours, rounds)
    channels_last = torch.randn(_MAPS[0]).contiguous(memory_format=torch.channels_last)
    _compare(channels_last, "Fractional, channels-last", theirs, ours, rounds)
    _compare(torch.randn(_BAGS), f"`WeldonPool({_K})`", _pool_by_top_k, WeldonPool(_K), rounds)
    score = WeldonScore(_SHARE, data_format="NCHW")
    _compare(torch.randn(_CLASS_MAPS), f"`WeldonScore({_SHARE})`", _score_by_top_k, score, rounds)


def _pool_by_top_k(bags: Tensor) -> Tensor:
    sides = [bags.mT.topk(_K, largest=largest).values.flatten(1) for largest in (True, False)]
    return torch.cat(sides, 1)


def _score_by_top_k(maps: Tensor) -> Tensor:
    """A mean needs no order, so the peer is spared the sorting."""
    cells = maps.flatten(2)
    k = round(_SHARE * cells.shape[2])
    high, low = (cells.topk(k, largest=side, sorted=False).values for side in (True, False))
    return (high.mean(2) + low.mean(2)) / 2


def _compare(x: Tensor, name: str, theirs: Layer, ours: Layer, rounds: int) -> None:
    """Time both layers forward and backward. Each gets a gradient in its result's memory order."""
    x.requires_grad_()

    def step(layer: Layer, gradient: Tensor) -> object:
        return torch.autograd.grad(layer(x), x, gradient)

    steps = [partial(step, layer, torch.randn_like(layer(x))) for layer in (theirs, ours)]
    times = call_medians({"theirs": steps[0], "ours": steps[1]}, rounds)
    row(shape_text(x.shape), name, times["theirs"], times["ours"], times["theirs"] / times["ours"])
