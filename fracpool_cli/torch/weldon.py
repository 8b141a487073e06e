"""Weldon pooling layers."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import torch
from torch import Tensor

import fracpool_cli as fp
from fracpool_cli.errors import FracpoolError
from fracpool_cli.torch.taps import is_exporting

_BILLION = 10**9


class _RankCount:
    """How many ranks one side keeps: a count, or a share of the instances."""

    def __init__(self, k: float) -> None:
        self.is_share = not isinstance(k, numbers.Integral) and k != 0
        self.fewest_instances = 1 if self.is_share else int(k)
        # A share's 18 decimals, in two halves that a length can multiply within int64.
        self._decimals = divmod(int(Decimal(str(k)) * _BILLION**2), _BILLION)

    def of(self, instances: Any) -> Any:
        """For one length, or a tensor of them. A share is rounded half up, to at least 1."""
        if not self.is_share:
            return self.fewest_instances
        upper, lower = self._decimals
        count = (upper * instances + lower * instances // _BILLION + _BILLION // 2) // _BILLION
        return count.clamp(min=1) if isinstance(count, Tensor) else torch.sym_max(count, 1)


class _WeldonLayer(torch.nn.Module):
    def __init__(self, k: float, k_low: float | None, alpha: float, data_format: str) -> None:
        super().__init__()
        # The library refuses the options that no input could suit.
        one = np.zeros([1] * len(data_format))
        fp.weldon_score(one, k, k_low=k_low, alpha=alpha, pad_short=True, data_format=data_format)
        self.k, self.k_low, self.data_format = k, k_low, data_format
        self._counts = _RankCount(k), _RankCount(k if k_low is None else k_low)

    def _extremes(self, x: Tensor, lengths: Tensor | None) -> list[Tensor]:
        """The maxima, descending, and the minima, ascending, each as `[N, C, ranks]`."""
        series = self._as_series(x)
        if lengths is not None:
            self._check_lengths(lengths, series)
        k, k_low = (count.of(series.shape[2]) for count in self._counts)
        if is_exporting():
            return _exported_extremes(series, k, k_low, lengths)
        fewest = max(count.fewest_instances for count in self._counts)
        return [series.gather(2, at) for at in _ranks(series.detach(), k, k_low, lengths, fewest)]

    def _as_series(self, x: Tensor) -> Tensor:
        """`x` as `[N, C, instances]`."""
        layout = self.data_format
        if x.ndim != len(layout):
            raise FracpoolError(
                f"the input has shape {tuple(x.shape)}, but data_format {layout} has "
                f"{len(layout)} axes; give the data_format that has a letter for each axis"
            )
        if not x.is_floating_point():
            raise FracpoolError(f"the input is {x.dtype}, but the layer takes floats; convert it")
        for letter in "CN":
            if letter not in layout:
                x, layout = x.unsqueeze(0), letter + layout
        pooled = [axis for axis, letter in enumerate(layout) if letter not in "NC"]
        return x.permute(layout.index("N"), layout.index("C"), *pooled).flatten(2)

    def _check_lengths(self, lengths: Tensor, series: Tensor) -> None:
        if sum(letter not in "NC" for letter in self.data_format) > 1:
            raise FracpoolError(
                f"lengths count along one axis, but data_format {self.data_format} pools several; "
                "flatten them, with the padding last"
            )
        if lengths.ndim != 1 or lengths.shape[0] != series.shape[0] or lengths.is_floating_point():
            raise FracpoolError(
                f"lengths has shape {tuple(lengths.shape)} and dtype {lengths.dtype}; give one "
                f"integer for each of the {series.shape[0]} bags"
            )

    def extra_repr(self) -> str:
        return f"k={self.k}, k_low={self.k_low}, data_format={self.data_format!r}"


class WeldonPool(_WeldonLayer):
    """The `k` highest and `k_low` lowest values of each channel, as `[N, C * (k + k_low)]`.

    >>> WeldonPool(2)(torch.tensor([[[1.0, 10], [3, 30], [2, 20]]]))
    tensor([[ 3.,  2., 30., 20.,  1.,  2., 10., 20.]])

    The result is that of `weldon_pool`. For padded bags, call it with `lengths` too: each bag's
    number of instances, after which nothing is read.
    """

    def __init__(self, k: float, k_low: float | None = None, *, data_format: str = "NLC") -> None:
        super().__init__(k, k_low, 1.0, data_format)

    def forward(self, input: Tensor, lengths: Tensor | Sequence[int] | None = None) -> Tensor:
        if lengths is not None and any(count.is_share for count in self._counts):
            raise FracpoolError(
                "with lengths, a share gives rows of different lengths; give k as a count, or use "
                "WeldonScore"
            )
        sides = self._extremes(input, _as_tensor(lengths, input))
        return torch.cat([side.flatten(1) for side in sides], 1)


class WeldonScore(_WeldonLayer):
    """`(mean of the highest + alpha * mean of the lowest) / 2` for each channel, as `[N, C]`.

    >>> WeldonScore(1, alpha=0.5)(torch.tensor([[[1.0], [3], [2], [99]]]), lengths=[3])
    tensor([[1.7500]])

    The result is that of `weldon_score`, in the input's dtype. With `lengths`, a share is taken of
    each bag's own instances.
    """

    def __init__(
        self, k: float, alpha: float = 1.0, *, k_low: float | None = None, data_format: str = "NLC"
    ) -> None:
        super().__init__(k, k_low, alpha, data_format)
        self.alpha = float(alpha)

    def forward(self, input: Tensor, lengths: Tensor | Sequence[int] | None = None) -> Tensor:
        bag_lengths = _as_tensor(lengths, input)
        means = [
            _mean(side, count, bag_lengths)
            for side, count in zip(self._extremes(input, bag_lengths), self._counts, strict=True)
            if count.fewest_instances > 0
        ]
        score = means[0] if len(means) == 1 else (means[0] + self.alpha * means[1]) / 2
        return score.to(input.dtype)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, alpha={self.alpha}"


def _as_tensor(lengths: Tensor | Sequence[int] | None, x: Tensor) -> Tensor | None:
    if lengths is None:
        return None
    return (lengths if isinstance(lengths, Tensor) else torch.tensor(lengths)).to(x.device)


def _mean(side: Tensor, count: _RankCount, lengths: Tensor | None) -> Tensor:
    """The mean of the ranks that each bag keeps, in float32 at least."""
    side = side.to(torch.promote_types(side.dtype, torch.float32))
    if lengths is None or not count.is_share:
        return side.mean(2)
    counts = count.of(lengths.long())
    return side.masked_fill(_beyond(counts, side), 0).sum(2) / counts[:, None]


def _beyond(lengths: Tensor, series: Tensor) -> Tensor:
    """True where `series`, which is `[N, C, places]`, is past its bag's length."""
    return torch.arange(series.shape[2], device=series.device) >= lengths[:, None, None]


