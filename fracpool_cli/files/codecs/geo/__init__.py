"""Read a GeoTIFF, a GeoJP2 or a picture with sidecars through rasterio, as GDAL gives it."""

from __future__ import annotations

import base64
import math
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile

from fracpool_cli.disk.sidecars import projection_file
from fracpool_cli.engine.arrays.dtypes import Array, check_dtype
from fracpool_cli.engine.tiles import Box
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs import damaged, unsupported
from fracpool_cli.files.codecs.geo.metadata import (
    DOUBLES_TAG,
    EPOCH_KEY,
    KEYS_TAG,
    Band,
    ControlPoint,
    RasterMetadata,
)
from fracpool_cli.files.codecs.geo.opening import CRS, Window, chosen_page, gdal, open_dataset
from fracpool_cli.files.codecs.shared.chunked import ELEMENTS_PER_BYTE, ChunkedFile
from fracpool_cli.files.codecs.shared.tags import with_samplings
from fracpool_cli.files.codecs.tiff.pages import Directory, Page, open_tiff
from fracpool_cli.files.codecs.tiff.segments import check_lossless_labels
from fracpool_cli.files.formats import NAMED
from fracpool_cli.image import Colour, Credits, Header, Image, Origin, axes_from
from fracpool_cli.image.kinds import AMOUNTS, CLASSES, CLASSES_BY_BAND, Kind, cf_kind
from fracpool_cli.settings.files import ReadSettings

_UNCOPIED_TAGS = re.compile(
    r"STATISTICS_.*|INTERNAL_MASK_FLAGS.*|NODATA_VALUES|OVR_RESAMPLING_ALG|EXIF_.*|Author|Copyright"
    r"|TIFFTAG_(?:SOFTWARE|ARTIST|COPYRIGHT|.RESOLUTION|RESOLUTIONUNIT|M..SAMPLEVALUE)|ns|bidx"
)
"""The tags that describe the input's values or storage, that the header holds, or that rasterio
would take for its own arguments."""
_UNCOPIED_DOMAINS = re.compile(
    r"IMAGE_STRUCTURE|(?:DERIVED_)?SUBDATASETS|COLOR_PROFILE|EXIF|RPC|_temporary_|xml:(?:XMP|gml.*)"
)
_DOMAINS_IN_PIXELS = re.compile(r"GEOLOCATION|IMD|TRE|xml:.*|json:.*")
"""The domains that may count in the input's pixels, in ways that cannot be rescaled."""
_TABLES = {b"<CategoryNames": "category names", b"<GDALRasterAttributeTable": "attribute table"}
_TABLES_OF_CLASSES = (b"<CategoryNames", b'tableType="thematic"')
_CREDITS = (
    ("TIFFTAG_ARTIST", "EXIF_Artist", "Author"),
    ("TIFFTAG_COPYRIGHT", "EXIF_Copyright", "Copyright"),
)


def read_raster(file: BinaryIO, kind: str, settings: ReadSettings) -> Image | None:
    """Read a picture as GDAL does. None if it finds no more than statistics beside the pixels."""
    with ExitStack() as stack, gdal():
        with _naming_the_cause():
            dataset = open_dataset(file.name, kind, stack)
        beside = Path(f"{file.name}.aux.xml")
        aux = beside.read_bytes() if beside.is_file() else b""
        if not _says_more(dataset, _metadata(dataset, file.name, aux)):
            return None
        _check_file(file, kind, settings)
        dataset, others = chosen_page(dataset, settings.key, stack)
        page = _tiff_page(file, dataset) if kind == "tiff" else None
        if page is not None:
            check_lossless_labels(Page(page, page.dataoffsets, page.databytecounts), settings)
        metadata = replace(_metadata(dataset, file.name, aux), epoch=_epoch(page, aux))
        origin = Origin(kind, settings.key if others else None, others=tuple(others))
        header = _with_missing(_header(dataset, metadata, origin, page), dataset, settings)
        chunked = stack.enter_context(closing(ChunkedFile(settings)))
        return replace(_image(dataset, header, chunked, settings), close=stack.pop_all().close)


