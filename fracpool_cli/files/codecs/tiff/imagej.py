"""ImageJ's description, lines of `key=value`, and its tag of labels and lookup tables."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import tifffile

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.errors import FracpoolError
from fracpool_cli.files.codecs.tiff.metadata import (
    DESCRIPTION_TAG,
    Scale,
    Series,
    StackPlan,
    Tag,
    TiffMetadata,
    positive,
    resolution,
    text_tag,
)
from fracpool_cli.files.codecs.tiff.pages import Page
from fracpool_cli.image import Axis, Sampling

_COUNTS = {"C": "channels", "Z": "slices", "T": "frames"}
_SPACINGS = {"Z": "spacing", "T": "finterval"}
_EXTRAS = {
    "Labels": "slice labels",
    "LUTs": "display colours",
    "Ranges": "display ranges",
    "Info": "ImageJ notes",
    "Properties": "ImageJ notes",
}
_OF_VALUES = re.compile(r"min|max|cf|c\d+|vunit")
_DRAWN = {"ROI": "selection", "Overlays": "overlay", "Plot": "plot"}
_STRAIGHT_LINE = 0
_CURVES: dict[float | None, Callable[..., Array]] = {
    **dict.fromkeys(range(4), lambda x, *c: np.polynomial.polynomial.polyval(x, c)),
    4: lambda x, a, b, *_: a * np.exp(b * x),
    5: lambda x, a, b, *_: a * x**b,
    6: lambda x, a, b, *_: a * np.log(b * x),
    7: lambda x, a, b, c, d, *_: d + (a - d) / (1 + (x / c) ** b),
    9: lambda x, a, b, c, *_: a + b * np.log(x - c),
    11: lambda x, a, b, c, *_: a * np.exp(-b * x) + c,
    21: lambda x, *_: np.log10(255 / x),
}
"""ImageJ's calibration functions, by their numbers there."""


@dataclass(frozen=True)
class ImageJ(TiffMetadata):
    """What ImageJ says of a stack."""

    entries: Mapping[str, str]
    """The description's, but for the counts of planes."""
    extras: Mapping[str, Any]
    """The labels, lookup tables and notes in ImageJ's own tag."""

    @property
    def contents(self) -> tuple[str, ...]:
        found = [_EXTRAS[key] for key in self.extras]
        if "cf" in self.entries:
            found.append("value calibration")
        if any(f"{name}origin" in self.entries for name in "xyz"):
            found.append("origin")
        return tuple(dict.fromkeys([*found, *super().contents]))

    def sampled(self, samplings: Mapping[str, Sampling]) -> Self:
        entries, stale = dict(self.entries), set()
        for name, (first, step) in samplings.items():
            if (origin := _number(entries.get(key := f"{name.lower()}origin"))) is not None:
                entries[key] = repr((origin - first - 0.5) / step + 0.5)  # From a pixel's corner.
            if name == "T" and (rate := positive(entries.get("fps"))):
                entries["fps"] = repr(rate / step)
            if name not in "YX" and (first, step) != (0, 1):
                stale |= {"Labels", "LUTs", "Ranges"} if name == "C" else {"Labels"}
        extras = {key: value for key, value in self.extras.items() if key not in stale}
        dropped = (*self.dropped, *(_EXTRAS[key] for key in self.extras if key in stale))
        return replace(super().sampled(samplings), entries=entries, extras=extras, dropped=dropped)

    def revalued(self) -> Self:
        return replace(self.summed(), colormap=None)

    def summed(self) -> Self:
        entries = {k: v for k, v in self.entries.items() if not _OF_VALUES.fullmatch(k)}
        extras = {key: value for key, value in self.extras.items() if key != "Ranges"}
        return replace(self, entries=entries, extras=extras)

    def value_scales(self) -> Sequence[tuple[float, float]]:
        if "cf" not in self.entries:
            return ()
        if _number(self.entries["cf"]) != _STRAIGHT_LINE:
            raise FracpoolError(
                "its values have a calibration curve, which only ImageJ applies; "
                "convert it to 32-bit there first"
            )
        offset, scale, *_ = _coefficients(self.entries)
        return [(scale, offset)]

    def sums_need_float64(self) -> bool:
        return True  # ImageJ has no integers wide enough.

    def description_tags(self, plan: StackPlan) -> list[Tag]:
        if len(plan.frames) > 1 and any(axis.name not in _COUNTS for axis in plan.frames):
            return []
        entries = {"ImageJ": self.entries.get("ImageJ", "1.11a"), "images": str(plan.pages)}
        named = [axis for axis in reversed(plan.frames) if axis.name in _COUNTS]
        entries |= {_COUNTS[axis.name]: str(axis.size) for axis in named if axis.size > 1}
        order = "".join(axis.name for axis in named)
        if order != "".join(name for name in _COUNTS if name in order):
            entries["order"] = (order + "".join(n for n in _COUNTS if n not in order)).lower()
        entries |= {key: value for key, value in self.entries.items() if key not in entries}
        for axis in named:
            key = _SPACINGS.get(axis.name, "")
            if key and axis.spacing and (key in entries or axis.spacing != 1):
                entries[key] = repr(axis.spacing)
        text = "".join(f"{_escaped(key)}={_escaped(value)}\n" for key, value in entries.items())
        extras = dict(self.extras)
        if names := plan.frame_axis("C").labels:
            at = [axis.name for axis in plan.frames].index("C")
            places = np.ndindex(*(axis.size for axis in plan.frames))
            extras["Labels"] = [names[place[at]] for place in places]
        return [text_tag(DESCRIPTION_TAG, text), *tifffile.imagej_metadata_tag(extras, "<")]


