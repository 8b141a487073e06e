"""Files that are unusual or partly broken, and sound files of kinds that are not read."""

import struct
import zlib
from pathlib import Path

import h5py
import imagecodecs
import ml_dtypes
import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from fracpool_cli import FracpoolError
from tests.cases import assert_same
from tests.files.makers import exif, load, noise, one_of_each, pillow, png, png_chunk, written
from tests.files.test_bad_input import zipped

RGB = noise((12, 20, 3))
XMP = ['<rdf:Description tiff:Orientation="6"/>', "<tiff:Orientation>6</tiff:Orientation>"]


def with_text(keyword, text, zip, international=False):
    info = PngImagePlugin.PngInfo()
    (info.add_itxt if international else info.add_text)(keyword, text, zip=zip)
    return pillow(RGB, "png", pnginfo=info)


@pytest.mark.parametrize("xmp", XMP)
@pytest.mark.parametrize("format", ["jpeg", "webp"])
def test_orientation_in_xmp_counts_where_exif_has_none(format, xmp):
    plain = load(pillow(RGB, format)).data
    assert_same(load(pillow(RGB, format, xmp=xmp.encode())).data, np.rot90(plain, -1))
    assert_same(load(pillow(RGB, format, xmp=xmp.encode(), exif=exif(1))).data, plain)


@pytest.mark.parametrize("zip", [False, True])
def test_orientation_in_the_text_of_a_png(zip):
    raw = f"\nexif\n{len(exif(6)):8}\n{exif(6)[:9].hex()}\n{exif(6)[9:].hex()}\n"
    for data in (
        with_text("Raw profile type exif", raw, zip),
        with_text("Raw profile type APP1", raw, zip),
        with_text("XML:com.adobe.xmp", XMP[0], zip, international=True),
    ):
        assert_same(load(data).data, np.rot90(RGB, -1))
    assert_same(load(with_text("Raw profile type exif", "\nexif\n1\nzz", zip)).data, RGB)


def pam(meaning, maximum, values):
    head = f"P7\nWIDTH 1\nHEIGHT 1\nDEPTH {len(values)}\nMAXVAL {maximum}\nTUPLTYPE {meaning}\n"
    return load(f"{head}ENDHDR\n".encode() + bytes(values))


def test_a_pam_means_what_its_tuple_type_says():
    assert pam("CMYK", 255, [0, 255, 255, 0]).data.tolist() == [[[255, 0, 0]]]
    assert pam("CMYK_ALPHA", 100, [0, 100, 100, 0, 20]).data.tolist() == [[[255, 0, 0, 51]]]
    assert (pam("RGB_ALPHA", 255, [1] * 4).alpha, pam("BANDS", 255, [1] * 4).alpha) == (3, None)


def with_wrong_checksum(name, body, true_name=None):
    data, extra = png(RGB, 8, 2), png_chunk(true_name or name, body if true_name else body + b"!")
    return data[:33] + struct.pack(">I", len(body)) + name + body + extra[-4:] + data[33:]