def _says_more(dataset: Any, metadata: RasterMetadata) -> bool:
    """True if GDAL knows more of a picture than its own codec would."""
    if replace(metadata, min_is_white=False).contents or any(dataset.descriptions):
        return True
    has_mask_file = any(name.lower().endswith(".msk") for name in dataset.files)
    return has_mask_file or any(value is not None for value in dataset.nodatavals)


def _check_file(file: BinaryIO, kind: str, settings: ReadSettings) -> None:
    """Refuse what GDAL passes over: broken tags, an animation's later frames, and lossy labels."""
    file.seek(0)
    if kind == "tiff":
        Directory(file)  # Listing the pages checks their tags.
    elif kind in ("png", "gif", "webp") or settings.labels:
        as_picture = NAMED[kind].codec().read(file, kind, settings)
        if "N" in as_picture.header.layout:
            raise unsupported("a georeferenced animation", "save its frames one by one")


def _tiff_page(file: BinaryIO, dataset: Any) -> Any:
    """tifffile's view of the page that `dataset` is, for the tags that rasterio does not show."""
    tiff = open_tiff(file)
    tiff.filehandle.seek(int(dataset.get_tag_item("IFD_OFFSET", "TIFF", bidx=1)))
    return tifffile.TiffPage(tiff, index=0)


def _epoch(page: Any, aux: bytes) -> float | None:
    """The coordinate epoch, from where the CRS is: the text of an `.aux.xml`, or a page's keys."""
    if found := re.search(rb'coordinateEpoch="([\d.]+)"', aux):
        return float(found[1])
    keys = page.tags.valueof(KEYS_TAG, ()) if page is not None and b"<SRS" not in aux else ()
    for key, _, _, at in zip(*(keys[start::4] for start in range(4)), strict=False):
        if key == EPOCH_KEY:
            return float(np.ravel(page.tags.valueof(DOUBLES_TAG))[at])
    return None


def _metadata(dataset: Any, path: str, aux: bytes) -> RasterMetadata:
    """Gather what GDAL says of a raster. `aux` is the text of its `.aux.xml`, if it has one."""
    points, points_crs = dataset.gcps
    transform = () if dataset.transform.is_identity else tuple(dataset.transform)[:6]
    if not all(abs(number) < 1e100 for number in transform):
        raise damaged("raster", "its transform is not all usable numbers")
    dropped = [what for element, what in _TABLES.items() if element in aux]
    if transform and points:
        dropped.append("control points")  # A GeoTIFF holds one or the other.
    columns = dataset.descriptions, dataset.scales, dataset.offsets, dataset.units
    bands = []
    for number, name, scale, offset, unit, nodata, colour in zip(
        dataset.indexes, *columns, dataset.nodatavals, dataset.colorinterp, strict=True
    ):
        tags = _tags_by_domain(dataset, number, dropped)
        if dataset.count == 1 and any(mark in aux for mark in _TABLES_OF_CLASSES):
            tags[""] = {"LAYER_TYPE": "thematic", **tags.get("", {})}
        # rasterio gives nodata as a float, which rounds large integers.
        is_rounded = nodata is not None and "int" in dataset.dtypes[0] and abs(nodata) >= 2**53
        nodata = None if is_rounded else nodata
        bands.append(Band(name or "", scale, offset, unit or "", nodata, colour, tags))
    return RasterMetadata(
        crs=dataset.crs or points_crs or _crs_beside(path),
        transform=transform,
        points=tuple(ControlPoint(p.row, p.col, p.x, p.y, p.z) for p in points if not transform),
        rpc=dataset.tags(ns="RPC"),
        bands=tuple(bands),
        tags=_tags_by_domain(dataset, 0, dropped),
        min_is_white=dataset.get_tag_item("MINISWHITE", "IMAGE_STRUCTURE") == "YES",
        dropped=tuple(dict.fromkeys(dropped)),
    )


def _tags_by_domain(dataset: Any, band: int, dropped: list[str]) -> dict[str, dict[str, str]]:
    """The tags that a result keeps of one band, or of the raster for 0. Others join `dropped`."""
    found = {}
    for domain in ["", *dataset.tag_namespaces(band)]:
        if _UNCOPIED_DOMAINS.fullmatch(domain):
            continue
        if _DOMAINS_IN_PIXELS.fullmatch(domain):
            dropped.append(f"{domain} metadata")
        elif tags := _copied(dataset.tags(band, ns=domain or None)):
            found[domain] = tags
    return found


