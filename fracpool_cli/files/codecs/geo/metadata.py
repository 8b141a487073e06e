"""What GDAL says of a raster beside its values, and how pooling changes that."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.engine.arrays.missing import held_value
from fracpool_cli.errors import FracpoolError
from fracpool_cli.image import Metadata, Sampling, World
from fracpool_cli.image.placement import moved_transform

KEYS_TAG, DOUBLES_TAG, EPOCH_KEY = 34735, 34736, 5120
"""GeoTIFF's table of keys, the numbers that it points to, and the coordinate epoch's key."""
_BAND_FACTS = {"name": "band names", "scale": "scales", "offset": "offsets", "unit": "value units"}
_UNITS = {"metre": "m", "meter": "m", "foot": "ft", "US survey foot": "US ft"}


class Band(NamedTuple):
    """What GDAL says of one band."""

    name: str = ""
    scale: float = 1.0
    offset: float = 0.0
    unit: str = ""
    nodata: float | None = None
    colour: Any = None
    """rasterio's ColorInterp."""
    tags: Mapping[str, Mapping[str, str]] = {}
    """By GDAL's domains, of which the default one is ""."""


class ControlPoint(NamedTuple):
    """A place in the raster, from the first pixel's corner, and its place on the ground."""

    row: float
    column: float
    x: float
    y: float
    z: float


@dataclass(frozen=True)
class RasterMetadata(Metadata):
    """Where a raster lies, and its bands' names, scales and tags."""

    crs: Any = None
    """rasterio's CRS."""
    epoch: float | None = None
    """The year for which the coordinates hold, in a CRS that moves with time."""
    transform: tuple[float, ...] = ()
    """`x = a * column + b * row + c` and `y = d * column + e * row + f`, as `a` to `f`."""
    points: tuple[ControlPoint, ...] = ()
    rpc: Mapping[str, str] = field(default_factory=dict)
    bands: tuple[Band, ...] = ()
    """Once the bands were pooled together, one stands for all."""
    tags: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By domain, as a band's are."""
    min_is_white: bool = False
    """Only for display: the stored values are pooled."""
    dropped: tuple[str, ...] = ()
    format = "tiff"
    needs_gdal = True

    @property
    def is_placed(self) -> bool:
        return bool(self.transform or self.points or self.rpc)

    @property
    def contents(self) -> tuple[str, ...]:
        parts = {
            "CRS": self.crs,
            "transform": self.transform,
            "control points": self.points,
            "RPCs": self.rpc,
            **self._band_facts(),
            "GDAL metadata": self.tags or any(band.tags for band in self.bands),
            "display colours": self.min_is_white,
        }
        if len(self.bands) > 1:
            parts.pop("band names", None)  # They are the labels of an axis.
        return tuple(name for name, present in parts.items() if present)

    @property
    def unit(self) -> str | None:
        """The unit of the coordinates."""
        if not self.crs:
            return None
        return "deg" if self.crs.is_geographic else _UNITS.get(self.crs.linear_units)

    @property
    def spacings(self) -> dict[str, float]:
        """The size of a pixel along Y and X."""
        if not self.transform:
            return {}
        a, b, _, d, e, _ = self.transform
        return {"Y": math.hypot(b, e), "X": math.hypot(a, d)}

    def shared_nodata(self, dtype: DType) -> float | None:
        """The nodata value of all bands, if they have the same one and `dtype` holds it."""
        nodata = self.bands[0].nodata
        is_shared = len({repr(band.nodata) for band in self.bands}) == 1
        return nodata if is_shared and held_value(nodata, dtype) is not None else None

    def sampled(self, samplings: Mapping[str, Sampling]) -> Self:
        down, across, bands = (samplings.get(name, Sampling()) for name in "YXC")
        top, left = down.edge, across.edge
        points = tuple(
            each._replace(
                row=(each.row - top) / down.step, column=(each.column - left) / across.step
            )
            for each in self.points
        )
        rpc = dict(self.rpc)
        for name, (first, step) in (("LINE", down), ("SAMP", across)) if rpc else ():
            offset, scale = (float(rpc[f"{name}_{key}"].split()[0]) for key in ("OFF", "SCALE"))
            rpc |= {
                f"{name}_OFF": repr((offset - first) / step),
                f"{name}_SCALE": repr(scale / step),
            }
        transform = self.transform and moved_transform(self.transform, down, across)
        found = replace(self, transform=transform, points=points, rpc=rpc)
        return found if bands == Sampling() else found._with_bands_pooled()

    def revalued(self) -> Self:
        bands = tuple(
            band._replace(scale=1.0, offset=0.0, unit="", nodata=None) for band in self.bands
        )
        return replace(self, bands=bands)

    def value_scales(self) -> Sequence[tuple[float, float]]:
        pairs = [(band.scale, band.offset) for band in self.bands]
        return () if all(pair == (1, 0) for pair in pairs) else pairs

    def summed(self) -> Self:
        if not self.sums_need_float64():
            return self
        return replace(self, bands=tuple(b._replace(scale=1.0, offset=0.0) for b in self.bands))

    def facts(self) -> dict[str, object]:
        found = {
            "crs": self.crs and self.crs.to_string(),
            "transform": list(self.transform),
            "control_points": len(self.points),
            **{name.replace(" ", "_"): values for name, values in self._band_facts().items()},
        }
        return {name: value for name, value in found.items() if value}

    def world(self) -> World | None:
        if not self.transform:
            return None
        a, b, c, d, e, f = self.transform

        def locate(rows: Array, columns: Array) -> tuple[Array, Array]:
            rows, columns = rows + 0.5, columns + 0.5
            return a * columns + b * rows + c, d * columns + e * rows + f

        return World("YX", ("x", "y"), (self.unit or "",) * 2, locate, self.crs)

    def _band_facts(self) -> dict[str, list[Any]]:
        """Each band's name, scale, offset and unit, where any band has one."""
        return {
            noun: [getattr(band, key) for band in self.bands]
            for key, noun in _BAND_FACTS.items()
            if any(getattr(band, key) != getattr(Band(), key) for band in self.bands)
        }

    def _with_bands_pooled(self) -> Self:
        """Replace the bands by one that has their shared scale, offset and unit."""
        shared = {(band.scale, band.offset, band.unit) for band in self.bands}
        if len(shared) > 1:
            raise FracpoolError(
                "its bands differ in scale, offset or unit, so their stored values cannot be "
                "pooled together; leave C out of --axes, or apply the scales first"
            )
        scale, offset, unit = shared.pop()
        return replace(self, bands=(Band("", scale, offset, unit),))
