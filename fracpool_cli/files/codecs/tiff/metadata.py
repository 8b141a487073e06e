"""What a TIFF says of its images beside their pixels, as ImageJ, OME and tifffile all need it."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.files.codecs.tiff.colour import LAB, MIN_IS_WHITE
from fracpool_cli.files.codecs.tiff.pages import Page
from fracpool_cli.image import PRINTED, Axis, Metadata, Sampling

Tag = tuple[int, int | str, int, Any, bool]
"""As tifffile writes it: code, type, count, value, and whether only the first page has it."""
Scale = tuple[float | None, str | None]
"""An axis's spacing and unit."""
DESCRIPTION_TAG = 270
_UNITS = _NO_UNIT, _INCH, _CENTIMETRE = 1, 2, 3
_MOST_DOTS = 4e9
# By tifffile's names for them. Each holds a scale or axes in a form of its own.
_MAKERS = {
    "lsm": "Zeiss LSM", "sem": "Zeiss SEM", "stk": "MetaMorph", "metaseries": "MetaMorph",
    "fluoview": "FluoView", "sis": "Olympus", "scanimage": "ScanImage", "fei": "FEI",
    "micromanager": "Micro-Manager", "andor": "Andor", "nih": "NIH Image", "svs": "Aperio",
    "ndpi": "Hamamatsu", "scn": "Leica", "qpi": "Akoya", "bif": "Ventana", "philips": "Philips",
}  # fmt: skip


class Resolution(NamedTuple):
    """Pixels per unit. The unit has TIFF's number."""

    down: float
    across: float
    unit: int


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
        """The frames' axis of this name, or one of size 1."""
        return next((axis for axis in self.frames if axis.name == name), Axis(1, name))


@dataclass(frozen=True, kw_only=True)
class TiffMetadata(Metadata):
    """What any TIFF may say. Each way of describing a stack has a subclass."""

    resolution: Resolution | None = None
    microns: float | None = None
    """A slide's pixel size."""
    photometric: int | None = None
    colormap: Array | None = None
    """Only for display, as the tag holds it."""
    dropped: tuple[str, ...] = ()
    format = "tiff"
    is_placed = False

    @property
    def contents(self) -> tuple[str, ...]:
        if self.colormap is not None or self.photometric == MIN_IS_WHITE:
            return ("display colours",)
        return ("Lab colour space",) if self.photometric in LAB else ()

    @property
    def scales(self) -> dict[str, Scale]:
        """The spacing and the unit of Y and X, from a slide's pixel size or the resolution."""
        if self.microns:
            return dict.fromkeys("YX", (self.microns, "µm"))
        if self.resolution is None or self.resolution.unit == _NO_UNIT:
            return {}
        down, across, unit = self.resolution
        inches = 1 / 2.54 if unit == _CENTIMETRE else 1
        return {"Y": (inches / down, PRINTED), "X": (inches / across, PRINTED)}

    def with_page_tags(self, ifd: Any, is_calibrated: bool) -> Self:
        """Add the first page's resolution and pixel size, and the makers' tags that are dropped.

        Many programs write 1 for no resolution, so that counts only if it `is_calibrated`.
        """
        makers = sorted({title for name, title in _MAKERS.items() if getattr(ifd, f"is_{name}")})
        microns = re.search(r"\|\s*MPP\s*=([^|]+)", ifd.description) if ifd.is_svs else None
        dots, unit = resolution(ifd) or (1, 1), ifd.tags.valueof("ResolutionUnit", _INCH)
        found = Resolution(dots[0], dots[1], int(unit) if unit in _UNITS else _NO_UNIT)
        return replace(
            self,
            resolution=found if is_calibrated or dots != (1, 1) else None,
            microns=positive(microns[1]) if microns else None,
            dropped=(*self.dropped, *(f"{title} metadata" for title in makers)),
        )

    def transposed(self) -> Self:
        """The same for an image whose Y and X were swapped."""
        old = self.resolution
        return replace(self, resolution=old and Resolution(old.across, old.down, old.unit))

    def sampled(self, samplings: Mapping[str, Sampling]) -> Self:
        down, across = (samplings.get(name, Sampling()).step for name in "YX")
        old = self.resolution
        new = old and Resolution(old.down / down, old.across / across, old.unit)
        return replace(self, resolution=new)

    def revalued(self) -> Self:
        return replace(self, colormap=None)

    def description_tags(self, plan: StackPlan) -> list[Tag]:
        """The tags that describe a result's axes and scale. Empty if this kind cannot."""
        return []

    def resolution_options(self, dpi: tuple[float, float] | None) -> dict[str, Any]:
        """The resolution, as arguments of tifffile's writer."""
        found = self.resolution or (dpi and Resolution(*dpi, _INCH))
        if not found:
            return {}
        dots = [min(max(each, 1 / _MOST_DOTS), _MOST_DOTS) for each in (found.across, found.down)]
        return {"resolution": dots, "resolutionunit": found.unit}


class Series(NamedTuple):
    """One image of a file."""

    pages: Sequence[Page]
    name: str = ""
    parts: tuple[Axis, ...] = ()
    """The axes that its planes run through, outermost first."""
    scales: Mapping[str, Scale] = {}
    """The spacing and the unit of Y and X, by its description."""
    metadata: TiffMetadata = TiffMetadata()
    is_display: bool = False
    """True if a colour map or min-is-white says only how to show the values."""
    is_loose: bool = False
    """True for a single page that says nothing of itself but its shape."""
    array_axes: tuple[Axis, ...] = ()
    """All its axes, if it is an array whose pages are not Y by X planes."""
    negative_scale: bool = False
    warnings: tuple[str, ...] = ()


def text_tag(code: int, text: str) -> Tag:
    return (code, "s", 0, text.encode(errors="replace"), True)


def positive(text: object) -> float | None:
    """Parse a spacing, without its sign. None if `text` is no number, zero or absurd."""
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
