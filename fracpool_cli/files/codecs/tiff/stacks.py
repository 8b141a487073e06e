"""What the ways of describing a stack have in common: ImageJ's, OME's and tifffile's."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self

from fracpool_cli.engine.arrays.dtypes import DType
from fracpool_cli.files.codecs.tiff.pages import Page
from fracpool_cli.image import Axis, Sampling

Tag = tuple[int, int | str, int, Any, bool]
"""As tifffile writes it: code, type, count, value, and whether only the first page has it."""
Scale = tuple[float | None, str | None]
"""An axis's spacing and unit."""


class StackPlan(NamedTuple):
    """How a result is laid out in pages."""

    frames: tuple[Axis, ...]
    """The axes that the pages run through, outermost first."""
    y: Axis
    x: Axis
    samples: Axis | None
    dtype: DType

    @property
    def axes(self) -> tuple[Axis, ...]:
        return (*self.frames, self.y, self.x, *([self.samples] if self.samples else []))

    @property
    def pages(self) -> int:
        return math.prod(axis.size for axis in self.frames)

    @property
    def channels(self) -> int:
        return self.samples.size if self.samples else 1

    def frame_axis(self, name: str) -> Axis:
        return next((axis for axis in self.frames if axis.name == name), Axis(1, name))


class Description(Protocol):
    """What a stack's description says beyond its axes."""

    @property
    def contents(self) -> tuple[str, ...]: ...

    def sampled(self, samplings: Mapping[str, Sampling]) -> Self: ...

    def revalued(self) -> Self: ...

    def value_scales(self) -> Sequence[tuple[float, float]]: ...

    def sums_need_float64(self) -> bool: ...

    def summed(self) -> Self: ...

    def fits(self, plan: StackPlan) -> bool: ...

    def tags(self, plan: StackPlan) -> list[Tag]: ...


class Series(NamedTuple):
    """One image of a file."""

    pages: Sequence[Page]
    name: str = ""
    parts: tuple[Axis, ...] = ()
    """The axes that its planes run through, outermost first."""
    scales: Mapping[str, Scale] = {}
    """Of Y and X."""
    description: Description | None = None
    is_display: bool = False
    """True if a colour map or min-is-white says only how to show the values."""
    is_loose: bool = False
    """True for a single page that says nothing of itself but its shape."""
    array_axes: tuple[Axis, ...] = ()
    """All its axes, if it is an array whose pages are not Y by X planes."""
    negative_scale: bool = False
    dropped: tuple[str, ...] = ()
    """What it says that no result keeps."""
    warnings: tuple[str, ...] = ()


def text_tag(code: int, text: str) -> Tag:
    return (code, "s", 0, text.encode(errors="replace"), True)


def xml_text(text: str) -> str:
    """Without the characters that XML cannot hold, even escaped."""
    return re.sub("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)


def positive(text: object) -> float | None:
    """A spacing, if that is what `text` holds."""
    try:
        value = abs(float(str(text)))
    except ValueError:
        return None
    return value if 1e-100 < value < 1e100 else None


def resolution(ifd: Any) -> tuple[float, float] | None:
    """Pixels per unit, down and across."""
    pairs = [ifd.tags.valueof(name) for name in ("YResolution", "XResolution")]
    down, across = (
        positive(pair[0] / pair[1]) if isinstance(pair, tuple) and pair[1:2] > (0,) else None
        for pair in pairs
    )
    return (down, across) if down and across else None
