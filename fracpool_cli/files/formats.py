"""The table of formats, and how to tell which one a file has, or that we do not read it.

It needs no more than the standard library. Codecs are imported on use.
"""

from __future__ import annotations

import io
import os
import re
import zlib
from collections.abc import Container, Iterable
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import BinaryIO, Literal, NamedTuple

from fracpool_cli.errors import FracpoolError

_HEAD_BYTES = 2056
_import = cache(import_module)
_pattern = cache(partial(re.compile, flags=re.DOTALL))
_PICTURE_CODECS = ("png", "tiff", "jpeg", "webp", "gif", "pillow", "pnm", "jpeg2000", "heif")


class Holds(NamedTuple):
    """What a format can hold. The defaults are those of an array: anything."""

    dtypes: Container[str] | None = None
    channels: Container[int] | None = None
    """Given for a format of pictures, which needs a height and a width."""
    frames: Literal["any", "timed", "none"] = "any"
    """With "timed", only an animation's, since most programs would show one plane of a stack."""
    side: int = 1 << 63
    """The longest height or width."""
    palette: Container[str] = ()
    """The dtypes of the indices that it keeps a palette for."""
    keeps: Container[str] = ()
    """Which of the traits that `writing.py` names its writer stores, such as nodata or dpi."""


class Format(NamedTuple):
    """A row of the table."""

    name: str
    title: str
    """What messages call it."""
    module: str
    """Its codec, in `codecs`."""
    signature: bytes
    """A pattern for the file's first `_HEAD_BYTES`."""
    extensions: str
    """Those by which a search of a folder finds it."""
    written_as: str = ""
    """The names that ask for it in `--format` and `-o`. The first is its results' extension."""
    holds: Holds = Holds()
    keyed: bool = False
    """True if `--key` picks one of several images in it."""
    container: bool = False
    """True if it holds named arrays or columns, which further options pick among."""
    own_default: bool = False
    """True if an input of this format gives a result of this format."""
    gzipped: bool = False
    """True if the signature is that of what a gzip stream holds."""

    @property
    def is_picture(self) -> bool:
        """True for a format of pictures, which may have a world file beside them."""
        return self.module in _PICTURE_CODECS

    def codec(self) -> ModuleType:
        return _import(f"fracpool_cli.files.codecs.{self.module}")


_BYTE, _WORDS = ("uint8",), ("uint8", "uint16")
_NUMBERS = [f"{kind}{bits}" for kind in ("uint", "int", "float") for bits in (8, 16, 32, 64)]
_BRAND = rb"\0\0..ftyp(?:.{4}){0,16}?"
_GZIP, _HDF5 = b"\x1f\x8b", b"\x89HDF\r\n\x1a\n"
_NIFTI = rb"(?:\x5c\x01\0\0|\0\0\x01\x5c).{340}n\+1\0|(?:\x1c\x02\0\0|\0\0\x02\x1c)n\+2\0"
_FITS = rb"SIMPLE *="
_SCIENTIFIC = [name for name in _NUMBERS if name != "float16"]
_IN_PNG = ("dpi", "timing", "credits", "colours", "palette alpha")
_PNG = Holds(_WORDS, range(1, 5), "timed", 10**6, _BYTE, _IN_PNG)
_MEANING = ("nodata", "validity", "dpi", "spacing", "axes", "labels", "premultiplied", "credits")
_TIFF = Holds(_NUMBERS, range(1, 1 << 16), "any", (1 << 32) - 1, _NUMBERS, _MEANING)
_VOLUME = Holds(_SCIENTIFIC, keeps=("spacing", "axes"))
_SKY = Holds(_SCIENTIFIC, keeps=("nodata", "validity", "spacing", "axes"))

