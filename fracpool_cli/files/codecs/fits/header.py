"""What a FITS file says of an image. `cards` is astropy's header."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self
from warnings import catch_warnings

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.files.codecs.fits import wcs
from fracpool_cli.files.codecs.shared.containers import listed
from fracpool_cli.files.codecs.shared.scaling import Scaling
from fracpool_cli.image import Metadata, Sampling, World

NAMES = "XYZUVABEF"
"""The names of the axes NAXIS1, NAXIS2 and so on."""
_BITPIX = {8: "u1", 16: "i2", 32: "i4", 64: "i8", -32: "f4", -64: "f8"}
_HALF_RANGE = {"int8": -128, "uint16": 1 << 15, "uint32": 1 << 31, "uint64": 1 << 63}
_STORAGE = re.compile(
    r"SIMPLE|XTENSION|BITPIX|NAXIS\d*|EXTEND|NEXTEND|[PG]COUNT|GROUPS|BSCALE|BZERO|Z?BLANK"
    r"|CHECKSUM|DATASUM|DATAM(?:IN|AX)|FRACPOOL"
)
_OF_THE_DETECTOR = (
    *("DATASEC", "TRIMSEC", "BIASSEC", "CCDSUM", "XORGSUBF", "YORGSUBF"),
    *("BAYERPAT", "XBAYROFF", "YBAYROFF"),
)
NOTE = "FRACPOOL"
"""The card of the sampling note."""


@dataclass(frozen=True)
class Fits(Metadata):
    """A FITS image's header, with its world coordinates."""

    cards: Any
    """The image's cards, without those that describe the stored numbers."""
    primary: Any
    """The primary header's cards if the image is an extension, and otherwise None."""
    dimensions: int
    scaling: Scaling | None
    tiled: bool = False
    warnings: tuple[str, ...] = ()
    format = "fits"

    @property
    def contents(self) -> tuple[str, ...]:
        if wcs.has_wcs(self.cards):
            return "WCS", "header cards"
        has_cards = any(not str(text).startswith("fracpool:") for text in self.cards.values())
        return ("header cards",) if has_cards else ()

    def sampled(self, samplings: Mapping[str, Sampling]) -> Self:
        along = [samplings.get(name, Sampling()) for name in NAMES[: self.dimensions]]
        is_moved = any(each != Sampling() for each in along)
        stale = _OF_THE_DETECTOR if is_moved else ()
        with quietly():
            cards, primary = (
                None if each is None else wcs.resampled(wcs.without(each, stale), along)
                for each in (self.cards, self.primary)
            )
        if is_moved and cards is not None:
            steps = " x ".join(f"{each.step:.6g}" for each in along)
            cards.add_history(f"fracpool: each pixel spans {steps} of its input's")
        # Unpooling fills in zeros, for which there may be no stored number.
        lost = self.scaling and min(each.step for each in along) < 1 and not self.scaling.holds(0)
        return replace(self, cards=cards, primary=primary, scaling=None if lost else self.scaling)

    def summed(self) -> Self:
        return replace(self, scaling=None)

    def facts(self) -> dict[str, object]:
        system = self.cards.get("RADESYS") or self.cards.get("RADECSYS")
        crs = ", ".join(filter(None, self._types()))
        if system:
            crs += f" ({system})"
        facts = {"crs": crs, "value_unit": str(self.cards.get("BUNIT") or "")}
        return {name: text for name, text in facts.items() if text}

    def caveats(self) -> tuple[str, ...]:
        return self.warnings

    def world(self) -> World | None:
        if not wcs.has_wcs(self.cards):
            return None
        from astropy.wcs import WCS

        count = self.dimensions
        try:
            with quietly():
                sky = WCS(wcs.resampled(self.cards, []), fix=False)
                sky.wcs.unitfix("shd")
                sky.wcs.cdfix()
                sky.wcs.set()
        except (ValueError, KeyError, MemoryError):  # wcslib's errors for cards that conflict.
            return None

        def locate(*at: Array) -> list[Array]:
            return list(sky.all_pix2world(*at, *[0] * (sky.naxis - count), 0)[:count])

        count = min(count, sky.naxis)
        types = zip(self._types(), NAMES[:count], strict=False)
        names = tuple((kind.split("-")[0] or name).lower() for kind, name in types)
        units = tuple(str(unit) for unit in sky.wcs.cunit)[:count]
        return World(NAMES[:count], names, units, locate)

    def _types(self) -> list[str]:
        return [str(self.cards.get(f"CTYPE{axis + 1}") or "") for axis in range(self.dimensions)]


@contextmanager
def quietly() -> Iterator[None]:
    """Silence astropy, which remarks on common files, in part on standard output."""
    from astropy import log

    usual, log.disabled = log.disabled, True
    try:
        with catch_warnings(action="ignore"):
            yield
    finally:
        log.disabled = usual


def kept_cards(cards: Any) -> Any:
    """The cards that a result can carry, with the usual faults of syntax repaired."""
    kept = [card for card in cards.copy().cards if not _STORAGE.fullmatch(card.keyword)]
    for card in kept:
        card.verify("silentfix+ignore")
    return type(cards)(kept)


def warnings_of_losses(cards: Any, tables: Sequence[str]) -> tuple[str, ...]:
    """Warnings of the distortions and tables that a result lacks."""
    found = []
    if keys := list(dict.fromkeys(key.split(".")[0] for key in wcs.unscalable(cards))):
        found.append(
            "its WCS has distortion terms or tables that cannot be rescaled "
            f"({', '.join(keys[:4])}), so they are dropped; to keep their precision, "
            "reproject the image first"
        )
    if tables:
        found.append(f"its tables ({listed(tables)}) are not copied; take them from the input")
    return tuple(found)


def is_mosaic(cards: Any, shape: tuple[int, ...]) -> bool:
    """True for a colour camera's raw frame. The card may stay on three debayered planes."""
    pattern = str(cards.get("BAYERPAT") or cards.get("COLORTYP")).strip().upper()
    return re.fullmatch("[RGBCMY]{4,}", pattern) is not None and shape[:-2] != (3,)


def scaling_of(cards: Any) -> Scaling:
    """How BITPIX, BSCALE and BZERO turn stored numbers into values."""
    stored = np.dtype(_BITPIX[cards["BITPIX"]])
    slope, intercept = wcs.number(cards, "BSCALE", 1) or 1, wcs.number(cards, "BZERO", 0)
    for dtype in (stored, *map(np.dtype, _HALF_RANGE)):
        if (whole := unscaled(dtype)) == Scaling(stored, dtype, slope, intercept):
            return whole
    # astropy's choice is float32 up to 16 bits, even where that merges neighbouring numbers.
    largest = abs(slope) * (1 << 15) + abs(intercept)
    narrow = stored.itemsize <= 2 and 1e-30 < largest < min(abs(slope) * (1 << 21), 1e30)
    return Scaling(stored, np.dtype(np.float32 if narrow else np.float64), slope, intercept)


def unscaled(dtype: DType) -> Scaling:
    """How to store a dtype exactly. One of a sign that FITS lacks is shifted by half its range."""
    stored = dtype if dtype.kind == "f" else np.dtype(_BITPIX[8 * dtype.itemsize])
    return Scaling(stored, dtype, 1, _HALF_RANGE.get(dtype.name, 0))
