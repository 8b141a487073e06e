"""An image and its labels, which share one grid."""

from __future__ import annotations

from contextlib import suppress

from fracpool_cli.engine.arrays.layouts import pooled_size, size_text
from fracpool_cli.errors import FracpoolError
from fracpool_cli.image import Header, same_place
from fracpool_cli.operations.layouts import for_pooling

_FIRST_TRANSPOSED = 5
"""From this EXIF orientation on, height and width change places."""


def aligned_labels(labels: Header, image: Header, path: str, trusts_orientation: bool) -> Header:
    """The labels' header with the image's pooled axes. Raises unless the two lie on each other."""
    header = _with_size_of(labels, image, path)
    if not same_place(header, image):
        raise FracpoolError(
            f"its labels {path} lie elsewhere in the world, or are turned against it; "
            "resample them onto the image's own grid first"
        )
    turn, own_turn = image.origin.orientation, header.origin.orientation
    is_square = len(set(pooled_size(image.shape, image.layout))) == 1
    sizes_tell = not is_square and (turn >= _FIRST_TRANSPOSED) != (own_turn >= _FIRST_TRANSPOSED)
    if turn != own_turn and not (sizes_tell or trusts_orientation):
        raise FracpoolError(
            f"it has EXIF orientation {turn} and its labels {path} have {own_turn}; give --orient "
            "if they were drawn on the turned photo, or give --no-orient if on the stored pixels"
        )
    return header


def _with_size_of(labels: Header, image: Header, path: str) -> Header:
    size = pooled_size(image.shape, image.layout)
    layouts = (image.layout, image.layout.replace("C", ""))
    fitting = [layout for layout in layouts if len(layout) == len(labels.axes)]
    if len(labels.axes) == len(size) + 1:  # One-hot classes, at either end.
        plane = layouts[1].replace("N", "")
        fitting += [f"{plane}C", f"C{plane}"]
    for layout in [None, *fitting] if labels.is_named else [*fitting, None]:
        with suppress(FracpoolError):
            header = for_pooling(labels, layout)
            if pooled_size(header.shape, header.layout) == size:
                return header
    own = pooled_size(labels.shape, labels.layout) or labels.shape
    advice = "they must be of one size"
    if own == size[::-1]:
        advice += "; if they were drawn before the EXIF rotation, give --no-orient"
    raise FracpoolError(
        f"it is {size_text(size)}, but its labels {path} are {size_text(own)}; {advice}"
    )
