"""Between an image format's stored samples, `[N, H, W, C]`, and an image."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, native
from fracpool_cli.files.refusals import damaged
from fracpool_cli.image import PRINTED, Colour, Header, Image, Origin, axes_from
from fracpool_cli.settings.files import ReadSettings

Step = Callable[[Array], Array]
_PLAIN = ("bmp", "pnm")
_axes_from = lru_cache(64)(axes_from)
_FLIPS = {2: (2,), 3: (1, 2), 4: (1,), 5: (), 6: (2,), 7: (1, 2), 8: (1,)}

# The codecs remark on sound files, such as every interlaced PNG.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


class Samples:
    """The conversions that image formats share. Each is noted at once, and applied on reading."""

    def __init__(
        self,
        kind: str,
        settings: ReadSettings,
        shape: tuple[int, ...],
        dtype: DType,
        decode: Callable[[], Array],
    ) -> None:
        self._kind, self._labels, self._size, self._decode = (
            kind,
            settings.labels,
            shape[:3],
            decode,
        )
        self._orients = not settings.no_orient
        self._orientation = 1
        self._steps: list[Step] = []
        self.pixel: Array = np.zeros((1, 1, 1, shape[3]), native(dtype))
        """One pixel taken through the steps so far, which tells their channels and dtype."""
        self.colour = Colour()
        self.is_rescaled = False
        """True if shades were inverted or spread, so that they differ from the stored ones."""
        self.dpi: tuple[float, float] | None = None
        """Down and across, before `orient`."""
        self.conversions: list[str] = []
        self.warnings: list[str] = []

    @classmethod
    def decoded(cls, kind: str, settings: ReadSettings, data: Array) -> Samples:
        """For a format whose header does not tell enough."""
        return cls(kind, settings, data.shape, data.dtype, lambda: data)

    def apply(self, step: Step, conversion: str | None = None) -> None:
        self._steps.append(step)
        self.pixel = step(self.pixel)
        self.conversions += filter(None, [conversion])

    def convert(self, data: Array) -> Array:
        data = data.astype(native(data.dtype), copy=False)
        for step in self._steps:
            data = step(data)
        return data

    def use_palette(self, palette: Array) -> None:
        """The first channel holds indices into `palette`, uint8 `[entries, 3 or 4]`."""

        def expand(data: Array) -> Array:
            if (highest := data[..., 0].max()) >= len(palette):
                raise damaged(self._kind, f"index {highest} in a palette of {len(palette)} colours")
            colours, extra = palette.take(data[..., 0], axis=0), data[..., 1:]
            return np.concatenate([colours, extra], axis=3) if extra.size else colours

        if self._labels and self.pixel.size == 1:
            self.colour = self.colour._replace(palette=palette)
            self.conversions.append("palette indices kept")
        else:
            self.colour = self.colour._replace(expanded_from=palette)
            self.apply(expand, f"palette expanded to {'RGBA'[: palette.shape[1]]}")

    def scale_low_bits(self, bits: int) -> None:
        if bits not in (1, 2, 4):
            self.note_maximum(2**bits - 1)
            return
        factor = np.uint8(1 if self._labels else 255 // (2**bits - 1))
        self.is_rescaled |= not self._labels
        what = "kept" if self._labels else "scaled to 0..255"
        self.apply(lambda x: x.astype(np.uint8, copy=False) * factor, f"{bits}-bit values {what}")

    def note_maximum(self, maximum: int) -> None:
        """For samples that do not fill their dtype, such as 10 bits in uint16."""
        if self.pixel.dtype.kind == "u" and maximum < np.iinfo(self.pixel.dtype).max:
            self.colour = self.colour._replace(maximum=maximum)
            self.conversions.append(f"values kept in their range of 0..{maximum}")

    def invert(self, bits: int) -> None:
        """Min-is-white to min-is-black, in the first channel. Class numbers are no shades."""

        def inverted(data: Array) -> Array:
            grey = data[..., 0]
            grey[...] = ~grey if data.dtype.kind == "i" else 2**bits - 1 - grey
            return data

        if self._labels:
            self.warnings.append("it is min-is-white; with --labels, white is class 0 as stored")
        else:
            self.is_rescaled = True
            self.apply(inverted, "min-is-white inverted")

    def cmyk_to_rgb(self) -> None:
        self.apply(_cmyk_to_rgb, "CMYK converted to RGB")

    def orient(self, orientation: int) -> None:
        """Apply an EXIF or TIFF orientation, 1 to 8."""
        if orientation not in _FLIPS or not self._orients:
            return
        self._orientation = orientation
        if orientation >= 5:
            self._size = (self._size[0], self._size[2], self._size[1])
            self.dpi = self.dpi and (self.dpi[1], self.dpi[0])
        self.apply(self.oriented, f"orientation {orientation} applied")

    def oriented(self, data: Array) -> Array:
        if self._orientation == 1:
            return data
        data = data.swapaxes(1, 2) if self._orientation >= 5 else data
        return _contiguous(np.flip(data, _FLIPS[self._orientation]))

    def image(self, icc: bytes | None = None) -> Image:
        header = self.header(icc)
        return Image.held(header, lambda: self.convert(self._decode()).reshape(header.shape))

    def header(self, icc: bytes | None = None) -> Header:
        (frames, height, width), channels = self._size, self.pixel.size
        space = b"RGB " if channels in (3, 4) or self.colour.palette is not None else b"GRAY"
        if icc and (icc[16:20] != space or channels > 4):
            self.conversions.append("ICC profile dropped, as it is for other channels")
            icc = None
        shape = (*[frames] * (frames > 1), height, width, *[channels] * (channels > 1))
        axes = _axes_from(shape, "N" * (frames > 1) + "HW" + "C" * (channels > 1))
        if self.dpi and all(0 < dots < math.inf for dots in self.dpi):
            dpi = dict(zip("YX", self.dpi, strict=True))
            axes = tuple(
                axis._replace(spacing=1 / dpi[axis.name], unit=PRINTED)
                if axis.name in dpi
                else axis
                for axis in axes
            )
        conversions, warnings = tuple(self.conversions), tuple(self.warnings)
        origin = Origin(
            self._kind,
            None,
            conversions,
            warnings,
            compressed=self._kind not in _PLAIN,
            orientation=self._orientation,
        )
        if channels in (2, 4) and self._kind != "tiff":
            self.colour = self.colour._replace(alpha=channels - 1)
        colour = self.colour._replace(icc=icc) if icc else self.colour
        return Header(axes, self.pixel.dtype, origin, colour)


def frames_of(image: Image) -> tuple[Array, Colour]:
    """A result as `[N, H, W, C]`, and its colour, with a palette that has every index in it."""
    layout, colour = image.header.layout, image.header.colour or Colour()
    sizes = dict(zip(layout, image.header.shape, strict=True))
    ordered = image.whole().transpose([layout.index(each) for each in "NDLHWC" if each in layout])
    frames = ordered.reshape(-1, sizes["H"], sizes["W"], sizes.get("C", 1))
    if colour.palette is not None:
        lacking = max(0, int(frames.max()) + 1 - len(colour.palette))
        colour = colour._replace(palette=np.pad(colour.palette, ((0, lacking), (0, 0))))
    return frames, colour


def _cmyk_to_rgb(data: Array) -> Array:
    """`(max - CMY) * (max - K) / max`, rounded. Any further channel is kept as alpha."""
    rgb = np.delete(data, 3, axis=3)
    for frame, out in zip(data, rgb, strict=True):
        for top in range(0, len(frame), 256):
            inks = frame[top : top + 256, :, :4]
            if inks.dtype.kind == "f":
                light = (1 - inks[..., :3]) * (1 - inks[..., 3:])
            else:
                most = np.iinfo(inks.dtype).max
                paper = (most - inks).astype(np.uint32 if inks.itemsize < 4 else np.uint64)
                light = (paper[..., :3] * paper[..., 3:] + most // 2) // most
            out[top : top + 256, :, :3] = light
    return rgb


def _contiguous(data: Array) -> Array:
    """Copy in bands and a channel at a time: NumPy is slow on short or far-strided inner loops."""
    copy = np.empty(data.shape, data.dtype)
    for left in range(0, data.shape[2], 256):
        for channel in range(data.shape[3]):
            copy[:, :, left : left + 256, channel] = data[:, :, left : left + 256, channel]
    return copy
