"""The outcome of a check, and the lines of its report."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fracpool_cli.checking.differences import Differences, ValuesAndMask
from fracpool_cli.checking.grid_inference.finder import Inference
from fracpool_cli.checking.grid_inference.fitting import Fit
from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.arrays.layouts import size_text
from fracpool_cli.engine.grid import Layer
from fracpool_cli.engine.grids.layers import Layers
from fracpool_cli.settings.operators import EXACT, Tolerance

_MOST_LISTED = 4


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `check` found. It is true if the results agree, and prints as a report."""

    values: Array
    """The right result."""
    mask: Array | None
    """The right mask, if theirs was given."""
    explanations: dict[str, str]
    """Each cause that reproduces their result, best first, and what exactly was done wrong."""
    _differences: Differences | None
    _lines: Sequence[str]
    _layers: Layers
    _inference: Inference | None = None

    @property
    def agree(self) -> bool:
        return self._differences is not None and self._differences.first is None

    @property
    def grid(self) -> Layer | tuple[Layer, ...] | None:
        """The grid that was given, drawn or inferred, as `pool` takes it. None for Weldon."""
        grids = self._layers.grids
        return grids[0] if len(grids) == 1 else grids or None

    @property
    def fits(self) -> tuple[Fit, ...]:
        """The ways to make an inferred grid, best first."""
        return self._inference.fits if self._inference else ()

    @property
    def unsettled(self) -> int | None:
        """How many windows of an inferred grid the data leaves open. None if none was inferred."""
        return self._inference.unsettled if self._inference else None

    @property
    def wrong_values(self) -> Array | None:
        """True where a value differs. None if the shapes do."""
        return None if self._differences is None else self._differences.in_values

    @property
    def wrong_mask(self) -> Array | None:
        """True where the masks differ. None without their mask, or if the shapes differ."""
        return None if self._differences is None else self._differences.in_mask

    @property
    def first(self) -> tuple[int, ...] | None:
        """The index of the first difference."""
        return None if self._differences is None else self._differences.first

    @property
    def causes(self) -> list[str]:
        """The names of the causes, best first."""
        return list(self.explanations)

    def __bool__(self) -> bool:
        return self.agree

    def __repr__(self) -> str:
        causes = [f"cause: {cause}: {how}" for cause, how in self.explanations.items()]
        if not self.agree and not causes:
            causes = ["cause: none fits; no mistake that fracpool knows reproduces their result"]
        return "\n".join([*self._lines, *causes])


def differences_of(comparison: Comparison) -> Differences | None:
    """Their result beside ours. A function, so that it stays out of the public names."""
    return comparison._differences


def layers_of(comparison: Comparison) -> Layers:
    """The layers that were compared on, with their warnings. Weldon pooling has none."""
    return comparison._layers


def verdict(
    ours: ValuesAndMask, theirs: ValuesAndMask, found: Differences | None, tolerance: Tolerance
) -> str:
    """The report's first line: whether the results agree, and by how much they differ."""
    if found is None:
        return f"differ: their result has shape {theirs.values.shape}, and ours {ours.values.shape}"
    total = f"{ours.values.size:,}"
    if found.first is None:
        near = f"within rtol {tolerance.rtol:g} and atol {tolerance.atol:g}"
        text = f"agree: all {total} values are {'equal' if tolerance == EXACT else near}"
        return text if found.in_mask is None else text + ", and the masks are equal"
    text = f"differ: {found.in_values.sum():,} of {total} values"
    right, wrong = (as_numbers(each)[found.in_values] for each in (ours.values, found.theirs))
    with np.errstate(all="ignore"):
        gaps = abs(right.astype(np.float64) - wrong)
    if len(gaps) and np.isfinite(gaps).all():
        text += f" (by up to {gaps.max():.3g})"
    return text if found.in_mask is None else f"{text} and {found.in_mask.sum():,} mask entries"


