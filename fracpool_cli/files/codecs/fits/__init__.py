"""FITS images: plain, with gzip, or in compressed tiles. astropy reads and writes the headers."""

from __future__ import annotations

import io
import math
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, native
from fracpool_cli.engine.arrays.missing import Missing, is_missing
from fracpool_cli.errors import FracpoolError, missing_extra
from fracpool_cli.files.codecs.fits import wcs
from fracpool_cli.files.codecs.fits.header import (
    NAMES,
    Fits,
    descriptive,
    losses,
    quietly,
    scaling_of,
    unscaled,
)
from fracpool_cli.files.codecs.shared.containers import listed
from fracpool_cli.files.codecs.shared.flat import Flat, flat_image, packing, runs, unpacked
from fracpool_cli.files.codecs.shared.scaling import Scaling
from fracpool_cli.files.refusals import check_pixels
from fracpool_cli.image import PRINTED, Axis, Header, Image, Origin
from fracpool_cli.settings.files import ReadSettings

try:
    from astropy.io import fits
except ImportError:
    raise missing_extra("FITS", "fits") from None

_BLOCK = 2880


class _Lent(io.BufferedReader):
    """astropy takes only a file that is open for reading alone, and closes it when it likes."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(io.FileIO(file.fileno(), closefd=False))


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    lent = _Lent(file)
    lent.seek(0)
    hdus = fits.open(lent, do_not_scale_image_data=True, memmap=False)
    keys = _keys(hdus)
    number = _chosen(hdus, keys, settings.key)
    hdu, others = hdus[number], tuple(key for at, key in keys.items() if at != number)
    tiled = isinstance(hdu, fits.CompImageHDU)
    scaling, nodata = _missing(scaling_of(hdu.header), hdu.header, settings)
    metadata = _metadata(hdus, number, scaling)
    origin = Origin(kind, keys[number], scaling.conversions, others=others)
    origin = origin._replace(compressed=tiled or kind != "fits")
    axes = _axes(hdu.shape, metadata.cards)
    header = Header(axes, scaling.dtype, origin, nodata=nodata, metadata=metadata)
    if others and settings.key is None:
        header = header.warning(
            f"only its first image, {keys[number]}, is read; --key picks another: {listed(others)}"
        )
    if tiled:
        check_pixels(math.prod(hdu.shape), settings, "elements")
        return Image.held(header, lambda: scaling.to_values(_untiled(hdus, number)))
    offset, order = hdu.fileinfo()["datLoc"], tuple(range(len(axes)))
    convert = None if scaling.is_plain else scaling.to_values
    flat = Flat(offset, scaling.stored.newbyteorder(">"), order, convert)
    return flat_image(unpacked(_Lent(file), kind != "fits"), header, flat, settings)


def _keys(hdus: Any) -> dict[int, str]:
    """For each image's number, its name, or that number where the name does not tell it."""
    names = [str(hdu.name).upper() for hdu in hdus]
    return {
        at: name if name and not name.isdigit() and names.count(name) == 1 else str(at)
        for at, (name, hdu) in enumerate(zip(names, hdus, strict=True))
        if isinstance(hdu, fits.PrimaryHDU | fits.ImageHDU | fits.CompImageHDU)
        and not isinstance(hdu, fits.GroupsHDU)
        and hdu.shape
        and 0 not in hdu.shape
    }


def _chosen(hdus: Any, keys: dict[int, str], given: str | None) -> int:
    if not keys:
        if len(hdus) == 1 and not isinstance(hdus[0], fits.GroupsHDU):
            raise FracpoolError(
                "it is a FITS header with no image after it; if it should have one, it is damaged "
                "or cut off"
            )
        raise FracpoolError(
            "it is a FITS file of tables, with no image in it; save a column with numpy.save"
        )
    if given is None:
        return min(keys)
    for at in keys:
        name = str(hdus[at].name).upper()
        if given.upper().replace(", ", ",") in (str(at), name, f"{name},{hdus[at].ver}"):
            return at
    images = tuple(f"{at} {hdus[at].name}".strip() for at in keys)
    raise FracpoolError(f"--key {given} is no image in it; its images are {listed(images)}")


def _missing(scaling: Scaling, cards: Any, settings: ReadSettings) -> tuple[Scaling, float | None]:
    """The missing value. Among scaled numbers BLANK becomes NaN, unless the user has a say."""
    if scaling.stored.kind == "f":
        return scaling, math.nan
    blank, limits = wcs.number(cards, "BLANK", math.nan), np.iinfo(scaling.stored)
    if not limits.min <= blank <= limits.max:
        return scaling, None
    if scaling.dtype.kind != "f":
        return scaling, int(blank) + scaling.intercept
    if settings.nodata in (None, "nan"):
        return scaling._replace(blank=int(blank)), math.nan
    return scaling, None


