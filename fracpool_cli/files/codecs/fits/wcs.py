"""The cards of a FITS header that say where its pixels lie. `cards` is astropy's header."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

from fracpool_cli.image import Sampling

_DESCRIPTION = re.compile(r"(?:CTYPE|CRPIX|CRVAL|CDELT|(?:CD|PC)\d+_)\d+([A-Z]?)")
_MATRIX = re.compile(r"(CD|PC|LTM)(?:(\d+)_(\d+)|(0\d\d)(0\d\d))([A-Z]?)")
_SIP = re.compile(r"([AB])P?_(?:(\d+)_(\d+)|DMAX)")
_DISTORTION = re.compile(
    r"(?:C[PQ](?:DIS|ERR)\d+|D[PQ]\d+|DVERR)[A-Z]?|D2IM(?:DIS|ERR|EXT)?\d*|AXISCORR|NPOLEXT"
)
_TABLE = re.compile(r"CTYPE(\d+)([A-Z]?)")
_LINEAR = re.compile(r"(?:CDELT\d+|CROTA\d+|(?:CD|PC)(?:\d+_\d+|0\d{5}))([A-Z]?)")
_POLYNOMIAL = re.compile(r"P[VS]\d+_\d+[A-Z]?|[AB]P?_(?:ORDER|DMAX|\d+_\d+)")
_PIXEL_SIZES = {
    1: ("XPIXSZ", "PIXSIZE1", "PIXSCAL1", "SECPIX1", "XPIXSIZE",
        "XBINNING", "CCDXBIN", "CCDBIN1", "BINX", "XBIN"),
    2: ("YPIXSZ", "PIXSIZE2", "PIXSCAL2", "SECPIX2", "YPIXSIZE",
        "YBINNING", "CCDYBIN", "CCDBIN2", "BINY", "YBIN"),
}  # fmt: skip
"""A camera's pixel sizes and binning, by axis."""
_SQUARE_PIXEL_SIZES = ("PIXSCALE", "SECPIX", "PIXSIZE", "BINNING")
_PIXEL_AREAS = ("PIXAR_SR", "PIXAR_A2")
_CELESTIAL = re.compile(r"RA--|DEC-|.L(?:ON|AT)|..L[NT]")


def has_wcs(cards: Any) -> bool:
    return "PLTRAH" in cards or any(_DESCRIPTION.fullmatch(key) for key in cards)


def number(cards: Any, key: str, default: float) -> float:
    """A card's number, even if it is quoted, or `default` if it has none."""
    try:
        value = cards[key]
        return value if isinstance(value, int) else float(value)
    except (KeyError, TypeError, ValueError):
        return default


def spacing(cards: Any, axis: int) -> tuple[float | None, str | None]:
    """The distance between pixels along an axis, which is counted from 1, and its unit."""
    rows = (1, 2) if axis < 3 and _CELESTIAL.match(str(cards.get("CTYPE1"))) else (axis,)
    if _has_cd(cards, ""):
        column = [number(cards, f"CD{row}_{axis}", 0) for row in rows]
    elif f"CDELT{axis}" in cards or f"PC{axis}_{axis}" in cards:
        column = [
            number(cards, f"CDELT{row}", 1)
            * number(cards, f"PC{row}_{axis}", 1 if row == axis else 0)
            for row in rows
        ]
    else:
        return None, None
    step = math.hypot(*column)
    usual = "deg" if _CELESTIAL.match(str(cards.get(f"CTYPE{axis}"))) else ""
    unit = str(cards.get(f"CUNIT{axis}") or usual)
    return (step, unit or None) if 0 < step < math.inf else (None, None)


def unscalable(cards: Any) -> list[str]:
    """The keywords of distortions and coordinates that are tables, or are not of SIP's form."""
    found = [card.keyword for card in cards.cards if _DISTORTION.fullmatch(card.rawkeyword)]
    for key in cards:
        if (match := _TABLE.fullmatch(key)) and str(cards[key]).endswith("-TAB"):
            axis, version = match.groups()
            own = rf"(?:(?:CTYPE|CUNIT){axis}|P[SV]{axis}_\d+){version}"
            found += [each for each in cards if re.fullmatch(own, each)]
    return found


def resampled(cards: Any, samplings: Sequence[Sampling]) -> Any:
    """The cards of a result, given a sampling for each axis from NAXIS1 on."""
    cards = without(cards, unscalable(cards))
    moved = {axis: each for axis, each in enumerate(samplings, 1) if each != Sampling()}
    versions = sorted({found[1] for key in cards if (found := _DESCRIPTION.fullmatch(key))})
    fixed_deltas = {each for each in versions if moved and _distorts_before_cdelt(cards, each)}
    for version in versions:
        if version in fixed_deltas:
            _spell_out_pc(cards, version, len(samplings))
        _move_axes(cards, version, moved, scale_deltas=version not in fixed_deltas)
    _move_detector(cards, moved)
    steps = {axis: each.step for axis, each in moved.items()}
    _scale_pixel_sizes(cards, steps)
    for key in set(cards):
        if (factor := _factor(key, steps, fixed_deltas)) != 1:
            cards[key] = number(cards, key, 0) * factor
    _add_diagonals(cards, steps)
    return cards


def inherited(cards: Any, primary: Any) -> list[Any]:
    """The primary header's cards that an extension lacks.

    One with a linear step of its own takes none of the primary's, which would override it.
    """
    has_own = any(_LINEAR.fullmatch(key) for key in cards)

    def is_taken(key: str) -> bool:
        return not (has_own and (_LINEAR.fullmatch(key) or _POLYNOMIAL.fullmatch(key)))

    return [c for c in primary.copy().cards if c.keyword not in cards and is_taken(c.keyword)]


