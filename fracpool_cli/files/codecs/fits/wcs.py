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
_CELESTIAL = re.compile(r"RA--|DEC-|.L(?:ON|AT)|..L[NT]")


def has_wcs(cards: Any) -> bool:
    return "PLTRAH" in cards or any(_DESCRIPTION.fullmatch(key) for key in cards)


def number(cards: Any, key: str, default: float) -> float:
    """Some programs quote their numbers, and some leave a card without a value."""
    try:
        value = cards[key]
        return value if isinstance(value, int) else float(value)
    except (KeyError, TypeError, ValueError):
        return default


def spacing(cards: Any, axis: int) -> tuple[float | None, str | None]:
    """From one pixel to the next along an axis, counted from 1, and the unit of that."""
    rows = (1, 2) if axis < 3 and _CELESTIAL.match(str(cards.get("CTYPE1"))) else (axis,)
    if _has_cd(cards, ""):
        column = [number(cards, f"CD{row}_{axis}", 0) for row in rows]
    elif f"CDELT{axis}" in cards or f"PC{axis}_{axis}" in cards:
        column = [
            number(cards, f"CDELT{row}", 1) * number(cards, f"PC{row}_{axis}", row == axis)
            for row in rows
        ]
    else:
        return None, None
    step = math.hypot(*column)
    return (step, unit(cards, axis) or None) if 0 < step < math.inf else (None, None)


def unit(cards: Any, axis: int) -> str:
    usual = "deg" if _CELESTIAL.match(str(cards.get(f"CTYPE{axis}"))) else ""
    return str(cards.get(f"CUNIT{axis}") or usual)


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
    """The cards of a result, given a sampling for each axis from NAXIS1 on.

    TPV, TNX and ZPX distort after the linear step, and so hold as they are.
    """
    cards = without(cards, unscalable(cards))
    moved = {axis: each for axis, each in enumerate(samplings, 1) if each != Sampling()}
    for version in sorted({found[1] for key in cards if (found := _DESCRIPTION.fullmatch(key))}):
        _move_axes(cards, version, moved)
    _move_detector(cards, moved)
    steps = {axis: each.step for axis, each in moved.items()}
    for key in set(cards):
        if (factor := _factor(key, steps)) != 1:
            cards[key] = number(cards, key, 0) * factor
    _add_diagonals(cards, steps)
    return cards


def without(cards: Any, keys: Sequence[str]) -> Any:
    cards = cards.copy()
    for key in keys:
        cards.remove(key, ignore_missing=True, remove_all=True)
    return cards


def _has_cd(cards: Any, version: str) -> bool:
    """True if CDi_j says it all. Beside PCi_j, readers pass it over."""
    found = (_MATRIX.fullmatch(key) for key in cards)
    return {each[1] for each in found if each and each[6] == version} - {"LTM"} == {"CD"}


def _in_result(pixel: float, sampling: Sampling) -> float:
    """FITS counts pixels from 1."""
    return (pixel - 1 - sampling.first) / sampling.step + 1


def _move_axes(cards: Any, version: str, moved: dict[int, Sampling]) -> None:
    has_cd = _has_cd(cards, version)
    for axis, sampling in moved.items():
        pixel, delta = f"CRPIX{axis}{version}", f"CDELT{axis}{version}"
        cards[pixel] = _in_result(number(cards, pixel, 0), sampling)
        if delta in cards or not has_cd:
            cards[delta] = number(cards, delta, 1) * sampling.step


def _move_detector(cards: Any, moved: dict[int, Sampling]) -> None:
    """IRAF's physical pixels, and the plate solution of the Digitized Sky Survey."""
    has_physical = any(re.fullmatch(r"LTV\d|LTM\d_\d", key) for key in cards)
    for axis, sampling in moved.items():
        if has_physical:
            cards[f"LTV{axis}"] = _in_result(number(cards, f"LTV{axis}", 0), sampling)
            cards.setdefault(f"LTM{axis}_{axis}", 1.0)
        if axis < 3 and "PLTRAH" in cards:
            corner, size = f"CNPIX{axis}", f"{' XY'[axis]}PIXELSZ"
            cards[corner] = 0.5 - _in_result(0.5 - number(cards, corner, 0), sampling)
            cards[size] = number(cards, size, 1) * sampling.step


def _factor(key: str, steps: dict[int, float]) -> float:
    """By how much a matrix element or a SIP coefficient changes."""
    if found := _MATRIX.fullmatch(key):
        row, column = (steps.get(int(each), 1) for each in found.groups()[1:5] if each)
        return {"CD": column, "PC": column / row, "LTM": 1 / row}[found[1]]
    if found := _SIP.fullmatch(key):
        x, y = steps.get(1, 1), steps.get(2, 1)
        return x ** int(found[2] or 0) * y ** int(found[3] or 0) / (x if found[1] == "A" else y)
    return 1


def _add_diagonals(cards: Any, steps: dict[int, float]) -> None:
    """Readers take 1 for an axis that a CD matrix leaves out."""
    elements = [found for key in cards if (found := _MATRIX.fullmatch(key)) and found[1] == "CD"]
    for version in sorted({found[6] for found in elements}):
        used = {int(n) for e in elements if e[6] == version for n in e.groups()[1:5] if n}
        for axis in sorted(steps.keys() - used):
            cards[f"CD{axis}_{axis}{version}"] = steps[axis]
