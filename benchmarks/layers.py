"""The PyTorch layers beside PyTorch's own, forward and backward on the CPU."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import torch

from benchmarks.timing import heading, medians, row, shape_text
from fracpool_cli.torch import FractionalMaxPool2d, WeldonPool

_MAPS = [(32, 64, 56, 56), (128, 256, 14, 14), (8, 3, 224, 224)]
_BAGS = (8, 10_000, 128)
_RATIO, _K = 0.7, 5
TARGET = 2.5
"""How many times as fast as PyTorch's layer ours should be, on the first of the maps."""


def run(rounds: int) -> None:
    torch.manual_seed(0)
    columns = "Input", "Layer", "PyTorch", "fracpool", "Times as fast"
    heading(f"A training step of one layer, in ms (the first row's target is {TARGET})", *columns)
    theirs = torch.nn.FractionalMaxPool2d(2, output_ratio=_RATIO)
    ours = FractionalMaxPool2d(kernel_size=2, ratio=_RATIO, scheme="torch")
    for shape in _MAPS:
        _compare(shape, "Fractional, kernel 2", theirs, ours, rounds)
    _compare(_BAGS, f"Weldon, k = {_K}", _both_top_k, WeldonPool(_K), rounds)


def _both_top_k(bags: torch.Tensor) -> torch.Tensor:
    sides = [bags.mT.topk(_K, largest=largest).values.flatten(1) for largest in (True, False)]
    return torch.cat(sides, 1)


def _compare(
    shape: tuple[int, ...],
    name: str,
    theirs: Callable[[torch.Tensor], torch.Tensor],
    ours: Callable[[torch.Tensor], torch.Tensor],
    rounds: int,
) -> None:
    x = torch.randn(shape, requires_grad=True)
    gradient = torch.randn_like(theirs(x))

    def step(layer: Callable[[torch.Tensor], torch.Tensor]) -> object:
        return torch.autograd.grad(layer(x), x, gradient)

    times = medians({"theirs": partial(step, theirs), "ours": partial(step, ours)}, rounds)
    row(shape_text(shape), name, times["theirs"], times["ours"], times["theirs"] / times["ours"])
