"""The conversions that every image format shares, each noted as it is applied."""

from __future__ import annotations

import logging
import warnings
from dataclasses import dataclass, field

import numpy as np

from fracpool_cli.engine.arrays.dtypes import Array, native
from fracpool_cli.files.loaded import Loaded, damaged
from fracpool_cli.settings.runs import ReadSettings

_ORIENTATION_TAG = 274

# The codecs remark on sound files, such as every interlaced PNG.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


@dataclass
class Frames:
    """An image on its way from stored samples to pixels. `data` is `[N, H, W, C]`."""

    kind: str
    data: Array
    settings: ReadSettings
    icc: bytes | None = None
    conversions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    _palette: Array | None = None
    _expanded: bool = False
    _maximum: int | None = None

    def __post_init__(self) -> None:
        self.data = self.data.astype(native(self.data.dtype), copy=False)

    def use_palette(self, palette: Array) -> None:
        """The first channel holds indices into `palette`, uint8 `[entries, 3 or 4]`."""
        indices = self.data[..., 0]
        if self.settings.labels and self.data.shape[3] == 1:
            self._palette = palette
            self.conversions.append("palette indices kept")
            return
        if indices.max() >= len(palette):
            raise damaged(
                self.kind, f"index {indices.max()} in a palette of {len(palette)} colours"
            )
        colours = palette[indices]
        extra = self.data[..., 1:]
        self.data = np.concatenate([colours, extra], axis=3) if extra.size else colours
        self._expanded = True
        self.conversions.append(f"palette expanded to {'RGBA'[: palette.shape[1]]}")

    def scale_low_bits(self, bits: int) -> None:
        if bits not in (1, 2, 4):
            self.note_maximum(2**bits - 1)
            return
        self.data = self.data.astype(np.uint8, copy=False)
        if self.settings.labels:
            self.conversions.append(f"{bits}-bit values kept")
        else:
            self.data = self.data * np.uint8(255 // (2**bits - 1))
            self.conversions.append(f"{bits}-bit values scaled to 0..255")

    def note_maximum(self, maximum: int) -> None:
        """For samples that do not fill their dtype, such as 10 bits in uint16."""
        if self.data.dtype.kind == "u" and maximum < np.iinfo(self.data.dtype).max:
            self._maximum = maximum
            self.conversions.append(f"values kept in their range of 0..{maximum}")

    def invert(self, bits: int) -> None:
        """Min-is-white to min-is-black, in the first channel. Class numbers are no shades."""
        grey = self.data[..., 0]
        if self.settings.labels:
            self.warnings.append("it is min-is-white; with --labels, white is class 0 as stored")
            return
        if grey.dtype.kind == "f":
            grey[...] = 1 - grey
        else:
            grey[...] = ~grey if grey.dtype.kind == "i" else 2**bits - 1 - grey
        self.conversions.append("min-is-white inverted")

    def cmyk_to_rgb(self) -> None:
        """`(max - CMY) * (max - K) / max`, rounded. Any further channel is kept as alpha."""
        rgb = np.delete(self.data, 3, axis=3)
        for frame, out in zip(self.data, rgb, strict=True):
            for top in range(0, len(frame), 256):
                inks = frame[top : top + 256, :, :4]
                if inks.dtype.kind == "f":
                    light = (1 - inks[..., :3]) * (1 - inks[..., 3:])
                else:
                    most = np.iinfo(inks.dtype).max
                    paper = (most - inks).astype(np.uint32 if inks.itemsize < 4 else np.uint64)
                    light = (paper[..., :3] * paper[..., 3:] + most // 2) // most
                out[top : top + 256, :, :3] = light
        self.data = rgb
        self.conversions.append("CMYK converted to RGB")

    def orient(self, orientation: int) -> None:
        """Apply an EXIF or TIFF orientation, 1 to 8."""
        if not 2 <= orientation <= 8:
            return
        data = self.data.swapaxes(1, 2) if orientation >= 5 else self.data
        flips = {2: (2,), 3: (1, 2), 4: (1,), 5: (), 6: (2,), 7: (1, 2), 8: (1,)}[orientation]
        self.data = _contiguous(np.flip(data, flips))
        self.conversions.append(f"orientation {orientation} applied")

    def loaded(self) -> Loaded:
        frames, _, _, channels = self.data.shape
        data = self.data[
            0 if frames == 1 else slice(None), ..., 0 if channels == 1 else slice(None)
        ]
        space = b"RGB " if channels in (3, 4) or self._palette is not None else b"GRAY"
        fits = self.icc is not None and self.icc[16:20] == space and channels <= 4
        if self.icc and not fits:
            self.conversions.append("ICC profile dropped, as it is for other channels")
        return Loaded(
            data,
            self.kind,
            layout="N" * (frames > 1) + "HW" + "C" * (channels > 1),
            conversions=tuple(self.conversions),
            warnings=tuple(self.warnings),
            icc=self.icc if fits else None,
            palette=self._palette,
            expanded_palette=self._expanded,
            maximum=self._maximum,
        )


def exif_orientation(exif: bytes | None) -> int:
    """1 if there is none. Viewers pass over damaged EXIF data too, so that is no error."""
    if not exif:
        return 1
    from PIL import Image

    tags = Image.Exif()
    try:
        with warnings.catch_warnings(action="ignore"):
            tags.load(exif)
            return int(tags.get(_ORIENTATION_TAG, 1))
    except Exception:
        return 1


def _contiguous(data: Array) -> Array:
    """Copy in bands and a channel at a time: NumPy is slow on short or far-strided inner loops."""
    copy = np.empty(data.shape, data.dtype)
    for left in range(0, data.shape[2], 256):
        for channel in range(data.shape[3]):
            copy[:, :, left : left + 256, channel] = data[:, :, left : left + 256, channel]
    return copy
