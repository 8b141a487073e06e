"""What a result's file keeps of its input: palettes, credits, colours, place and scale."""

import struct
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
from astropy.io import fits
from PIL import Image, PngImagePlugin
from rasterio.transform import Affine

import fracpool_cli as fp
from fracpool_cli.image import Credits, same_place
from tests.cases import assert_same
from tests.files.makers import heic, load, noise, pillow, png, tiff
from tests.files.rasters import geotiff

RGB = noise((12, 20, 3))
PALETTE, INDICES = noise((16, 3)), noise((12, 20), top=15)
CREDITS = Credits("Zoë 写真", "© the authors")


def header_of(name):
    return load(Path(name).read_bytes(), name).header


def rewritten(data, extension):
    Path("x").write_bytes(data)
    fp.pool_file("x", ratio=1).save(f"y.{extension}")
    return Path(f"y.{extension}").read_bytes()


def paletted(indices=INDICES):
    image = Image.fromarray(indices)
    image.putpalette(PALETTE.tobytes())
    return image


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        (tiff(RGB), "", "png"),
        (tiff(RGB, resolution=(300, 300), resolutionunit="inch"), "", "png"),
        (pillow(RGB, "png"), "--nodata 0", "png"),
        (tiff(RGB, extratags=[(42113, "s", 0, "0")]), "", "tiff"),
        (tiff(INDICES, imagej=True, resolution=(4, 4), metadata={"unit": "um"}), "", "tiff"),
        (tiff(INDICES, ome=True), "", "tiff"),
        (pillow(paletted(), "tiff"), "", "png"),
        (tiff(INDICES.astype("u2"), colormap=noise((3, 65536), "u2")), "", "tiff"),
    ],
    ids=range(8),
)
def test_the_default_format_loses_nothing(fracpool, data, options, expected):
    Path("x").write_bytes(data)
    (record,) = fracpool(f"pool x -o . --json {options}").records
    assert [Path(path).suffix for path in record["outputs"]] == [f".{expected}"]


@pytest.mark.parametrize("source", ["png", "gif", "bmp", "tiff"])
@pytest.mark.parametrize("output", ["png", "tiff", "webp"])
def test_a_palette_picture_is_stored_as_indices_where_it_can_be(source, output):
    result = rewritten(pillow(paletted(), source), output)
    assert_same(load(result).data, PALETTE[INDICES])
    assert_same(load(result, labels=True).data, PALETTE[INDICES] if output == "webp" else INDICES)


@pytest.mark.parametrize(("output", "shape"), [("png", (12, 20)), ("tiff", (12, 20, 4))])
def test_a_palettes_transparency_is_kept(output, shape):
    data = pillow(paletted(), "png", transparency=bytes([0, 100]))
    result = rewritten(data, output)
    assert_same(load(result).data, load(data).data)
    assert load(result, labels=True).data.shape == shape


@pytest.mark.parametrize("source", ["gif", "png"])
@pytest.mark.parametrize("options", [{}, {"transparency": 3}], ids=str)
def test_an_animation_keeps_its_palette(source, options):
    first, second = paletted(), paletted(INDICES[::-1])
    data = pillow(first, source, save_all=True, append_images=[second], **options)
    result = rewritten(data, "apng")
    assert b"PLTE" in result
    before, after = load(data).data, load(result).data
    visible = before[..., 3:].all(axis=-1)
    assert_same(after[..., 3:], before[..., 3:])
    assert_same(after[visible], before[visible])


def test_colours_that_the_indices_do_not_give_are_stored_as_colours():
    Path("x.png").write_bytes(pillow(paletted(), "png"))
    result = fp.pool_file("x.png", ratio=2, reduce="mean")
    result.save("y.png")
    assert Image.open("y.png").mode == "RGB"
    assert_same(np.asarray(Image.open("y.png")), result.values)


