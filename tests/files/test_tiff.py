"""Pages, colours and damage."""

import contextlib
import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from fracpool_cli import FracpoolError
from tests.cases import assert_same
from tests.files.makers import load, noise, tiff
from tests.files.rasters import geotiff

RGB = noise((32, 48, 3))


def with_tags(data, **values):
    Path("edited").write_bytes(data)
    with tifffile.TiffFile("edited", mode="r+b") as file:
        for name, value in values.items():
            file.pages[0].tags[name].overwrite(value, dtype=4 if "Image" in name else None)
    return Path("edited").read_bytes()


def test_the_image_in_a_subifd_is_read_and_not_its_thumbnail(fracpool):
    with tifffile.TiffWriter("x.tif") as writer:
        writer.write(RGB[::4, ::4], subifds=1, subfiletype=1, metadata=None)
        writer.write(RGB, metadata=None)
    assert "passed over" in fracpool("pool x.tif -r 1 -o y.npy").err
    assert_same(np.load("y.npy"), RGB)


def test_aperio_holds_ycbcr_whatever_its_tag_says(fracpool):
    stored = np.asarray(Image.fromarray(RGB).convert("YCbCr"))
    tile = imagecodecs.jpeg2k_encode(stored, codecformat="j2k", reversible=True, mct=False)
    options = {"shape": RGB.shape, "dtype": "u1", "tile": (32, 48), "compression": 33003}
    said = "Aperio Image Library\n48x32|AppMag = 20|MPP = 0.5"
    data = tiff(iter([tile]), photometric="rgb", description=said, metadata=None, **options)
    assert np.abs(load(data, "x.tif").data.astype(int) - RGB).max() <= 3
    assert "Aperio metadata" in fracpool("pool x.tif -r 2 -o y.tif").err
    assert "Aperio" in fracpool("pool x.tif -o y.npy").err
    assert fracpool("info y.tif --json").records[0]["scale"] == {"Y": 1, "X": 1}


@pytest.mark.parametrize(("inks", "tags"), [(6, [(334, "H", 1, 6)]), (4, [(332, "H", 1, 2)])])
def test_other_inks_are_not_cmyk(inks, tags):
    x = noise((12, 20, inks))
    data = tiff(x, photometric="separated", planarconfig="contig", extratags=tags)
    assert_same(load(data).data, x)
    assert "inks" in load(data).warnings[0]


def test_premultiplied_alpha_stays_so_or_is_converted(fracpool):
    x = np.array([[[10, 20, 51, 51], [0, 0, 0, 0]]], "u1")
    load(tiff(x, photometric="rgb", extrasamples=["assocalpha"]), "x.tif")
    fracpool("pool x.tif -r 1 --format tiff,png -o .")
    with tifffile.TiffFile("x.pooled.tiff") as file:
        assert file.pages[0].extrasamples == (1,)
        assert_same(file.asarray(), x)
    assert Image.open("x.pooled.png").getpixel((0, 0)) == (50, 100, 255, 51)


@pytest.mark.parametrize(("extras", "alpha"), [([0], None), ([2], 3), ([0, 2], 4)])
def test_only_extra_samples_tell_alpha(fracpool, extras, alpha):
    x = noise((9, 11, 3 + len(extras)))
    options = {"photometric": "rgb", "planarconfig": "contig", "extrasamples": extras}
    assert load(tiff(x, **options), "x.tif").alpha == alpha
    fracpool("pool x.tif --format same -o .")
    with tifffile.TiffFile("x.pooled.tiff") as file:
        assert list(file.pages[0].extrasamples) == extras


def test_floats_are_not_inverted(fracpool):
    x = np.array([[0, 100, 2000]], "f4")
    load(tiff(x, photometric="miniswhite"), "x.tif")
    fracpool("pool x.tif -r 1 -o y.tif")
    with tifffile.TiffFile("y.tif") as file:
        assert file.pages[0].photometric == 0
        assert_same(file.asarray(), x)


def test_nodata_is_inverted_with_the_values():
    loaded = load(tiff(RGB[..., 0], photometric="miniswhite", extratags=[(42113, "s", 0, "5")]))
    assert loaded.header.nodata == 250


def test_a_bool_array_keeps_its_stored_bits(fracpool):
    load(tiff(np.eye(4, dtype=bool)), "x.tif")
    assert "warning" not in fracpool("pool x.tif -r 2 -o y.npy").err
    assert_same(np.load("y.npy"), 255 * np.eye(2, dtype="u1"))
    assert "warning" not in fracpool("pool x.tif -r 2 -o y.npy --labels").err
    assert_same(np.load("y.npy"), np.eye(2, dtype="u1"))