def where_line(places: Sequence[tuple[str, Array, int]], *notes: str) -> str:
    """The line that says where differences gather.

    Each of `places` is an axis: its name, the differences' positions on it, and its length.
    """
    phrases = []
    for name, positions, length in places:
        counts = np.bincount(positions, minlength=length)
        hit, top = np.flatnonzero(counts), counts.argmax()
        if len(hit) <= min(length / 2, _MOST_LISTED):
            noun = name if len(hit) == 1 else f"{name}s"
            phrases.append(f"all in {noun} {', '.join(map(str, hit))}")
        elif length > 1 and hit[-1] - hit[0] < length / 2:
            phrases.append(f"all in {name}s {hit[0]} to {hit[-1]}")
        elif counts[top] > len(positions) * max(0.3, 3 / length):
            phrases.append(f"{counts[top] / len(positions):.0%} in {name} {top}")
    edges = [(positions == length - 1) for _, positions, length in places[-2:] if length > 3]
    if not phrases and len(edges) == 2 and (edges[0] | edges[1]).all():
        phrases.append(f"all in the last {places[-2][0]} or {places[-1][0]}")
    return f"where: {'; '.join([*phrases, *notes]) or 'all over'}"


def numbers_text(values: Array) -> str:
    """Print values with every digit that tells them apart, but not the middle of a long array."""
    return np.array2string(
        as_numbers(values), 96, threshold=64, edgeitems=3, formatter={"all": str}, separator="  "
    )


def inference_lines(inference: Inference, agree: bool, names: Sequence[str]) -> Iterator[str]:
    """The lines about an inferred grid: what fits it, and what stays in doubt."""
    grid, fits = inference.grid, inference.fits
    lead = "inferred grid" if agree else "nearest grid"
    if grid.starts[0].ndim > 1:
        lead += ", plane by plane"
    yield f"{lead}: {fit_text(fits[0], names) if fits else 'windows of no known scheme'}"
    if not agree:
        return
    for fit in fits[1:]:
        yield f"also fits: {fit_text(fit, names)}"
    starts_late = any(starts[..., 0].any() for starts in grid.starts if starts.size > 1)
    if not inference.was_named and (fits[0].overlap or starts_late):
        yield "windows that are off by one can look like these; to rule that out, give the scheme"
    if inference.unsettled:
        total = sum(starts.size for starts in grid.starts)
        yield (
            f"the data cannot tell where {inference.unsettled:,} of {total:,} windows lie exactly: "
            "other grids give the same result; more planes of random numbers would tell"
        )


def fit_text(fit: Fit, names: Sequence[str]) -> str:
    """A fit in words: its scheme, kernel and ranges of `u`. `names` are the axes'."""
    parts = [f"scheme {fit.scheme}"]
    if fit.kernel_size:
        parts.append(f"kernel {size_text(fit.kernel_size)}")
    if fit.overlap:
        parts.append("overlapping")
    if fit.u_ranges:
        axes = [_ranges_text(each) for each in fit.ranges_by_plane[0]]
        each_axis = ", ".join(f"{text} ({name})" for text, name in zip(axes, names, strict=True))
        whose = "the first plane's u" if len(fit.ranges_by_plane) > 1 else "u"
        parts.append(f"{whose} {axes[0] if len(set(axes)) == 1 else each_axis}")
    return ", ".join(parts)


def _ranges_text(ranges: list[Any]) -> str:
    texts = []
    for low, high in ranges[:2]:
        # Rounded inwards, so that every number shown does fit.
        scale = next(10**d for d in range(4, 8) if d == 7 or (high - low) * 10**d > 20)
        low, high = np.ceil(low * scale - 1e-6) / scale, np.floor(high * scale + 1e-6) / scale
        texts.append(f"{low:.7g} to {high:.7g}")
    if len(ranges) > 2:
        texts.append(f"{len(ranges) - 2} more ranges")
    return " or ".join(texts)
