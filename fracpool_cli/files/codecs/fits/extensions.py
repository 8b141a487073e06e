"""Which of a FITS file's images is read, and which only describe it. `hdus` is astropy's list."""

from __future__ import annotations

import re
from typing import Any

from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.shared.containers import listed, several_images

_MASKS = ("MASK", "BPM", "BADPIX")
_AUXILIARY = re.compile(
    r"(?:.*[_.-])?(?:ERR(?:ORS?|S)?|SIGMA|RMS|NOISE|UNCERT(?:AINTY)?|STAT|I?VAR(?:IANCE)?|INVVAR"
    r"|WHT|WEIGHTS?|DQ|QUAL(?:ITY)?|FLAGS?|MASK|BPM|BADPIX|THUMBNAIL|PREVIEW)(?:[_.-].*)?"
    r"|CON|CTX|SAMP|TIME|AREA|PSFIMAGE|WCSDVARR|D2IMARR"
)
"""The usual names of planes of errors, weights and quality, and of tables of distortions."""


def image_keys(hdus: Any) -> dict[int, str]:
    """For each image's number, its name, or that number where the name does not tell it."""
    from astropy.io import fits

    names = [_name(hdu) for hdu in hdus]
    return {
        at: name if name and not name.isdigit() and names.count(name) == 1 else str(at)
        for at, (name, hdu) in enumerate(zip(names, hdus, strict=True))
        if isinstance(hdu, fits.PrimaryHDU | fits.ImageHDU | fits.CompImageHDU)
        and not isinstance(hdu, fits.GroupsHDU)
        and hdu.shape
        and 0 not in hdu.shape
    }


def chosen(hdus: Any, keys: dict[int, str], given: str | None) -> int:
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
        name = _name(hdus[at])
        if given.upper().replace(", ", ",") in (str(at), name, f"{name},{hdus[at].ver}"):
            return at
    images = tuple(f"{at} {hdus[at].name}".strip() for at in keys)
    raise FracpoolError(f"--key {given} is no image in it; its images are {listed(images)}")


def mask_of(hdus: Any, keys: dict[int, str], number: int) -> int | None:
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
        if _name(hdu) in _MASKS and is_its_own and not has_named_bits:
            return at
    return None


def _name(hdu: Any) -> str:
    return str(hdu.name).upper()


def _is_auxiliary(hdu: Any) -> bool:
    is_declared = hdu.header.get("HDUCLAS2") in ("ERROR", "QUALITY")
    return is_declared or _AUXILIARY.fullmatch(_name(hdu)) is not None
