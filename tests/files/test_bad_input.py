import contextlib
import gc
import json
import pickle
import struct
import sys
import tracemalloc
import zipfile
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.lib import format as npy

from fracpool_cli import FracpoolError, Grid
from tests.cases import assert_same
from tests.files.makers import hdf5, heic, load, noise, one_of_each, pillow, png, tiff, written

GOOD = one_of_each()
TERABYTE = written(
    npy.write_array_header_1_0,
    {"descr": "<f4", "fortran_order": False, "shape": (500_000, 500_000)},
)


def zipped(name, data):
    def write(file):
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(name, data)

    return written(write)


def assert_refused(fracpool, data, cause, options=""):
    Path("bad.png").write_bytes(data)
    error = fracpool(f"pool bad.png -o out.npy {options}", status=1).err
    assert error.startswith("error: bad.png: ") and error.count("\n") == 1
    assert cause in error
    assert [path.name for path in Path().iterdir()] == ["bad.png"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        (b"hello, world\n", "holds text"),
        (b"GRIB\0\0\0\2" + bytes(8) + b"7777", "GRIB"),
        (b"\1\r\r\n123\r\r\nHTXA50 ECMF 010000\r\r\nGRIB\0\1\0\1", "GRIB"),
        (pickle.dumps([1]), "pickle"),
        (zipped("model/data.pkl", b"x"), "PyTorch"),
        (zipped("notes.txt", b"x"), "no .npy array"),
        (written(np.save, np.array([{}, 1])), "Python objects"),
        (written(np.savez, np.array([{}, 1])), "Python objects"),
        (written(np.save, np.array(["a"])), "strings"),
        (hdf5(x=["a", "b"]), "cannot be pooled"),
        (written(np.save, np.ones(3, complex)), "complex"),
        (written(np.save, np.zeros(3, "u1,u1")), "structured"),
        (written(np.save, np.float32(1)), "0-d"),
        (written(np.save, np.ones((0, 4))), "no elements"),
        (written(np.save, np.ones((1,) * 6)), "6 axes"),
        (TERABYTE, "needs 1,000,000,000,128 bytes"),
        (zipped("x.npy", TERABYTE), "needs 1,000,000,000,128 bytes"),
        (png(noise((1, 1)), 8, 0, size=(500_000, 500_000)), "--max-pixels"),
        (png(noise((1, 1)), 8, 0, size=(20_000, 20_000)), "damaged"),
        (b"P5 1 1 255\n\0P5 2 1 255\n\0\0", "several sizes"),
        (2 * written(np.save, np.ones(3)), "several arrays"),
        (b"P5 30000 30000 255\n\0", "damaged"),
        (b"P5 20 20 100\n" + b"\xff" * 400, "above its maximum"),
        (
            GOOD["bmp"][:18] + struct.pack("<ii", 100_000, 100_000) + GOOD["bmp"][26:],
            "--max-pixels",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_the_file_and_the_cause(fracpool, data, cause):
    assert_refused(fracpool, data, cause)


@pytest.mark.parametrize("kind", sorted(GOOD.keys() - {"npy"}))
def test_the_pixel_limit_counts_all_that_is_held_at_once(fracpool, kind):
    shape = load(GOOD[kind], "bad.png").data.shape
    count = np.prod(shape if kind in ("npz", "hdf5", "nii.gz") else shape[:-1])
    if kind in ("pages", "stack"):  # A TIFF is read strip by strip, and a page is one here.
        count = 24 * 32
    assert load(GOOD[kind], "bad.png", max_pixels=count).data.shape == shape
    assert_refused(fracpool, GOOD[kind], "--max-pixels", f"--max-pixels {count - 1}")


@pytest.mark.parametrize("kind", GOOD)
def test_a_cut_off_file_is_refused_unless_every_pixel_is_there(fracpool, kind):
    data = GOOD[kind]
    assert_refused(fracpool, data[: len(data) // 2], "damaged or cut off")
    whole = load(data).data
    for end in {*range(0, len(data), len(data) // 60), *range(len(data) - 200, len(data), 3)}:
        with contextlib.suppress(FracpoolError):
            loaded = load(data[:end])
            if kind == "gif" and loaded.data.shape != whole.shape:  # It does not count its frames.
                assert "end marker" in loaded.warnings[0]
            else:
                assert_same(loaded.data, whole)


def mutations(data, count):
    rng = np.random.default_rng(len(data))
    for _ in range(count):
        changed = bytearray(data)
        at = rng.integers(min(len(data), rng.choice([40, 150, 10**6])))
        changed[at : at + rng.integers(3)] = (
            rng.choice(list(b"\0\xff\x80 -019#,[]\n"), rng.integers(3)).astype("u1").tobytes()
        )
        yield bytes(changed)


@pytest.mark.parametrize("kind", ["png", "apng", "npz"])
def test_mutations_of_checksummed_files_never_change_the_pixels(kind):
    whole = load(GOOD[kind]).data
    for data in mutations(GOOD[kind], 300):
        with contextlib.suppress(FracpoolError):
            assert_same(load(data).data, whole)


@pytest.mark.parametrize(
    "data",
    [
        *(GOOD[kind] for kind in ("ppm", "gif", "npy", "jpeg2000", "tiff")),
        b"P2 2 2 9\n1 2 3 4\n",
        b"P4 9 2\n\1\0\2\0",
    ],
    ids=lambda data: repr(data[:4]),
)
def test_mutations_give_an_array_or_our_own_error(data):
    refused = 0
    for changed in mutations(data, 200):
        try:
            assert load(changed, max_pixels=10**6).data.size
        except FracpoolError:
            refused += 1
    assert 0 < refused < 200


def test_mutated_grid_files_are_sound_or_refused():
    axis = {"starts": [0, 1, 3], "ends": [1, 3, 4]}
    documents = [
        {"format": 1, "input_size": [4, 4], "layers": [[axis, axis]]},
        {"boundaries": [[0, 1, 3, 4]], "overlap": True},
    ]
    for document in documents:
        for changed in mutations(json.dumps(document).encode(), 600):
            Path("grid.json").write_bytes(changed)
            with contextlib.suppress(FracpoolError):
                grid = Grid.load("grid.json")
                for size, starts, ends in zip(grid.input_size, grid.starts, grid.ends, strict=True):
                    assert all(0 <= a < b <= size for a, b in zip(starts, ends, strict=True))


@pytest.mark.parametrize("kind", ["png", "tiff", "jpeg", "jpeg2000", "webp", "avif"])
def test_a_failed_decode_keeps_pythons_counts_right_and_holds_no_pixels(kind):
    rgb = noise((200, 200, 3))
    cut = png(rgb[:100], 8, 2, size=(200, 200))
    as_strip = {"shape": rgb.shape, "dtype": "u1", "compression": "png", "rowsperstrip": 200}
    data = {"png": cut, "tiff": tiff(iter([cut]), **as_strip)}.get(kind) or GOOD[kind][:-99]

    def counts_after(failures):
        for _ in range(failures):
            with pytest.raises(FracpoolError):
                load(data)
        gc.collect()
        return sys.getrefcount(None), tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        (nones, held), (nones_later, held_later) = counts_after(3), counts_after(100)
    finally:
        tracemalloc.stop()
    assert nones - nones_later < 50 and held_later - held < 20 * rgb.nbytes


MASK = np.repeat(255 * noise((24, 32, 1), top=1), 3, axis=2)


@pytest.mark.parametrize(
    ("write", "lossy", "lossless"),
    [
        (pillow, {"format": "jpeg"}, {"format": "png"}),
        (pillow, {"format": "webp"}, {"format": "webp", "lossless": True}),
        (pillow, {"format": "jpeg2000", "irreversible": True}, {"format": "jpeg2000"}),
        (tiff, {"compression": "jpeg"}, {"compression": "lzw"}),
        (
            tiff,
            {"compression": "webp", "compressionargs": {"lossless": False}},
            {"compression": "webp"},
        ),
        (
            tiff,
            {
                "compression": "jpeg",
                "extratags": [(33550, "d", 3, (2, 2, 0)), (33922, "d", 6, (0, 0, 0, 5, 5, 0))],
            },
            {},
        ),
        (
            lambda x, exact: heic(x) if exact else pillow(x, "avif"),
            {"exact": False},
            {"exact": True},
        ),
    ],
    ids=["jpeg", "webp", "jpeg2000", "jpeg in tiff", "webp in tiff", "geotiff", "heif"],
)
def test_labels_are_refused_where_compression_has_changed_them(fracpool, write, lossy, lossless):
    assert_refused(fracpool, write(MASK, **lossy), "--labels", "--labels")
    assert load(write(MASK, **lossy)).data.shape == MASK.shape
    assert_same(load(write(MASK, **lossless), labels=True).data, MASK)


def test_lossless_jpeg_may_hold_labels():
    mask = np.ascontiguousarray(MASK[..., 0])
    in_tiff = tiff(mask, compression="jpeg", compressionargs={"lossless": True})
    for data in (bytes(imagecodecs.jpeg8_encode(mask, lossless=True)), in_tiff):
        assert_same(load(data, labels=True).data, mask)


@pytest.mark.parametrize("compressions", [("jpeg", "lzw"), ("lzw", "jpeg")])
def test_labels_depend_on_the_compression_of_the_chosen_page_of_a_geotiff(fracpool, compressions):
    place = [(33550, "d", 3, (2, 2, 0)), (33922, "d", 6, (0, 0, 0, 5, 5, 0))]
    with tifffile.TiffWriter("two.tif") as writer:
        for compression in compressions:
            writer.write(MASK, compression=compression, extratags=place)
    fracpool(f"pool two.tif --labels --key {compressions.index('lzw')} -r 1 -o y.npy")
    assert_same(np.load("y.npy"), MASK)
    lossy = f"pool two.tif --labels --key {compressions.index('jpeg')} -o z.npy"
    assert "--labels" in fracpool(lossy, status=1).err
