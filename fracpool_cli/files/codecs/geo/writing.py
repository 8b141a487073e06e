"""A raster as GeoTIFF.

GDAL encodes all that the file says, in a GeoTIFF of one pixel in memory. Its tags then go on the
pixels that our TIFF writer streams, since GDAL can write neither to a pipe nor to an open file.
"""

from __future__ import annotations

import io
import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import rasterio
import tifffile
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp

from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.engine.arrays.missing import held_value
from fracpool_cli.engine.tiles import Box
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.geo.detection import GDAL_TAGS
from fracpool_cli.files.codecs.geo.metadata import RasterMetadata
from fracpool_cli.files.codecs.geo.opening import gdal
from fracpool_cli.image import Colour, Header, Image

_TEXT_TAGS = (269, 270, 306, 316, 50909)
_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)


def tiff_options(header: Header) -> dict[str, Any]:
    """For tifffile's writer."""
    with tifffile.TiffFile(io.BytesIO(_template(header))) as template:
        page = template.pages.first
        copied = (tag for tag in page.tags if tag.code in (*GDAL_TAGS, *_TEXT_TAGS))
        options = {"photometric": page.photometric, "extratags": [t.astuple() for t in copied]}
        if page.colormap is not None:
            options["colormap"] = page.colormap
        if page.samplesperpixel > 1:
            options |= {"extrasamples": page.extrasamples, "planarconfig": "contig"}
    if header.colour and header.colour.icc:
        options["iccprofile"] = header.colour.icc
    return options


def with_one_nodata(image: Image) -> Image:
    """An image whose bands are missing in different places, with one nodata value for all.

    A GeoTIFF has no other way to say that. The value is one that no band holds.
    """
    header, invalid = image.header, image.invalid
    if not header.masked_by_channel or invalid is None:
        return image
    header = header._replace(masked=False, masked_by_channel=False)
    if not any(invalid(box).any() for box in image.strips()):
        return replace(image, header=header, invalid=None)
    dtype, nodata = _unused_value(image)

    def read(box: Box) -> Array:
        return np.where(invalid(box), dtype.type(nodata), image.read(box))

    header = header._replace(dtype=dtype, nodata=nodata)
    return replace(image, header=header, read=read, invalid=None, mapped=False)


def _unused_value(image: Image) -> tuple[DType, float]:
    """With its dtype, which is wider than the image's if all the usual values occur."""
    header, dtype, invalid = image.header, image.header.dtype, image.invalid
    assert invalid and isinstance(header.metadata, RasterMetadata)
    if header.nodata is not None:
        return dtype, header.nodata
    if dtype.kind == "f":
        return dtype, math.nan
    own = (band.nodata for band in header.metadata.bands)
    usable = [int(each) for each in own if each is not None and held_value(each, dtype) is not None]
    for value in dict.fromkeys([*usable, np.iinfo(dtype).max, np.iinfo(dtype).min]):
        if not any((image.read(box)[~invalid(box)] == value).any() for box in image.strips()):
            return dtype, value
    if dtype.itemsize > 2:
        return np.dtype(np.float64), math.nan
    wider = np.dtype(f"{dtype.kind}{2 * dtype.itemsize}")
    return wider, np.iinfo(wider).max


def _template(header: Header) -> bytes:
    """The standard keys cannot express every CRS, so ESRI's text is tried next."""
    assert isinstance(header.metadata, RasterMetadata)
    crs = header.metadata.crs
    for flavour in ("STANDARD", "ESRI_PE"):
        with (
            warnings.catch_warnings(action="ignore"),
            gdal(GDAL_PAM_ENABLED=False),
            rasterio.MemoryFile() as file,
        ):
            with file.open(**_profile(header), geotiff_keys_flavor=flavour) as dataset:
                _describe(dataset, header)
            with file.open() as written:
                if not crs or written.crs or written.gcps[1]:
                    return bytes(file.getbuffer())
    raise FracpoolError("a GeoTIFF cannot hold its CRS; reproject it first, as gdalwarp does")


def _profile(header: Header) -> dict[str, Any]:
    own, colour = header.metadata, header.colour or Colour()
    assert isinstance(own, RasterMetadata)
    count = 1 if header.samples_axis is None else header.shape[header.samples_axis]
    is_rgb = count >= 3 and tuple(band.colour for band in own.bands[:3]) == _RGB
    profile = {
        "driver": "GTiff",
        "width": 1,
        "height": 1,
        "count": count,
        "dtype": header.dtype.name,
        "endianness": "little",
        "photometric": "rgb" if is_rgb else "minisblack",
        "crs": own.crs,
    }
    if colour.premultiplied:
        profile["alpha"] = "premultiplied"
    if own.transform:
        profile["transform"] = rasterio.Affine(*own.transform)
    if own.points:
        profile["gcps"] = [GroundControlPoint(*point) for point in own.points]
        profile["crs"] = own.crs or rasterio.CRS()
    return profile


def _describe(dataset: Any, header: Header) -> None:
    own, palette = header.metadata, header.colour.palette if header.colour else None
    assert isinstance(own, RasterMetadata)
    bands = own.bands if len(own.bands) == dataset.count else own.bands * dataset.count
    if palette is not None and header.dtype.name in ("uint8", "uint16"):
        dataset.write_colormap(1, dict(enumerate(map(tuple, palette.tolist()))))
    elif all(band.colour not in (None, ColorInterp.palette) for band in bands):
        dataset.colorinterp = [band.colour for band in bands]
    dataset.scales = [band.scale for band in bands]
    dataset.offsets = [band.offset for band in bands]
    for number, band in enumerate(bands, 1):
        dataset.set_band_description(number, band.name)
        dataset.set_band_unit(number, band.unit)
        dataset.update_tags(number, **band.tags)
    for domain, tags in {**own.tags, "RPC": own.rpc}.items():
        if own.points:  # GDAL 3.10 would move them by a pixel. They count from a corner anyway.
            tags = {key: text for key, text in tags.items() if key != "AREA_OR_POINT"}
        if tags:
            dataset.update_tags(ns=domain or None, **tags)
