import io
import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from fracpool_cli import FracpoolError
from tests.cases import assert_same
from tests.files.makers import exif, heic, load, noise, pillow, png, png_rows, profile, tiff

RGB = noise((12, 20, 3))
PALETTE = noise((16, 3))
INDICES = noise((12, 20), top=15)


def upright(array, orientation):
    image = Image.fromarray(array)
    image.getexif()[274] = orientation
    return np.asarray(ImageOps.exif_transpose(image))


def paletted():
    image = Image.fromarray(INDICES)
    image.putpalette(PALETTE.tobytes())
    return image


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize(("colour", "channels"), [(0, ()), (4, (2,)), (2, (3,)), (6, (4,))])
def test_png_keeps_its_depth(bits, colour, channels):
    samples = noise((5, 7, *channels), f"uint{bits}")
    assert_same(load(png(samples, bits, colour, gAMA=struct.pack(">I", 250_000))).data, samples)


@pytest.mark.parametrize("bits", [1, 2, 4])
def test_low_bit_grey_is_scaled_but_labels_are_not(bits):
    samples, step = noise((5, 7), top=2**bits - 1), np.uint8(255 // (2**bits - 1))
    pgm = b"P5 7 5 %d\n" % (2**bits - 1) + samples.tobytes()
    for data in (png(samples, bits, 0), pgm):
        assert_same(load(data).data, samples * step)
        assert_same(load(data, labels=True).data, samples)


def test_colour_keys_become_alpha():
    grey = np.array([[0, 5, 15]], np.uint8)
    assert load(png(grey, 4, 0, tRNS=b"\0\5")).data.tolist() == [[[0, 255], [85, 0], [255, 255]]]
    colour = np.array([[[1, 2, 300], [1, 2, 3]]], np.uint16)
    keyed = load(png(colour, 16, 2, tRNS=struct.pack(">3H", 1, 2, 300)))
    assert keyed.data.tolist() == [[[1, 2, 300, 0], [1, 2, 3, 65535]]]


@pytest.mark.parametrize("format", ["png", "gif", "bmp", "tiff"])
def test_palettes_are_expanded_or_kept(format):
    data = pillow(paletted(), format)
    assert_same(load(data).data, PALETTE[INDICES])
    labels = load(data, labels=True)
    assert_same(labels.data, INDICES)
    assert_same(labels.palette[:16], PALETTE)


@pytest.mark.parametrize("format", ["png", "gif"])
def test_palette_transparency_becomes_alpha(format):
    expected = np.dstack([PALETTE[INDICES], np.where(INDICES == 3, 0, 255).astype("u1")])
    assert_same(load(pillow(paletted(), format, transparency=3)).data, expected)


def test_an_index_beyond_the_palette_is_an_error():
    with pytest.raises(FracpoolError, match=r"15.*palette.*4"):
        load(png(INDICES, 4, 3, PLTE=PALETTE[:4].tobytes()))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["png", "webp", "jpeg", "avif", "tiff", "heic"])
def test_orientation_is_applied_once(format, orientation):
    if format == "tiff":
        plain, turned = (tiff(RGB, extratags=[(274, "H", 1, o)]) for o in (1, orientation))
    elif format == "heic":
        plain, turned = (heic(RGB, exif=exif(o)) for o in (1, orientation))
    else:
        plain, turned = (pillow(RGB, format, exif=exif(o)) for o in (1, orientation))
    assert_same(load(turned).data, upright(load(plain).data, orientation))


def test_png_metadata_may_be_huge():
    icc = profile(size=2_000_000)
    text = b"note\0\0" + zlib.compress(b"x" * 9_000_000)
    loaded = load(png(RGB, 8, 2, iCCP=b"p\0\0" + zlib.compress(icc), zTXt=text))
    assert_same(loaded.data, RGB)
    assert loaded.icc == icc


def test_apng_frames_are_blended_and_disposed_at_full_depth():
    def control(number, width, left, dispose, blend):
        return struct.pack(">5I2H2B", number, width, 1, left, 0, 1, 1, dispose, blend)

    red, veil, blue = [65535, 0, 0, 65535], [0, 65535, 0, 13107], [0, 0, 300, 65535]
    rows = [png_rows(np.array([[pixel]]), 16) for pixel in (veil, blue, blue)]
    after = [
        (b"fcTL", control(1, 1, 1, 2, 1)),
        (b"fdAT", b"\0\0\0\2" + rows[0]),
        (b"fcTL", control(3, 1, 0, 1, 0)),
        (b"fdAT", b"\0\0\0\4" + rows[1]),
        (b"fcTL", control(5, 1, 1, 0, 0)),
        (b"fdAT", b"\0\0\0\6" + rows[2]),
    ]
    data = png(
        np.array([[red, red]]),
        16,
        6,
        after=after,
        acTL=struct.pack(">II", 4, 0),
        fcTL=control(0, 2, 0, 0, 0),
    )
    frames = [[red, red], [red, [52428, 13107, 0, 65535]], [blue, red], [[0] * 4, blue]]
    assert load(data).data[:, 0].tolist() == frames


