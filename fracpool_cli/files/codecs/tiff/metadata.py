"""All that a TIFF says of its pixels which the header has no field for."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self
from xml.etree.ElementTree import ParseError

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.files.codecs.shared.samples import Samples
from fracpool_cli.files.codecs.tiff import gdal
from fracpool_cli.files.codecs.tiff.colour import MIN_IS_WHITE
from fracpool_cli.files.codecs.tiff.position import Position
from fracpool_cli.files.codecs.tiff.sidecars import sidecars_of
from fracpool_cli.files.codecs.tiff.stacks import (
    NEGATIVE_SCALE,
    Description,
    Scale,
    Series,
    positive,
    resolution,
)
from fracpool_cli.image import PRINTED, Metadata, Sampling, World

_NO_UNIT, _INCH, _CENTIMETRE = 1, 2, 3
_TEXT_TAGS = (269, 270, 306, 315, 33432)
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
    position: Position = field(default_factory=Position)
    items: tuple[gdal.Item, ...] = ()
    bands: int = 1
    texts: tuple[tuple[int, str], ...] = ()
    """A raster's tags of plain text, such as its copyright."""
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
        return bool(self.position.transform or self.position.points or self.position.rpc)

    @property
    def contents(self) -> tuple[str, ...]:
        found = [*self.position.contents, *(self.description.contents if self.description else ())]
        found += [gdal.ROLES.get(item.role, "GDAL metadata") for item in self.items]
        if self.bands > 1:  # Then they are the labels of an axis.
            found = [each for each in found if each != gdal.ROLES["description"]]
        is_shown = self.colormap is not None or self.photometric == MIN_IS_WHITE
        return tuple(dict.fromkeys([*found, *["display colours"] * is_shown]))

    @property
    def scales(self) -> dict[str, Scale]:
        if self.position.transform:
            return self.position.scales
        if self.microns:
            return dict.fromkeys("YX", (self.microns, "µm"))
        if self.resolution is None or self.resolution.unit == _NO_UNIT:
            return {}
        down, across, unit = self.resolution
        inches = 1 / 2.54 if unit == _CENTIMETRE else 1
        return {"Y": (inches / down, PRINTED), "X": (inches / across, PRINTED)}

    def shown(self, ifd: Any, photometric: int, samples: Samples) -> Self:
        """With how to show the values that `samples` gives."""
        is_display = not samples.colour.expanded and samples.colour.palette is None
        is_table = ifd.colormap is not None and ifd.colormap.ndim == 2 and ifd.samplesperpixel == 1
        colormap = ifd.colormap if is_display and is_table else None
        found = replace(self, photometric=photometric, colormap=colormap)
        return found._without_bands() if samples.colour.expanded or samples.is_rescaled else found

    def turned(self) -> Self:
        old = self.resolution
        return replace(self, resolution=old and Resolution(old.across, old.down, old.unit))

    def sampled(self, samplings: Mapping[str, Sampling]) -> Self:
        down, across, bands = (samplings.get(name, Sampling()) for name in "YXC")
        old = self.resolution
        description = self.description and self.description.sampled(samplings)
        before, after = (each.contents if each else () for each in (self.description, description))
        found = replace(
            self,
            position=self.position.sampled(down, across),
            description=description,
            dropped=(*self.dropped, *(each for each in before if each not in after)),
            resolution=old and Resolution(old.down / down.step, old.across / across.step, old.unit),
        )
        return found if bands == Sampling() else found._without_bands()

    def revalued(self) -> Self:
        items = tuple(each for each in self.items if each.role not in gdal.VALUE_ROLES)
        description = self.description and self.description.revalued()
        return replace(self, items=items, description=description, colormap=None)

    def _without_bands(self) -> Self:
        """For values that are no longer those of the file's bands."""
        roles = {item.role for item in self.items if item.band is not None}
        lost = [name for role, name in gdal.ROLES.items() if role in roles]
        kept = tuple(item for item in self.items if item.band is None)
        return replace(self, items=kept, dropped=(*self.dropped, *lost))

    def facts(self) -> dict[str, object]:
        found = self.position.facts()
        for role, name in gdal.ROLES.items():
            values: list[object] = [*gdal.by_band(self.items, role, self.bands)]
            if role in ("scale", "offset"):
                numbers = [gdal.number(str(value)) for value in values]
                usual = float(role == "scale")
                values = [usual if n is None or not abs(n) < math.inf else n for n in numbers]
            if values:
                found[name.replace(" ", "_")] = values
        return found

    def world(self) -> World | None:
        return self.position.world()

    def resolution_options(self, dpi: tuple[float, float] | None) -> dict[str, Any]:
        """For tifffile's writer."""
        found = self.resolution or (dpi and Resolution(*dpi, _INCH))
        if not found:
            return {}
        dots = [min(max(each, 1 / _MOST_DOTS), _MOST_DOTS) for each in (found.across, found.down)]
        return {"resolution": dots, "resolutionunit": found.unit}


