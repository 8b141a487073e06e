"""Values to colours."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, as_numbers
from fracpool_cli.render.page import key
from fracpool_cli.render.scene import Scene
from fracpool_cli.render.style import BLUE, PINK, YELLOW, number_text

_SAMPLED = 1 << 18
_SPECIAL = (("NaN", PINK, np.isnan), ("+inf", YELLOW, np.isposinf), ("-inf", BLUE, np.isneginf))
_CHECKER = 8


@dataclass
class Tones:
    """One mapping for every panel of a picture, so that equal values look equal."""

    low: float = 0
    high: float = 255
    stretched: bool = False
    palette: Array | None = None
    opaque: float = 255
    square_root: bool = False
    seen: frozenset[str] = frozenset()

    @classmethod
    def fitted(cls, plane: Array, is_image: bool, palette: Array | None = None) -> Tones:
        """`plane` is `[H, W, C]`, with alpha last if C is 2 or 4."""
        if palette is not None:
            return cls(palette=palette)
        step = max(1, math.isqrt(plane.shape[0] * plane.shape[1] // _SAMPLED))
        sample = as_numbers(plane[::step, :: max(step, plane.shape[1] // _SAMPLED)])
        colours = sample[..., : 1 if plane.shape[2] < 3 else 3]
        # 8-bit pictures stay as they are, but for the nearly black ones that hold class numbers.
        if is_image and plane.dtype == np.uint8 and not 0 < colours.max() < 32:
            return cls()
        finite = colours[np.isfinite(colours)].astype(np.float64)
        low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
        if finite.size > 10_000:
            ends = np.sort(finite)[[finite.size // 1000, -finite.size // 1000]]
            low, high = ends if ends[0] < ends[1] else (low, high)
        opaque = max(1.0, float(np.nan_to_num(sample[..., -1]).max()))
        # Stars on a dark sky: on a straight scale nearly everything would be black.
        skewed = (
            finite.size > 1000 and np.sort(finite)[finite.size * 3 // 4] < 0.9 * low + 0.1 * high
        )
        return cls(float(low), float(high), True, None, opaque, bool(skewed and low < high))

    def paint(self, values: Array) -> Array:
        """`[H, W, C]` to uint8 RGBA."""
        if self.palette is not None:
            colours = self.palette.take(values[..., 0], 0, mode="clip")
            return np.dstack([colours, np.full(values.shape[:2], 255, np.uint8)])[..., :4]
        result = np.full((*values.shape[:2], 4), 255, np.uint8)
        has_alpha = values.shape[2] in (2, 4)
        numbers = as_numbers(values)
        colours = numbers[..., :-1] if has_alpha else numbers
        if self.stretched:
            span = self.high / 2 - self.low / 2
            with np.errstate(all="ignore"):
                share = (
                    (colours / 2 - np.float64(self.low / 2)) / span
                    if span
                    else colours - self.low + 0.5
                )
            result[..., :3] = (
                np.nan_to_num(share).clip(0, 1) ** (0.5 if self.square_root else 1) * 255 + 0.5
            )
        else:
            result[..., :3] = colours
        if has_alpha:
            result[..., 3] = np.nan_to_num(numbers[..., -1] / self.opaque).clip(0, 1) * 255 + 0.5
        for name, colour, test in _SPECIAL if colours.dtype.kind == "f" else ():
            if (found := test(colours).any(2)).any():
                result[found] = (*colour, 255)
                self.seen |= {name}
        return result

    @property
    def caption(self) -> str:
        if not self.stretched:
            return ""
        low, high = (
            number_text(end, 5 if end.is_integer() else 3) for end in (self.low, self.high)
        )
        if self.low == self.high:
            return f"Mid grey is {low}."
        scale = ", on a square-root scale" if self.square_root else ""
        return f"Shown from black at {low} to white at {high}{scale}."

    def legend(self) -> list[Scene]:
        """The special values that were painted."""
        return [key("fill", colour, name) for name, colour, _ in _SPECIAL if name in self.seen]


def over_checkers(rgba: Array) -> Array:
    """Opaque pixels, with a chequerboard showing through where they were transparent."""
    alpha = rgba[..., 3:]
    if alpha.min() == 255:
        return rgba
    rows, columns = (np.arange(n) // _CHECKER for n in rgba.shape[:2])
    board = (205 + 40 * (np.add.outer(rows, columns) % 2)).astype(np.uint16)[..., None]
    mixed: Array = (rgba[..., :3] * alpha.astype(np.uint16) + board * (255 - alpha)) // 255
    return mixed.astype(np.uint8)
