"""An image: a header that says what its values mean, and pixels that are read by box."""

from fracpool_cli.image.axes import PRINTED, Axis, axes_from
from fracpool_cli.image.header import Colour, Credits, Header, Origin, same_place
from fracpool_cli.image.pixels import Image
from fracpool_cli.image.placement import Metadata, Sampling, World

__all__ = [
    "PRINTED",
    "Axis",
    "Colour",
    "Credits",
    "Header",
    "Image",
    "Metadata",
    "Origin",
    "Sampling",
    "World",
    "axes_from",
    "same_place",
]