def _copied(tags: Mapping[str, str]) -> dict[str, str]:
    """The tags that hold for a result too."""
    found = {key: text for key, text in tags.items() if not _UNCOPIED_TAGS.fullmatch(key)}
    if found.get("AREA_OR_POINT") == "Area":
        del found["AREA_OR_POINT"]  # That goes without saying.
    if found.get("TIFFTAG_IMAGEDESCRIPTION", "").startswith(("{", "ImageJ=", "<?xml")):
        del found["TIFFTAG_IMAGEDESCRIPTION"]  # It gives the input's size.
    return found


def _crs_beside(path: str) -> Any:
    """The CRS in a `.prj` file beside the raster, if there is one."""
    if (file := projection_file(path)) is None:
        return None
    try:
        return CRS.from_wkt(Path(file).read_text(errors="replace"))
    except ValueError as error:
        name = os.path.basename(file)
        raise FracpoolError(f"{name} beside it holds no CRS; mend or remove it") from error


def _header(dataset: Any, metadata: RasterMetadata, origin: Origin, page: Any) -> Header:
    tags = dataset.tags()
    dtype = np.dtype(dataset.dtypes[0].replace("complex_int16", "complex64"))
    check_dtype(dtype)
    shape = (*dataset.shape, dataset.count) if dataset.count > 1 else dataset.shape
    axes = list(axes_from(shape, "HWC"[: len(shape)]))
    for at, spacing in enumerate(metadata.spacings.values()):
        axes[at] = axes[at]._replace(spacing=spacing or None, unit=metadata.unit)
    if dataset.count > 1 and any(dataset.descriptions):
        axes[2] = axes[2]._replace(labels=tuple(band.name for band in metadata.bands))
    colour = _colour(dataset, page)
    is_negative = tuple(band.scale < 0 for band in metadata.bands)
    author, owner = (next(filter(None, map(tags.get, names)), "") for names in _CREDITS)
    header = Header(
        tuple(axes),
        dtype,
        origin._replace(
            conversions=() if colour.palette is None else ("palette indices kept",),
            compressed=page is None or page.compression != 1,
        ),
        colour,
        metadata=metadata,
        nan_is_missing=True,
        negative_scale=is_negative if any(is_negative) else (),
        credits=Credits(author, owner),
        kind=_kind(metadata.bands) if colour.palette is None else CLASSES,
    )
    return with_samplings(header, tags.get("TIFFTAG_SOFTWARE", ""))


def _kind(bands: Sequence[Band]) -> Kind:
    """What the bands say that their values are. Where they differ, none may be averaged."""
    kinds = []
    for band in bands:
        tags, is_packed = band.tags.get("", {}), (band.scale, band.offset) != (1, 0)
        is_thematic = tags.get("LAYER_TYPE", "").lower() == "thematic"
        kinds.append(CLASSES if is_thematic else cf_kind(tags, is_packed))
    if len(set(kinds)) == 1:
        return CLASSES_BY_BAND if kinds[0] == CLASSES and len(kinds) > 1 else kinds[0]
    noun = next(kind.noun for kind in kinds if kind != AMOUNTS)
    advice = "take those apart first, as gdal_translate -b does"
    return Kind(f"{noun} in some bands", CLASSES.reductions, advice=advice)


def _colour(dataset: Any, page: Any) -> Colour:
    """The ICC profile, and the palette or the alpha band."""
    kinds = [each.name for each in dataset.colorinterp]
    profile = dataset.get_tag_item("SOURCE_ICC_PROFILE", "COLOR_PROFILE")
    colour = Colour(icc=base64.b64decode(profile) if profile else None)
    if kinds[0] == "palette":
        palette = np.array(list(dataset.colormap(1).values()), np.uint8)
        # GDAL makes up black and white for a 1-bit TIFF that has no palette.
        is_black_and_white = sorted(palette[:, :3].tolist()) == [[0, 0, 0], [255, 255, 255]]
        is_made_up = is_black_and_white and page is not None and page.colormap is None
        return colour if is_made_up else colour._replace(palette=palette)
    if "alpha" in kinds[1:]:
        is_premultiplied = dataset.get_tag_item("ALPHA", "IMAGE_STRUCTURE") == "PREMULTIPLIED"
        return colour._replace(alpha=kinds.index("alpha", 1), premultiplied=is_premultiplied)
    return colour


