"""Weldon pooling layers.

On the CPU the engine ranks the instances, and `gather` gives the values and their gradient. Other
devices sort each bag, and exported models use `topk`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, fx

import fracpool_cli as fp
from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.threads import parallel_map
from fracpool_cli.errors import FracpoolError
from fracpool_cli.torch.tracing import batch_first, is_exporting, record_call

_BILLION = 10**9
_BLOCK_ELEMENTS = 1 << 18


class _RankCount:
    """How many ranks one side keeps: a count, or a share of the instances."""

    def __init__(self, k: float) -> None:
        exact = Fraction(str(k))  # The decimal that was written, not the float nearest to it.
        self.is_share = 0 < exact < 1
        self.fewest_instances = 1 if self.is_share else int(exact)
        # A share's 18 decimals, in two halves that a length can multiply within int64.
        self._decimals = divmod(int(exact * _BILLION**2), _BILLION)

    def of(self, instances: Any) -> Any:
        """Count the ranks for one length, or a tensor of them. A share rounds half up, from 1."""
        if not self.is_share:
            return self.fewest_instances
        upper, lower = self._decimals
        count = (upper * instances + lower * instances // _BILLION + _BILLION // 2) // _BILLION
        return count.clamp(min=1) if isinstance(count, Tensor) else torch.sym_max(count, 1)


class _Side(NamedTuple):
    """The maxima, descending, or the minima, ascending, of each bag and channel."""

    values: Tensor
    """`[N, C, ranks]`."""
    indices: Tensor
    filled: Tensor | None
    """`[N, 1, 1]`: how many of the ranks each bag fills. None if every bag fills all."""

    def mask(self) -> Tensor:
        """The indices, with -1 for each rank that a bag does not fill."""
        if self.filled is None:
            return self.indices
        return self.indices.masked_fill(_positions(self.indices) >= self.filled, -1)

    def padded(self) -> Tensor:
        """The values, where a short bag repeats its last one, and an empty bag has zeros."""
        if self.filled is None:
            return self.values
        ranks = _positions(self.values).minimum(self.filled - 1).clamp(min=0)
        return self.values.gather(2, ranks.expand_as(self.values)).masked_fill(self.filled == 0, 0)

    def mean(self) -> Tensor:
        """The mean of the ranks that each bag fills, in float32 at least. 0 for an empty bag."""
        values = self.values.to(torch.promote_types(self.values.dtype, torch.float32))
        if self.filled is None:
            return values.sum(2) / values.shape[2]  # Backward, `mean` would divide every element.
        total = values.masked_fill(_positions(values) >= self.filled, 0).sum(2)
        return total / self.filled[..., 0].clamp(min=1)


class _WeldonLayer(torch.nn.Module):
    """The base of both layers: it ranks each bag, and a subclass combines the two sides."""

    _needs_order: ClassVar[bool]
    """Whether the result depends on the order within a side."""
    _counts: tuple[_RankCount, _RankCount]
    # Layers that 0.3.0 pickled lack these two, and so fall back on the class's.
    return_mask = False
    pad_short = False

    def __init__(
        self,
        k: float,
        k_low: float | None = None,
        *,
        data_format: str = "NLC",
        return_mask: bool = False,
        pad_short: bool = False,
    ) -> None:
        super().__init__()
        self.k, self.k_low, self.data_format = k, k_low, data_format
        self.return_mask, self.pad_short = return_mask, pad_short
        self._counts = _rank_counts(k, k_low, data_format)

    def __setattr__(self, name: str, value: Any) -> None:
        """Check an option that is changed later, and let it take effect."""
        names = "k", "k_low", "data_format"
        if name in names and hasattr(self, "_counts"):
            options = {each: getattr(self, each) for each in names}
            self._counts = _rank_counts(**options | {name: value})
        super().__setattr__(name, value)

    def forward(
        self,
        input: Tensor,
        lengths: Tensor | Sequence[int] | None = None,
        valid: Tensor | None = None,
    ) -> Tensor | tuple[Tensor, Tensor]:
        if isinstance(input, fx.Proxy):
            return record_call(self, input, lengths=lengths, valid=valid)
        series = self._as_series(input)
        if lengths is not None and valid is not None:
            raise FracpoolError("lengths and valid both say what is padding; give only one")
        bag_lengths = None
        if lengths is not None:
            bag_lengths = self._checked_lengths(lengths, series)
            valid = _positions(series) < bag_lengths
        elif valid is not None:
            valid = self._checked_valid(valid, input)
            bag_lengths = valid.sum(2, keepdim=True)
        sides = self._rank(series, bag_lengths, valid)
        result = self._combine(sides, has_padding=valid is not None).to(input.dtype)
        if bag_lengths is not None and is_exporting() and not self.pad_short:
            # An exported graph cannot raise, so a bag that is too short gives NaN.
            result = result.masked_fill(bag_lengths[:, 0] < self._fewest_instances(), math.nan)
        return (result, _rows([side.mask() for side in sides])) if self.return_mask else result

    def _combine(self, sides: list[_Side], has_padding: bool) -> Tensor:
        """Make the layer's result from the maxima and the minima."""
        raise NotImplementedError

    def _fewest_instances(self) -> int:
        """How many instances a bag needs to fill both sides."""
        return max(count.fewest_instances for count in self._counts)

    def _rank(self, series: Tensor, lengths: Any, valid: Tensor | None) -> list[_Side]:
        """Find both sides of `[N, C, L]`. `lengths` is `[N, 1, 1]`, and `valid` `[N, 1, L]`."""
        bags, _, longest = series.shape
        counts, fewest = [count.of(longest) for count in self._counts], self._fewest_instances()
        if self.pad_short and (is_exporting() or longest < fewest):
            if valid is None:
                valid = series.new_ones((bags, 1, longest), dtype=torch.bool)
                lengths = valid.sum(2, keepdim=True)
            series, valid = _lengthen(series, fewest), _lengthen(valid, fewest)
        if is_exporting():
            high, low = _sort_keys(series, valid)
            high, low = high.topk(counts[0]), low.topk(counts[1])
            values, indices = (high.values, -low.values), (high.indices, low.indices)
        else:
            in_order = self.return_mask or self._needs_order
            required = 0 if self.pad_short else fewest
            ranks = _ranks(series.detach(), lengths, valid, *counts, required, in_order)
            values, indices = series.gather(2, ranks).split(counts, 2), ranks.split(counts, 2)
        filled = [
            None if lengths is None else lengths.clamp(max=count.of(lengths))
            for count in self._counts
        ]
        return [_Side(*side) for side in zip(values, indices, filled, strict=True)]

    def _as_series(self, x: Tensor) -> Tensor:
        """Check the input, and view it as `[N, C, instances]`."""
        if not isinstance(x, Tensor) or x.is_nested:
            raise FracpoolError(
                "the layer takes one plain tensor; join a list of bags with "
                "pad_sequence(bags, batch_first=True), and give their lengths"
            )
        if x.ndim != len(self.data_format):
            raise FracpoolError(
                f"the input has shape {tuple(x.shape)}, but data_format {self.data_format} has "
                f"{len(self.data_format)} axes; give the one that has a letter for each axis"
            )
        if not x.is_floating_point():
            raise FracpoolError(f"the input is {x.dtype}, but the layer takes floats; convert it")
        return _bags_channels_instances(x, self.data_format)

    def _checked_lengths(self, given: Tensor | Sequence[int], series: Tensor) -> Tensor:
        """Check `lengths`, and return it as `[N, 1, 1]`."""
        if sum(letter not in "NC" for letter in self.data_format) > 1:
            raise FracpoolError(
                f"lengths count along one axis, but data_format {self.data_format} pools several; "
                "give valid instead"
            )
        lengths = given if isinstance(given, Tensor) else torch.tensor(given)
        is_whole = not (lengths.is_floating_point() or lengths.dtype == torch.bool)
        if lengths.ndim != 1 or lengths.shape[0] != series.shape[0] or not is_whole:
            raise FracpoolError(
                f"lengths has shape {tuple(lengths.shape)} and dtype {lengths.dtype}; give one "
                f"integer for each of the {series.shape[0]} bags, or a bool mask as valid"
            )
        return lengths.to(series.device, torch.int64)[:, None, None]

    def _checked_valid(self, given: Any, x: Tensor) -> Tensor:
        """Check `valid`, and return it as `[N, 1, instances]`."""
        valid = given if isinstance(given, Tensor) else torch.tensor(given)
        layout = self.data_format
        shape = tuple(x.shape[axis] for axis, letter in enumerate(layout) if letter != "C")
        if valid.dtype != torch.bool or tuple(valid.shape) != shape:
            raise FracpoolError(
                f"valid has shape {tuple(valid.shape)} and dtype {valid.dtype}; give bools of "
                f"shape {shape}, the input's without channels, that are true for real instances"
            )
        return _bags_channels_instances(valid.to(x.device), layout.replace("C", ""))

    def extra_repr(self) -> str:
        text = f"k={self.k}, k_low={self.k_low}, data_format={self.data_format!r}"
        flags = [f"{name}=True" for name in ("return_mask", "pad_short") if getattr(self, name)]
        return ", ".join([text, *flags])