def _metadata(hdus: Any, number: int, scaling: Scaling) -> Fits:
    hdu = hdus[number]
    cards, primary = descriptive(hdu.header), descriptive(hdus[0].header) if number else None
    if primary and cards.get("INHERIT") is True:
        cards.extend([card for card in primary.copy().cards if card.keyword not in cards])
    tables = tuple(
        str(each.name or at)
        for at, each in enumerate(hdus)
        if isinstance(each, fits.BinTableHDU | fits.TableHDU)
    )
    tiled = isinstance(hdu, fits.CompImageHDU)
    return Fits(cards, primary, len(hdu.shape), scaling, tiled, losses(cards, tables))


def _axes(shape: tuple[int, ...], cards: Any) -> tuple[Axis, ...]:
    if len(shape) > len(NAMES):
        raise FracpoolError(f"it has {len(shape)} axes, and {len(NAMES)} can be read; reshape it")
    return tuple(
        Axis(size, NAMES[n - 1], "pooled" if n < 3 else "batch", *wcs.spacing(cards, n))
        for n, size in zip(range(len(shape), 0, -1), shape, strict=True)
    )


def _untiled(hdus: Any, number: int) -> Array:
    stored: Array = hdus[number].section[...]
    return stored.astype(native(stored.dtype), copy=False)


def write(file: BinaryIO, kind: str, image: Image) -> None:
    header, axes = image.header, image.header.own_axes
    order = list(range(len(axes)))
    if not isinstance(own := header.metadata, Fits):
        if header.colour is not None or own is not None:
            order.sort(key=lambda at: "TZYX".find(axes[at].name))
        cards = _scale_cards([axes[at] for at in reversed(order)])
        own = Fits(cards, None, len(axes), None)
    values = image.whole().reshape([axis.size for axis in axes]).transpose(order)
    scaling, blank = _storage(own.scaling or unscaled(header.dtype), header.nodata)
    numbers = {"BSCALE": scaling.slope, "BZERO": scaling.intercept} if not scaling.is_plain else {}
    numbers |= {} if blank is None else {"BLANK": blank}

    def stored(part: Array) -> Array:
        if scaling.dtype.kind == "f" and header.nodata is not None:
            part = np.where(is_missing(part, Missing(header.nodata)), np.nan, part)
        return scaling.to_stored(part).astype(scaling.stored.newbyteorder(">"))

    with quietly(), packing(file, kind != "fits") as stream:
        if own.tiled:
            stream.write(_tiles(stored(values), own, numbers))
            return
        if own.primary is not None:
            stream.write(_text(_primary(own)))
        stream.write(_text(_cards(values.shape, scaling, own, numbers)))
        for run in runs(values):
            stream.write(stored(run).data)
        stream.write(bytes(-values.size * scaling.stored.itemsize % _BLOCK))


def _storage(scaling: Scaling, nodata: float | None) -> tuple[Scaling, int | None]:
    """The scaling to write with, and BLANK."""
    if nodata is None or scaling.stored.kind == "f":
        return scaling, None
    if math.isnan(nodata):
        return scaling, scaling.blank
    if not scaling.holds(nodata):
        return scaling, None
    blank = int(scaling.to_stored(np.array([nodata], scaling.dtype))[0])
    return scaling._replace(blank=blank), blank


def _scale_cards(axes: list[Axis]) -> Any:
    """Another format's pixel sizes, as distances from the first pixel's outer corner."""
    cards = fits.Header()
    for number, axis in enumerate(axes, 1):
        if axis.spacing and axis.unit != PRINTED:
            cards.update({f"CRPIX{number}": 0.5, f"CDELT{number}": axis.spacing})
            with suppress(ValueError):  # A unit that is not ASCII.
                cards[f"CUNIT{number}"] = (axis.unit or "").replace("µ", "u").replace("μ", "u")
    return cards


def _primary(own: Fits) -> Any:
    cards = fits.PrimaryHDU().header
    cards.extend(own.primary or [], strip=False, end=True)
    return cards


def _cards(shape: tuple[int, ...], scaling: Scaling, own: Fits, numbers: dict[str, float]) -> Any:
    placeholder = np.broadcast_to(np.zeros((), scaling.stored), shape)
    cards = (fits.PrimaryHDU if own.primary is None else fits.ImageHDU)(placeholder).header
    for key, value in numbers.items():
        # astropy would cut a float to 20 characters, and so change the last digits.
        cards.append(fits.Card.fromstring(f"{key:8}= {repr(value).upper():>20}"))
    cards.extend(own.cards, strip=False, end=True)
    return cards


def _text(cards: Any) -> bytes:
    return bytes(cards.tostring(), "ascii", "replace")


def _tiles(stored: Array, own: Fits, numbers: dict[str, float]) -> bytes:
    """Losslessly, which for floats means without the usual quantizing."""
    method = "RICE_1" if stored.dtype.kind != "f" and stored.itemsize < 8 else "GZIP_2"
    hdu = fits.CompImageHDU(
        stored.astype(native(stored.dtype)),
        compression_type=method,
        quantize_level=0,
        do_not_scale_image_data=True,
    )
    hdu.header.update(numbers)
    hdu.header.extend(own.cards, strip=False, update=True, end=True)
    buffer = io.BytesIO()
    fits.HDUList([fits.PrimaryHDU(header=_primary(own)), hdu]).writeto(buffer, "ignore")
    return buffer.getvalue()
