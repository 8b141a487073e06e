"""Read one image of a TIFF: its values, what is missing among them, and its axes.

tifffile parses the tags and unpacks single segments. `pages` walks the file, `series` groups its
pages into images, `segments` reads their boxes and `colour` turns samples into values. A GeoTIFF
is read by the package `geo`.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import cache
from typing import Any, BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.missing import held_value
from fracpool_cli.engine.tiles import Box
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.shared.chunked import ChunkedFile, counted_pixels
from fracpool_cli.files.codecs.shared.samples import Samples
from fracpool_cli.files.codecs.shared.sampling_note import with_samplings
from fracpool_cli.files.codecs.shared.tags import ARTIST, COPYRIGHT, PictureTags, picture_tags
from fracpool_cli.files.codecs.tiff.colour import COLOUR_FILTER_ARRAY, converted_nodata, to_values
from fracpool_cli.files.codecs.tiff.metadata import Scale, Series, TiffMetadata
from fracpool_cli.files.codecs.tiff.pages import GDAL_TAGS, NODATA_TAG, Directory, open_tiff
from fracpool_cli.files.codecs.tiff.segments import check_lossless_labels, stored_samples
from fracpool_cli.files.codecs.tiff.series import all_series, choose, keys_of
from fracpool_cli.files.codecs.tiff.writing import write as write
from fracpool_cli.files.refusals import check_pixels
from fracpool_cli.image import Axis, Credits, Header, Image
from fracpool_cli.image.kinds import MOSAIC
from fracpool_cli.image.pixels import Reader
from fracpool_cli.settings.files import ReadSettings


def is_georeferenced(file: BinaryIO) -> bool:
    """True if the first page has any of the tags that only GDAL understands."""
    pages = open_tiff(file).pages
    return bool(pages) and any(code in pages.first.tags for code in GDAL_TAGS)


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    directory = Directory(file)
    found = all_series(directory, file.name)
    series, numbers = choose(found, settings.key)
    keys, ifd = keys_of(found), series.pages[0].ifd
    others = tuple(key for number, key in enumerate(keys) if number not in numbers)
    metadata = series.metadata.with_page_tags(ifd, "X" in series.scales and ifd.is_imagej)
    with ExitStack() as stack:
        chunked = stack.enter_context(closing(ChunkedFile(settings)))
        make_image = _array if series.array_axes else _picture
        image = make_image(series._replace(metadata=metadata), chunked, settings)
        check_lossless_labels(series.pages[0], settings)
        origin = image.header.origin._replace(
            key=keys[numbers[0]] if others else None, others=others, compressed=ifd.compression != 1
        )
        if unread := directory.count_beside([page for each in found for page in each.pages]):
            passed = f"{unread} smaller or mask pages passed over"
            origin = origin._replace(conversions=(passed, *origin.conversions))
        header = image.header._replace(origin=origin).warning(*directory.warnings)
        if ifd.photometric == COLOUR_FILTER_ARRAY:
            header = header._replace(kind=MOSAIC)
        header = with_samplings(header, ifd.software)
        return replace(image, header=header, close=stack.pop_all().close)


def _array(series: Series, chunked: ChunkedFile, settings: ReadSettings) -> Image:
    """An array whose pages are only pieces of it, such as one row of all channels each."""
    ifd, stored = series.pages[0].ifd, stored_samples(series.pages, 0, chunked, settings)
    check_pixels(math.prod(stored.header.shape), settings, "elements")
    header = stored.header._replace(
        axes=series.array_axes, nodata=_nodata(ifd, settings), metadata=series.metadata
    )

    def load() -> Array:
        pages = stored.whole()
        return (np.moveaxis(pages, 3, 1) if ifd.shaped[0] > 1 else pages).reshape(header.shape)

    return Image.held(header, load)


def _picture(series: Series, chunked: ChunkedFile, settings: ReadSettings) -> Image:
    """An image whose pages are its planes."""
    ifd, masks = series.pages[0].ifd, [page.mask for page in series.pages]
    nodata = _nodata(ifd, settings)
    held = None if ifd.dtype is None else held_value(nodata, ifd.dtype)
    stored = stored_samples(series.pages, 0 if held is None else held[0], chunked, settings)
    valid = stored_samples(masks, not all(masks), chunked, settings) if any(masks) else None
    samples = Samples("tiff", settings, stored.header.shape, stored.header.dtype, stored.whole)
    samples.warnings += series.warnings
    photometric = to_values(samples, series.pages[0], series.is_display, settings.labels)
    is_expanded = samples.colour.expanded_from is not None
    is_display = not is_expanded and samples.colour.palette is None and ifd.samplesperpixel == 1
    colormap = ifd.colormap if is_display and np.ndim(ifd.colormap) == 2 else None
    metadata = replace(series.metadata, photometric=photometric, colormap=colormap)
    # Among colours, a missing palette index is no one value, so it becomes a validity mask.
    missing_index = nodata if is_expanded and settings.nodata is None else None
    nodata = converted_nodata(samples, nodata, stored.header)
    samples.use_tags(_tags(ifd))
    header = _with_axes(samples.header(ifd.iccprofile), series, metadata)
    header = header._replace(nodata=nodata, masked=any(masks) or missing_index is not None)
    if header.origin.orientation != 1:
        check_pixels(counted_pixels(stored.header, stored.header.shape), settings)

    def invalid(box: Box) -> Array:
        parts = [valid.read(box) == 0] if valid else []
        if missing_index is not None:
            parts.append(stored.read(box)[..., :1] == missing_index)
        return samples.oriented(np.logical_or.reduce(parts))

    def indices(box: Box) -> Array:
        return samples.indices(stored.read(box))

    in_strips = stored.order and header.origin.orientation == 1
    return Image(
        header,
        _by_axes(lambda box: samples.convert(stored.read(box)), header),
        tuple(range(len(header.axes))) if in_strips else None,
        invalid=_by_axes(invalid, header) if header.masked else None,
        indices=_by_axes(indices, header) if is_expanded else None,
    )


def _by_axes(read: Reader, header: Header) -> Reader:
    """Turn a reader of `[N, H, W, C]` into one of the header's axes, which may lack N and C.

    An image that must be turned is read whole.
    """
    whole, layout = cache(lambda: read((slice(None),) * 4)), header.layout

    def read_box(box: Box) -> Array:
        parts = dict(zip(layout, box, strict=True))
        pixels = (*(parts.get(letter, slice(None)) for letter in "NHW"), slice(None))
        values = read(pixels) if header.origin.orientation == 1 else whole()[pixels]
        channels = parts.get("C", 0) if values.shape[3] > 1 or "C" not in parts else slice(None)
        return values[slice(None) if "N" in parts else 0, :, :, channels]

    return read_box


def _nodata(ifd: Any, settings: ReadSettings) -> float | None:
    """The value in GDAL's nodata tag. Whole numbers stay exact, as those of 64 bits must."""
    text = str(ifd.tags.valueof(NODATA_TAG, "")).strip()
    for kind in (int, float) if len(text) <= 20 else (float,):
        with suppress(ValueError):
            return kind(text)
    if text and settings.nodata is None:
        raise FracpoolError(f"its nodata value {text[:40]!r} is no number; give one with --nodata")
    return None