def _sort_keys(series: Tensor, lengths: Tensor | None) -> list[Tensor]:
    """For the maxima and for the minima, numbers of which the highest are kept."""
    if lengths is None:
        return [series, -series]
    return [keys.masked_fill(_beyond(lengths, series), -math.inf) for keys in (series, -series)]


def _exported_extremes(series: Tensor, k: int, k_low: int, lengths: Tensor | None) -> list[Tensor]:
    """An exported graph cannot raise, so a bag that is too short gives NaN."""
    high_keys, low_keys = _sort_keys(series, lengths)
    sides = [high_keys.topk(k).values, -low_keys.topk(k_low).values]
    if lengths is None:
        return sides
    return [side.masked_fill(_beyond(lengths, side), math.nan) for side in sides]


def ranks_by_sorting(series: Tensor, k: int, k_low: int, lengths: Tensor | None) -> list[Tensor]:
    """`_ranks` on any device. Unlike `topk`, a stable sort gives ties to the lower index."""
    return [
        keys.argsort(dim=2, descending=True, stable=True)[..., :count].contiguous()
        for keys, count in zip(_sort_keys(series, lengths), (k, k_low), strict=True)
    ]


def _ranks_by_engine(series: Tensor, k: int, k_low: int, lengths: Tensor | None) -> list[Tensor]:
    bags: Any = series
    if lengths is not None:
        numbers = series.to(torch.promote_types(series.dtype, torch.float32)).numpy()
        padding = np.broadcast_to(_beyond(lengths, series).numpy(), numbers.shape)
        bags = np.ma.MaskedArray(numbers, padding)
    _, mask = fp.weldon_pool(
        bags, k, k_low=k_low, return_mask=True, pad_short=True, data_format="NCL"
    )
    # A share of a short bag leaves ranks at -1, which its mean leaves out.
    ranks = torch.from_numpy(mask).long().clamp(min=0)
    count, channels, _ = series.shape
    high, low = ranks.split([channels * k, channels * k_low], 1)
    return [high.reshape(count, channels, k).clone(), low.reshape(count, channels, k_low).clone()]


@torch.library.custom_op("fracpool::ranks", mutates_args=())
def _ranks(series: Tensor, k: int, k_low: int, lengths: Tensor | None, fewest: int) -> list[Tensor]:
    """The instances that hold the maxima and the minima, each as `[N, C, ranks]`.

    As an operator it is one step to `torch.compile`, so the graph does not break.
    """
    longest = series.shape[2]
    for bag, length in enumerate([longest] if lengths is None else lengths.tolist()):
        if length < fewest:
            raise FracpoolError(
                f"bag {bag} has {length} instances, but k needs at least {fewest}; lower k"
            )
        if length > longest:
            raise FracpoolError(f"bag {bag} has length {length}, but the input only has {longest}")
    if series.device.type != "cpu" or series.numel() == 0:
        return ranks_by_sorting(series, k, k_low, lengths)
    return _ranks_by_engine(series, k, k_low, lengths)


@_ranks.register_fake
def _shape_of_ranks(
    series: Tensor, k: int, k_low: int, lengths: Tensor | None, fewest: int
) -> list[Tensor]:
    return [series.new_empty((*series.shape[:2], n), dtype=torch.int64) for n in (k, k_low)]