def without(cards: Any, keys: Sequence[str]) -> Any:
    """A copy of the cards without these keywords."""
    cards = cards.copy()
    for key in keys:
        cards.remove(key, ignore_missing=True, remove_all=True)
    return cards


def _has_cd(cards: Any, version: str) -> bool:
    """True if the linear step is a CDi_j matrix. Beside PCi_j, readers ignore that."""
    found = (_MATRIX.fullmatch(key) for key in cards)
    return {each[1] for each in found if each and each[6] == version} - {"LTM"} == {"CD"}


def _in_result(pixel: float, sampling: Sampling) -> float:
    """Where a place in the input lies in the result. FITS counts pixels from 1."""
    return (pixel - 1 - sampling.first) / sampling.step + 1


def _distorts_before_cdelt(cards: Any, version: str) -> bool:
    """True if CDELTi must stay as it is: wcslib applies TPV, TNX and ZPX just before it."""
    if _has_cd(cards, version):
        return False
    kind = str(cards.get(f"CTYPE1{version}"))
    has_terms = any(re.fullmatch(rf"PV[12]_\d+{version}", key) for key in cards)
    return kind.endswith(("-TPV", "-TNX", "-ZPX")) or (kind.endswith("-TAN") and has_terms)


def _spell_out_pc(cards: Any, version: str, count: int) -> None:
    """Give PCi_j the elements that it has by default, or that CROTA2 implies."""
    found = [each for key in cards if (each := _MATRIX.fullmatch(key))]
    given = [each for each in found if each[1] == "PC" and each[6] == version]
    if not given and not version and "CROTA2" in cards:
        angle = math.radians(number(cards, "CROTA2", 0))
        ratio = number(cards, "CDELT2", 1) / number(cards, "CDELT1", 1)
        cards["PC1_1"] = cards["PC2_2"] = math.cos(angle)
        cards["PC1_2"], cards["PC2_1"] = -math.sin(angle) * ratio, math.sin(angle) / ratio
        for key in ("CROTA1", "CROTA2"):
            cards.remove(key, ignore_missing=True)
    for axis in range(1, count + 1):
        if f"PC{axis:03}{axis:03}" not in cards:
            cards.setdefault(f"PC{axis}_{axis}{version}", 1.0)


def _move_axes(cards: Any, version: str, moved: dict[int, Sampling], scale_deltas: bool) -> None:
    """Move the reference pixel of each pooled axis, and perhaps scale its CDELT."""
    has_cd = _has_cd(cards, version)
    for axis, sampling in moved.items():
        pixel, delta = f"CRPIX{axis}{version}", f"CDELT{axis}{version}"
        cards[pixel] = _in_result(number(cards, pixel, 0), sampling)
        if scale_deltas and (delta in cards or not has_cd):
            cards[delta] = number(cards, delta, 1) * sampling.step


def _scale_pixel_sizes(cards: Any, steps: dict[int, float]) -> None:
    """Scale a camera's pixel sizes. One size for both axes takes the steps' geometric mean."""
    x, y = steps.get(1, 1), steps.get(2, 1)
    if x == y == 1:
        return
    factors = dict.fromkeys(_PIXEL_SIZES[1], x) | dict.fromkeys(_PIXEL_SIZES[2], y)
    factors |= dict.fromkeys(_SQUARE_PIXEL_SIZES, math.sqrt(x * y))
    factors |= dict.fromkeys(_PIXEL_AREAS, x * y)
    for key, factor in factors.items():
        old = number(cards, key, math.nan)
        if math.isnan(old):
            cards.remove(key, ignore_missing=True)  # It is text, such as "1x1".
        elif isinstance(old, int) and float(old * factor).is_integer():
            cards[key] = int(old * factor)
        else:
            cards[key] = old * factor


def _move_detector(cards: Any, moved: dict[int, Sampling]) -> None:
    """Rescale IRAF's physical pixels, and the plate solution of the Digitized Sky Survey."""
    has_physical = any(re.fullmatch(r"LTV\d|LTM\d_\d", key) for key in cards)
    for axis, sampling in moved.items():
        if has_physical:
            cards[f"LTV{axis}"] = _in_result(number(cards, f"LTV{axis}", 0), sampling)
            cards.setdefault(f"LTM{axis}_{axis}", 1.0)
        if axis < 3 and "PLTRAH" in cards:
            corner, size = f"CNPIX{axis}", f"{' XY'[axis]}PIXELSZ"
            cards[corner] = 0.5 - _in_result(0.5 - number(cards, corner, 0), sampling)
            cards[size] = number(cards, size, 1) * sampling.step


def _factor(key: str, steps: dict[int, float], fixed_deltas: set[str]) -> float:
    """By how much a matrix element or a SIP coefficient changes."""
    if found := _MATRIX.fullmatch(key):
        row, column = (steps.get(int(each), 1) for each in found.groups()[1:5] if each)
        if found[1] == "PC" and found[6] in fixed_deltas:
            return column
        return {"CD": column, "PC": column / row, "LTM": 1 / row}[found[1]]
    if found := _SIP.fullmatch(key):
        x, y = steps.get(1, 1), steps.get(2, 1)
        return x ** int(found[2] or 0) * y ** int(found[3] or 0) / (x if found[1] == "A" else y)
    return 1


def _add_diagonals(cards: Any, steps: dict[int, float]) -> None:
    """Add the step of each pooled axis that a CD matrix leaves out, which readers take for 1."""
    elements = [found for key in cards if (found := _MATRIX.fullmatch(key)) and found[1] == "CD"]
    for version in sorted({found[6] for found in elements}):
        used = {int(n) for e in elements if e[6] == version for n in e.groups()[1:5] if n}
        for axis in sorted(steps.keys() - used):
            cards[f"CD{axis}_{axis}{version}"] = steps[axis]