def gather(series: Series, path: str | None) -> tuple[TiffMetadata, float | None, list[str]]:
    """From the tags and the files beside them. With the nodata value as stored, and warnings."""
    ifd = series.pages[0].ifd
    position = Position.of(ifd)
    beside = sidecars_of(path, bool(position.transform or position.points), bool(position.crs))
    warnings = list(beside.warnings)
    if position.contents and any(Position.of(page.ifd) != position for page in series.pages[1:]):
        warnings.append("its pages lie in different places, and all get the first one's")
    if beside.transform:
        position = replace(position, transform=beside.transform, points=())
    try:
        items = gdal.items_in(ifd.tags.valueof(gdal.METADATA) or "<none/>")
    except (ParseError, ValueError, TypeError, LookupError):
        items = []
        warnings.append("its GDAL metadata is broken, so any band names and scales are lost")
    items = list({(i.name, i.band, i.domain): i for i in (*items, *beside.items)}.values())
    if any((gdal.number(item.value) or 0) < 0 for item in items if item.role == "scale"):
        warnings.append(NEGATIVE_SCALE)
    told = str(beside.nodata or ifd.tags.valueof(gdal.NODATA, "")).strip()
    if (nodata := gdal.number(told)) is None and told:
        warnings.append(f"its nodata value {told[:40]!r} is no number; give one with --nodata")
    makers = {title for name, title in _MAKERS.items() if getattr(ifd, f"is_{name}")}
    microns = re.search(r"\|\s*MPP\s*=([^|]+)", ifd.description) if ifd.is_svs else None
    metadata = TiffMetadata(
        position,
        tuple(items),
        ifd.samplesperpixel,
        _texts(ifd) if position.contents else (),
        series.description,
        _resolution(ifd, "X" in series.scales and ifd.is_imagej),
        positive(microns[1]) if microns else None,
        dropped=(*series.dropped, *(f"{title} metadata" for title in sorted(makers))),
    )
    return metadata, nodata, warnings


def _texts(ifd: Any) -> tuple[tuple[int, str], ...]:
    found = {code: ifd.tags.valueof(code) for code in _TEXT_TAGS}
    if ifd.is_shaped or ifd.is_imagej or ifd.is_ome:
        del found[270]  # It gives the input's size.
    return tuple((code, text) for code, text in found.items() if text and isinstance(text, str))


def _resolution(ifd: Any, is_calibrated: bool) -> Resolution | None:
    """Many programs write 1 for no resolution."""
    dots, unit = resolution(ifd) or (1, 1), ifd.tags.valueof("ResolutionUnit", _INCH)
    if dots == (1, 1) and not is_calibrated:
        return None
    return Resolution(dots[0], dots[1], int(unit) if unit in (_INCH, _CENTIMETRE) else _NO_UNIT)