# fmt: off
FORMATS = (
    Format("npy", ".npy", "npy", rb"\x93NUMPY", "npy", "npy"),
    Format("png", "PNG", "png", rb"\x89PNG\r\n\x1a\n", "png apng", "png", _PNG),
    Format("apng", "PNG", "png", b"", "", "apng", _PNG._replace(frames="any")),
    Format("tiff", "TIFF", "tiff", rb"II[*+]\0|MM\0[*+]", "tif tiff btf", "tiff tif", _TIFF,
           keyed=True),
    Format("jpeg", "JPEG", "jpeg", rb"\xff\xd8\xff", "jpg jpeg jpe jfif mpo", "jpg jpeg",
           Holds(_BYTE, (1, 3), "none", 65500, keeps=("dpi", "credits"))),
    Format("webp", "WebP", "webp", rb"RIFF.{4}WEBP", "webp", "webp",
           Holds(_BYTE, (3, 4), "timed", 16383, keeps=("timing", "credits"))),
    Format("gif", "GIF", "gif", rb"GIF8[79]a", "gif"),
    Format("bmp", "BMP", "pillow", rb"BM.{12}[\x0c\x10\x28\x34\x38\x40\x6c\x7c]\0\0\0", "bmp"),
    Format("pnm", "PNM", "pnm", rb"P[1-7fF](?:\s+(?:[\d#]|[A-Z]{5})|#)", "pbm pgm ppm pnm pam pfm"),
    Format("jpeg2000", "JPEG 2000", "jpeg2000", rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
           "jp2 j2k j2c jpx"),
    Format("avif", "AVIF", "heif", _BRAND + rb"avi[fs]", "avif"),
    Format("heic", "HEIC", "heif", _BRAND + rb"(?:hei[cxms]|hev[cx]|mif1|msf1)", "heic heif hif"),
    Format("npz", ".npz", "npy", rb"PK\x03\x04|PK\x05\x06", "npz",
           keyed=True, container=True),
    Format("safetensors", ".safetensors", "safetensors", rb'.{4}\0{4}\{\s*["}]', "safetensors",
           "safetensors", Holds([*_NUMBERS, "bool", "bfloat16"]),
           keyed=True, container=True),
    Format("raw", "raw data (with --shape and --dtype)", "raw", b"", "", "bin raw"),
    Format("c", "", "c_header", b"", "", "h", Holds([*_NUMBERS, "bool", "bfloat16"])),
    Format("hdf5", "HDF5", "hdf5", _HDF5, "h5 hdf5", "h5 hdf5",
           Holds([*_NUMBERS, "bool"], keeps=("nodata",)), keyed=True, container=True),
    Format("netcdf", "netCDF", "netcdf", rb"CDF[\1\2\5]", "nc nc4", "nc",
           Holds(_SCIENTIFIC, keeps=("nodata",)), keyed=True, container=True, own_default=True),
    Format("matlab", "MATLAB", "matlab", rb"MATLAB 5", "mat", keyed=True, container=True),
    Format("nifti", "NIfTI", "nifti", _NIFTI, "nii", "nii nifti", _VOLUME, own_default=True),
    Format("nifti.gz", "NIfTI", "nifti", _NIFTI, "nii.gz", "nii.gz", _VOLUME,
           own_default=True, gzipped=True),
    Format("fits", "FITS", "fits", _FITS, "fits fit fts fits.fz fit.fz fts.fz", "fits fit fts",
           _SKY, keyed=True, own_default=True),
    Format("fits.gz", "FITS", "fits", _FITS, "fits.gz fit.gz fts.gz", "fits.gz fit.gz fts.gz", _SKY,
           keyed=True, own_default=True, gzipped=True),
    Format("csv", "CSV", "csv", b"", "", keyed=True, container=True),
)
# fmt: on
NAMED = {row.name: row for row in FORMATS}
WRITTEN = {name: row for row in FORMATS for name in row.written_as.split()}
READ_SUFFIXES = frozenset(f".{name}" for row in FORMATS for name in row.extensions.split())
_HDF5_SUFFIXES = (".h5", ".hdf5")
_NETCDF_SUFFIXES = (".nc", ".nc4")
_MATLAB_4 = rb".\0\0\0|\0\0[\3\4]."
TABLE_SUFFIXES = (".csv", ".tsv")
"""A table has no signature, so its name tells it. A folder search takes one only if asked."""
FILE_SUFFIXES = READ_SUFFIXES.union(
    [".bin", ".raw", ".h", ".pdparams"],
    [".svg", ".pdf", ".eps", ".jxl", ".exr", ".hdr", ".ico", ".tga", ".psd", ".dng", ".svs"],
    [".csv", ".tsv", ".txt", ".json", ".jsonl", ".xlsx", ".parquet", ".zip", ".gz", ".tar"],
    [".pt", ".pth", ".pkl", ".pickle", ".dcm", ".onnx", ".mp4", ".grib", ".grib2", ".grb"],
)
"""An `-o` that ends in one of these means a file, not a folder."""
EXTENSIONS = tuple(row.written_as.split()[0] for row in FORMATS if row.written_as)
"""One for each format that is written."""

