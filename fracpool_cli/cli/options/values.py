"""Option values from their text."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

import click

from fracpool_cli.files.formats import extension_for
from fracpool_cli.settings.files import NO_NODATA
from fracpool_cli.settings.operators import LUMA, RARE


class Parsed(click.ParamType):  # type: ignore[type-arg]  # Generic only in newer Click.
    """A value that `parse` makes, or refuses with ValueError."""

    def __init__(self, name: str, parse: Callable[[str], Any], example: str) -> None:
        self.name, self._parse, self._example = name, parse, example

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value.strip()) if isinstance(value, str) else value
        except (ValueError, OverflowError):
            self.fail(f"{value!r} is not {self._example}", param, ctx)


def _parts(text: str, separators: str = "[,xX×]") -> list[str]:
    return [part.strip().lower() for part in re.split(separators, text.strip("[]()"))]


def _sizes(text: str) -> tuple[int | None, ...]:
    return tuple(None if part == "none" else int(part) for part in _parts(text))


def _integers(text: str) -> tuple[int, ...]:
    return tuple(map(int, _parts(text)))


def _input_size(text: str) -> tuple[int, ...]:
    size = _integers(text)
    if len(size) > 3 or min(size) < 1:
        raise ValueError
    return size


def _shape(text: str) -> tuple[int, ...]:
    if min(shape := _integers(text)) < 1:
        raise ValueError
    return shape


def _priority(text: str) -> str | tuple[int, ...]:
    return RARE if text.lower() == RARE else tuple(map(int, _parts(text, ",")))


def _ratio(text: str) -> float:
    if root := re.fullmatch(r"(sqrt|cbrt)\(?([\d.]+)\)?", text):
        return (math.sqrt if root[1] == "sqrt" else math.cbrt)(float(root[2]))
    return float(text)


def _ratios(text: str) -> tuple[float, ...]:
    # No commas: 1,5 is how much of the world writes 1.5.
    return tuple(_ratio(part.strip()) for part in text.lower().split("x"))


def _count_or_share(text: str) -> float:
    return int(text) if text.lstrip("+-").isdigit() else float(text) or 0


def _columns(text: str) -> slice:
    if ":" not in text:
        return slice(int(text), int(text) + 1 or None)
    start, stop = (int(end) if end.strip() else None for end in text.split(":"))
    return slice(start, stop)


def _coords(text: str) -> str | slice:
    return _columns(text) if re.fullmatch(r"-?\d*:-?\d*", text) else text


def _zoom(text: str) -> tuple[int, int, int, int]:
    y, x, height, width = _integers(text)
    if min(y, x) < 0 or min(height, width) < 1:
        raise ValueError
    return y, x, height, width


def _formats(text: str) -> tuple[str, ...]:
    names = (part.lstrip(".") for part in _parts(text, ","))
    return tuple(dict.fromkeys(map(extension_for, names)))


def _nodata(text: str) -> float | str:
    """JSON has no NaN and no infinity, so those stay text."""
    if text.lower() == NO_NODATA:
        return NO_NODATA
    number = int(text) if text.lstrip("+-").isdigit() else float(text)
    return number if math.isfinite(number) else str(number)


def _whole(text: str) -> int:
    number = float(text)
    if not number.is_integer():
        raise ValueError
    return int(number)


SIZES = Parsed("size", _sizes, "a size like 224, 480x640 or none,640 (height first)")
INPUT_SIZE = Parsed("size", _input_size, "one to three positive sizes like 36 or 480x640")
KERNEL = Parsed("size", _integers, "a kernel size like 2 or 2x3 (height first)")
SHAPE = Parsed("shape", _shape, "a shape like 2x3x32x32")
PRIORITY = Parsed("rare|classes", _priority, "rare, or classes like 3,1,2")
RATIO = Parsed("ratio", _ratios, "a ratio like 1.5, sqrt2 or 2x1.5 (height first)")
COUNT = Parsed("k", _count_or_share, "a count like 5 or a share like 0.1")
COLUMNS = Parsed("range", _columns, "a channel like 2 or a range like 3: or 0:8")
COORDS = Parsed("names|range", _coords, "a name, two like x,y, or a range like 1:3")
CHANNEL = Parsed("channel", lambda text: text if text == LUMA else int(text), "a number or luma")
ZOOM = Parsed("Y,X,H,W", _zoom, "a region Y,X,H,W like 100,200,24,32")
FORMAT_LIST = Parsed("formats", _formats, "a list like npy,png")
LAYOUT = Parsed("layout", str.upper, "a layout like NCHW")
AXES = Parsed("axes", str.upper, "axes like ZYX")
NODATA = Parsed("value", _nodata, "a number like -9999, nan or none")
LARGE_NUMBER = Parsed("n", _whole, "a whole number like 2000000000 or 2e9")
