"""The table of what a file can say that its values are, and how CF's attributes say it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.reductions import MODE, REDUCTIONS, SUM, Reduction

_DIRECTION = re.compile(
    r"(?!\w*derivative_of|tendency_of)\w+_(?:from|to)_direction(?:_at_\w+)?|direction_of_\w+"
    r"|\w+_azimuth_angle|platform_(?:course|orientation)"
)
_NUMBER = re.compile(r"-?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?")


class Kind(NamedTuple):
    """What a file says that its values are."""

    noun: str
    reductions: tuple[Reduction, ...]
    """Those whose result means something."""
    stand_in: Reduction | None = None
    """What replaces any other reduction, when that is meant for the file's other variables."""
    advice: str = ""
    """What to do where a reduction is refused."""
    is_circular: bool = False
    """True for angles in degrees, where 350 and 10 lie side by side."""

    def reduction(self, asked: Reduction, beside_others: bool = False) -> Reduction:
        """The reduction that these values get when the user asks for one. Raises if there is none.

        >>> CLASSES.reduction(SUM, beside_others=True).name
        'mode'
        """
        if asked in self.reductions:
            return asked
        if beside_others and self.stand_in:
            return self.stand_in
        raise FracpoolError(
            f"its values are {self.noun}, of which a {asked.noun} has no meaning; {self.advice}"
        )


_ALL = tuple(REDUCTIONS.values())

AMOUNTS = Kind("amounts", _ALL)
CLASSES = Kind("classes", tuple(r for r in _ALL if r.takes_labels), MODE, "use --reduce mode")
CLASSES_BY_BAND = CLASSES._replace(noun="classes in each band")
"""Three or four such bands are as many masks, and not the colours of one."""
FLAGGED_AMOUNTS = CLASSES._replace(noun="amounts among flags", advice="mask the flags first")
"""Packed numbers of which some are flags, as a map of sea ice has one for land."""
DIRECTIONS = Kind(
    "directions",
    tuple(r for r in _ALL if not r.adds_up),
    advice="use --reduce mean, or choose another variable with --key",
    is_circular=True,
)
RADIANS = Kind(
    "directions in radians",
    tuple(r for r in _ALL if r.has_winner),
    advice="convert them to degrees",
)
PACKED_DIRECTIONS = RADIANS._replace(noun="packed directions", advice="unpack them first")
CELL_AREAS = Kind("cell areas", (SUM,), SUM, "use --reduce sum")
MOSAIC = Kind("the colours of a Bayer mosaic", (), advice="debayer it first")


def cf_kind(
    attributes: Mapping[str, Any], is_packed: bool = False, flags_are_missing: bool | None = None
) -> Kind:
    """What CF's attributes say that the values are. `is_packed` if stored numbers are pooled.

    Flags that are all missing values, such as "land" in a map of sea ice, leave only amounts.
    Unless a format's library tells whether they are, the attributes do.

    >>> cf_kind({"flag_values": "{10,30}"}).noun, cf_kind({"flag_values": 9, "valid_max": 1}).noun
    ('classes', 'amounts')
    """
    if flags_are_missing is None:
        flags_are_missing = _are_all_missing(_numbers(attributes, "flag_values"), attributes)
    if attributes.keys() & {"flag_values", "flag_masks"} and not flags_are_missing:
        is_scaled = is_packed or _numbers(attributes, "scale_factor") not in ([], [1])
        return FLAGGED_AMOUNTS if is_scaled else CLASSES
    if not _DIRECTION.fullmatch(_text(attributes, "standard_name")):
        return AMOUNTS
    if _text(attributes, "units").startswith("rad"):
        return RADIANS
    return PACKED_DIRECTIONS if is_packed else DIRECTIONS


def _are_all_missing(flags: list[float], attributes: Mapping[str, Any]) -> bool:
    """True if there are flags, and each is a fill value or lies outside the valid range."""
    fills = _numbers(attributes, "_FillValue") + _numbers(attributes, "missing_value")
    both = _numbers(attributes, "valid_range")
    low = max(both[:1] + _numbers(attributes, "valid_min"), default=-np.inf)
    high = min(both[1:] + _numbers(attributes, "valid_max"), default=np.inf)
    return bool(flags) and all(flag in fills or not low <= flag <= high for flag in flags)


def _text(attributes: Mapping[str, Any], name: str) -> str:
    """An attribute as text, whether it is that, bytes or numbers. Empty if it is absent."""
    parts = np.ravel(attributes.get(name, "")).tolist()
    return " ".join(p.decode(errors="replace") if isinstance(p, bytes) else str(p) for p in parts)


def _numbers(attributes: Mapping[str, Any], name: str) -> list[float]:
    """An attribute's numbers. GDAL gives them as text, such as `{10,30}`."""
    return list(map(float, _NUMBER.findall(_text(attributes, name))))