@pytest.mark.parametrize(
    ("data", "warning"),
    [
        (png(RGB, 8, 2, iCCP=b"p\0\0not deflate"), "ICC profile is broken"),
        (png(RGB, 8, 2, iCCP=b"p\0\0" + zlib.compress(bytes(300))[:-6]), "ICC profile is broken"),
        (png(RGB, 8, 2, tRNS=b"\0"), "colour key is broken"),
        (with_wrong_checksum(b"prVt", b"abc"), "prVt chunk has a wrong checksum"),
        (with_wrong_checksum(b"gAMA", bytes(4)), "gAMA chunk has a wrong checksum"),
        (png(RGB, 8, 2, iCCP=b"p\0\0" + zlib.compress(b"junk" * 99)), "ICC profile is broken"),
        (with_wrong_checksum(b"p0v1", b"abc"), "p0v1 chunk has a wrong checksum"),
        (png(RGB, 8, 2)[:-12], "cut off"),
        (png(RGB, 8, 2)[:-12] + bytes(99), "end is broken"),
        (b"P6 20 12 255\n" + RGB.tobytes() + b"made by hand", "further bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_flaw_beside_the_pixels_is_a_warning(data, warning):
    loaded = load(data)
    assert_same(loaded.data, RGB)
    assert warning in loaded.warnings[0]


def test_a_png_whose_later_pixel_chunks_are_zeros_is_refused():
    data = pillow(noise((300, 300, 3)), "png")
    with pytest.raises(FracpoolError, match="damaged"):
        load(data[: data.rindex(b"IDAT") - 4].ljust(len(data), b"\0"))


def test_an_hdf5_user_block_may_hold_a_picture():
    with h5py.File("x.h5", "w", userblock_size=2048) as file:
        file["a"] = [1.5, 2]
    preview = png(RGB, 8, 2).ljust(2048)
    assert load(preview + Path("x.h5").read_bytes()[2048:], "x.h5").data.tolist() == [1.5, 2]
    assert_same(load(preview, "x.h5").data, RGB)


@pytest.mark.parametrize("true_name", [None, b"tRNS"])
def test_a_flaw_in_transparency_is_damage(true_name):
    with pytest.raises(FracpoolError, match="checksum"):
        load(with_wrong_checksum(b"tRNx" if true_name else b"tRNS", bytes(6), true_name))


@pytest.mark.parametrize("data", [b"P1 2 1\n1 0 and so on", b"P1 2 1\n10\n1 January"])
def test_text_after_a_plain_pbm(data):
    loaded = load(data)
    assert loaded.data.tolist() == [[0, 255]] and loaded.warnings


def test_a_pnm_that_was_copied_as_text_is_refused():
    with pytest.raises(FracpoolError, match="copied as text"):
        load(b"P5\n4 1\n255\n\1\n\2\3".replace(b"\n", b"\r\n"))


@pytest.mark.parametrize("cut", [1, 2])
def test_a_gif_without_its_trailer(cut):
    data = one_of_each()["gif"]
    loaded = load(data[:-cut])
    assert_same(loaded.data, load(data).data)
    assert "end marker" in loaded.warnings[0]


@pytest.mark.parametrize(
    ("bits", "colour", "channels"),
    [
        (1, 0, ()),
        (4, 0, ()),
        (8, 4, (2,)),
        (16, 0, ()),
        (16, 4, (2,)),
        (16, 2, (3,)),
        (16, 6, (4,)),
    ],
)
def test_a_long_png_keeps_its_depth(bits, colour, channels):
    samples = noise((1, 1_000_001, *channels), "uint16" if bits == 16 else "uint8", 2**bits - 1)
    data = png(samples, bits, colour)
    assert_same(load(data, labels=True).data, samples)


@pytest.mark.parametrize("options", [{"lossless": True}, {"quality": 90}, {"save_all": True}])
def test_a_webp_that_ends_in_zeros_is_refused(options):
    first, *rest = map(Image.fromarray, noise((3, 64, 64, 3)))
    data = pillow(first, "webp", append_images=rest, **options)
    for kept in (len(data) // 2, len(data) * 9 // 10):
        with pytest.raises(FracpoolError, match="damaged"):
            load(data[:kept].ljust(len(data), b"\0"))


def test_a_sound_webp_may_end_in_zeros():
    flat = np.zeros((4000, 2000, 3), np.uint8)
    flat[:500] = noise((500, 2000, 1))
    data = pillow(flat[::4, ::4] // 255 * 255, "webp", lossless=True, method=0, quality=0)
    assert data.endswith(bytes(32))
    assert_same(load(data).data, flat[::4, ::4] // 255 * 255)


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (imagecodecs.jpegls_encode(RGB), "JPEG-LS"),
        (written(np.save, np.ones(3, ml_dtypes.float8_e4m3fn)), "float8"),
        (written(np.save, np.ones(3, ml_dtypes.float8_e5m2)), "float8"),
        (written(np.savez, np.ones(3, ml_dtypes.float8_e5m2)), "float8"),
        (bytes(128) + b"DICM\2\0\0\0", "DICOM"),
        (pillow(RGB, "qoi"), "QOI"),
        (pillow(noise((16, 16, 3)), "ico"), "icon"),
        (b'{\n  "chunks": [2],\n  "zarr_format": 2\n}', "Zarr"),
        (zipped("a/.zarray", b"{}"), "Zarr"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_sound_file_that_is_not_read_is_named(data, name):
    with pytest.raises(FracpoolError, match=f"{name}.* not supported; ."):
        load(data)


@pytest.mark.parametrize("source", ["png", "jpeg", "bmp", "exif"])
@pytest.mark.parametrize("output", ["png", "jpg"])
def test_a_scan_keeps_its_printed_size(fracpool, source, output):
    tags = Image.Exif()
    tags.update({282: 300, 283: 600})
    data = (
        pillow(RGB, "jpeg", exif=tags) if source == "exif" else pillow(RGB, source, dpi=(300, 600))
    )
    Path("x").write_bytes(data)
    fracpool(f"pool x -s 6,5 -o y.{output}")
    assert Image.open(f"y.{output}").info["dpi"] == pytest.approx((75, 300), abs=0.02)


def test_no_printed_size_is_made_up():
    assert load(pillow(RGB, "jpeg", exif=exif(1))).header.dpi is None


@pytest.mark.parametrize("kind", ["png", "apng", "gif", "jpeg", "jpeg2000", "heic"])
def test_a_dry_run_decodes_nothing(fracpool, monkeypatch, kind):
    Path("x").write_bytes(one_of_each()[kind])
    for decoder in (
        "imagecodecs.png_decode",
        "imagecodecs.jpeg8_decode",
        "imagecodecs.jpeg2k_decode",
        "PIL.ImageFile.ImageFile.load",
        "pillow_heif.HeifImage.load",
    ):
        monkeypatch.setattr(decoder, None)
    fracpool("pool x --dry-run")
    fracpool("pool x", status=1)