class WeldonPool(_WeldonLayer):
    """The `k` highest and `k_low` lowest values of each channel, as `[N, C * (k + k_low)]`.

    >>> WeldonPool(2)(torch.tensor([[[1.0, 10], [3, 30], [2, 20]]]))
    tensor([[ 3.,  2., 30., 20.,  1.,  2., 10., 20.]])

    The result is that of `weldon_pool`, and with `return_mask` so is the mask. For padded bags,
    call it with `lengths`, or with `valid`, which is true for the real instances. A bag that is
    shorter than `k` is an error. With `pad_short` it repeats its last value on each side instead,
    and an empty bag gives 0.
    """

    _needs_order = True

    def _combine(self, sides: list[_Side], has_padding: bool) -> Tensor:
        if has_padding and any(count.is_share for count in self._counts):
            raise FracpoolError(
                "with lengths or valid, a share gives rows of different lengths; give k as a "
                "count, or use WeldonScore"
            )
        return _rows([side.padded() for side in sides])


class WeldonScore(_WeldonLayer):
    """`(mean of the highest + alpha * mean of the lowest) / 2` for each channel, as `[N, C]`.

    >>> WeldonScore(1, alpha=0.5)(torch.tensor([[[1.0], [3], [2], [99]]]), lengths=[3])
    tensor([[1.7500]])

    The result is that of `weldon_score`, in the input's dtype. The other arguments are those of
    `WeldonPool`. A share is taken of each bag's own instances. With `pad_short`, a short bag's
    means are of the instances that it has, and an empty bag scores 0.
    """

    _needs_order = False

    def __init__(
        self,
        k: float,
        alpha: float = 1.0,
        *,
        k_low: float | None = None,
        data_format: str = "NLC",
        return_mask: bool = False,
        pad_short: bool = False,
    ) -> None:
        super().__init__(
            k, k_low, data_format=data_format, return_mask=return_mask, pad_short=pad_short
        )
        fp.weldon_score([0.0], 1, alpha=alpha, data_format="L")  # This refuses a bad alpha.
        self.alpha = float(alpha)

    def _combine(self, sides: list[_Side], has_padding: bool) -> Tensor:
        pairs = zip(sides, self._counts, strict=True)
        means = [side.mean() for side, count in pairs if count.fewest_instances > 0]
        return means[0] if len(means) == 1 else (means[0] + self.alpha * means[1]) / 2

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, alpha={self.alpha}"


