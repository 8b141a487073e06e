"""What every reader returns."""

from __future__ import annotations

from dataclasses import dataclass

from fracpool_cli.engine.arrays.dtypes import Array
from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.runs import ReadSettings


@dataclass(frozen=True)
class Loaded:
    """An input's values, and what is needed to report on it and to write its like."""

    data: Array
    """In memory and in native byte order, except that a large array may be a read-only map of
    its file, in that file's order. bfloat16 has the dtype `BFLOAT16`."""
    format: str
    """What the content turned out to be: png, jpeg, tiff, npy, npz, hdf5 and so on."""
    layout: str | None = None
    """HW, HWC, NHW or NHWC for an image. An array does not say, so it has None."""
    conversions: tuple[str, ...] = ()
    """Each step between the stored samples and `data`, as a short phrase."""
    warnings: tuple[str, ...] = ()
    icc: bytes | None = None
    """The ICC profile, if it still describes `data`."""
    palette: Array | None = None
    """uint8 `[entries, 3 or 4]`, when `data` holds raw indices because labels were asked for."""
    expanded_palette: bool = False
    """True if `data` holds a palette's colours rather than its indices."""
    maximum: int | None = None
    """The value of white, where that is less than the dtype can hold."""
    key: str | None = None
    """The array's name in its container."""
    coords: Array | None = None
    """The container's array of tile coordinates, as stored."""
    bits_as_uint16: bool = False
    """True if the file held bfloat16 as uint16, which is then how results are stored too."""


def damaged(kind: str, detail: str) -> FracpoolError:
    return FracpoolError(
        f"the {kind} data is damaged or cut off ({detail}); copy or download the file again"
    )


def check_pixels(count: int, settings: ReadSettings, what: str = "pixels") -> None:
    """Call this with what the header claims, before decoding."""
    if count > settings.max_pixels:
        raise FracpoolError(
            f"it would unpack to {count:,} {what}, over the limit of {settings.max_pixels:,}; "
            "raise --max-pixels if that is meant"
        )
