"""Small files of every kind that we read, written by other code than ours."""

import gzip
import io
import struct
import subprocess
import sys
import zlib
from contextlib import ExitStack
from types import SimpleNamespace

import h5py
import nibabel
import numpy as np
import pillow_heif
import tifffile
from PIL import Image

from fracpool_cli.files.reading import open_image
from fracpool_cli.settings.files import ReadSettings


def noise(shape, dtype="uint8", top=None):
    rng = np.random.default_rng(0)
    if np.dtype(dtype).kind == "f":
        return rng.standard_normal(shape).astype(dtype)
    info = np.iinfo(dtype)
    return rng.integers(info.min, top or info.max, shape, dtype, endpoint=True)


def load(data, name="input", **settings):
    with open(name, "wb") as file:
        file.write(data)
    with ExitStack() as stack:
        image = open_image(name, ReadSettings(**settings), stack)
        header, values = image.header, image.whole()
    assert (header.shape, header.dtype) == (values.shape, values.dtype.newbyteorder("="))
    facts = header.origin._asdict() | (header.colour._asdict() if header.colour else {})
    return SimpleNamespace(
        data=values, header=header, layout=header.layout, coords=image.coords, **facts
    )


def run_without(module, words):
    """A command, in a Python that cannot import `module`."""
    script = (
        f"import sys; sys.modules['{module}'] = None; from fracpool_cli.cli.main import run; run()"
    )
    return subprocess.run(
        [sys.executable, "-c", script, *words.split()], capture_output=True, text=True
    )


def written(write, *args, **options):
    buffer = io.BytesIO()
    write(buffer, *args, **options)
    return buffer.getvalue()


def pillow(image, format, **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    return written(image.save, format, **options)


def tiff(array, **options):
    return written(tifffile.imwrite, array, **options)


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags.tobytes()


def profile(space=b"RGB ", size=200):
    return (b"\0" * 16 + space).ljust(size, b"p")


def png_chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def png_rows(samples, bits):
    if bits < 8:
        rows = np.packbits(
            np.unpackbits(samples[..., None], axis=2)[..., 8 - bits :].reshape(len(samples), -1),
            axis=1,
        )
    else:
        rows = samples.astype(f">u{bits // 8}")
    return zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))


def png(samples, bits, colour, size=None, after=(), **before):
    height, width = size or samples.shape[:2]
    chunks = [
        (b"IHDR", struct.pack(">IIBB3x", width, height, bits, colour)),
        *((name.encode(), body) for name, body in before.items()),
        (b"IDAT", png_rows(samples, bits)),
        *after,
        (b"IEND", b""),
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(*chunk) for chunk in chunks)


def heic(array, **options):
    mode = "RGB" if array.dtype == np.uint8 else "RGB;16"
    image = pillow_heif.from_bytes(mode, array.shape[1::-1], array.tobytes())
    return written(image.save, quality=-1, chroma=444, matrix_coefficients=0, **options)


def hdf5(**arrays):
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        for key, array in arrays.items():
            file[key] = array
    return buffer.getvalue()


def one_of_each():
    rgb, frames = noise((24, 32, 3)), [Image.fromarray(f) for f in noise((3, 24, 32, 3))]
    animated = {"save_all": True, "append_images": frames[1:]}
    return {
        **{
            name: pillow(rgb, name)
            for name in ("png", "jpeg", "bmp", "webp", "avif", "ppm", "jpeg2000")
        },
        "apng": pillow(frames[0], "png", **animated),
        "gif": pillow(frames[0], "gif", **animated),
        "tiff": tiff(rgb),
        "pages": pillow(frames[0], "tiff", compression="tiff_lzw", **animated),
        "stack": tiff(noise((5, 24, 32))),
        "heic": heic(rgb),
        "npy": written(np.save, rgb),
        "npz": written(np.savez_compressed, rgb),
        "hdf5": hdf5(features=rgb),
        "nii.gz": gzip.compress(nibabel.Nifti1Image(rgb, np.eye(4)).to_bytes()),
    }
