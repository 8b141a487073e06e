"""Each kind of option value, from a flag's text or from a Python argument."""

from __future__ import annotations

import math
import numbers
import os
import re
import reprlib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from fracpool_cli.errors import UsageError
from fracpool_cli.settings.files import NO_NODATA
from fracpool_cli.settings.operators import HIGHEST, LUMA, RARE

Converter = Callable[[str, Any], Any]
"""Takes an argument's name and value, and gives the exact type that settings hold."""

# The built-in types come first, as asking an abstract class is slow.
_WHOLE, _REAL = (int, numbers.Integral), (float, numbers.Real)


class Kind(NamedTuple):
    """A kind of option value, and how it is read from text or from Python."""

    placeholder: str
    """What stands for the value in `--help`."""
    example: str
    parse: Callable[[str], Any]
    """Reads text, or raises ValueError."""
    convert: Converter | None = None
    """Takes any other Python value. None if only text will do."""
    choices: tuple[str, ...] = ()
    is_path: bool = False

    def value_of(self, name: str, given: Any) -> Any:
        """Parse or convert what was given for the option `name`, or raise.

        >>> SIZES.value_of("output_size", "480x640"), SIZES.value_of("output_size", [None, 3])
        ((480, 640), (None, 3))
        """
        if isinstance(given, str | os.PathLike):
            try:
                return self.parse(os.fspath(given))
            except (ValueError, OverflowError):
                pass
        elif self.convert is not None:
            return self.convert(name, given)
        raise UsageError(f"{name} {reprlib.repr(given)} is not {self.example}")


def integer(name: str, given: Any) -> int:
    if isinstance(given, bool) or not isinstance(given, _WHOLE):
        raise UsageError(f"{name} must be a whole number, not {reprlib.repr(given)}")
    return int(given)


def real(name: str, given: Any) -> float:
    if isinstance(given, bool) or not isinstance(given, _REAL):
        raise UsageError(f"{name} must be a number, not {reprlib.repr(given)}")
    # A float32 0.3 stands for 0.3, not for the 0.30000001192... that it widens to.
    return float(str(given)) if type(given).__name__ == "float32" else float(given)


def several(convert: Converter) -> Converter:
    """Make a converter for one value or a sequence of them, which become a tuple."""

    def convert_each(name: str, given: Any) -> tuple[Any, ...]:
        if getattr(given, "ndim", None) == 0:
            given = given[()]
        if isinstance(given, Iterable) and not isinstance(given, bytes | set | dict):
            return tuple([convert(name, item) for item in given])
        return (convert(name, given),)

    return convert_each


def _integer_or_none(name: str, given: Any) -> int | None:
    return None if given is None else integer(name, given)


def _count_or_share(name: str, given: Any) -> float:
    return integer(name, given) if isinstance(given, _WHOLE) else real(name, given) or 0


def _large_number(name: str, given: Any) -> int:
    is_whole = isinstance(given, float) and given.is_integer()
    return integer(name, int(given) if is_whole else given)


def _nodata(name: str, given: Any) -> float | str:
    """Convert a missing value. NaN and infinities become text, since JSON has none."""
    if isinstance(given, _WHOLE) or type(given).__name__ == "bool":
        return int(given)
    number = float(given) if isinstance(given, _REAL) else real(name, given)
    return number if math.isfinite(number) else str(number)


def _real_or_plane_u(name: str, given: Any) -> Any:
    return given if getattr(given, "ndim", 0) >= 2 else several(real)(name, given)


def _channels(name: str, given: Any) -> slice | tuple[int, ...]:
    if isinstance(given, slice) and given.step is None:
        return slice(*(_integer_or_none(name, end) for end in (given.start, given.stop)))
    listed: tuple[int, ...] = several(integer)(name, given)
    return listed


def _coords(name: str, given: Any) -> str | slice:
    if isinstance(given, tuple | list) and all(isinstance(each, str) for each in given):
        return ",".join(given)
    if isinstance(columns := _channels(name, given), slice):
        return columns
    raise UsageError(
        f"{name} {reprlib.repr(given)} must be a name, two names, or a slice of two channels"
    )


def _name_list(name: str, given: Any) -> tuple[str, ...]:
    return _parse_names(",".join(several(TEXT.value_of)(name, given)))


def _parts(text: str, separators: str = "[,xX×]") -> list[str]:
    """Split a list as people type it, with or without brackets."""
    return [part.strip().lower() for part in re.split(separators, text.strip().strip("[]()"))]


def _parse_sizes(text: str) -> tuple[int | None, ...]:
    return tuple(None if part == "none" else int(part) for part in _parts(text))


def _parse_integers(text: str) -> tuple[int, ...]:
    return tuple(map(int, _parts(text)))


def _parse_reals(text: str) -> tuple[float, ...]:
    return tuple(map(float, _parts(text, ",")))


def _parse_input_size(text: str) -> tuple[int, ...]:
    size = _parse_integers(text)
    if len(size) > 3 or min(size) < 1:
        raise ValueError
    return size


