"""Why a file is not read: it is damaged, too large, or of a kind that we only know by name."""

import re

from fracpool_cli.errors import FracpoolError
from fracpool_cli.settings.files import ReadSettings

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


def refuse_known_kind(head: bytes) -> None:
    """Raise if a file that starts with `head` is of a kind that we know, and do not read."""
    for signature, what in _UNREADABLE.items():
        if re.match(signature, head, re.DOTALL):
            raise FracpoolError(f"the file is {what}")


def damaged(kind: str, detail: str) -> FracpoolError:
    """The error for a file that breaks its format's rules."""
    return FracpoolError(
        f"the {kind} data is damaged or cut off ({detail}); copy or download the file again"
    )


def unsupported(what: str, advice: str = "convert it to PNG or TIFF") -> FracpoolError:
    """The error for a sound file that we cannot read."""
    return FracpoolError(f"{what} is not supported; {advice}")


def check_pixels(count: int, settings: ReadSettings, what: str = "pixels") -> None:
    """Refuse a count over `--max-pixels`. Call it with what the header claims, before decoding."""
    if count > settings.max_pixels:
        raise FracpoolError(
            f"it would unpack to {count:,} {what}, over the limit of {settings.max_pixels:,}; "
            "raise --max-pixels if that is meant"
        )


def refuse_lossy_labels(compression: str, settings: ReadSettings) -> None:
    """Refuse to read classes from a picture that is stored with this lossy compression."""
    if settings.labels:
        raise FracpoolError(
            f"its {compression} compression changes values, so they cannot be taken for classes; "
            "threshold it and save it as PNG, or pool it without --labels"
        )
