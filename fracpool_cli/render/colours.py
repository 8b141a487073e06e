"""Turn a plane's values into colours, at its own size or a smaller one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.engine.arrays.scanning import summarize
from fracpool_cli.render.planes import Choice, Patch
from fracpool_cli.render.style import CYAN, PINK, YELLOW, Colour, distinct_texts
from fracpool_cli.settings.reductions import MAX, Reduction

Ends = tuple[float, float] | None
"""The values at the two ends of a scale, if the user fixed them."""

SPECIAL: dict[str, Colour] = {"missing": (112, 72, 96), "NaN": PINK, "+inf": YELLOW, "-inf": CYAN}
_SAMPLED = 1 << 18
_CHECKER = 8
_ALIKE, _RARE = 110, 0.01
"""Colours this close resemble each other, and so small a share of pixels does not matter."""


def _ramp(stops: str) -> Array:
    colours = np.frombuffer(bytes.fromhex(stops), np.uint8).reshape(-1, 3)
    places = np.linspace(0, 255, len(colours))
    levels = [np.interp(np.arange(256), places, channel) for channel in colours.T]
    return np.column_stack(levels).round().astype(np.uint8)


RAMPS = {
    "grey": _ramp("000000 ffffff"),
    # Even steps along viridis (Smith and van der Walt, CC0), whose lightness rises steadily.
    "viridis": _ramp(
        "440154 482475 414487 355f8d 2a788e 21918c 22a884 44bf70 7ad151 bddf26 fde725"
    ),
    # Blue below zero and red above it, which differ for colour-blind readers too.
    "diverging": _ramp("0b3a82 1b62b8 4b94dc a0c8f0 f8f7f4 fbbf9a f0784a d12f27 8c0a22"),
}


@dataclass
class ColourScale:
    """A mapping from values to colours. A figure's panels share one, so that they compare."""

    low: float = 0
    high: float = 255
    stretched: bool = False
    """False for bytes that are shown as they are."""
    palette: Array | None = None
    opaque: float = 255
    """The alpha of a pixel that hides all behind it."""
    square_root: bool = False
    ramp: str = "grey"
    """One of `RAMPS`. A diverging one has zero in its middle and the same slope on both sides."""
    seen: set[str] = field(default_factory=set, init=False)
    """Which of `SPECIAL` have been painted."""

    @classmethod
    def fitted(
        cls, plane: Patch, is_picture: bool, palette: Array | None = None, ends: Ends = None
    ) -> ColourScale:
        """A scale that suits `[H, W, C]`, whose alpha is last if C is 2 or 4. `ends` fixes it."""
        if palette is not None:
            return cls(palette=palette)
        height, width, channels = plane.shape
        step = max(1, math.isqrt(height * width // _SAMPLED))
        sample = plane[:: max(step, height // _SAMPLED), :: max(step, width // _SAMPLED)]
        numbers, shown = as_numbers(sample.values), np.s_[..., : 1 if channels < 3 else 3]
        is_bytes = numbers.dtype == np.uint8
        opaque = 255 if is_bytes else max(1.0, float(np.nan_to_num(numbers[..., -1]).max()))
        if ends is not None:
            ramp = "diverging" if channels == 1 and ends[0] < 0 < ends[1] else "grey"
            return cls(float(ends[0]), float(ends[1]), True, None, opaque, ramp=ramp)
        colours = numbers[shown][~sample.is_missing()[shown]]
        # 8-bit pictures stay as they are, but for the nearly black ones that hold class numbers.
        if is_picture and is_bytes and not 0 < colours.max(initial=0) < 32:
            return cls()
        low, high, skewed = _ends_of(np.sort(colours[np.isfinite(colours)]))
        # Stars on a sky whose noise dips below zero are no signed data.
        if channels == 1 and low < 0 < high and not (skewed and -low < high / 20):
            return cls(low, high, True, ramp="diverging")
        return cls(low, high, True, None, opaque, skewed)

    @classmethod
    def of_choice(cls, choice: Choice, plane: Patch, ends: Ends = None) -> ColourScale:
        """The fitted scale for a plane of the chosen channels, with their image's palette."""
        return cls.fitted(plane, choice.is_picture, choice.planes.palette, ends)

    @classmethod
    def of_scores(cls, low: float, high: float) -> ColourScale:
        """A straight scale: diverging if zero lies between its ends, and else viridis."""
        return cls(low, high, True, ramp="diverging" if low < 0 < high else "viridis")

    @property
    def is_diverging(self) -> bool:
        return self.ramp == "diverging"

    @property
    def colours(self) -> Array:
        """RGB for each of the 256 levels."""
        return RAMPS[self.ramp]

    def times(self, gain: float) -> ColourScale:
        """The scale for values that are `gain` times as large, as sums are."""
        if gain == 1:
            return self
        low, high, opaque = self.low * gain, self.high * gain, self.opaque * gain
        scaled = replace(self, low=low, high=high, opaque=opaque, stretched=True)
        scaled.seen = self.seen
        return scaled

    def paint(self, patch: Patch) -> Array:
        """Colour `[H, W, C]` as uint8 RGBA, and note in `seen` which special values it has."""
        result = np.full((*patch.shape[:2], 4), 255, np.uint8)
        numbers = as_numbers(patch.values)
        has_alpha = patch.shape[2] in (2, 4)
        shown = np.s_[..., :-1] if has_alpha else np.s_[...]
        if self.palette is not None:
            entries = self.palette.take(numbers[..., 0], 0, mode="clip")
            result[..., : entries.shape[2]] = entries
        elif self.ramp != "grey":
            result[..., :3] = self.colours[self.levels(numbers[..., 0])]
        else:
            result[..., :3] = self.levels(numbers[shown])
        if has_alpha:
            result[..., 3] = np.nan_to_num(numbers[..., -1] / self.opaque).clip(0, 1) * 255 + 0.5
        special = _not_finite(numbers[shown])
        if patch.missing is not None:
            # One band of a colour that happens to equal the missing value does not hide the rest.
            absent = np.asarray(patch.is_missing()[shown].all(2))
            special = {name: found & ~absent for name, found in special.items()}
            special["missing"] = absent
        for name, found in special.items():
            if found.any():
                result[found] = (*SPECIAL[name], 255)
                self.seen.add(name)
        return result

    def levels(self, numbers: Array) -> Array:
        """Each number's place on the scale, as uint8."""
        if not self.stretched:
            return numbers
        first, last = self.low, self.high
        if self.is_diverging:
            numbers = numbers.astype(np.float64).clip(first, last)
            first, last = -max(-first, last), max(-first, last)
        span = last / 2 - first / 2  # In halves, which cannot overflow.
        with np.errstate(all="ignore"):
            offset = numbers / 2 - np.float64(first / 2)
            share = np.nan_to_num(offset / span if span else offset + 0.5).clip(0, 1)
        levels: Array = share ** (0.5 if self.square_root else 1) * 255 + 0.5
        return levels.astype(np.uint8)

    @property
    def caption(self) -> str:
        if not self.stretched or self.ramp != "grey":
            return ""
        low, high = distinct_texts([self.low, self.high])
        if self.low == self.high:
            return f"Mid grey is {low}."
        scale = ", on a square-root scale" if self.square_root else ""
        return f"Shown from black at {low} to white at {high}{scale}."


def score_scale(scores: Patch, ends: Ends) -> ColourScale:
    """A straight scale from the lowest score to the highest: the extremes are what matters."""
    if ends is None:
        summary = summarize(scores.values, scores.missing)
        ends = summary.low or 0, summary.high or 0
    return ColourScale.of_scores(float(ends[0]), float(ends[1]))


def _not_finite(numbers: Array) -> dict[str, Array]:
    """For NaN and for each infinity, the pixels that have it in any channel."""
    if numbers.dtype.kind != "f":
        return {}
    found = {"NaN": np.isnan(numbers), "+inf": numbers == np.inf, "-inf": numbers == -np.inf}
    return {name: np.asarray(where.any(2)) for name, where in found.items()}


def _ends_of(ordered: Array) -> tuple[float, float, bool]:
    """The ends of a scale for sorted values, and whether most of them lie at its low end."""
    count = len(ordered)
    if not count:
        return 0.0, 1.0, False
    low, high = float(ordered[0]), float(ordered[-1])
    if count > 10_000 and ordered[count // 1000] < ordered[-count // 1000]:
        low, high = float(ordered[count // 1000]), float(ordered[-count // 1000])
    # Stars on a dark sky: on a straight scale nearly everything would be black.
    skewed = count > 1000 and float(ordered[count * 3 // 4]) < 0.9 * low + 0.1 * high
    return low, high, skewed and low < high


def by_contrast(rgba: Array, colours: Sequence[Colour]) -> list[Colour]:
    """Sort `colours` so that those which stand out against these pixels come first."""
    pixels = rgba[..., :3].reshape(-1, 3).astype(np.int16)

    def share(colour: Colour) -> float:
        return max(_RARE, float((np.abs(pixels - colour).sum(1) < _ALIKE).mean()))

    return sorted(colours, key=share)


def over_checkers(rgba: Array) -> Array:
    """Opaque pixels, with a chequerboard showing through where they were transparent."""
    alpha = rgba[..., 3:]
    if alpha.min() == 255:
        return rgba
    rows, columns = (np.arange(n) // _CHECKER for n in rgba.shape[:2])
    board = (205 + 40 * (np.add.outer(rows, columns) % 2)).astype(np.uint16)[..., None]
    mixed: Array = (rgba[..., :3] * alpha.astype(np.uint16) + board * (255 - alpha)) // 255
    return mixed.astype(np.uint8)


def downsampled(
    plane: Patch, height: int, width: int, scale: ColourScale, reduction: Reduction | None = MAX
) -> Patch:
    """Shrink a plane. Pictures are sampled, but measurements are pooled to keep their peaks."""
    if (height, width) == plane.shape[:2]:
        return plane
    counts = list(zip(plane.shape, (height, width), strict=False))
    if scale.stretched and reduction is not None:
        return plane.pooled([np.arange(m + 1) * n // m for n, m in counts], reduction)
    rows, columns = ((2 * np.arange(m) + 1) * n // (2 * m) for n, m in counts)
    return plane.apply(lambda array: np.stack([array[row].take(columns, 0) for row in rows]))


def fitted_size(size: tuple[int, ...], side: int) -> tuple[int, int]:
    """A height and width of the same shape as `size`, and at most `side`.

    >>> fitted_size((3000, 4000), 100), fitted_size((1, 7), 100)
    ((75, 100), (1, 7))
    """
    longest = max(side, *size[:2])
    return max(1, size[0] * side // longest), max(1, size[1] * side // longest)


def preview(
    plane: Patch, side: int, scale: ColourScale, reduction: Reduction | None = MAX
) -> Array:
    """Paint a plane in RGB, at most `side` pixels each way."""
    small = downsampled(plane, *fitted_size(plane.shape, side), scale, reduction)
    return np.ascontiguousarray(over_checkers(scale.paint(small))[..., :3])
