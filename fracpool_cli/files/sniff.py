"""Tell a file's format from its first bytes."""

from __future__ import annotations

import re

from fracpool_cli.errors import FracpoolError

HEAD_BYTES = 2056
ARRAY_FORMATS = ("npy", "npz", "hdf5")

_SIGNATURES = {
    "png": rb"\x89PNG\r\n\x1a\n",
    "jpeg": rb"\xff\xd8\xff",
    "npy": rb"\x93NUMPY",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "webp": rb"RIFF.{4}WEBP",
    "gif": rb"GIF8[79]a",
    "bmp": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "pnm": rb"P[1-7fF](?:\s+(?:[\d#]|[A-Z]{5})|#)",
    "jpeg2000": rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
    "npz": rb"PK\x03\x04|PK\x05\x06",
    "hdf5": rb"(?:.{512}|.{1024}|.{2048})??\x89HDF\r\n\x1a\n",
}
_OTHERS = {
    rb"version https://git-lfs": "a Git LFS pointer, not the data; fetch that with `git lfs pull`",
    rb"\x80[\x02-\x05]": "a Python pickle, which is never loaded; save the array with numpy.save",
    rb"\x1f\x8b": "compressed with gzip; unpack it first",
    rb"%PDF": "a PDF; export its page as PNG or TIFF",
    rb"\xff\x0a|\0\0\0\x0cJXL ": "JPEG XL, which is not supported; convert it to PNG or TIFF",
}


def identify(head: bytes) -> str:
    """The name of the format that starts with `head`."""
    if not head:
        raise FracpoolError("the file is empty; copy or download it again")
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return kind
    if head[4:8] == b"ftyp":
        brands = head[8 : int.from_bytes(head[:4])]
        if b"avif" in brands or b"avis" in brands:
            return "avif"
        if re.search(rb"hei[cxms]|hev[cx]|mif1|msf1", brands):
            return "heic"
    for signature, what in _OTHERS.items():
        if re.match(signature, head):
            raise FracpoolError(f"the file is {what}")
    is_text = not re.search(rb"[\0-\x08\x0e-\x1a]", head) or head[:2] in (b"\xff\xfe", b"\xfe\xff")
    raise FracpoolError(
        f"the file holds {'text' if is_text else 'unknown or cut-off data'}, not an image or an "
        "array; readable are PNG, JPEG, TIFF, WebP, GIF, BMP, PNM, JPEG 2000, AVIF, HEIC, .npy, "
        ".npz and HDF5"
    )


def format_of(path: str) -> str:
    with open(path, "rb") as file:
        return identify(file.read(HEAD_BYTES))