def _rank_counts(k: float, k_low: float | None, data_format: str) -> tuple[_RankCount, _RankCount]:
    """Make each side's count, once the library has refused options that no input could suit."""
    one = np.zeros([1] * len(data_format))
    fp.weldon_score(one, k, k_low=k_low, pad_short=True, data_format=data_format)
    return _RankCount(k), _RankCount(k if k_low is None else k_low)


def _bags_channels_instances(x: Tensor, layout: str) -> Tensor:
    """Reorder `x` as `[N, C, instances]`, adding an N or a C that its layout lacks."""
    for letter in "CN":
        if letter not in layout:
            x, layout = x.unsqueeze(0), letter + layout
    pooled = [axis for axis, letter in enumerate(layout) if letter not in "NC"]
    return x.permute(layout.index("N"), layout.index("C"), *pooled).flatten(2)


def _positions(x: Tensor) -> Tensor:
    """The indices along the last axis of `x`."""
    return torch.arange(x.shape[-1], device=x.device)


def _lengthen(x: Tensor, count: int) -> Tensor:
    """Add `count` zeros, or falses, at the end of the last axis."""
    return torch.cat([x, x.new_zeros((*x.shape[:-1], count))], -1)


def _rows(sides: list[Tensor]) -> Tensor:
    """Join both sides in one row for each bag: all maxima, and then all minima."""
    return torch.cat([side.flatten(1) for side in sides], 1)


def _sort_keys(series: Tensor, valid: Tensor | None) -> list[Tensor]:
    """For the maxima and for the minima, numbers of which the highest are to be kept."""
    if valid is None:
        return [series, -series]
    return [keys.masked_fill(~valid, -math.inf) for keys in (series, -series)]


def ranks_by_sorting(series: Tensor, valid: Tensor | None, k: int, k_low: int) -> Tensor:
    """Do what `_ranks` does on any device. Unlike `topk`, a stable sort gives ties to the first."""
    sides = []
    for keys, count in ((series, k), (-series, k_low)):
        order = keys.argsort(dim=2, descending=True, stable=True)
        if valid is not None:  # A second sort moves the padding to the end.
            is_padding = ~valid.expand_as(order).gather(2, order)
            order = order.gather(2, is_padding.byte().argsort(dim=2, stable=True))
        sides.append(order[..., :count])
    return torch.cat(sides, 2)


