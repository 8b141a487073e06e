"""Write a raster as GeoTIFF.

GDAL encodes all that the file says, in a GeoTIFF of one pixel in memory. Its tags then go on the
pixels that our TIFF writer streams, since GDAL can write neither to a pipe nor to an open file.
"""

from __future__ import annotations

import io
import math
import warnings
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import rasterio
import tifffile
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp

from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.engine.arrays.missing import held_value
from fracpool_cli.engine.tiles import Box
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.geo.metadata import DOUBLES_TAG, EPOCH_KEY, KEYS_TAG, RasterMetadata
from fracpool_cli.files.codecs.geo.opening import gdal
from fracpool_cli.files.codecs.tiff.metadata import Tag
from fracpool_cli.files.codecs.tiff.pages import GDAL_TAGS
from fracpool_cli.files.codecs.tiff.writing import write_with_options
from fracpool_cli.image import Header, Image
from fracpool_cli.image.pixels import Reader

_TEXT_TAGS = (269, 270, 306, 316, 50909)
_ASCII = 2
_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)


def write_raster(file: BinaryIO, image: Image) -> None:
    """Write an image that has `RasterMetadata`."""
    own = image.header.metadata
    assert isinstance(own, RasterMetadata)
    image = _with_nodata_for_masks(image, own)
    header = image.header
    with tifffile.TiffFile(io.BytesIO(_template(header, own))) as template:
        page = template.pages.first
        tags = {t.code: _as_extra_tag(t) for t in page.tags if t.code in (*GDAL_TAGS, *_TEXT_TAGS)}
        if own.epoch is not None and KEYS_TAG in tags:
            tags |= _tags_with_epoch(page, own.epoch)
        options = {"photometric": page.photometric, "extratags": list(tags.values())}
        if page.colormap is not None:
            options["colormap"] = page.colormap
        if page.samplesperpixel > 1:
            options |= {"extrasamples": page.extrasamples, "planarconfig": "contig"}
    if header.colour and header.colour.icc:
        options["iccprofile"] = header.colour.icc
    write_with_options(file, image, options)


def _as_extra_tag(tag: Any) -> Tag:
    """A tag as tifffile's writer takes it. Text goes without its null byte, as that adds one."""
    code, kind, count, value, _ = tag.astuple()
    return code, kind, count, value.rstrip(b"\0") if kind == _ASCII else value, True


def _tags_with_epoch(page: Any, epoch: float) -> dict[int, Tag]:
    """A page's GeoTIFF keys with the coordinate epoch added, which rasterio cannot set."""
    doubles = [*np.ravel(page.tags.valueof(DOUBLES_TAG, ())).tolist(), epoch]
    keys = [*page.tags.valueof(KEYS_TAG), EPOCH_KEY, DOUBLES_TAG, 1, len(doubles) - 1]
    keys[3] += 1  # Their count.
    return {
        KEYS_TAG: (KEYS_TAG, "H", len(keys), keys, True),
        DOUBLES_TAG: (DOUBLES_TAG, "d", len(doubles), doubles, True),
    }


def _with_nodata_for_masks(image: Image, own: RasterMetadata) -> Image:
    """Store masked values as nodata, where a GeoTIFF needs that or the input did it.

    It has no other way to say that bands are missing in different places. One mask for all bands
    stays a mask, with the input's nodata value under it for programs that ignore masks.
    """
    header, invalid = image.header, image.invalid
    if invalid is None:
        return image
    if header.masked_by_channel:
        header = header._replace(masked=False, masked_by_channel=False)
        if not any(invalid(box).any() for box in image.strips()):
            return replace(image, header=header, invalid=None)
        dtype, nodata = _unused_value(image, invalid, own)
    elif header.nodata is None and (shared := own.shared_nodata(header.dtype)) is not None:
        dtype, nodata = header.dtype, shared if header.dtype.kind == "f" else int(shared)
    else:
        return image

    def read(box: Box) -> Array:
        return np.where(invalid(box), dtype.type(nodata), image.read(box))

    header = header._replace(dtype=dtype, nodata=nodata)
    return replace(image, header=header, read=read, invalid=invalid if header.masked else None)


def _unused_value(image: Image, invalid: Reader, own: RasterMetadata) -> tuple[DType, float]:
    """A nodata value that no band holds, and its dtype, which is wider if need be."""
    header, dtype = image.header, image.header.dtype
    if header.nodata is not None:
        return dtype, header.nodata
    if dtype.kind == "f":
        return dtype, math.nan
    given = [band.nodata for band in own.bands if band.nodata is not None]
    usable = [int(each) for each in given if held_value(each, dtype) is not None]
    for value in dict.fromkeys([*usable, np.iinfo(dtype).max, np.iinfo(dtype).min]):
        if not any((image.read(box)[~invalid(box)] == value).any() for box in image.strips()):
            return dtype, value
    if dtype.itemsize > 2:
        return np.dtype(np.float64), math.nan
    wider = np.dtype(f"{dtype.kind}{2 * dtype.itemsize}")
    return wider, np.iinfo(wider).max


def _template(header: Header, own: RasterMetadata) -> bytes:
    """A GeoTIFF of one pixel with all the tags. ESRI's text holds a CRS that the keys cannot."""
    for flavour in ("STANDARD", "ESRI_PE"):
        with (
            warnings.catch_warnings(action="ignore"),
            gdal(GDAL_PAM_ENABLED=False),
            rasterio.MemoryFile() as file,
        ):
            with file.open(**_profile(header, own), geotiff_keys_flavor=flavour) as dataset:
                _describe(dataset, header, own)
            with file.open() as written:
                if not own.crs or written.crs or written.gcps[1]:
                    return bytes(file.getbuffer())
    raise FracpoolError("a GeoTIFF cannot hold its CRS; reproject it first, as gdalwarp does")


def _profile(header: Header, own: RasterMetadata) -> dict[str, Any]:
    """The arguments with which rasterio creates the template."""
    count = 1 if header.samples_axis is None else header.shape[header.samples_axis]
    is_rgb = count >= 3 and tuple(band.colour for band in own.bands[:3]) == _RGB
    profile = {
        "driver": "GTiff",
        "width": 1,
        "height": 1,
        "count": count,
        "dtype": header.dtype.name,
        "endianness": "little",
        "photometric": "rgb" if is_rgb else "miniswhite" if own.min_is_white else "minisblack",
        "crs": own.crs,
    }
    if header.colour and header.colour.premultiplied:
        profile["alpha"] = "premultiplied"
    if own.transform:
        profile["transform"] = rasterio.Affine(*own.transform)
    if own.points:
        profile["gcps"] = [GroundControlPoint(*point) for point in own.points]
        profile["crs"] = own.crs or rasterio.CRS()
    return profile


def _describe(dataset: Any, header: Header, own: RasterMetadata) -> None:
    """Give the template its bands' colours, scales and names, and all tags."""
    palette = header.colour.palette if header.colour else None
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
        for domain, tags in band.tags.items():
            dataset.update_tags(number, ns=domain or None, **tags)
    for domain, tags in {**own.tags, "RPC": own.rpc}.items():
        if own.points:  # GDAL 3.10 would move them by a pixel. They count from a corner anyway.
            tags = {key: text for key, text in tags.items() if key != "AREA_OR_POINT"}
        if tags:
            dataset.update_tags(ns=domain or None, **tags)
