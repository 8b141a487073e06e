"""One image of a TIFF file: its values, what is missing among them, and its axes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache
from typing import Any, BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.missing import held_value
from fracpool_cli.engine.tiles import Box
from fracpool_cli.files.codecs import npy
from fracpool_cli.files.codecs.shared.blocks import Blocks
from fracpool_cli.files.codecs.shared.containers import listed
from fracpool_cli.files.codecs.shared.orientation import xmp_orientation
from fracpool_cli.files.codecs.shared.samples import Samples
from fracpool_cli.files.codecs.tiff import colour, gdal, sidecars
from fracpool_cli.files.codecs.tiff.boxes import EVERYTHING, Boxes
from fracpool_cli.files.codecs.tiff.metadata import TiffMetadata, gather
from fracpool_cli.files.codecs.tiff.pages import Directory, Page
from fracpool_cli.files.codecs.tiff.segments import check_pages, weight
from fracpool_cli.files.codecs.tiff.series import all_series, choose, keys_of
from fracpool_cli.files.codecs.tiff.stacks import Scale, Series
from fracpool_cli.files.refusals import check_pixels
from fracpool_cli.image import Axis, Header, Image
from fracpool_cli.image.pixels import Reader
from fracpool_cli.settings.files import ReadSettings


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    path = name if isinstance(name := getattr(file, "name", None), str) else None
    directory = Directory(file)
    found = all_series(directory, path)
    series, numbers = choose(found, settings.key)
    check_pages(series.pages, settings)
    keys = keys_of(found)
    others = tuple(key for number, key in enumerate(keys) if number not in numbers)
    with ExitStack() as stack:
        image = _image(series, path, settings, stack)
        origin = image.header.origin._replace(
            key=keys[numbers[0]] if others else None,
            others=others,
            compressed=series.pages[0].ifd.compression != 1,
        )
        if unread := directory.count_beside([page for each in found for page in each.pages]):
            passed = f"{unread} smaller or mask pages passed over"
            origin = origin._replace(conversions=(passed, *origin.conversions))
        header = image.header._replace(origin=origin).warning(*directory.warnings)
        if others and settings.key is None:
            header = header.warning(
                f"it holds {len(others) + 1} images, and only the first of the largest, "
                f"{origin.key}, is read; --key picks another: {listed(others)}"
            )
        return replace(image, header=header, close=stack.pop_all().close)


def _image(series: Series, path: str | None, settings: ReadSettings, stack: ExitStack) -> Image:
    first = series.pages[0]
    metadata, nodata, warnings = gather(series, path)
    held = held_value(nodata, first.ifd.dtype)
    boxes = Boxes(series.pages, 0 if held is None else held[0])
    samples = Samples("tiff", settings, boxes.shape, boxes.dtype, lambda: boxes.read(EVERYTHING))
    samples.warnings += [*series.warnings, *warnings]
    # To GDAL too, min-is-white changes no value of a raster.
    is_raster = metadata.is_placed and first.ifd.photometric == colour.MIN_IS_WHITE
    is_display = series.is_display or (is_raster and first.ifd.bitspersample != 1)
    photometric = colour.to_values(samples, first, is_display, settings.labels)
    metadata = metadata.shown(first.ifd, photometric, samples)
    absent = _absent_pixel(metadata, nodata, samples) if settings.nodata is None else ()
    nodata = colour.converted_nodata(samples, nodata, boxes)
    orientation = _orientation(first.ifd, metadata, samples, settings)
    samples.orient(orientation)
    header = _header(samples.header(first.ifd.iccprofile), series, metadata, orientation >= 5)
    masks = _masks(series.pages, path, settings, stack)
    header = header._replace(nodata=nodata, masked=bool(masks or absent))

    in_strips = orientation == 1 and _suits_strips(boxes, first, settings)
    if not in_strips:
        check_pixels(math.prod(boxes.shape[:3]) * weight(first.ifd), settings)
    stored, valid = (each and _cached(each, in_strips, stack) for each in (boxes, masks))

    def values(box: Box) -> Array:
        assert stored
        return samples.convert(stored(box))

    def invalid(box: Box) -> Array:
        assert stored
        parts = [valid(box) == 0] if valid else []
        if absent:
            parts.append((stored(box)[..., : len(absent)] == absent).all(3, keepdims=True))
        return samples.oriented(np.logical_or.reduce(parts))

    return Image(
        header,
        _by_axes(values, header, in_strips),
        tuple(range(len(header.axes))) if in_strips else None,
        invalid=_by_axes(invalid, header, in_strips) if header.masked else None,
    )


def _absent_pixel(
    metadata: TiffMetadata, nodata: float | None, samples: Samples
) -> tuple[float, ...]:
    """The first stored samples of a pixel that is missing in all its channels."""
    if samples.colour.expanded and nodata is not None:
        return (nodata,)
    return gdal.nodata_pixel(metadata.items, metadata.bands)


def _suits_strips(boxes: Boxes, first: Page, settings: ReadSettings) -> bool:
    is_large = math.prod(boxes.shape) * boxes.dtype.itemsize > npy.MAP_ABOVE
    is_over_limit = math.prod(boxes.shape[:3]) * weight(first.ifd) > settings.max_pixels
    return is_large or (is_over_limit and len(first.offsets) > 1)


def _cached(boxes: Boxes, in_strips: bool, stack: ExitStack) -> Reader:
    if not in_strips:
        return boxes.read
    return stack.enter_context(
        closing(Blocks(boxes.read, boxes.shape, boxes.dtype, boxes.chunk))
    ).read


def _by_axes(read: Reader, header: Header, in_strips: bool) -> Reader:
    """From a reader of `[N, H, W, C]` to one of the header's axes, which may lack N and C."""
    whole, layout = cache(lambda: read(EVERYTHING)), header.layout

    def read_box(box: Box) -> Array:
        parts = dict(zip(layout, box, strict=True))
        pixels = tuple(parts.get(letter, slice(None)) for letter in "NHW")
        values = read((*pixels, slice(None))) if in_strips else whole()[pixels]
        channels = parts.get("C", 0) if values.shape[3] > 1 or "C" not in parts else slice(None)
        return values[slice(None) if "N" in parts else 0, :, :, channels]

    return read_box