@pytest.mark.parametrize("format", ["png", "gif", "webp", "tiff"])
def test_frames_get_a_leading_axis(format):
    frames = PALETTE[noise((3, 12, 20), top=15)]
    first, *rest = map(Image.fromarray, frames)
    loaded = load(pillow(first, format, save_all=True, append_images=rest, lossless=True))
    assert loaded.layout == "NHWC"
    # libwebp flags alpha in opaque animations too, as it uses that between frames.
    opaque = np.pad(frames, [(0, 0)] * 3 + [(0, format == "webp")], constant_values=255)
    assert_same(loaded.data, opaque)


def test_an_mpo_is_its_primary_image():
    data = pillow(RGB, "mpo", save_all=True, append_images=[Image.new("RGB", (8, 8))])
    assert_same(load(data).data, np.asarray(Image.open(io.BytesIO(data))))


@pytest.mark.parametrize("format", ["jpeg", "tiff"])
def test_cmyk_becomes_rgb_and_loses_its_profile(format):
    image = Image.new("CMYK", (16, 16), (0, 255, 102, 51))
    loaded = load(
        pillow(
            image,
            format,
            icc_profile=profile(b"CMYK"),
            **({"quality": 100} if format == "jpeg" else {}),
        )
    )
    assert (loaded.data == [204, 0, 122]).all()
    assert loaded.icc is None


@pytest.mark.parametrize("format", ["bmp", "ppm", "tiff", "png"])
def test_black_and_white_is_0_and_255(format):
    assert_same(load(pillow(INDICES > 7, format)).data, np.where(INDICES > 7, 255, 0).astype("u1"))


@pytest.mark.parametrize(
    "dtype", ["uint16", "int8", "int16", "int32", "float16", "float32", "float64"]
)
@pytest.mark.parametrize("planar", [False, True])
def test_tiff_keeps_depth_and_sign_in_native_order(dtype, planar):
    bands = noise((20, 36, 5), dtype)
    options = {"photometric": "minisblack", "planarconfig": "separate" if planar else "contig"}
    stored = bands.transpose(2, 0, 1) if planar else bands
    loaded = load(
        tiff(stored, byteorder=">", compression="zlib", predictor=True, tile=(16, 16), **options)
    )
    assert loaded.data.dtype.isnative and loaded.layout == "HWC"
    assert_same(loaded.data, bands)


@pytest.mark.parametrize("compression", ["group3", "group4"])
def test_fax_tiff(compression):
    assert_same(
        load(pillow(INDICES > 7, "tiff", compression=compression)).data,
        np.where(INDICES > 7, 255, 0).astype("u1"),
    )


def test_min_is_white_is_inverted():
    grey = noise((6, 9), "uint16")
    assert_same(load(tiff(grey, photometric="miniswhite")).data, 65535 - grey)
    scan = tiff(np.array([[True, False]]), metadata=None, software="a scanner")
    assert load(scan).data.tolist() == [[0, 255]]


def test_ycbcr_tiff_becomes_rgb():
    image = Image.fromarray(RGB).convert("YCbCr")
    assert np.abs(load(pillow(image, "tiff")).data.astype(int) - RGB).max() <= 3


@pytest.mark.parametrize("flagged", [True, False])
def test_thumbnails_and_pyramid_levels_are_not_frames(flagged):
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer) as writer:
        for step in (4, 1, 2):
            writer.write(RGB[::step, ::step], subfiletype=int(flagged and step > 1))
    loaded = load(buffer.getvalue())
    assert_same(loaded.data, RGB)
    assert not loaded.warnings