_NEVER = "which is never loaded, as that can run code"
_FROM_TORCH = (
    "python -c \"import torch, safetensors.torch as s; t = torch.load('x.pt'); "
    "s.save_file(t if isinstance(t, dict) else {'x': t.contiguous()}, 'x.safetensors')\""
)
_FROM_PADDLE = (
    'python -c "import numpy, paddle; '
    "numpy.savez('x.npz', **paddle.load('x.pdparams', return_numpy=True))\""
)

TORCH = f"a PyTorch .pt file, a pickle, {_NEVER}; convert it with {_FROM_TORCH}"
_PICKLE = (
    f"a Python pickle, such as Paddle's .pdparams, {_NEVER}; save the array with numpy.save, "
    f"or convert it with {_FROM_PADDLE}"
)
ZARR = (
    "a Zarr store, which is not supported; pool it from Python, with Dask: "
    "pool(da.from_zarr(path), grid).to_zarr(out)"
)
ZARR_FILES = (".zarray", ".zgroup", "zarr.json")
# fmt: off
_UNREADABLE = {
    rb"version https://git-lfs": "a Git LFS pointer, not the data; fetch that with `git lfs pull`",
    rb"\x80[\x02-\x05](?:\x95.{8})?\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19": TORCH,
    rb"\x80[\x02-\x05]": _PICKLE,
    rb"\x1f\x8b": "compressed with gzip; unpack it first",
    rb"BZh[1-9]1AY|\xfd7zXZ\0|\x28\xb5\x2f\xfd": "packed with bzip2, xz or zstd; unpack it first",
    rb"%PDF": "a PDF; export its page as PNG or TIFF",
    rb"\xff\x0a|\0\0\0\x0cJXL ": "JPEG XL, which is not supported; convert it to PNG or TIFF",
    rb".{128}DICM|\x08\0[\0\5]\0(?:UL|CS|.\0\0\0)":
        "DICOM, which is not supported; convert it to NIfTI, as dcm2niix does",
    rb"\x0e\x03\x13\x01": "HDF4, which is not supported; convert it to HDF5 with h4toh5",
    rb"(?:\x5c\x01\0\0|\0\0\x01\x5c).{340}(?:ni1|\0{3})\0|.{4}ni2\0":
        "the header of a NIfTI or Analyze pair; join the pair into one .nii file with nib-convert",
    rb".{0,256}GRIB...[\1\2]":  # A bulletin's heading may come first.
        "GRIB, which is not supported; convert it to netCDF, as `cdo -f nc copy` does",
    rb"NRRD000": "NRRD, which is not supported; convert it to NIfTI or TIFF",
    rb".{208}MAP ..\0\0": "MRC, which is not supported; convert it to TIFF",
    rb"v/1\x01|#\?(?:RADIANCE|RGBE)":
        "OpenEXR or Radiance, which is not supported; convert it to TIFF",
    rb"(?:<\?xml.*)?<svg|%!PS": "a drawing in SVG or PostScript; export it as PNG or TIFF",
    rb"qoif|DDS |II\xbc\x01|\0\0\x01\0[\x01-\x20]\0..\0\0":
        "QOI, DDS, JPEG XR or an icon, which is not supported; convert it to PNG or TIFF",
    rb"\0\0..ftyp(?:iso|mp4|qt  |M4V|avc1)|\x1a\x45\xdf\xa3|RIFF....AVI ":
        "a video; export its frames as PNG",
    rb"8BPS": "a Photoshop document; export it as PNG or TIFF",
    rb'\s*\{.*"(?:zarr_format|zarr_consolidated_format|chunk_grid|chunks)"': f"part of {ZARR}",
}
"""What we know and do not read, by a pattern for the start of the file."""
# fmt: on


