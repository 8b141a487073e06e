import os
import subprocess
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

import fracpool_cli as fp
from fracpool_cli.engine.threads import thread_limit
from tests.cases import assert_same
from tests.conftest import SAMPLES, files_in
from tests.files.makers import load, noise, pillow, profile, tiff

COMMAND = [sys.executable, "-m", "fracpool_cli"]
ROUND_TRIPS = [
    *(("png", dtype, "HWC", (9, 11, c)) for dtype in ("uint8", "uint16") for c in (2, 3, 4)),
    *((name, "uint16", "HW", (9, 11)) for name in ("png", "tiff")),
    *(
        ("tiff", dtype, "HWC", (20, 30, c))
        for dtype in ("int8", "uint64", "float16")
        for c in (2, 3, 4, 5)
    ),
    ("tiff", "int16", "NHW", (3, 9, 3)),
    ("tiff", "float64", "NHWC", (2, 9, 1, 3)),
    ("webp", "uint8", "HWC", (9, 11, 3)),
    ("webp", "uint8", "HWC", (9, 11, 4)),
]


@pytest.mark.parametrize(("format", "dtype", "layout", "shape"), ROUND_TRIPS)
def test_lossless_formats_give_back_what_was_pooled(fracpool, format, dtype, layout, shape):
    x = noise(shape, dtype)
    np.save("x.npy", x)
    fracpool(f"pool x.npy -r 1 --layout {layout} -o y.{format}")
    data = Path(f"y.{format}").read_bytes()
    assert load(data).layout == layout
    assert_same(load(data).data, x)
    assert_same(
        getattr(imagecodecs, f"{format}_decode")(data)
        if format != "tiff"
        else tifffile.imread("y.tiff"),
        x,
    )


@pytest.mark.parametrize("alpha", [0, 255])
@pytest.mark.parametrize("icc", [None, profile()])
def test_webp_keeps_uniform_alpha_and_the_colours_under_it(fracpool, alpha, icc):
    x = noise((9, 11, 4))
    x[..., 3] = alpha
    Path("x.png").write_bytes(pillow(x, "png", icc_profile=icc))
    fracpool("pool x.png -r 1 -o y.webp")
    assert_same(np.asarray(Image.open("y.webp")), x)


@pytest.mark.parametrize("format", ["png", "tiff", "jpg", "webp"])
def test_a_profile_goes_on(fracpool, format):
    Path("x").write_bytes(pillow(noise((9, 11, 3)), "jpeg", icc_profile=profile()))
    fracpool(f"pool x -o y.{format}")
    assert Image.open(f"y.{format}").info["icc_profile"] == profile()


