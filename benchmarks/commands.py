"""One file from the shell, start-up included."""

from __future__ import annotations

import io
import sys
from functools import partial
from pathlib import Path

import imagecodecs
from PIL import Image

import fracpool_cli
from benchmarks import data
from benchmarks.processes import (
    FRACPOOL,
    LIKE_TORCH,
    TORCH_SCRIPT,
    check_same_images,
    execute,
    watch,
)
from benchmarks.timing import heading, medians, on_backend, row
from fracpool_cli.files.codecs.png.writing import write_png


def run(rounds: int) -> None:
    for table in (vips, png, scripts):
        table(rounds)


def vips(rounds: int) -> None:
    """Needs `vips`, which Debian has in libvips-tools. Its JPEG gets our quality."""
    data.save_photo(Path("photo.jpg"))
    columns = "Compiled, ms", "NumPy, ms", "vips, ms", "Speed-up", "NumPy's speed-up"
    heading("A 12-megapixel JPEG", "To", *columns, "Our file over vips's")
    for suffix, options in (("png", ""), ("jpg", "[Q=95]"), ("jpg", "")):
        ours = partial(execute, FRACPOOL, f"pool photo.jpg -o ours.{suffix}")
        theirs = partial(execute, ["vips"], f"resize photo.jpg vips.{suffix}{options} {0.5**0.5}")
        rivals = {backend: on_backend(backend, ours) for backend in ("compiled", "numpy")}
        compiled, numpy, peer = medians(rivals | {"vips": theirs}, rounds).values()
        size = Path(f"ours.{suffix}").stat().st_size / Path(f"vips.{suffix}").stat().st_size
        row(f"`.{suffix}{options}`", compiled, numpy, peer, peer / compiled, peer / numpy, size)


def png(rounds: int) -> None:
    """Our writer beside imagecodecs at its lowest level, with the filter that suits a photo."""
    image = fracpool_cli.fractional_max_pool2d(
        data.photo(3000, 4000), (2121, 2828), seed=1, data_format="HWC"
    )

    def ours() -> bytes:
        file = io.BytesIO()
        write_png(file, image)
        return file.getvalue()

    def theirs() -> bytes:
        strategy, average = imagecodecs.PNG.STRATEGY.RLE, imagecodecs.PNG.FILTER.AVG
        return bytes(imagecodecs.png_encode(image, 1, strategy=strategy, filter=average))

    writers = {"Ours": ours, "imagecodecs": theirs}
    heading("Writing a PNG of 6 megapixels", "Writer", "ms", "MB")
    for name, time in medians(writers, rounds).items():
        row(name, time, len(writers[name]()) / 1e6)


def scripts(rounds: int) -> None:
    data.save_photo(Path("photo.jpg"))
    Image.fromarray(data.photo(64, 64)).save("small.png")
    photo = medians(
        {
            "ours": partial(execute, FRACPOOL, f"pool photo.jpg {LIKE_TORCH} -o ours"),
            "script": partial(execute, TORCH_SCRIPT, "photo.jpg theirs"),
            "plain": partial(execute, FRACPOOL, "pool photo.jpg"),
            "overlay": partial(execute, FRACPOOL, "pool photo.jpg --overlay"),
        },
        rounds,
    )
    check_same_images("ours", "theirs")
    small = medians(
        {
            "ours": partial(execute, FRACPOOL, "pool small.png"),
            "imports": partial(execute, [sys.executable, "-c", "import numpy, click, PIL.Image"]),
        },
        4 * rounds,
    )
    heading("Whole commands", "Work", "ms", "Beside", "ms", "Result")
    row(
        "12-megapixel JPEG to PNG",
        photo["ours"],
        "a PyTorch and Pillow script",
        photo["script"],
        f"{photo['script'] / photo['ours']:.1f} times faster",
    )
    row(
        "The same with `--overlay`",
        photo["overlay"],
        "the plain run",
        photo["plain"],
        f"{photo['overlay'] / photo['plain']:.2f} times its time",
    )
    row(
        "A 64 by 64 PNG",
        small["ours"],
        "importing NumPy, Click and Pillow",
        small["imports"],
        f"{small['ours'] / small['imports']:.2f} times its time",
    )
    print(f"\nJPEG to PNG peaks at {watch('pool photo.jpg').resident:.0f} MB of resident memory.")