def _parse_priority(text: str) -> str | tuple[int, ...]:
    if text.lower() in (RARE, HIGHEST):
        return text.lower()
    return tuple(map(int, _parts(text, ",")))


def _parse_box(text: str) -> str | tuple[int, ...]:
    return "whole" if text.strip().lower() == "whole" else _parse_integers(text)


def _parse_ratio(text: str) -> float:
    if root := re.fullmatch(r"(sqrt|cbrt)\(?([\d.]+)\)?", text):
        return (math.sqrt if root[1] == "sqrt" else math.cbrt)(float(root[2]))
    return float(text)


def _parse_ratios(text: str) -> tuple[float, ...]:
    # No commas: 1,5 is how much of the world writes 1.5.
    return tuple(_parse_ratio(part.strip()) for part in text.lower().split("x"))


def _parse_u(text: str) -> str | tuple[float, ...]:
    """Parse one `u` or several. Text that ends in an extension names a file."""
    return text if re.search(r"\.[a-zA-Z]\w*$", text) else _parse_reals(text)


def _parse_number(text: str) -> float:
    return int(text) if text.strip().lstrip("+-").isdigit() else float(text)


def _parse_channels(text: str) -> slice | tuple[int, ...]:
    if ":" not in text:
        return tuple(map(int, _parts(text, ",")))
    start, stop = (int(end) if end.strip() else None for end in text.split(":"))
    return slice(start, stop)


def _parse_coords(text: str) -> object:
    return _parse_channels(text) if re.fullmatch(r"-?\d*:-?\d*", text.strip()) else text.strip()


def _parse_channel(text: str) -> int | str:
    return int(text) if re.fullmatch(r"[+-]?\d+", text.strip()) else text.strip()


def _parse_names(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(part.lstrip(".") for part in _parts(text, ",")))


def _parse_nodata(text: str) -> float | str:
    return NO_NODATA if text.lower() == NO_NODATA else _nodata("nodata", _parse_number(text))


def choice(names: Iterable[str]) -> Kind:
    """The kind of an option that takes one of these names."""
    return Kind("NAME", "a name", str, choices=tuple(names))


TEXT = Kind("TEXT", "text", str)
FILE = Kind("FILE", "a path", str, is_path=True)
FOLDER = Kind("DIR", "a path", str, is_path=True)
GLOB = Kind("GLOB", "a pattern", str)
INTEGER = Kind("N", "a whole number", int, integer)
REAL = Kind("A", "a number", float, real)
LARGE_NUMBER = Kind(
    "N", "a whole number like 2e9", lambda text: _large_number("", float(text)), _large_number
)
SIZES = Kind(
    "SIZE",
    "a size like 224, 480x640 or none,640 (height first)",
    _parse_sizes,
    several(_integer_or_none),
)
INPUT_SIZE = Kind("SIZE", "one to three positive sizes like 36 or 480x640", _parse_input_size)
KERNEL = Kind(
    "SIZE", "a kernel size like 2 or 2x3 (height first)", _parse_integers, several(integer)
)
SHAPE = Kind("SHAPE", "a shape like 2x3x32x32", _parse_integers, several(integer))
RATIO = Kind("A", "a ratio like 1.5, sqrt2 or 2x1.5 (height first)", _parse_ratios, several(real))
PIXEL_SIZE = Kind(
    "S", "a size like 100, 0.25 or 2x1.5 (height first)", _parse_ratios, several(real)
)
U = Kind("U|FILE", "a number like 0.3, or 0.3,0.7, or a .npy file", _parse_u, _real_or_plane_u)
PRIORITY = Kind("RULE", "rare, highest, or classes like 3,1,2", _parse_priority, several(integer))
COUNT = Kind(
    "K",
    "a count like 5 or a share like 0.1",
    lambda text: _parse_number(text) or 0,
    _count_or_share,
)
CHANNELS = Kind("LIST", "channels like 2 or 5,27, or a range like 3:", _parse_channels, _channels)
COORDS = Kind("NAMES|RANGE", "a name, two like x,y, or a range like 1:3", _parse_coords, _coords)
CHANNEL = Kind("C", f"a channel's number, a name or {LUMA}", _parse_channel, integer)
ZOOM = Kind("Y,X,H,W", "a region Y,X,H,W like 100,200,24,32", _parse_integers, several(integer))
BOX = Kind("BOX", "whole, or a box T,L,B,R like 0,100,400,500", _parse_box, several(integer))
RANGE = Kind("LO,HI", "two numbers LO,HI like -3,3", _parse_reals, several(real))
FORMATS = Kind("LIST", "a list like npy,png", _parse_names, _name_list)
LAYOUT = Kind("LETTERS", "a layout like NCHW", lambda text: text.strip().upper())
DTYPE = Kind("NAME", "a dtype", str, lambda name, given: getattr(given, "__name__", str(given)))
NODATA = Kind("V", "a number like -9999, nan or none", _parse_nodata, _nodata)