def test_orientation_in_xmp_counts_where_the_tag_is_absent():
    xmp = b'<rdf:Description tiff:Orientation="6"/>'
    tag = (700, "B", len(xmp), xmp)
    turned = load(tiff(RGB, extratags=[tag], resolution=(100, 200), resolutionunit="inch"))
    assert_same(turned.data, np.rot90(RGB, -1))
    assert turned.header.dpi == pytest.approx((100, 200))
    assert_same(load(tiff(RGB, extratags=[tag, (274, "H", 1, 1)])).data, RGB)


def test_pages_of_another_kind_are_another_image():
    with tifffile.TiffWriter("x.tif") as writer:
        for page in (RGB, RGB[..., 0], RGB):
            writer.write(page, metadata=None)
    data = Path("x.tif").read_bytes()
    with pytest.raises(FracpoolError, match=r"0, 1.*--key"):
        load(data)
    assert load(data, key="0").data.shape == (2, 32, 48, 3)
    assert_same(load(data, key="1").data, RGB[..., 0])


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"tile": (16, 16)}], ids=str)
@pytest.mark.parametrize("side", [30_000, 4_000_000_000])
def test_an_absurd_header_is_refused(options, side):
    data = with_tags(tiff(RGB, metadata=None, **options), ImageWidth=side, ImageLength=side)
    with pytest.raises(FracpoolError, match=r"damaged|--max-pixels"):
        load(data)


def test_pages_that_form_a_loop_are_refused():
    data = bytearray(tiff(RGB))
    struct.pack_into("<I", data, 10 + 12 * data[8], 8)
    with pytest.raises(FracpoolError, match="loop"):
        load(data)


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_a_mutated_description_gives_a_result_or_our_own_error(fracpool, kind):
    data = tiff(noise((2, 2, 6, 7)), metadata={"axes": "ZCYX"}, **{kind: True})
    start, rng = data.index(b"ImageJ" if kind == "imagej" else b"<Pixels"), np.random.default_rng(0)
    done = 0
    for at in rng.integers(start, start + 150, 40):
        with contextlib.suppress(FracpoolError):
            load(data[:at] + bytes([rng.choice(list(b'09-"=\n<'))]) + data[at + 1 :], "x.tif")
            done += not fracpool("pool x.tif -r 1 -o y.tif").status
    assert done


def test_absurd_numbers_in_geotiff_tags(fracpool):
    load(tiff(RGB, extratags=[(42113, "s", 0, "9" * 400)]), "x.tif")
    assert fracpool("info x.tif --json").records[0]["nodata"] is None
    with pytest.raises(FracpoolError, match="transform"):
        load(tiff(RGB, extratags=[(33550, "d", 3, [1e200] * 3), (33922, "d", 6, [1e200] * 6)]))


@pytest.mark.parametrize(
    ("size", "description", "is_read"),
    [
        ((9, 9), "label 9x9", True),
        ((9, 30), "macro", True),
        ((11, 16), "", True),
        ((9, 9), "", False),
    ],
)
def test_only_a_preview_may_stand_beside_the_main_image(size, description, is_read):
    with tifffile.TiffWriter("x.tif") as writer:
        writer.write(RGB, metadata=None)
        writer.write(noise((*size, 3)), description=description, metadata=None)
    with contextlib.nullcontext() if is_read else pytest.raises(FracpoolError, match="--key"):
        assert_same(load(Path("x.tif").read_bytes()).data, RGB)


def test_lab_is_ranked_by_its_signed_values_and_stays_lab(fracpool):
    load(tiff(np.array([[[50, -1, 3], [60, 2, -4]]]).astype("u1"), photometric="cielab"), "x.tif")
    fracpool("pool x.tif -s 1 -o .")
    with tifffile.TiffFile("x.pooled.tiff") as file:
        assert file.pages[0].photometric.name == "ICCLAB"
        assert file.asarray().ravel().tolist() == [60, 128 + 2, 128 + 3]


@pytest.mark.parametrize(
    "options", [{"compress": "jpeg"}, {"compress": "lerc", "endianness": "big"}]
)
@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_plain_bands_are_read_as_libtiff_wrote_them(options):
    bands = np.broadcast_to(np.reshape([200, 50, 20], (3, 1, 1)), (3, 32, 32))
    bands = bands.astype("u2" if "endianness" in options else "u1")
    geotiff(bands, crs=None, transform=None, photometric="minisblack", **options)
    loaded = load(Path("x.tif").read_bytes())
    assert loaded.data[0, 0].tolist() == [200, 50, 20] and not loaded.header.nan_is_missing


def test_tiles_of_png():
    assert_same(load(tiff(RGB, compression="png", tile=(16, 16))).data, RGB)


def test_a_colour_filter_array_is_refused_as_a_mosaic(fracpool):
    tifffile.imwrite("x.tif", RGB[..., 0], photometric="cfa")
    assert "debayer" in fracpool("pool x.tif", status=1).err
