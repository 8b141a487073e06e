"""The mistakes of a fractional pooling kernel, other than in its grid."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fracpool_cli.checking.differences import Result, compare
from fracpool_cli.checking.mistakes import Mistake, coarser, other_bases, reproduces
from fracpool_cli.checking.mixups import misread, miswritten, mixups, relaid
from fracpool_cli.checking.scanning import Kernel, corners, scan, scannable
from fracpool_cli.checking.trial import Bounds, Planes, Trial, bounds_of
from fracpool_cli.engine.arrays.dtypes import Array, DType, as_numbers, is_float
from fracpool_cli.engine.arrays.layouts import pooled_size
from fracpool_cli.engine.arrays.missing import Missing
from fracpool_cli.engine.fractional.frameworks import nan_policy_like
from fracpool_cli.engine.grids.planes import Layer, as_planes, from_planes, kept_shape
from fracpool_cli.settings.operators import PoolSettings

_NAN_RULES = {
    "none": "NaN is passed over",
    "first": "NaN wins, and the mask names the first",
    "last": "NaN wins, and the mask names the last",
    "leading": "NaN wins only as a window's first element, as with best = first; if (x > best)",
    "fleeting": "NaN wins until the next element replaces it, as with best = best > x ? best : x",
}
_TIES = {
    (True, False): "a tie goes to the last element, as with >=",
    (False, True): "a tie goes to the first element column by column",
    (True, True): "a tie goes to the last element column by column",
}


def right_kernel(trial: Trial) -> Kernel:
    if nan_policy_like(trial.like, trial.settings) == "omit":
        return Kernel("none")
    return Kernel("last" if trial.like == "torch" else "first")


def scanned(trial: Trial, layers: Sequence[Bounds], kernel: Kernel, ours: Result) -> Result | None:
    """What a kernel gives, unless it fails on the first plane that differs."""
    plain = trial.settings.reduce in ("max", "min") and trial.settings.rank_by is None
    found = compare(ours, trial.theirs, trial.tolerance)
    if found is None or not plain or not scannable(layers):
        return None
    planes = trial.by_planes()
    at = [int(as_planes(found.anywhere, trial.layout).reshape(len(planes.x), -1).any(1).argmax())]
    own = [[(s[at], e[at]) if len(s) > 1 else (s, e) for s, e in bounds] for bounds in layers]
    one = planes.some(at)
    if not reproduces(_filled(one, own, kernel, None).values, one.theirs.values, trial.tolerance):
        return None
    our_mask = None if ours.mask is None else as_planes(ours.mask, trial.layout)
    values, mask = _filled(planes, layers, kernel, our_mask)
    assert mask is not None
    kept = kept_shape(trial.x.shape, trial.layout)
    return Result(from_planes(values, kept, trial.layout), from_planes(mask, kept, trial.layout))


def _filled(
    planes: Planes, layers: Sequence[Bounds], kernel: Kernel, our_mask: Array | None
) -> Result:
    """Where nothing won, a kernel shows what it started from. Any usual start is granted."""
    values, mask = scan(planes, layers, kernel)
    assert mask is not None
    unset, (theirs, their_mask) = mask < 0, planes.theirs
    if not unset.any():
        return Result(values, mask)
    start = as_numbers(theirs[unset][:1])[0]
    extreme = (
        start in (np.iinfo(start.dtype).min, np.iinfo(start.dtype).max)
        if start.dtype.kind in "iu"
        else not abs(start) < 65504
    )
    if kernel.start is None and (extreme or start == planes.missing.value):
        values = np.where(unset, start, values)
    if their_mask is not None:
        starts = [
            np.zeros((), np.int64),
            corners(planes, layers[0]) if len(layers) == 1 else None,
            our_mask,
        ]
        for index in (each for each in starts if each is not None):
            if (their_mask == index)[unset].all():
                return Result(values, np.where(unset, index, mask))
    return Result(values, mask)


def _starts(dtype: DType) -> dict[float, str]:
    """What is taken for a number that every element beats."""
    starts: dict[float, str] = {0: "0", -1: "-1"} if dtype.kind in "if" else {0: "0"}
    for name, real in (("FLT_MIN", np.float32), ("DBL_MIN", np.float64)):
        if dtype.kind == "f" and np.can_cast(real, dtype):
            starts[float(np.finfo(real).tiny)] = f"{name}, which is just above 0"
    return starts


def kernel_mistakes(trial: Trial, layers: Sequence[Layer], ours: Result) -> Iterator[Mistake]:
    right, bounds = right_kernel(trial), [bounds_of(layer) for layer in layers]
    numbers, word = as_numbers(trial.x), trial.settings.reduce + "imum"
    tries = [
        ("zero-start", f"the running {word} began at {name}", right._replace(start=start))
        for start, name in _starts(numbers.dtype).items()
    ]
    if trial.theirs.mask is not None:
        for (last, columns), how in _TIES.items():
            tie = right._replace(last_tie=last, by_columns=columns)
            tries.append(("ties", f"{how}; it should go to the first, row by row", tie))
    has_nan = is_float(trial.x.dtype) and bool(np.isnan(numbers.max()))
    if has_nan:
        tries += [("nan", how, Kernel(rule)) for rule, how in _NAN_RULES.items()]
    for cause, how, kernel in tries:
        # Where only the start of windows without a winner differs, the rule itself is no mistake.
        how = "a window with only NaN keeps the starting value" if kernel == right else how
        if result := scanned(trial, bounds, kernel, ours):
            yield Mistake(cause, how, result)
    if has_nan:
        for policy, how in (("omit", _NAN_RULES["none"]), ("propagate", "NaN is not passed over")):
            other = replace(trial, like=None, settings=replace(trial.settings, nan_policy=policy))
            yield Mistake("nan", how, other.result(*layers))
        zeroed = replace(trial, x=np.where(np.isnan(numbers), 0, numbers))
        yield Mistake("nan", "NaN counts as 0", zeroed.result(*layers))
    if trial.missing.value is not None or trial.missing.where is not None:
        unaware = replace(trial, missing=Missing())
        yield Mistake("nan", "missing values count as numbers", unaware.result(*layers))


def rounding_mistakes(trial: Trial, layers: Sequence[Layer], ours: Result) -> Iterator[Mistake]:
    if trial.settings == PoolSettings("mean"):
        floats = trial.x.dtype.kind == "f"
        how = f"the sum was kept in {trial.x.dtype}" if floats else "the mean was truncated"
        yield Mistake("rounding", how, replace(trial, like="tensorflow").result(*layers))
        exact = replace(trial, like=None, x=as_numbers(trial.x).astype(np.float64)).result(*layers)
        if not floats:
            for how, shift in (("down", 0), ("with halves going up", 0.5)):
                rounded = Result(np.floor(exact.values + shift), None)
                yield Mistake("rounding", f"the mean was rounded {how}", rounded)
        yield Mistake("rounding", "the mean was not rounded", exact)
        yield Mistake(
            "rounding", "the mean was rounded once", replace(trial, like=None).result(*layers)
        )
    yield from coarser(trial.x, lambda x: replace(trial, x=x).result(*layers), ours)


def layout_mistakes(trial: Trial, layers: Sequence[Layer], ours: Result) -> Iterator[Mistake]:
    layout = trial.layout
    for other, cause in mixups(layout).items():
        seen = replace(trial, x=misread(trial.x, layout, other)).result(*layers)
        read = f"the input's memory was read as {other}, but it is {layout}"
        written = f"their result is laid out as {other}, not {layout}"
        yield Mistake(cause, read, seen)
        for way in (relaid, miswritten):
            rearrange = partial(way, layout=layout, other=other)
            yield Mistake(cause, written, ours, rearrange)
            yield Mistake(cause, f"{read}, and {written}", seen, rearrange)


def recodings(
    trial: Trial, layers: Sequence[Layer], mask: Array
) -> Iterator[tuple[str, str, Array]]:
    layout, size = trial.layout, pooled_size(trial.x.shape, trial.layout)
    kept = kept_shape(trial.x.shape, layout)
    depth = kept[-1] if "C" in layout else 1
    numbers = np.arange(math.prod(kept)).reshape(-1, *[1] * len(size))
    bags, channels = np.divmod(from_planes(numbers, kept, layout), depth)
    yield from other_bases(mask, bags, channels, depth, math.prod(size))
    places = np.unravel_index(np.maximum(mask, 0), size)
    if len(size) > 1:
        by_columns = np.ravel_multi_index(places[::-1], size[::-1])
        yield "swapped-axes", "their mask counts column by column, as x*H + y", by_columns
        strides = {"the output's": pooled_size(mask.shape, layout), "swapped": size[::-1]}
        for whose, lengths in strides.items():
            yield "mask-base", f"their mask counts rows of {whose} size", _flat(places, lengths)
    if len(layers) > 1:
        last = replace(
            trial, x=trial.result(*layers[:-1]).values, missing=Missing(trial.missing.value)
        )
        if (own := last.result(layers[-1]).mask) is not None:
            yield "mask-base", "their mask points into the last layer's input, not the first's", own
    elif pooled_size(mask.shape, layout) == layers[0].output_size:
        yield from _within_windows(places, bounds_of(layers[0]), kept, layout)


def _within_windows(
    places: Sequence[Array], bounds: Bounds, kept: Sequence[int], layout: str
) -> Iterator[tuple[str, str, Array]]:
    def spread(values: Array, axis: int) -> Array:
        shaped = values.reshape(len(values), *[1] * axis, -1, *[1] * (len(bounds) - axis - 1))
        return from_planes(shaped, kept if len(values) > 1 else [1] * len(kept), layout)

    offsets = [places[axis] - spread(starts, axis) for axis, (starts, _) in enumerate(bounds)]
    widths = [spread(ends - starts, axis) for axis, (starts, ends) in enumerate(bounds)]
    for lengths in (widths, [each.max() for each in widths]):
        yield (
            "mask-base",
            "their mask counts within each window, not the plane",
            _flat(offsets, lengths),
        )


def _flat(places: Sequence[Array], lengths: Sequence[Array | int]) -> Array:
    flat = places[0]
    for place, length in zip(places[1:], lengths[1:], strict=True):
        flat = flat * length + place
    return flat
