"""An image: a header that says what its values mean, and pixels that are read by box."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from fracpool_cli.engine.arrays.dtypes import Array, DType
from fracpool_cli.engine.arrays.layouts import check_shape, resized
from fracpool_cli.engine.tiles import Box

Role = Literal["batch", "channel", "pooled"]
STRIP_ELEMENTS = 1 << 22
_LETTERS = {"X": "W", "Y": "H", "Z": "D"}
_NAMES = {letter: name for name, letter in _LETTERS.items()}
_ROLES: dict[str, Role] = {"N": "batch", "C": "channel"}


class Axis(NamedTuple):
    size: int
    name: str = ""
    """X, Y, Z, T, C and so on. An array's axes have none until a layout is chosen."""
    role: Role = "batch"

    @property
    def letter(self) -> str:
        """Its letter in a layout."""
        return {"batch": "N", "channel": "C"}.get(self.role) or _LETTERS.get(self.name, "L")


def axes_from(shape: Sequence[int], layout: str) -> tuple[Axis, ...]:
    """
    >>> [axis.name for axis in axes_from((4, 6, 3), "HWC")]
    ['Y', 'X', 'C']
    """
    check_shape(shape, layout)
    return tuple(
        Axis(size, _NAMES.get(letter, letter), _ROLES.get(letter, "pooled"))
        for size, letter in zip(shape, layout, strict=True)
    )


class Colour(NamedTuple):
    """What a picture's values look like."""

    icc: bytes | None = None
    palette: Array | None = None
    """uint8 `[entries, 3 or 4]`, when the values are raw indices because labels were asked for."""
    expanded: bool = False
    """True if the values are a palette's colours rather than its indices."""
    maximum: int | None = None
    """The value of white, where that is less than the dtype can hold."""


class Origin(NamedTuple):
    """How an image was read."""

    format: str
    key: str | None = None
    conversions: tuple[str, ...] = ()
    """Each step between the stored samples and the values, as a short phrase."""
    warnings: tuple[str, ...] = ()
    bits_as_uint16: bool = False
    """True if the file held bfloat16 as uint16, which is then how results are stored too."""
    assumed: bool = False
    """True if the axes were named by their sizes alone."""


class Header(NamedTuple):
    """All that is known of an image without its pixels."""

    axes: tuple[Axis, ...]
    dtype: DType
    origin: Origin
    colour: Colour | None = None
    """None for an array, whose values are only numbers."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)

    @property
    def layout(self) -> str:
        return "".join(axis.letter for axis in self.axes)

    @property
    def is_named(self) -> bool:
        return all(axis.name for axis in self.axes)

    def warning(self, *messages: str) -> Header:
        warnings = (*self.origin.warnings, *messages)
        return self._replace(origin=self.origin._replace(warnings=warnings))

    def resized(self, size: Sequence[int]) -> Header:
        """The header of a result whose pooled axes have `size`."""
        pairs = zip(self.axes, resized(self.shape, self.layout, size), strict=True)
        return self._replace(axes=tuple(axis._replace(size=n) for axis, n in pairs))


@dataclass(frozen=True)
class Image:
    header: Header
    read: Callable[[Box], Array]
    """The values in a box, which has a slice for each axis. They must not be changed."""
    order: tuple[int, ...] | None = None
    """The axes from outermost to innermost in the file. None if all values are held at once."""
    coords: Array | None = None
    """The file's array of tile coordinates, as stored."""
    close: Callable[[], None] = lambda: None

    @classmethod
    def held(cls, header: Header, load: Callable[[], Array]) -> Image:
        """An image of one box, which is loaded when it is first read."""
        loaded = cache(load)
        return cls(header, lambda box: loaded()[box])

    def whole(self) -> Array:
        """All values. Those of a large file are a read-only map of it."""
        return self.read(tuple(slice(0, size) for size in self.header.shape))
