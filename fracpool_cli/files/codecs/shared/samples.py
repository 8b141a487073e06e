"""What the formats of pictures share: from stored samples, `[N, H, W, C]`, to an image and back."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, DType, native
from fracpool_cli.engine.tiles import Box
from fracpool_cli.files.codecs import damaged
from fracpool_cli.files.codecs.shared.tags import PictureTags, with_samplings
from fracpool_cli.image import PRINTED, Colour, Header, Image, Origin, axes_from
from fracpool_cli.settings.files import ReadSettings

Step = Callable[[Array], Array]
_USUAL_DURATION = 100.0
_UNCOMPRESSED = ("bmp", "pnm")
_axes_from = lru_cache(64)(axes_from)
_FLIPS = {2: (2,), 3: (1, 2), 4: (1,), 5: (), 6: (2,), 7: (1, 2), 8: (1,)}

# The codecs remark on sound files, such as every interlaced PNG.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


class Samples:
    """Collects the steps from a picture's stored samples to its values, and makes its image.

    A step shows in the header at once, and is applied when the pixels are read.
    """

    def __init__(
        self,
        kind: str,
        settings: ReadSettings,
        shape: tuple[int, ...],
        dtype: DType,
        decode: Callable[[], Array],
    ) -> None:
        self._kind = kind
        self._labels = settings.labels
        self._size = shape[:3]
        self._decode = decode
        self._orients = not settings.no_orient
        self._orientation = 1
        self._steps: list[Step] = []
        self._to_indices: Step | None = None
        self._tags = PictureTags()
        self.pixel: Array = np.zeros((1, 1, 1, shape[3]), native(dtype))
        """One pixel taken through the steps so far, which tells their channels and dtype."""
        self.colour = Colour()
        self.is_rescaled = False
        """True if shades were inverted or spread, so that they differ from the stored ones."""
        self.dpi: tuple[float, float] | None = None
        """Down and across, before the orientation is applied."""
        self.conversions: list[str] = []
        self.warnings: list[str] = []

    @classmethod
    def decoded(cls, kind: str, settings: ReadSettings, data: Array) -> Samples:
        """Start from samples that were decoded already, as the header did not tell enough."""
        return cls(kind, settings, data.shape, data.dtype, lambda: data)

    def apply(self, step: Step, conversion: str | None = None) -> None:
        """Add a step. `conversion` is what reports say of it."""
        self._steps.append(step)
        self.pixel = step(self.pixel)
        if conversion:
            self.conversions.append(conversion)

    def convert(self, data: Array) -> Array:
        """Take stored samples through all steps."""
        data = data.astype(native(data.dtype), copy=False)
        for step in self._steps:
            data = step(data)
        return data

    def use_palette(self, palette: Array) -> None:
        """Take the first channel for indices into `palette`, uint8 `[entries, 3 or 4]`."""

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
            self._to_indices = lambda data: data[..., :1].astype(_index_dtype(palette), copy=False)
            self.apply(expand, f"palette expanded to {'RGBA'[: palette.shape[1]]}")

    def note_palette(self, palette: Array) -> None:
        """Record the palette from which a decoder has already expanded the samples."""
        self.colour = self.colour._replace(expanded_from=palette)
        self._to_indices = lambda colours: _find_indices(colours, palette)

    def indices(self, data: Array) -> Array:
        """The palette indices of stored samples whose values are the palette's colours."""
        assert self._to_indices
        return self.oriented(self._to_indices(data))

    def scale_low_bits(self, bits: int) -> None:
        """Spread grey of 1, 2 or 4 bits over 0..255. Labels and other depths keep their range."""
        if bits not in (1, 2, 4):
            self.note_maximum(2**bits - 1)
        elif self._labels:
            self.conversions.append(f"{bits}-bit values kept")
        else:
            factor = np.uint8(255 // (2**bits - 1))
            self.is_rescaled = True
            self.apply(lambda data: data * factor, f"{bits}-bit values scaled to 0..255")

    def note_maximum(self, maximum: int) -> None:
        """Record the value of white, where samples do not fill their dtype, as 10 bits do not."""
        if self.pixel.dtype.kind == "u" and maximum < np.iinfo(self.pixel.dtype).max:
            self.colour = self.colour._replace(maximum=maximum)
            self.conversions.append(f"values kept in their range of 0..{maximum}")

    def invert(self, bits: int) -> None:
        """Invert the grey values of the first channel. Labels are unchanged."""

        def inverted(data: Array) -> Array:
            data, grey = data.copy(), data[..., 0]
            data[..., 0] = ~grey if data.dtype.kind == "i" else 2**bits - 1 - grey
            return data

        if self._labels:
            self.conversions.append("min-is-white kept, so white is class 0")
        else:
            self.is_rescaled = True
            self.apply(inverted, "min-is-white inverted")

    def cmyk_to_rgb(self) -> None:
        """Take the first four channels for inks, and convert them to RGB."""
        self.apply(_cmyk_to_rgb, "CMYK converted to RGB")

    def set_timing(self, durations: Sequence[float], loops: int) -> None:
        """Record each frame's milliseconds and the number of plays, if there are several frames."""
        if len(durations) > 1:
            self.colour = self.colour._replace(durations=tuple(durations), loops=loops)

    def use_tags(self, tags: PictureTags) -> None:
        """Keep the credits, and apply the orientation. This is the last step."""
        self._tags, orientation = tags, tags.orientation
        if orientation not in _FLIPS or not self._orients:
            return
        self._orientation = orientation
        if orientation >= 5:
            self._size = (self._size[0], self._size[2], self._size[1])
            self.dpi = self.dpi and (self.dpi[1], self.dpi[0])
        self.apply(self.oriented, f"orientation {orientation} applied")

    def oriented(self, data: Array) -> Array:
        """Turn and flip `[N, H, W, C]` as the orientation says."""
        if self._orientation == 1:
            return data
        data = data.swapaxes(1, 2) if self._orientation >= 5 else data
        return _contiguous(np.flip(data, _FLIPS[self._orientation]))

    def image(self, icc: bytes | None = None) -> Image:
        """The image, which is decoded whole when it is first read."""
        header = self.header(icc)
        if self._to_indices is None:
            return Image.held(header, lambda: self.convert(self._decode()).reshape(header.shape))
        stored = cache(self._decode)
        indices = cache(lambda: self.indices(stored()).reshape(*header.shape[:-1], 1))

        def read_indices(box: Box) -> Array:
            return indices()[box[: len(header.axes) - 1]]

        image = Image.held(header, lambda: self.convert(stored()).reshape(header.shape))
        return replace(image, indices=read_indices)

    def header(self, icc: bytes | None = None) -> Header:
        """The header of the values, with no axis for a single frame or channel."""
        (frames, height, width), channels = self._size, self.pixel.size
        space = b"RGB " if channels in (3, 4) or self.colour.palette is not None else b"GRAY"
        if icc and (icc[16:20] != space or channels > 4):
            self.conversions.append("ICC profile dropped, as it is for other channels")
            icc = None
        shape: tuple[int, ...] = (height, width)
        layout = "HW"
        if frames > 1:
            shape, layout = (frames, *shape), f"N{layout}"
        if channels > 1:
            shape, layout = (*shape, channels), f"{layout}C"
        axes = _axes_from(shape, layout)
        if self.dpi and all(0 < dots < math.inf for dots in self.dpi):
            dpi = dict(zip("YX", self.dpi, strict=True))
            axes = tuple(
                axis._replace(spacing=1 / dpi[axis.name], unit=PRINTED)
                if axis.name in dpi
                else axis
                for axis in axes
            )
        origin = Origin(
            self._kind,
            conversions=tuple(self.conversions),
            warnings=tuple(self.warnings),
            compressed=self._kind not in _UNCOMPRESSED,
            orientation=self._orientation,
        )
        if channels in (2, 4) and self._kind != "tiff":
            self.colour = self.colour._replace(alpha=channels - 1)
        colour = self.colour._replace(icc=icc) if icc else self.colour
        header = Header(axes, self.pixel.dtype, origin, colour, credits=self._tags.credits)
        return with_samplings(header, self._tags.software) if self._tags.software else header


def frames_of(image: Image) -> tuple[Array, Colour]:
    """A result as `[N, H, W, C]`, and its colour, with a palette that has every index in it."""
    header, colour = image.header, image.header.colour or Colour()
    names = [axis.name for axis in header.axes]
    inner = [names.index("Y"), names.index("X")]
    if (samples_axis := header.samples_axis) is not None:
        inner.append(samples_axis)
    outer = [at for at in range(len(names)) if at not in inner]
    height, width, *samples = [header.axes[at].size for at in inner]
    frames = image.whole().transpose(outer + inner).reshape(-1, height, width, math.prod(samples))
    if colour.palette is not None:
        lacking = max(0, int(frames.max()) + 1 - len(colour.palette))
        colour = colour._replace(palette=np.pad(colour.palette, ((0, lacking), (0, 0))))
    return frames, colour


def durations_for(colour: Colour, count: int) -> Sequence[float]:
    """The milliseconds of a result's frames. Those that were pooled over time share the total.

    >>> durations_for(Colour(durations=(10, 20, 60)), 2), durations_for(Colour(), 2)
    ([45.0, 45.0], [100.0, 100.0])
    """
    if len(colour.durations) == count:
        return colour.durations
    return [sum(colour.durations) / count if colour.durations else _USUAL_DURATION] * count


def _index_dtype(palette: Array) -> DType:
    return np.min_scalar_type(len(palette) - 1)


def _find_indices(frames: Array, palette: Array) -> Array:
    """The first entry of `palette` that has each pixel's colour. All clear pixels are alike."""

    def as_numbers(colours: Array) -> Array:
        numbers: Array = colours @ (256 ** np.arange(palette.shape[1], dtype=np.uint32))
        if palette.shape[1] == 4:
            numbers[colours[..., 3] == 0] = 0
        return numbers

    known, entries = np.unique(as_numbers(palette), return_index=True)
    indices = np.empty((*frames.shape[:3], 1), _index_dtype(palette))
    for frame, found in zip(frames, indices, strict=True):
        found[..., 0] = entries.take(np.searchsorted(known, as_numbers(frame)), mode="clip")
    return indices


def _cmyk_to_rgb(data: Array) -> Array:
    """Convert inks to RGB, as `(max - CMY) * (max - K) / max`. Further channels are kept."""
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
    """Copy to row-major order, in bands: NumPy is slow on short or far-strided inner loops."""
    copy = np.empty(data.shape, data.dtype)
    for left in range(0, data.shape[2], 256):
        for channel in range(data.shape[3]):
            copy[:, :, left : left + 256, channel] = data[:, :, left : left + 256, channel]
    return copy