def test_a_stack_behind_one_tiff_header_is_read_whole():
    stack = noise((5, 6, 7), "uint16")
    assert_same(load(tiff(stack, imagej=True, truncate=True)).data, stack)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"P1\n# note\n3 1\n1 01", [[0, 255, 0]]),
        (b"P2 2 1 1023\n7 # note\n1000\n", [[7, 1000]]),
        (b"P3\r\n1 1\r\n255\r\n1 2 3\r\n", [[[1, 2, 3]]]),
        (b"P5\r\n2 1\r\n255\r\n\x07\x08", [[7, 8]]),
        (b"P5 2 1 255\n\n ", [[10, 32]]),
        (b"P6 1 1 65535\n\1\0\0\2\xff\xff", [[[256, 2, 65535]]]),
        (b"P5 1 1 255\n\1P5 1 1 255\n\2", [[[1]], [[2]]]),
        (
            b"P7\nWIDTH 1\nHEIGHT 1\nDEPTH 2\nMAXVAL 255\nTUPLTYPE GRAYSCALE_ALPHA\nENDHDR\n\1\2",
            [[[1, 2]]],
        ),
        (b"Pf\n1 2\n-1.0\n" + struct.pack("<2f", 1.5, -2), [[-2], [1.5]]),
    ],
)
def test_pnm(data, expected):
    assert load(data).data.tolist() == expected


@pytest.mark.parametrize("container", ["jp2", "j2k"])
@pytest.mark.parametrize(("dtype", "channels"), [("uint16", (3,)), ("int16", ()), ("uint8", (4,))])
def test_jpeg2000_keeps_its_depth(container, dtype, channels):
    samples = noise((33, 40, *channels), dtype)
    assert_same(
        load(imagecodecs.jpeg2k_encode(samples, level=0, codecformat=container)).data, samples
    )


def test_ten_bit_avif_and_heic_keep_their_depth():
    samples = noise((16, 20, 3), "uint16", 1023)
    assert_same(load(imagecodecs.avif_encode(samples, level=100, bitspersample=10)).data, samples)
    assert_same(load(heic(samples << 6)).data, samples)


@pytest.mark.parametrize("name", ["photo.png", "PHOTO.HEIC", "photo", "a b [1] 写真.jpg"])
def test_content_decides_not_the_name(name):
    loaded = load(heic(RGB), name)
    assert loaded.format == "heic"
    assert_same(loaded.data, RGB)


def test_an_interlaced_png_prints_nothing():
    load(png(np.array([[9]], np.uint8), 8, 0), "a.png")
    with open("a.png", "r+b") as file:
        header = file.read(29)[12:-1] + b"\1"
        file.seek(12)
        file.write(header + zlib.crc32(header).to_bytes(4))
    command = [sys.executable, "-m", "fracpool_cli", "pool", "a.png", "-q", "-o", "a.npy"]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
    assert np.load("a.npy").tolist() == [[9]]


@pytest.mark.parametrize("format", ["png", "jpeg"])
def test_220_megapixels(fracpool, format):
    image = Image.new("L", (16_000, 13_750))
    image.paste(200, (15_992, 13_744, 16_000, 13_750))
    image.save("large", format, compress_level=1)
    fracpool("pool large -s 2 -o out.npy")
    assert np.load("out.npy").tolist() == [[0, 0], [0, 200]]


def test_labels_are_not_inverted():
    bits = np.array([[0, 1, 0]], np.uint8)
    for data in (
        b"P1 3 1\n0 1 0",
        tiff(bits > 0, photometric="miniswhite"),
        tiff(bits, photometric="miniswhite"),
    ):
        assert_same(load(data, labels=True).data, bits)


def test_an_animated_gif_with_one_palette_gives_indices():
    first, second = paletted(), paletted().transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    data = pillow(
        first,
        "gif",
        save_all=True,
        append_images=[second],
        palette=PALETTE.tobytes(),
        optimize=False,
    )
    assert_same(load(data, labels=True).data, np.stack([INDICES, INDICES[:, ::-1]]))


def test_bands_stored_as_narrow_pages_need_a_layout(fracpool):
    load(tiff(noise((20, 30, 5))), "x.tif")
    assert "--layout HWC" in fracpool("pool x.tif", status=1).err
    assert fracpool("pool x.tif -r 2 --layout HWC --json").records[0]["output_shape"] == [10, 15, 5]


def test_a_narrow_depth_gets_a_warning_in_an_image(fracpool):
    load(imagecodecs.avif_encode(noise((16, 20, 3), "uint16", 1023), bitspersample=10), "x.avif")
    assert "1023" in fracpool("pool x.avif").err
    assert "look dark" not in fracpool("pool x.avif -u 0.5 -o y.npy").err
