"""All that a TIFF says of its pixels which the header has no field for."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.files.codecs.shared.samples import Samples
from fracpool_cli.files.codecs.tiff.colour import LAB, MIN_IS_WHITE
from fracpool_cli.files.codecs.tiff.stacks import Description, Scale, Series, positive, resolution
from fracpool_cli.image import PRINTED, Metadata, Sampling

_NO_UNIT, _INCH, _CENTIMETRE = 1, 2, 3
_MOST_DOTS = 4e9
# By tifffile's names for them. Each holds a scale or axes in a form of its own.
_MAKERS = {
    "lsm": "Zeiss LSM", "sem": "Zeiss SEM", "stk": "MetaMorph", "metaseries": "MetaMorph",
    "fluoview": "FluoView", "sis": "Olympus", "scanimage": "ScanImage", "fei": "FEI",
    "micromanager": "Micro-Manager", "andor": "Andor", "nih": "NIH Image", "svs": "Aperio",
    "ndpi": "Hamamatsu", "scn": "Leica", "qpi": "Akoya", "bif": "Ventana", "philips": "Philips",
}  # fmt: skip


class Resolution(NamedTuple):
    """In pixels for each unit, which has TIFF's number."""

    down: float
    across: float
    unit: int


@dataclass(frozen=True)
class TiffMetadata(Metadata):
    description: Description | None = None
    resolution: Resolution | None = None
    microns: float | None = None
    """A slide's pixel size."""
    photometric: int | None = None
    colormap: Array | None = None
    """Only for display, as the tag holds it."""
    dropped: tuple[str, ...] = ()

    @property
    def format(self) -> str:
        return "tiff"

    @property
    def is_placed(self) -> bool:
        return False

    @property
    def contents(self) -> tuple[str, ...]:
        found = list(self.description.contents) if self.description else []
        if self.colormap is not None or self.photometric == MIN_IS_WHITE:
            found.append("display colours")
        if self.photometric in LAB:
            found.append("Lab colour space")
        return tuple(dict.fromkeys(found))

    @property
    def scales(self) -> dict[str, Scale]:
        if self.microns:
            return dict.fromkeys("YX", (self.microns, "µm"))
        if self.resolution is None or self.resolution.unit == _NO_UNIT:
            return {}
        down, across, unit = self.resolution
        inches = 1 / 2.54 if unit == _CENTIMETRE else 1
        return {"Y": (inches / down, PRINTED), "X": (inches / across, PRINTED)}

    def shown(self, ifd: Any, photometric: int, samples: Samples) -> Self:
        """With how to show the values that `samples` gives."""
        is_display = samples.colour.expanded_from is None and samples.colour.palette is None
        is_table = ifd.colormap is not None and ifd.colormap.ndim == 2 and ifd.samplesperpixel == 1
        colormap = ifd.colormap if is_display and is_table else None
        return replace(self, photometric=photometric, colormap=colormap)

    def turned(self) -> Self:
        old = self.resolution
        return replace(self, resolution=old and Resolution(old.across, old.down, old.unit))

    def sampled(self, samplings: Mapping[str, Sampling]) -> Self:
        down, across = (samplings.get(name, Sampling()) for name in "YX")
        old = self.resolution
        description = self.description and self.description.sampled(samplings)
        before, after = (each.contents if each else () for each in (self.description, description))
        return replace(
            self,
            description=description,
            dropped=(*self.dropped, *(each for each in before if each not in after)),
            resolution=old and Resolution(old.down / down.step, old.across / across.step, old.unit),
        )

    def revalued(self) -> Self:
        description = self.description and self.description.revalued()
        return replace(self, description=description, colormap=None)

    def value_scales(self) -> Sequence[tuple[float, float]]:
        return self.description.value_scales() if self.description else ()

    def sums_need_float64(self) -> bool:
        return self.description is not None and self.description.sums_need_float64()

    def summed(self) -> Self:
        return replace(self, description=self.description and self.description.summed())

    def resolution_options(self, dpi: tuple[float, float] | None) -> dict[str, Any]:
        """For tifffile's writer."""
        found = self.resolution or (dpi and Resolution(*dpi, _INCH))
        if not found:
            return {}
        dots = [min(max(each, 1 / _MOST_DOTS), _MOST_DOTS) for each in (found.across, found.down)]
        return {"resolution": dots, "resolutionunit": found.unit}


def gather(series: Series) -> TiffMetadata:
    ifd = series.pages[0].ifd
    makers = {title for name, title in _MAKERS.items() if getattr(ifd, f"is_{name}")}
    microns = re.search(r"\|\s*MPP\s*=([^|]+)", ifd.description) if ifd.is_svs else None
    return TiffMetadata(
        series.description,
        _resolution(ifd, "X" in series.scales and ifd.is_imagej),
        positive(microns[1]) if microns else None,
        dropped=(*series.dropped, *(f"{title} metadata" for title in sorted(makers))),
    )


def _resolution(ifd: Any, is_calibrated: bool) -> Resolution | None:
    """Many programs write 1 for no resolution."""
    dots, unit = resolution(ifd) or (1, 1), ifd.tags.valueof("ResolutionUnit", _INCH)
    if dots == (1, 1) and not is_calibrated:
        return None
    return Resolution(dots[0], dots[1], int(unit) if unit in (_INCH, _CENTIMETRE) else _NO_UNIT)