def test_png_bands_join_up_and_suit_both_photos_and_gradients():
    y, x = np.mgrid[:700, :900]
    gradient = np.dstack([x // 7, y // 5, (x + y) // 3]).astype(np.uint8)
    for image, share in ((gradient, 0.02), (gradient // 2 + noise(gradient.shape, top=7), 0.5)):
        np.save("x.npy", image)
        fp.pool_file("x.npy", ratio=1).save("y.png")
        data = Path("y.png").read_bytes()
        assert_same(imagecodecs.png_decode(data), image)
        assert len(data) < share * image.nbytes
        with thread_limit(1):
            fp.pool_file("x.npy", ratio=1).save("y.png")
        assert Path("y.png").read_bytes() == data


def test_default_formats(fracpool):
    Path("in").mkdir()
    np.save("in/array.npy", noise((9, 11)))
    Path("in/photo.jpg").write_bytes(pillow(noise((9, 11)), "jpeg"))
    Path("in/floats.tif").write_bytes(tiff(noise((9, 11), "float32")))
    Path("in/frames.tif").write_bytes(tiff(noise((5, 9, 11))))
    fracpool("pool in")
    assert set(files_in("fracpool-out")) == {
        "array.pooled.npy",
        "photo.pooled.png",
        "floats.pooled.tiff",
        "frames.pooled.tiff",
    }


@pytest.mark.parametrize(
    ("x", "format", "named"),
    [
        (noise((9, 11), "float32"), "png", "float32 tiff --stretch"),
        (noise((9, 11), "uint16"), "jpg", "uint16 png"),
        (noise((9, 11, 4)), "jpg", "4 png"),
        (noise((9, 11)), "webp", "grey png"),
        (noise((2, 3, 9, 11)), "png", "2 tiff"),
        (noise((9, 11)) > 9, "tiff", "bool npy"),
        (noise(9), "png", "L npy"),
    ],
)
def test_a_format_that_cannot_hold_the_result_names_one_that_can(fracpool, x, format, named):
    np.save("x.npy", x)
    error = fracpool(f"pool x.npy --format npy,{format}", status=1).err
    assert set(named.split()) <= set(error.replace(";", " ").split())
    assert not files_in("fracpool-out")


def test_stretch_rescales_images_only(fracpool):
    x = np.array([[-1, 0, 3, np.nan, np.inf, -np.inf]])
    np.save("x.npy", x)
    fracpool("pool x.npy -r 1 --stretch --format npy,png -o .")
    assert np.asarray(Image.open("x.pooled.png")).tolist() == [[0, 64, 255, 0, 255, 0]]
    assert_same(np.load("x.pooled.npy"), x)


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
@pytest.mark.parametrize("name", ["y.npy", "y.mask.npy"])
def test_an_input_is_never_replaced(fracpool, link, name):
    np.save("x.npy" if link else name, noise((9, 11)))
    if link:
        link("x.npy", name)
    before = files_in(".")
    assert (
        "is an input" in fracpool("pool --mask -o y.npy", "x.npy" if link else name, status=2).err
    )
    assert files_in(".") == before


def test_an_unwritable_place(fracpool):
    Path("file").touch()
    for output in ("file/y.npy", "file/out"):
        assert (
            f"cannot write {output}"
            in fracpool(f"pool -o {output}", SAMPLES / "digits.npy", status=1).err
        )


@pytest.mark.skipif(sys.platform != "linux", reason="needs resource limits")
@pytest.mark.parametrize("format", ["npy", "png", "tiff", "jpg", "webp"])
def test_a_failed_write_leaves_earlier_results_intact(fracpool, format):
    import resource

    np.save("x.npy", noise((300, 300, 3)))
    fracpool(f"pool x.npy -s 5 --mask -o y.{format}")
    before = files_in(".")
    ran = subprocess.run(
        [*COMMAND, "pool", "x.npy", "--mask", "-o", f"y.{format}"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 1 and f"x.npy: cannot write y.{format}" in ran.stderr
    assert files_in(".") == before


@pytest.mark.parametrize("name", ["scene.png", "features.npy"])
def test_standard_input_to_standard_output(fracpool, name):
    ran = subprocess.run(
        [*COMMAND, "pool", "-", "-o", "-", "--seed", "1"],
        input=(SAMPLES / name).read_bytes(),
        capture_output=True,
        check=True,
    )
    fracpool(f"pool --seed 1 -o {name}", SAMPLES / name)
    assert ran.stdout == Path(name).read_bytes()


@pytest.mark.parametrize(
    "words", ["pool scene.png -o -", "info scene.png", "grid 9", "grid 9 --json", "--help"]
)
def test_a_closed_pipe_is_a_quiet_exit(words):
    reader, writer = os.pipe()
    os.close(reader)
    ran = subprocess.run(
        [*COMMAND, *words.split()], cwd=SAMPLES, stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (ran.returncode, ran.stderr) == (141, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("words", ["pool scene.png -o -", "info scene.png"])
def test_a_full_standard_output(words):
    with open("/dev/full", "wb") as full:
        ran = subprocess.run(
            [*COMMAND, *words.split()], cwd=SAMPLES, stdout=full, stderr=subprocess.PIPE
        )
    assert ran.returncode == 1 and b"no space left" in ran.stderr and ran.stderr.count(b"\n") == 1