def extension_for(name: str) -> str:
    """The usual spelling of a format's name, such as `jpg` for `jpeg`. Others stay as they are."""
    return WRITTEN[name].written_as.split()[0] if name in WRITTEN else name


def titles(rows: Iterable[Format]) -> str:
    """List these formats for a message."""
    return ", ".join(dict.fromkeys(row.title for row in rows if row.title))


def format_in(file: BinaryIO, name: str = "", keyed: bool = False) -> Format:
    """The format of a file that can seek, by its content.

    Its `name` counts only where content cannot tell: text is a table if it is named as one or a
    key was asked for, HDF5's user block may hold a file of any other format, netCDF-4 starts as
    HDF5 does, and MATLAB 4 has no signature.
    """
    name = name.lower()
    if name.endswith(_HDF5_SUFFIXES) and _has_user_block(file):
        return NAMED["hdf5"]
    file.seek(0)
    if not (head := file.read(_HEAD_BYTES)):
        raise FracpoolError("the file is empty; copy or download it again")
    gzipped = head.startswith(_GZIP)
    content = _unzipped(head) if gzipped else head
    if head.startswith(_HDF5) and (name.endswith(_NETCDF_SUFFIXES) or b"_NCProperties" in head):
        return NAMED["netcdf"]
    for row in FORMATS:
        if row.signature and row.gzipped == gzipped and _pattern(row.signature).match(content):
            return row
    if _has_user_block(file):
        return NAMED["hdf5"]
    if name.endswith(".mat") and _pattern(_MATLAB_4).match(head):
        return NAMED["matlab"]
    for signature, what in _UNREADABLE.items():
        if _pattern(signature).match(head):
            raise FracpoolError(f"the file is {what}")
    is_text = not re.search(rb"[\0-\x08\x0e-\x1a]", head) or head[:2] in (b"\xff\xfe", b"\xfe\xff")
    if is_text and (keyed or name.endswith(TABLE_SUFFIXES)):
        return NAMED["csv"]
    raise FracpoolError(
        f"the file holds {'text' if is_text else 'unknown or cut-off data'}, not an image or an "
        f"array; readable are {titles(FORMATS)}"
    )


def format_of(path: str) -> Format:
    """The format of the file at `path`."""
    with open(path, "rb") as file:
        return format_in(file, path)


def folder_problem(path: str) -> str | None:
    """Why a folder is one input that cannot be read, rather than a place to search for inputs."""
    is_zarr = any(os.path.isfile(os.path.join(path, name)) for name in ZARR_FILES)
    return f"it is {ZARR}" if is_zarr else None


def _unzipped(head: bytes) -> bytes:
    """The start of what a gzip stream holds. Empty if that is damaged."""
    with suppress(zlib.error):
        return zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(head, _HEAD_BYTES)
    return b""


def _has_user_block(file: BinaryIO) -> bool:
    """True if HDF5 data follows 512 bytes of anything, or twice that, and so on."""
    for power in range(9, file.seek(0, io.SEEK_END).bit_length()):
        file.seek(1 << power)
        if file.read(len(_HDF5)) == _HDF5:
            return True
    return False