def series_in(pages: Sequence[Page]) -> Series:
    """The one image that ImageJ's description makes of these pages."""
    ifd = pages[0].ifd
    pairs = (line.partition("=") for line in ifd.imagej_description.split("\n"))
    entries = {key.strip(): value.strip("\r") for key, equals, value in pairs if equals}
    sizes = {name: int(entries.pop(key, 1)) for name, key in _COUNTS.items()}
    images, order = int(entries.pop("images", 0)), entries.pop("order", "").strip().upper()
    if sizes["C"] == ifd.samplesperpixel and sizes["Z"] * sizes["T"] in (images, len(pages)):
        sizes["C"], images = 1, sizes["Z"] * sizes["T"]  # Its channels are each page's samples.
    count = math.prod(sizes.values())
    if len(pages) == 1 < max(count, images) and ifd.is_final:
        pages = pages[0].repeated(max(count, images))
    if count == 1 and "spacing" in entries:
        sizes["Z"] = count = len(pages)
    tag = ifd.tags.valueof("IJMetadata")
    extras = tag if isinstance(tag, dict) else {}
    scales, direction = _scales(ifd, entries), _calibration_sign(entries, ifd.bitspersample)
    if not direction:
        raise FracpoolError(
            "its calibration curve may both rise and fall, so its stored values do not rank as "
            "its real ones; convert it to 32-bit in ImageJ first"
        )
    warnings: tuple[str, ...] = ()
    names = order[::-1] if sorted(order) == sorted(_COUNTS) else "TZC"
    parts = tuple(Axis(sizes[n], n, "batch", *scales.get(n, ())) for n in names if sizes[n] > 1)
    if min(sizes.values()) < 1 or count not in (1, len(pages) * ifd.imagedepth):
        warnings = (
            f"its description counts {count} planes, but it has {len(pages)}, "
            "so they are read as plain frames",
        )
        parts, extras = (), {}
    kept = {key: extras[key] for key in _EXTRAS if key in extras}
    parts = _with_channel_names(parts, extras.get("Labels"))
    if any(part.labels for part in parts):
        del kept["Labels"]
    drawn = tuple(f"ImageJ {what}" for key, what in _DRAWN.items() if key in extras)
    return Series(
        pages,
        parts=parts,
        scales=scales,
        metadata=ImageJ(entries, kept, dropped=drawn),
        is_display=True,
        negative_scale=direction < 0,
        warnings=warnings,
    )


def _scales(ifd: Any, entries: Mapping[str, str]) -> dict[str, Scale]:
    def unit(name: str) -> str | None:
        return _unescaped(entries.get(name, entries.get("unit", ""))).strip() or None

    dots, calibrated = resolution(ifd) or (1, 1), "unit" in entries
    scales: dict[str, Scale] = {
        "Z": (positive(entries.get("spacing", 1 if calibrated else None)), unit("zunit")),
    }
    if interval := positive(entries.get("finterval")):
        scales["T"] = (interval, unit("tunit") if "tunit" in entries else "sec")
    if calibrated or (dots != (1, 1) and ifd.tags.valueof("ResolutionUnit") == 1):
        scales |= {"Y": (1 / dots[0], unit("yunit")), "X": (1 / dots[1], unit("unit"))}
    return scales


def _coefficients(entries: Mapping[str, str]) -> list[float]:
    return [_number(entries.get(f"c{at}")) or 0 for at in range(5)]


def _calibration_sign(entries: Mapping[str, str], bits: int) -> int:
    """1 if the calibrated values rise with the stored ones, -1 if they fall, and else 0."""
    if "cf" not in entries:
        return 1
    if (curve := _CURVES.get(_number(entries["cf"]))) is None:
        return 0
    with np.errstate(all="ignore"):
        steps = np.diff(curve(np.arange(1.0, 1 << min(bits, 16)), *_coefficients(entries)))
    if not (steps < 0).any():
        return 1
    return 0 if (steps > 0).any() else -1


def _with_channel_names(parts: tuple[Axis, ...], labels: object) -> tuple[Axis, ...]:
    """Name the channels by the planes' labels, if those vary with nothing else."""
    sizes, names = [part.size for part in parts], [part.name for part in parts]
    if "C" not in names or not isinstance(labels, list):
        return parts
    at = names.index("C")
    if len(labels) == math.prod(sizes):
        rows = np.moveaxis(np.array(labels, object).reshape(sizes), at, -1).reshape(-1, sizes[at])
        labels = rows[0].tolist() if (rows == rows[0]).all() else []
    if len(labels) != sizes[at]:
        return parts
    return (*parts[:at], parts[at]._replace(labels=tuple(labels)), *parts[at + 1 :])


def _number(text: str | None) -> float | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return None


def _escaped(text: str) -> str:
    """Escape all but printable ASCII, as ImageJ does. A line break would start another entry."""
    return re.sub(r"[^ -~]", lambda found: f"\\u{min(ord(found[0]), 0xFFFD):04X}", text)


def _unescaped(text: str) -> str:
    return re.sub(r"\\u(?![dD][89a-fA-F])([\da-fA-F]{4})", lambda m: chr(int(m[1], 16)), text)
