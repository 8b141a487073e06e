"""FITS images: plain, with gzip, or in compressed tiles.

astropy reads and writes the headers. `hdus` is its list of a file's units, and `cards` a header.
"""

from __future__ import annotations

import io
import math
import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache
from typing import Any, BinaryIO

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, native
from fracpool_cli.engine.arrays.missing import Missing, is_missing
from fracpool_cli.engine.tiles import Box
from fracpool_cli.errors import FracpoolError, missing_extra
from fracpool_cli.files.codecs import check_pixels, damaged
from fracpool_cli.files.codecs.fits import wcs
from fracpool_cli.files.codecs.fits.header import (
    NAMES,
    NOTE,
    Fits,
    is_mosaic,
    kept_cards,
    quietly,
    scaling_of,
    unscaled,
    warnings_of_losses,
)
from fracpool_cli.files.codecs.shared.containers import no_such_image, several_images
from fracpool_cli.files.codecs.shared.flat import Flat, flat_image, packing, runs, unpacked
from fracpool_cli.files.codecs.shared.scaling import Scaling
from fracpool_cli.files.codecs.shared.tags import sampling_note, with_samplings
from fracpool_cli.image import PRINTED, Axis, Header, Image, Origin
from fracpool_cli.image.kinds import MOSAIC
from fracpool_cli.settings.files import ReadSettings

try:
    from astropy.io import fits
except ImportError:
    raise missing_extra("FITS", "fits") from None

_BLOCK = 2880
_MASKS = ("MASK", "BPM", "BADPIX")
_AUXILIARY = re.compile(
    r"(?:.*[_.-])?(?:ERR(?:ORS?|S)?|SIGMA|RMS|NOISE|UNCERT(?:AINTY)?|STAT|I?VAR(?:IANCE)?|INVVAR"
    r"|WHT|WEIGHTS?|DQ|QUAL(?:ITY)?|FLAGS?|MASK|BPM|BADPIX|THUMBNAIL|PREVIEW)(?:[_.-].*)?"
    r"|CON|CTX|SAMP|TIME|AREA|PSFIMAGE|WCSDVARR|D2IMARR"
)
"""The usual names of planes of errors, weights and quality, and of tables of distortions."""


def read(file: BinaryIO, kind: str, settings: ReadSettings) -> Image:
    with ExitStack() as stack:

        def reopen() -> BinaryIO:
            """Open the file once more, as astropy, the values and their mask each seek in it."""
            return stack.enter_context(open(file.name, "rb"))

        image = _masked_image(reopen, kind, settings)
        return replace(image, close=stack.pop_all().close)


def _masked_image(reopen: Callable[[], BinaryIO], kind: str, settings: ReadSettings) -> Image:
    """The chosen image, with the extension that flags its bad pixels as a validity mask."""
    hdus = fits.open(reopen(), do_not_scale_image_data=True, memmap=False)
    keys = _image_keys(hdus)
    number = _chosen(hdus, keys, settings.key)
    image = _image(reopen, kind, hdus, number, settings)
    others = tuple(key for at, key in keys.items() if at != number)
    origin = image.header.origin._replace(key=keys[number], others=others)
    image = replace(image, header=image.header._replace(origin=origin))
    if (mask := _mask_of(hdus, keys, number)) is None:
        return image
    flags = _image(reopen, kind, hdus, mask, settings)
    header = image.header._replace(masked=True)
    return replace(image, header=header, invalid=lambda box: flags.read(box) != 0)


def _image_keys(hdus: Any) -> dict[int, str]:
    """The key of each image, by its number: its name if that is unique, or else the number."""
    names = [_hdu_name(hdu) for hdu in hdus]
    return {
        at: name if name and not name.isdigit() and names.count(name) == 1 else str(at)
        for at, (name, hdu) in enumerate(zip(names, hdus, strict=True))
        if isinstance(hdu, fits.PrimaryHDU | fits.ImageHDU | fits.CompImageHDU)
        and not isinstance(hdu, fits.GroupsHDU)
        and hdu.shape
        and 0 not in hdu.shape
    }