def credited(source):
    tags = Image.Exif()
    tags.update({315: CREDITS.author.encode(), 33432: CREDITS.copyright.encode()})
    tags.get_ifd(0x8825)[2] = (48, 51, 30)
    if source == "text":
        info = PngImagePlugin.PngInfo()
        info.add_text("Author", CREDITS.author)
        info.add_text("Copyright", CREDITS.copyright)
        return pillow(RGB, "png", pnginfo=info)
    if source == "xmp":
        names = "xmlns:dc='http://purl.org/dc/elements/1.1/'"
        author = f"<dc:creator><Seq><li>{CREDITS.author}</li></Seq></dc:creator>"
        rights = f"<dc:rights><Alt><li>{CREDITS.copyright}</li></Alt></dc:rights>"
        return pillow(RGB, "jpeg", xmp=f"<RDF {names}>{author}{rights}</RDF>".encode())
    if source == "tiff":
        return tiff(RGB, extratags=[(code, "s", 0, tags[code]) for code in (315, 33432)])
    return heic(RGB, exif=tags.tobytes()) if source == "heic" else pillow(RGB, source, exif=tags)


@pytest.mark.parametrize("source", ["jpeg", "png", "webp", "avif", "heic", "tiff", "text", "xmp"])
def test_author_and_copyright_go_on_and_gps_does_not(fracpool, source):
    Path("x").write_bytes(credited(source))
    fracpool("pool x --format png,jpg,webp,tiff -o .")
    assert Image.open("x.pooled.png").text == {"Author": CREDITS[0], "Copyright": CREDITS[1]}
    for name in ("png", "jpg", "webp", "tiff"):
        assert header_of(f"x.pooled.{name}").credits == CREDITS
        assert 0x8825 not in Image.open(f"x.pooled.{name}").getexif()


def test_the_colour_description_goes_on(fracpool):
    described = {"gAMA": struct.pack(">I", 100_000), "cHRM": bytes(range(32)), "sRGB": b"\1"}
    described["cICP"] = bytes([9, 16, 0, 1])
    Path("x.png").write_bytes(png(RGB, 8, 2, **described))
    fracpool("pool x.png -r 2 -o y.png")
    assert Image.open("y.png").info["gamma"] == 1
    assert all(
        name.encode() + body in Path("y.png").read_bytes() for name, body in described.items()
    )
    assert "gamma" in fracpool("pool x.png -r 2 -o y.jpg").err


@pytest.mark.parametrize("format", ["png", "jpg", "webp", "tiff"])
@pytest.mark.parametrize(("axes", "shape"), [("X", (12, 10, 3)), ("Y", (6, 20, 3))])
def test_one_axis_of_a_photo(fracpool, format, axes, shape):
    Path("x.png").write_bytes(pillow(RGB, "png"))
    fracpool(f"pool x.png --axes {axes} -r 2 --format npy,{format} -o .")
    values = np.asarray(Image.open(f"x.pooled.{format}"))
    assert values.shape == shape
    if format != "jpg":
        assert_same(values, np.load("x.pooled.npy"))


def scaled(name):
    grey = noise((30, 44))
    if name == "x.nii":
        nibabel.Nifti1Image(noise((30, 44, 9)), np.diag([2, 3, 4, 1])).to_filename(name)
    elif name == "x.fits":
        fits.PrimaryHDU(grey, fits.Header({"CDELT1": 2.0, "CDELT2": 3.0})).writeto(name)
    elif name == "geo.tiff":
        geotiff(grey[None], name)
    elif name == "x.tiff":
        tifffile.imwrite(name, grey, imagej=True, resolution=(4, 4), metadata={"unit": "um"})
    else:
        Image.fromarray(grey).save(name, dpi=(6000, 6000))


@pytest.mark.parametrize("name", ["x.nii", "x.fits", "geo.tiff", "x.tiff", "x.png", "x.jpg"])
def test_a_result_remembers_where_it_lay(fracpool, name):
    scaled(name)
    source, ending = header_of(name), name.partition(".")[2]
    fracpool(f"pool {name} -r 2.5 --kernel-size 5 -o y.{ending}")
    restored = header_of(f"y.{ending}").unpooled(source.shape)
    spacings = [axis.spacing for axis in source.axes]
    assert [axis.spacing for axis in restored.axes] == pytest.approx(spacings, rel=1e-3)
    assert same_place(source, restored) and not any(axis.sampling for axis in restored.axes)
    fracpool(f"pool y.{ending} -r 1 -o z.{ending}")
    assert not any(axis.sampling for axis in header_of(f"z.{ending}").axes)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"transform": Affine(30, 0, 500_001, 0, -20, 4_000_000)}, True),
        ({"transform": Affine(30, 0, 500_030, 0, -20, 4_000_000)}, False),
        ({"transform": Affine(30, 0, 500_000, 0, 20, 4_000_000)}, False),
        ({"crs": "EPSG:32634"}, False),
        ({"crs": None}, True),
    ],
    ids=str,
)
def test_whether_two_rasters_lie_in_the_same_place(options, expected):
    geotiff(INDICES[None], "a.tif")
    geotiff(INDICES[None], "b.tif", **options)
    assert same_place(header_of("a.tif"), header_of("b.tif")) == expected
    assert same_place(header_of("a.tif"), load(pillow(INDICES, "png")).header)