def _ranks_by_engine(series: Tensor, valid: Tensor | None, k: int, k_low: int) -> Tensor:
    """Do what `_ranks` does on the CPU."""
    bags: Any = series
    if valid is not None:
        numbers = series.to(torch.promote_types(series.dtype, torch.float32)).numpy()
        bags = np.ma.MaskedArray(numbers, np.broadcast_to(~valid.numpy(), numbers.shape))
    _, mask = fp.weldon_pool(
        bags, k, k_low=k_low, return_mask=True, pad_short=True, data_format="NCL"
    )
    count, channels, _ = series.shape
    high, low = torch.from_numpy(mask).split([channels * k, channels * k_low], 1)
    ranks = torch.empty((count, channels, k + k_low), dtype=torch.int64, device="cpu")
    ranks[..., :k] = high.view(count, channels, k)
    ranks[..., k:] = low.view(count, channels, k_low)
    return ranks if valid is None else ranks.clamp_(min=0)  # `gather` takes no -1.


def _ranks_by_threshold(series: Tensor, k: int, k_low: int) -> Tensor:
    """Find the same instances as `_ranks_by_engine`, but each side's in order of position.

    For a large k, the engine finds values several times as fast as their indices. A side's
    instances are those that reach its last value.
    """
    count, channels, length = series.shape
    numbers = series.to(torch.promote_types(series.dtype, torch.float32))
    rows = numbers.contiguous().numpy().reshape(-1, length)
    values = fp.weldon_pool(rows, k, k_low=k_low, data_format="NL")
    if np.isnan(values[:, 0]).any():  # NaN ranks first, but reaches no threshold.
        return _ranks_by_engine(series, None, k, k_low)
    ranks, step = np.empty(values.shape, np.int64), max(1, _BLOCK_ELEMENTS // length)

    def find_in_block(first: int) -> None:
        block = slice(first, first + step)
        for side, reaches in ((slice(0, k), np.greater_equal), (slice(k, None), np.less_equal)):
            if (kept := values[block, side]).size:
                ranks[block, side] = _first_to_reach(rows[block], kept, reaches)

    parallel_map(find_in_block, range(0, len(rows), step))
    return torch.from_numpy(ranks).view(count, channels, k + k_low)


def _first_to_reach(rows: Array, kept: Array, reaches: np.ufunc) -> Array:
    """The indices in each row of the values that one side has `kept`. Ties go to the first."""
    threshold = kept[:, -1:]
    chosen = reaches(rows, threshold)
    if np.count_nonzero(chosen) > kept.size:
        is_tied = rows == threshold
        room = np.count_nonzero(kept == threshold, axis=1, keepdims=True)
        chosen &= ~is_tied | (is_tied.cumsum(1) <= room)
    row_starts = np.arange(0, rows.size, rows.shape[1])[:, None]
    indices: Array = np.flatnonzero(chosen).reshape(kept.shape) - row_starts
    return indices


@torch.library.custom_op("fracpool::ranks", mutates_args=())
def _ranks(
    series: Tensor,
    lengths: Tensor | None,
    valid: Tensor | None,
    k: int,
    k_low: int,
    fewest: int,
    in_order: bool,
) -> Tensor:
    """Find the instances that hold the maxima and then the minima, as `[N, C, k + k_low]`.

    As an operator it is one step to `torch.compile`, so the graph does not break, and it can still
    refuse a bag of fewer than `fewest` instances. Unless `in_order`, a side may come in any order.
    """
    real = [series.shape[2]] if valid is None else valid.sum(2).flatten().tolist()
    stated = real if lengths is None else lengths.flatten().tolist()
    for bag, (count, length) in enumerate(zip(real, stated, strict=True)):
        if length != count:
            limit = "a length is 0 or more" if length < 0 else f"the input only has {count}"
            raise FracpoolError(f"bag {bag} has length {length}, but {limit}")
        if count < fewest:
            raise FracpoolError(
                f"bag {bag} has {count} instances, but k needs at least {fewest}; lower k, or "
                "give pad_short=True"
            )
    if series.device.type != "cpu" or series.numel() == 0:
        return ranks_by_sorting(series, valid, k, k_low)
    if not in_order and valid is None and 8 * (k + k_low) > series.shape[2]:
        return _ranks_by_threshold(series, k, k_low)
    return _ranks_by_engine(series, valid, k, k_low)


@_ranks.register_fake
def _shape_of_ranks(
    series: Tensor, lengths: Tensor | None, valid: Tensor | None, k: int, k_low: int, *_: Any
) -> Tensor:
    return series.new_empty((*series.shape[:2], k + k_low), dtype=torch.int64)


@_ranks.register_vmap
def _batched_ranks(info: Any, dims: Any, *arguments: Any) -> tuple[Tensor, int]:
    """Rank the bags of all samples in one call."""
    tensors = [
        None if x is None else batch_first(x, dim, info.batch_size).flatten(0, 1)
        for x, dim in zip(arguments[:3], dims[:3], strict=True)
    ]
    return _ranks(*tensors, *arguments[3:]).unflatten(0, (info.batch_size, -1)), 0