def _with_missing(header: Header, dataset: Any, settings: ReadSettings) -> Header:
    """Mark as missing what GDAL masks: by one nodata value where that says it all, which is quick.

    Beside a mask GDAL ignores nodata, and so do we.
    """
    assert isinstance(header.metadata, RasterMetadata)
    flags = [{flag.name for flag in band} for band in dataset.mask_flag_enums]
    if all(band & {"all_valid", "alpha"} for band in flags):
        return header
    if all(band in ({"nodata"}, {"all_valid"}) for band in flags):
        nodata = header.metadata.shared_nodata(header.dtype)
        if nodata is not None or settings.nodata is not None:
            return header._replace(nodata=nodata)
    by_channel = len(flags) > 1 and not all("per_dataset" in band for band in flags)
    return header._replace(masked=True, masked_by_channel=by_channel)


def _image(dataset: Any, header: Header, chunked: ChunkedFile, settings: ReadSettings) -> Image:
    """Give a header the readers of its values and its mask."""
    lock = threading.Lock()  # A dataset serves one thread at a time.
    nodata = header.nodata if settings.nodata is None else None

    def values_in(window: Window) -> Array:
        values = np.empty((window.height, window.width, dataset.count), header.dtype)
        dataset.read(out=np.moveaxis(values, -1, 0), window=window)
        if nodata is not None and _comes_near(values, nodata):
            values[np.moveaxis(dataset.read_masks(window=window), 0, -1) == 0] = nodata
        return values

    def invalid_in(window: Window) -> Array:
        masks = dataset.read_masks(None if header.masked_by_channel else [1], window=window)
        return np.asarray(np.moveaxis(masks, 0, -1) == 0)

    def by_chunks(read_window: Callable[[Window], Array], header: Header) -> Image:
        """An image from a function that gives all bands of a window, as `[H, W, C]`."""

        def unpack(box: Box) -> Array:
            with lock, gdal(), _naming_the_cause():
                values = read_window(Window.from_slices(*box[:2]))
            return values if len(box) == 3 else values[..., 0]

        stored = ELEMENTS_PER_BYTE * os.path.getsize(dataset.files[0]) * dataset.count
        return chunked.image(header, unpack, (*dataset.block_shapes[0], *header.shape[2:]), stored)

    image = by_chunks(values_in, header)
    if not header.masked:
        return image
    of_mask = header._replace(dtype=np.dtype(bool))
    if header.masked_by_channel or dataset.count == 1:
        return replace(image, invalid=by_chunks(invalid_in, of_mask).read)
    mask = by_chunks(invalid_in, of_mask._replace(axes=header.axes[:2]))
    return replace(image, invalid=lambda box: mask.read(box[:2])[..., None])


def _comes_near(values: Array, nodata: float) -> bool:
    """True if any float is so near to nodata, yet not equal, that GDAL must say if it is missing.

    GDAL allows a few roundings. Next to the dtype's limit its test overflows, and masks far more.
    """
    if values.dtype.kind != "f" or not nodata or not math.isfinite(nodata):
        return False
    if abs(nodata) > float(np.finfo(values.dtype).max) / 4:
        near = values < nodata / 2**64 if nodata < 0 else values > nodata / 2**64
    else:
        low, high = sorted([nodata * 0.99999, nodata * 1.00001])
        near = (values >= low) & (values <= high)
    return bool(near.any() and (values[near] != nodata).any())


@contextmanager
def _naming_the_cause() -> Iterator[None]:
    """Report GDAL's own error, without its temporary path, where rasterio only points to it."""
    try:
        yield
    except OSError as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise damaged("raster", re.sub(r"\S*raster\.\w+[,:]? ?", "", str(cause))) from error