def _tags(ifd: Any) -> PictureTags:
    in_xmp = picture_tags(None, ifd.tags.valueof("XMP"))
    texts = (ifd.tags.valueof(code) for code in (ARTIST, COPYRIGHT))
    credits = Credits(*(text if isinstance(text, str) else "" for text in texts))
    orientation = ifd.tags.valueof("Orientation") or in_xmp.orientation
    known = int(orientation) if orientation in range(1, 9) else 1
    return PictureTags(known, credits=credits).credited(in_xmp.credits)


def _with_axes(header: Header, series: Series, metadata: TiffMetadata) -> Header:
    """Give a header its series' own axes and scale, and the metadata."""
    scales: Mapping[str, Scale] = {**metadata.scales, **series.scales}
    if header.origin.orientation >= 5:
        scales = {{"X": "Y", "Y": "X"}.get(name, name): each for name, each in scales.items()}
        metadata = metadata.transposed()

    def described(axis: Axis) -> Axis:
        if axis.name == "N" and math.prod(part.size for part in series.parts) == axis.size:
            return axis._replace(parts=series.parts)
        spacing, unit = scales.get(axis.name, (None, None))
        return axis._replace(spacing=spacing, unit=unit) if spacing and axis.name in "XY" else axis

    return header._replace(
        axes=tuple(map(described, header.axes)),
        metadata=metadata,
        negative_scale=(True,) if series.negative_scale else (),
    )
