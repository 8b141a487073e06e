"""The table of formats. It needs no more than the standard library; codecs are imported on use."""

from __future__ import annotations

import re
from collections.abc import Container
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from fracpool_cli.errors import FracpoolError

HEAD_BYTES = 2056


class Holds(NamedTuple):
    """What a format can hold. The defaults are those of an array: anything."""

    dtypes: Container[str] | None = None
    channels: Container[int] | None = None
    """Given for a format of pictures, which needs a height and a width."""
    frames: bool = True
    side: int = 1 << 63
    palette: Container[str] = ()
    """The dtypes of the indices that it keeps a palette for."""
    keeps: Container[str] = ()
    """Which of these its writer stores: nodata, validity, dpi, spacing, axes, labels, timing."""


class Format(NamedTuple):
    name: str
    title: str
    module: str
    signature: bytes
    """A pattern for the file's first `HEAD_BYTES`."""
    extensions: str
    written_as: str = ""
    """The names that ask for it in `--format` and `-o`. The first is its results' extension."""
    holds: Holds = Holds()
    keyed: bool = False
    """True if `--key` picks one of several images in it."""
    own_default: bool = False
    """True if an input of this format gives a result of this format."""

    def codec(self) -> ModuleType:
        return import_module(f"fracpool_cli.files.codecs.{self.module}")


_BYTE, _WORDS = ("uint8",), ("uint8", "uint16")
_NUMBERS = [f"{kind}{bits}" for kind in ("uint", "int", "float") for bits in (8, 16, 32, 64)]
_BRAND = rb"\0\0..ftyp(?:.{4}){0,16}?"

# fmt: off
FORMATS = (
    Format("npy", ".npy", "npy", rb"\x93NUMPY", "npy", "npy"),
    Format("png", "PNG", "png", rb"\x89PNG\r\n\x1a\n", "png apng", "png",
           Holds(_WORDS, range(1, 5), False, 10**6, _BYTE)),
    Format("tiff", "TIFF", "tiff", rb"II[*+]\0|MM\0[*+]", "tif tiff btf", "tiff tif",
           Holds(_NUMBERS, range(1, 1 << 16), True, (1 << 32) - 1, _NUMBERS)),
    Format("jpeg", "JPEG", "pillow", rb"\xff\xd8\xff", "jpg jpeg jpe jfif mpo", "jpg jpeg",
           Holds(_BYTE, (1, 3), False, 65500)),
    Format("webp", "WebP", "pillow", rb"RIFF.{4}WEBP", "webp", "webp",
           Holds(_BYTE, (3, 4), False, 16383)),
    Format("gif", "GIF", "pillow", rb"GIF8[79]a", "gif"),
    Format("bmp", "BMP", "pillow", rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", "bmp"),
    Format("pnm", "PNM", "pnm", rb"P[1-7fF](?:\s+(?:[\d#]|[A-Z]{5})|#)", "pbm pgm ppm pnm pam pfm"),
    Format("jpeg2000", "JPEG 2000", "jpeg2000", rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
           "jp2 j2k j2c jpx"),
    Format("avif", "AVIF", "heif", _BRAND + rb"avi[fs]", "avif"),
    Format("heic", "HEIC", "heif", _BRAND + rb"(?:hei[cxms]|hev[cx]|mif1|msf1)", "heic heif hif"),
    Format("npz", ".npz", "containers", rb"PK\x03\x04|PK\x05\x06", "npz", keyed=True),
    Format("hdf5", "HDF5", "containers", rb"(?:.{512}|.{1024}|.{2048})??\x89HDF\r\n\x1a\n",
           "h5 hdf5", keyed=True),
)
# fmt: on
WRITTEN = {name: row for row in FORMATS for name in row.written_as.split()}
READ_SUFFIXES = frozenset(f".{name}" for row in FORMATS for name in row.extensions.split())
FILE_SUFFIXES = READ_SUFFIXES.union(
    [".svg", ".pdf", ".eps", ".jxl", ".exr", ".hdr", ".ico", ".tga", ".psd", ".dng", ".svs"],
    [".csv", ".tsv", ".txt", ".json", ".jsonl", ".xlsx", ".parquet", ".zip", ".gz", ".tar"],
    [".mat", ".pt", ".pth", ".pkl", ".pickle", ".safetensors", ".nii", ".dcm", ".fits", ".mp4"],
)
"""An `-o` that ends in one of these means a file, not a folder."""
EXTENSIONS = tuple(row.written_as.split()[0] for row in FORMATS if row.written_as)
"""One for each format that is written."""

_OTHERS = {
    rb"version https://git-lfs": "a Git LFS pointer, not the data; fetch that with `git lfs pull`",
    rb"\x80[\x02-\x05]": "a Python pickle, which is never loaded; save the array with numpy.save",
    rb"\x1f\x8b": "compressed with gzip; unpack it first",
    rb"%PDF": "a PDF; export its page as PNG or TIFF",
    rb"\xff\x0a|\0\0\0\x0cJXL ": "JPEG XL, which is not supported; convert it to PNG or TIFF",
}


def extension_for(name: str) -> str:
    """The usual spelling of a format's name, such as `jpg` for `jpeg`. Others stay as they are."""
    return WRITTEN[name].written_as.split()[0] if name in WRITTEN else name


def identify(head: bytes) -> Format:
    """The format that starts with `head`."""
    if not head:
        raise FracpoolError("the file is empty; copy or download it again")
    for row in FORMATS:
        if re.match(row.signature, head, re.DOTALL):
            return row
    for signature, what in _OTHERS.items():
        if re.match(signature, head):
            raise FracpoolError(f"the file is {what}")
    is_text = not re.search(rb"[\0-\x08\x0e-\x1a]", head) or head[:2] in (b"\xff\xfe", b"\xfe\xff")
    raise FracpoolError(
        f"the file holds {'text' if is_text else 'unknown or cut-off data'}, not an image or an "
        f"array; readable are {', '.join(row.title for row in FORMATS)}"
    )


def format_of(path: str) -> Format:
    with open(path, "rb") as file:
        return identify(file.read(HEAD_BYTES))
