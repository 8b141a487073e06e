"""One image of a TIFF file: its values, what is missing among them, and its axes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import cache
from typing import Any, BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.engine.arrays.missing import held_value
from fracpool_cli.engine.tiles import Box
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.shared.blocks import Blocks
from fracpool_cli.files.codecs.shared.samples import Samples
from fracpool_cli.files.codecs.shared.sampling_note import with_samplings
from fracpool_cli.files.codecs.shared.tags import ARTIST, COPYRIGHT, PictureTags, picture_tags
from fracpool_cli.files.codecs.tiff import colour
from fracpool_cli.files.codecs.tiff.boxes import EVERYTHING, Boxes
from fracpool_cli.files.codecs.tiff.metadata import TiffMetadata, gather
from fracpool_cli.files.codecs.tiff.pages import NODATA_TAG, Directory, Page
from fracpool_cli.files.codecs.tiff.segments import check_pages, weight
from fracpool_cli.files.codecs.tiff.series import all_series, choose, keys_of
from fracpool_cli.files.codecs.tiff.stacks import Scale, Series
from fracpool_cli.files.refusals import check_pixels
from fracpool_cli.image import Axis, Colour, Credits, Header, Image, Origin
from fracpool_cli.image.pixels import Reader
from fracpool_cli.settings import memory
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
        image = _array(series, settings) if series.array_axes else _image(series, settings, stack)
        origin = image.header.origin._replace(
            key=keys[numbers[0]] if others else None,
            others=others,
            compressed=series.pages[0].ifd.compression != 1,
        )
        if unread := directory.count_beside([page for each in found for page in each.pages]):
            passed = f"{unread} smaller or mask pages passed over"
            origin = origin._replace(conversions=(passed, *origin.conversions))
        header = image.header._replace(origin=origin).warning(*directory.warnings)
        header = with_samplings(header, series.pages[0].ifd.software)
        return replace(image, header=header, close=stack.pop_all().close)


def _array(series: Series, settings: ReadSettings) -> Image:
    """An array whose pages are only pieces of it, such as one row of all channels each."""
    ifd, boxes = series.pages[0].ifd, Boxes(series.pages)
    check_pixels(math.prod(boxes.shape), settings, "elements")
    header = Header(
        series.array_axes,
        boxes.dtype,
        Origin("tiff"),
        Colour(),
        _nodata(ifd, settings),
        metadata=gather(series),
    )

    def load() -> Array:
        pages = boxes.read(EVERYTHING)
        as_stored = np.moveaxis(pages, 3, 1) if ifd.shaped[0] > 1 else pages
        return as_stored.reshape(header.shape)

    return Image.held(header, load)


def _image(series: Series, settings: ReadSettings, stack: ExitStack) -> Image:
    first = series.pages[0]
    nodata = _nodata(first.ifd, settings)
    held = held_value(nodata, first.ifd.dtype)
    boxes = Boxes(series.pages, 0 if held is None else held[0])
    samples = Samples("tiff", settings, boxes.shape, boxes.dtype, lambda: boxes.read(EVERYTHING))
    samples.warnings += series.warnings
    photometric = colour.to_values(samples, first, series.is_display, settings.labels)
    metadata = gather(series).shown(first.ifd, photometric, samples)
    is_expanded = samples.colour.expanded_from is not None
    # Among colours, a missing palette index is no one value, so it becomes a validity mask.
    missing_index = nodata if is_expanded and settings.nodata is None else None
    nodata = colour.converted_nodata(samples, nodata, boxes)
    samples.use_tags(_tags(first.ifd))
    header = _header(samples.header(first.ifd.iccprofile), series, metadata)
    masks = _masks(series.pages, settings)
    header = header._replace(nodata=nodata, masked=bool(masks) or missing_index is not None)

    in_strips = header.origin.orientation == 1 and _suits_strips(boxes, first, settings)
    if not in_strips:
        check_pixels(math.prod(boxes.shape[:3]) * weight(first.ifd), settings)
    stored = _cached(boxes, in_strips, stack)
    valid = masks and _cached(masks, in_strips, stack)

    def invalid(box: Box) -> Array:
        parts = [valid(box) == 0] if valid else []
        if missing_index is not None:
            parts.append(stored(box)[..., :1] == missing_index)
        return samples.oriented(np.logical_or.reduce(parts))

    def indices(box: Box) -> Array:
        return samples.indices(stored(box))

    return Image(
        header,
        _by_axes(lambda box: samples.convert(stored(box)), header, in_strips),
        tuple(range(len(header.axes))) if in_strips else None,
        invalid=_by_axes(invalid, header, in_strips) if header.masked else None,
        indices=_by_axes(indices, header, in_strips) if is_expanded else None,
    )


def _nodata(ifd: Any, settings: ReadSettings) -> float | None:
    """Whole numbers stay exact, as those of 64 bits must."""
    text = str(ifd.tags.valueof(NODATA_TAG, "")).strip()
    for kind in (int, float) if len(text) <= 20 else (float,):
        with suppress(ValueError):
            return kind(text)
    if text and settings.nodata is None:
        raise FracpoolError(f"its nodata value {text[:40]!r} is no number; give one with --nodata")
    return None


def _suits_strips(boxes: Boxes, first: Page, settings: ReadSettings) -> bool:
    is_large = math.prod(boxes.shape) * boxes.dtype.itemsize > memory.small_file_bytes()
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


def _tags(ifd: Any) -> PictureTags:
    in_xmp = picture_tags(None, ifd.tags.valueof("XMP"))
    texts = (ifd.tags.valueof(code) for code in (ARTIST, COPYRIGHT))
    credits = Credits(*(text if isinstance(text, str) else "" for text in texts))
    orientation = ifd.tags.valueof("Orientation") or in_xmp.orientation
    known = int(orientation) if orientation in range(1, 9) else 1
    return PictureTags(known, credits=credits).credited(in_xmp.credits)


def _header(header: Header, series: Series, metadata: TiffMetadata) -> Header:
    scales: Mapping[str, Scale] = {**metadata.scales, **series.scales}
    if header.origin.orientation >= 5:
        scales = {{"X": "Y", "Y": "X"}.get(name, name): each for name, each in scales.items()}
        metadata = metadata.turned()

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


def _masks(pages: Sequence[Page], settings: ReadSettings) -> Boxes | None:
    masks = [page.mask for page in pages]
    if not (present := [mask for mask in masks if mask]):
        return None
    check_pages(present, settings, may_be_sparse=True)
    return Boxes(masks, 1 if len(present) < len(masks) else 0)
