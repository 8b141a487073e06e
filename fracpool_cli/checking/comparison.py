"""The outcome of a check, and how it reads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fracpool_cli.checking.differences import Differences, Result
from fracpool_cli.checking.inference import Fit, Inference
from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.grids.planes import Layer
from fracpool_cli.settings.comparing import Tolerance

_MOST_LISTED = 4


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `check` found. It is true if the results agree, and prints as a report."""

    agree: bool
    values: Array
    """The right result."""
    mask: Array | None
    """The right mask, if theirs was given."""
    explanations: dict[str, str]
    """Each cause that reproduces their result, best first, and what exactly was done wrong."""
    grid: Layer | tuple[Layer, ...] | None
    """The grid that was given, drawn or inferred, as `pool` takes it. None for Weldon pooling."""
    fits: tuple[Fit, ...]
    """The ways to make an inferred grid, best first."""
    unsettled: int | None
    """How many windows of an inferred grid the data leaves open. None if nothing was inferred."""
    _differences: Differences | None
    _lines: tuple[str, ...]

    @property
    def wrong_values(self) -> Array | None:
        """True where a value differs. None if the shapes do."""
        return None if self._differences is None else self._differences.in_values

    @property
    def wrong_mask(self) -> Array | None:
        return None if self._differences is None else self._differences.in_mask

    @property
    def first(self) -> tuple[int, ...] | None:
        """The index of the first difference."""
        return None if self._differences is None else self._differences.first

    @property
    def causes(self) -> list[str]:
        return list(self.explanations)

    def __bool__(self) -> bool:
        return self.agree

    def __repr__(self) -> str:
        return "\n".join(self._lines)


def differences_of(comparison: Comparison) -> Differences | None:
    """A function, so that it stays out of `Comparison`'s public names."""
    return comparison._differences


def conclude(
    ours: Result,
    found: Differences | None,
    explanations: dict[str, str],
    lines: Sequence[str],
    layers: Sequence[Layer] = (),
    inference: Inference | None = None,
) -> Comparison:
    agree = found is not None and found.first is None
    said = [f"cause: {cause}: {how}" for cause, how in explanations.items()]
    if not agree and not said:
        said = ["cause: none fits; no mistake that fracpool knows reproduces their result"]
    return Comparison(
        agree,
        *ours,
        explanations,
        layers[0] if len(layers) == 1 else tuple(layers) or None,
        inference.fits if inference else (),
        inference.unsettled if inference else None,
        found,
        (*lines, *said),
    )


def verdict(ours: Result, theirs: Result, found: Differences | None, tolerance: Tolerance) -> str:
    if found is None:
        return f"differ: their result has shape {theirs.values.shape}, and ours {ours.values.shape}"
    total, masks = f"{ours.values.size:,}", found.in_mask is not None
    if found.first is None:
        near = f"within rtol {tolerance.rtol:g} and atol {tolerance.atol:g}"
        how = "equal" if tolerance == Tolerance() else near
        return f"agree: all {total} values are {how}" + (
            ", and the masks are equal" if masks else ""
        )
    text = f"differ: {found.in_values.sum():,} of {total} values"
    pair = [
        as_numbers(each)[found.in_values].astype(np.float64) for each in (ours.values, found.theirs)
    ]
    with np.errstate(all="ignore"):
        gaps = abs(pair[0] - pair[1])
    if len(gaps) and np.isfinite(gaps).all():
        text += f" (by up to {gaps.max():.3g})"
    return text + (
        f" and {found.in_mask.sum():,} mask entries" if found.in_mask is not None else ""
    )


def clusters(places: Sequence[tuple[str, Array, int]]) -> str:
    """`places` gives for each axis a name, the position of each difference, and its length."""
    said = []
    for name, positions, length in places:
        counts = np.bincount(positions, minlength=length)
        hit, top = np.flatnonzero(counts), counts.argmax()
        if len(hit) <= length / 2 and len(hit) <= _MOST_LISTED:
            said.append(f"all in {name}{'s' * (len(hit) > 1)} {', '.join(map(str, hit))}")
        elif hit[-1] - hit[0] < length / 2:
            said.append(f"all in {name}s {hit[0]} to {hit[-1]}")
        elif counts[top] > len(positions) * max(0.3, 3 / length):
            said.append(f"{counts[top] / len(positions):.0%} in {name} {top}")
    edges = [(positions == length - 1) for _, positions, length in places[-2:] if length > 3]
    if not said and len(edges) == 2 and (edges[0] | edges[1]).all():
        said.append(f"all in the last {places[-2][0]} or {places[-1][0]}")
    return f"where: {'; '.join(said) or 'all over'}"


def numbers_text(values: Array) -> str:
    """With every digit that tells two values apart, and without the middle of a long array."""
    return np.array2string(
        as_numbers(values), 96, threshold=64, edgeitems=3, formatter={"all": str}, separator="  "
    )


def inference_lines(inference: Inference, agree: bool, names: Sequence[str]) -> Iterator[str]:
    grid = inference.grid
    by_plane = grid.starts[0].ndim > 1
    lead = ("inferred grid" if agree else "nearest grid") + ", plane by plane" * by_plane
    for number, fit in enumerate(inference.fits):
        yield f"{'also fits' if number else lead}: {_fit_text(fit, by_plane, names)}"
    if not inference.fits:
        yield (
            f"{lead}: plain windows" + ", of no scheme" * agree + "; the first plane's:" * by_plane
        )
        for name, starts, ends in zip(names, grid.starts, grid.ends, strict=True):
            starts, ends = (each.reshape(-1, each.shape[-1])[0] for each in (starts, ends))
            if (starts[1:] == ends[:-1]).all():
                yield f"  {name} boundaries {_listed(np.append(starts, ends[-1]))}"
            else:
                yield f"  {name} starts {_listed(starts)}, ends {_listed(ends)}"
    if inference.unsettled and not agree:
        yield "the data says little of the grid, so it may have been missed; give the seed or u"
    elif inference.unsettled:
        total = sum(starts.size for starts in grid.starts)
        yield (
            f"the data cannot tell where {inference.unsettled:,} of {total:,} windows lie exactly: "
            "other grids give the same result; more planes of random numbers would tell"
        )


def _listed(values: Array) -> str:
    return " ".join(map(str, values[:24])) + " ..." * (len(values) > 24)


def _fit_text(fit: Fit, by_plane: bool, names: Sequence[str]) -> str:
    parts = [f"scheme {fit.scheme}"]
    if fit.kernel_size:
        parts.append("kernel " + "x".join(map(str, fit.kernel_size)))
    if fit.overlap:
        parts.append("overlapping")
    if fit.u_ranges:
        axes = [_ranges_text(each) for each in (fit.u_ranges[0] if by_plane else fit.u_ranges)]
        each_axis = ", ".join(f"{text} ({name})" for text, name in zip(axes, names, strict=True))
        parts.append(
            "the first plane's " * by_plane + "u " + (axes[0] if len(set(axes)) == 1 else each_axis)
        )
    return ", ".join(parts)


def _ranges_text(ranges: list[Any]) -> str:
    texts = []
    for low, high in ranges[:2]:
        # Rounded inwards, so that every number shown does fit.
        scale = next(10**d for d in range(4, 8) if d == 7 or (high - low) * 10**d > 20)
        low, high = np.ceil(low * scale - 1e-6) / scale, np.floor(high * scale + 1e-6) / scale
        texts.append(f"{low:.7g} to {high:.7g}")
    return " or ".join(texts) + (f" or {len(ranges) - 2} more ranges" if ranges[2:] else "")