def _chosen(hdus: Any, keys: dict[int, str], given: str | None) -> int:
    """The number of the image that `given` picks, or else of the file's one main image."""
    if not keys:
        if len(hdus) == 1 and not hdus[0].header.get("GROUPS"):
            raise FracpoolError(
                "it is a FITS header with no image after it; if it should have one, it is damaged "
                "or cut off"
            )
        raise FracpoolError(
            "it is a FITS file of tables, with no image in it; save a column with numpy.save"
        )
    if given is None:
        main = [at for at in keys if not _is_auxiliary(hdus[at])] or list(keys)
        if len(main) > 1:
            raise several_images([keys[at] for at in main])
        return main[0]
    for at in keys:
        name = _hdu_name(hdus[at])
        if given.upper().replace(", ", ",") in (str(at), name, f"{name},{hdus[at].ver}"):
            return at
    raise no_such_image(given, [f"{at} {hdus[at].name}".strip() for at in keys])


def _mask_of(hdus: Any, keys: dict[int, str], number: int) -> int | None:
    """The extension whose non-zero pixels flag an image's bad ones, as in astropy's CCDData.

    A mask that names its bits, in cards such as MP_DETECTED, flags good pixels too.
    """
    image = hdus[number]
    if _is_auxiliary(image):
        return None
    for at in keys:
        hdu = hdus[at]
        is_its_own = (hdu.shape, hdu.ver) == (image.shape, image.ver)
        has_named_bits = any(key.startswith("MP_") for key in hdu.header)
        if _hdu_name(hdu) in _MASKS and is_its_own and not has_named_bits:
            return at
    return None


def _hdu_name(hdu: Any) -> str:
    return str(hdu.name).upper()


def _is_auxiliary(hdu: Any) -> bool:
    """True for a plane of errors, weights or flags, which is no main image."""
    is_declared = hdu.header.get("HDUCLAS2") in ("ERROR", "QUALITY")
    return is_declared or _AUXILIARY.fullmatch(_hdu_name(hdu)) is not None


def _image(
    reopen: Callable[[], BinaryIO], kind: str, hdus: Any, number: int, settings: ReadSettings
) -> Image:
    hdu = hdus[number]
    tiled = isinstance(hdu, fits.CompImageHDU)
    scaling, nodata = _with_blank(scaling_of(hdu.header), hdu.header, settings)
    metadata = _metadata(hdus, number, scaling)
    origin = Origin(kind, conversions=scaling.conversions, compressed=tiled or kind != "fits")
    axes = _axes(hdu.shape, metadata.cards)
    header = Header(
        axes, scaling.dtype, origin, nodata=nodata, metadata=metadata, nan_is_missing=True
    )
    if is_mosaic(metadata.cards, hdu.shape):
        header = header._replace(kind=MOSAIC)
    header = with_samplings(header, str(hdu.header.get(NOTE, "")))

    stream = unpacked(reopen(), kind != "fits")
    if tiled:
        check_pixels(math.prod(hdu.shape), settings, "elements")
        image = Image.held(header, lambda: scaling.to_values(_untiled(hdus, number)))
    else:
        offset, order = hdu.fileinfo()["datLoc"], tuple(range(len(axes)))
        convert = None if scaling.is_plain else scaling.to_values
        flat = Flat(offset, scaling.stored.newbyteorder(">"), order, convert)
        image = flat_image(stream, header, flat, settings)
    check_once = cache(lambda: _check_datasum(stream, hdu.fileinfo()))

    def read_checked(box: Box) -> Array:
        check_once()
        return image.read(box)

    return replace(image, read=read_checked)


def _check_datasum(stream: BinaryIO, place: dict[str, Any]) -> None:
    """Refuse data whose 32-bit words do not add up to DATASUM. astropy would load them all."""
    stream.seek(place["hdrLoc"])
    cards = fits.Header.fromstring(stream.read(place["datLoc"] - place["hdrLoc"]))
    stated = str(cards.get("DATASUM", "")).strip()
    if not stated.isdecimal():
        return
    total, step = 0, 1024 * _BLOCK
    for start in range(0, place["datSpan"], step):
        data = stream.read(min(step, place["datSpan"] - start))
        total += int(np.frombuffer(data + bytes(-len(data) % 4), ">u4").sum(dtype=np.uint64))
    if (total - int(stated)) % 0xFFFFFFFF:
        raise damaged("fits", "its DATASUM does not match")