def test_a_flipped_scan_lies_elsewhere_and_one_without_an_affine_nowhere():
    for name, affine in (("a", np.eye(4)), ("b", np.diag([-1, 1, 1, 1])), ("c", None)):
        nibabel.Nifti1Image(RGB, affine).to_filename(f"{name}.nii")
    assert [same_place(header_of("a.nii"), header_of(f"{n}.nii")) for n in "abc"] == [1, 0, 1]


def packed(name, slope, offset):
    """Write a file whose real values are `slope * stored + offset`, and give their reader."""
    stored = np.array([[120, 100, 3, 4], [90, 110, 1, 2]], "i2")
    if name == "x.nii":
        image = nibabel.Nifti1Image(stored, np.eye(4))
        image.header.set_slope_inter(slope, offset)
        image.to_filename(name)
        return lambda path: nibabel.load(path).get_fdata()
    if name == "x.fits":
        hdu = fits.PrimaryHDU(stored)
        hdu.header.update(BSCALE=slope, BZERO=offset)
        hdu.writeto(name)
        return fits.getdata
    if name == "x.h5":
        with h5py.File(name, "w") as file:
            file.create_dataset("x", data=stored).attrs.update(
                scale_factor=slope, add_offset=offset
            )
        return real_hdf5
    if name == "x.tif":
        said = {"cf": 0, "c0": offset, "c1": slope}
        tifffile.imwrite(name, stored.astype("u2"), imagej=True, metadata=said)
        return real_imagej
    geotiff(stored[None], name, nodata=-1)
    with rasterio.open(name, "r+") as dataset:
        dataset.scales, dataset.offsets = [slope], [offset]
    return real_raster


def real_hdf5(path):
    with h5py.File(path) as file:
        said = file["x"].attrs
        return file["x"][()] * said.get("scale_factor", 1) + said.get("add_offset", 0)


def real_imagej(path):
    with tifffile.TiffFile(path) as file:
        said = file.imagej_metadata
        return file.asarray() * float(said.get("c1", 1)) + said.get("c0", 0)


def real_raster(path):
    with rasterio.open(path) as dataset:
        return dataset.read(1) * dataset.scales[0] + dataset.offsets[0]


@pytest.mark.parametrize("name", ["x.nii", "x.fits", "x.h5", "x.tif", "geo.tif"])
@pytest.mark.parametrize(("slope", "offset"), [(0.5, 0), (-2.0, 1000)])
@pytest.mark.parametrize("reduce", ["max", "sum"])
def test_it_is_the_real_values_that_are_pooled(fracpool, name, slope, offset, reduce):
    real, result = packed(name, slope, offset), f"y{Path(name).suffix}"
    assert "warning" not in fracpool(f"pool {name} -r 2 --reduce {reduce} -o {result}").err
    expected = getattr(np, reduce)(real(name).reshape(2, 2, 2), axis=(0, 2))
    assert real(result).tolist() == [expected.tolist()]


@pytest.mark.parametrize(("name", "dtype"), [("x.tif", "u1"), ("x.tif", "i2"), ("x.fits", "u1")])
def test_a_sum_may_equal_the_old_nodata(fracpool, name, dtype):
    stored = np.array([[200, 55, 255, 255]], dtype)
    if name == "x.tif":
        geotiff(stored[None], nodata=255)
    else:
        fits.PrimaryHDU(stored, fits.Header({"BLANK": 255})).writeto(name)
    fracpool(f"pool {name} -s 1,2 --reduce sum -o y{Path(name).suffix}")
    record = fracpool(f"info y{Path(name).suffix} --json").records[0]
    assert (record["max"], record["missing_count"]) == (255, 1)


def test_a_pooled_palette_picture_has_only_its_entries(fracpool):
    Path("x.png").write_bytes(pillow(paletted(), "png"))
    fracpool("pool x.png -r 2 -o .")
    with Image.open("x.pooled.png") as result:
        assert result.mode == "P" and bytes(result.getpalette()) == PALETTE.tobytes()