def _orientation(ifd: Any, metadata: TiffMetadata, samples: Samples, settings: ReadSettings) -> int:
    told = ifd.tags.valueof("Orientation") or xmp_orientation(ifd.tags.valueof("XMP"))
    if settings.no_orient or told not in range(2, 9):
        return 1
    if metadata.is_placed:
        samples.conversions.append(f"orientation {told:d} passed over, as in any GeoTIFF reader")
        return 1
    return int(told)


def _header(header: Header, series: Series, metadata: TiffMetadata, turned: bool) -> Header:
    scales: Mapping[str, Scale] = {**metadata.scales, **series.scales}
    if turned:
        scales = {{"X": "Y", "Y": "X"}.get(name, name): each for name, each in scales.items()}
        metadata = metadata.turned()

    def described(axis: Axis) -> Axis:
        if axis.name == "N" and math.prod(part.size for part in series.parts) == axis.size:
            return axis._replace(parts=series.parts)
        if axis.name == "C":
            return axis._replace(
                labels=tuple(gdal.by_band(metadata.items, "description", axis.size))
            )
        spacing, unit = scales.get(axis.name, (None, None))
        return axis._replace(spacing=spacing, unit=unit) if spacing and axis.name in "XY" else axis

    return header._replace(axes=tuple(map(described, header.axes)), metadata=metadata)


def _masks(
    pages: Sequence[Page], path: str | None, settings: ReadSettings, stack: ExitStack
) -> Boxes | None:
    """The validity masks in the file, or else the one in the file that GDAL puts beside it."""
    masks = [page.mask for page in pages]
    if not any(masks) and len(pages) == 1:
        masks = [sidecars.mask_beside(path, pages[0], stack)]
    if not (present := [mask for mask in masks if mask]):
        return None
    check_pages(present, settings, may_be_sparse=True)
    return Boxes(masks, 1 if len(present) < len(masks) else 0)