def _with_blank(
    scaling: Scaling, cards: Any, settings: ReadSettings
) -> tuple[Scaling, float | None]:
    """The scaling and the missing value. By default, a scaled BLANK becomes NaN."""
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
    cards, primary = kept_cards(hdu.header), kept_cards(hdus[0].header) if number else None
    if primary and cards.get("INHERIT") is True:
        cards.extend(wcs.inherited(cards, primary))
    tables = tuple(
        str(each.name or at)
        for at, each in enumerate(hdus)
        if isinstance(each, fits.BinTableHDU | fits.TableHDU)
    )
    tiled = isinstance(hdu, fits.CompImageHDU)
    return Fits(cards, primary, len(hdu.shape), scaling, tiled, warnings_of_losses(cards, tables))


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
        if header.colour is not None or (own is not None and not header.origin.assumed):
            order.sort(key=lambda at: "TZYX".find(axes[at].name))
        cards = _scale_cards([axes[at] for at in reversed(order)])
        own = Fits(cards, None, len(axes), None)
    if note := sampling_note(header):
        own = replace(own, cards=own.cards + fits.Header({NOTE: note}))
    sizes = [axis.size for axis in axes]
    values = image.whole().reshape(sizes).transpose(order)
    scaling, blank = _storage(own.scaling or unscaled(header.dtype), header.nodata)
    numbers = {"BSCALE": scaling.slope, "BZERO": scaling.intercept} if not scaling.is_plain else {}
    numbers |= {} if blank is None else {"BLANK": blank}

    def stored(part: Array) -> Array:
        if scaling.dtype.kind == "f" and header.nodata is not None:
            part = np.where(is_missing(part, Missing(header.nodata)), np.nan, part)
        return scaling.to_stored(part).astype(scaling.stored.newbyteorder(">"))

    with quietly(), packing(file, kind != "fits") as stream:
        if own.tiled:
            stream.write(_tiled_file(stored(values), own, numbers))
        else:
            if own.primary is not None:
                stream.write(_encoded(_primary(own)))
            cards = _cards(values.shape, scaling, own, numbers)
            if image.invalid and own.primary is None:
                cards.set("EXTEND", True, after=f"NAXIS{values.ndim}")
            _write_unit(stream, cards, values, stored)
        if image.invalid:
            absent = np.broadcast_to(image.invalid(image.everything), header.shape)
            absent = absent.reshape(sizes).transpose(order)
            placeholder = np.broadcast_to(np.uint8(0), absent.shape)
            cards = fits.ImageHDU(placeholder, name="MASK", ver=own.cards.get("EXTVER")).header
            _write_unit(stream, cards, absent, lambda part: part.astype(np.uint8))


def _write_unit(
    stream: BinaryIO, cards: Any, values: Array, stored: Callable[[Array], Array]
) -> None:
    stream.write(_encoded(cards))
    size = sum(stream.write(stored(run).data) for run in runs(values))
    stream.write(bytes(-size % _BLOCK))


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
    """The header of a result's image. `numbers` holds BSCALE, BZERO and BLANK."""
    placeholder = np.broadcast_to(np.zeros((), scaling.stored), shape)
    cards = (fits.PrimaryHDU if own.primary is None else fits.ImageHDU)(placeholder).header
    for key, value in numbers.items():
        # astropy would cut a float to 20 characters, and so change the last digits.
        cards.append(fits.Card.fromstring(f"{key:8}= {repr(value).upper():>20}"))
    cards.extend(own.cards, strip=False, end=True)
    return cards


def _encoded(cards: Any) -> bytes:
    return bytes(cards.tostring(), "ascii", "replace")


def _tiled_file(stored: Array, own: Fits, numbers: dict[str, float]) -> bytes:
    """A whole file with the image in compressed tiles. Floats are not quantized."""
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
