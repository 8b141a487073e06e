"""ImageJ and OME-TIFF."""

import re
from pathlib import Path
from xml.etree.ElementTree import fromstring

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.cases import assert_same
from tests.files.makers import load, noise, tiff
from tests.files.rasters import pooled, windows

POOL = "pool x.tif --seed 1 --save-grid grid.json -o y.tif"
STACK = noise((2, 6, 3, 20, 30), "uint16")
RAMP = np.arange(3 * 256).reshape(3, 256).astype("u2") * 85


def imagej(**options):
    said = {"axes": "TZCYX", "spacing": 2.5, "unit": "um", "finterval": 4, "mode": "composite"}
    said |= {"Labels": ["DAPI", "GFP", "Cy5"] * 12, "LUTs": [(RAMP >> 8).astype("u1")] * 3}
    tifffile.imwrite("x.tif", STACK, imagej=True, resolution=(4, 5), metadata=said, **options)


def ome(values=STACK, axes="TZCYX", **options):
    said = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 200, "PhysicalSizeYUnit": "nm"}
    said |= {"PhysicalSizeZ": 2.5, "TimeIncrement": 4, "Channel": {"Name": ["DAPI", "GFP", "Ж"]}}
    options = {"ome": True, "photometric": "minisblack"} | options
    tifffile.imwrite("x.tif", values, metadata={"axes": axes, **said}, **options)


def result():
    with tifffile.TiffFile("y.tif") as file:
        series, text = file.series[0], file.ome_metadata
        said = fromstring(text).find(".//{*}Pixels") if text else file.imagej_metadata
        return series.asarray(), series.axes, said, file.pages[0].resolution


def pooled_in_depth(values):
    return np.moveaxis(pooled(np.moveaxis(values, 2, 1), windows()).data, 1, 2)


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"byteorder": ">"}], ids=str)
def test_imagej_keeps_axes_scale_and_names(fracpool, options):
    imagej(**options)
    assert not fracpool(f"{POOL} -s 8x10 --json").records[0]["warnings"]
    values, axes, said, resolution = result()
    assert_same(values, pooled(STACK, windows()).data)
    assert (axes, resolution) == ("TZCYX", pytest.approx((4 / 3, 2)))
    assert (said["spacing"], said["unit"], said["finterval"]) == (2.5, "um", 4)
    assert said["Labels"][:3] == ["DAPI", "GFP", "Cy5"] and len(said["LUTs"]) == 3


@pytest.mark.parametrize("in_strips", [False, True])
@pytest.mark.parametrize("sizes", ["ZYX -s 4x8x10", "XZY -s 10x4x8"])
def test_named_axes_of_imagej(fracpool, memory_budget, sizes, in_strips):
    imagej()
    if in_strips:
        memory_budget(44800)
    fracpool(f"{POOL} --axes {sizes}")
    values, axes, said, _ = result()
    assert_same(values, pooled_in_depth(STACK))
    assert (axes, values.shape, said["spacing"]) == ("TZCYX", (2, 4, 3, 8, 10), 3.75)
    assert fracpool("info y.tif --json").records[0]["channel_names"] == ["DAPI", "GFP", "Cy5"]


def test_named_axes_of_ome(fracpool):
    ome(compression="zlib", tile=(16, 16))
    assert not fracpool(f"{POOL} --axes ZYX -s 4x8x10 --json").records[0]["warnings"]
    values, axes, said, _ = result()
    assert_same(values, pooled_in_depth(STACK))
    sizes = [float(said.get(f"PhysicalSize{name}")) for name in "ZYX"]
    assert (axes, sizes, said.get("PhysicalSizeYUnit")) == ("TZCYX", [3.75, 500, 0.75], "nm")
    assert float(said.get("TimeIncrement")) == 4
    assert [each.get("Name") for each in said.findall("{*}Channel")] == ["DAPI", "GFP", "Ж"]


def test_time_can_be_pooled(fracpool):
    ome(STACK[0].swapaxes(0, 1), "CTYX")
    fracpool(f"{POOL} --axes T -s 2")
    values, axes, said, _ = result()
    assert (axes, float(said.get("TimeIncrement"))) == ("CTYX", 12)
    assert_same(values, STACK[0].reshape(2, 3, 3, 20, 30).max(1).swapaxes(0, 1))


@pytest.mark.parametrize("kind", ["imagej", "ome"])
@pytest.mark.parametrize("option", ["-s 8x10", "--axes ZYX -s 3x8x10"])
def test_a_stack_of_rgb_planes(fracpool, kind, option):
    x = noise((6, 20, 30, 3))
    tifffile.imwrite("x.tif", x, metadata={"axes": "ZYXS"}, **{kind: True})
    fracpool(f"{POOL} {option}")
    values, axes, _, _ = result()
    assert axes == "ZYXS"
    assert_same(np.moveaxis(values, 3, 0), pooled(np.moveaxis(x, 3, 0), windows()).data)


@pytest.mark.parametrize("make", [imagej, ome])
def test_without_axes_a_stack_is_frames_that_layout_cannot_merge(fracpool, make):
    make()
    error = fracpool("pool x.tif -s 8x10 -o y.npy").err
    assert np.load("y.npy").shape == (36, 8, 10) and "axes TZCYX" in error
    assert "--axes ZYX" in fracpool("pool x.tif --layout DHW", status=1).err
    record = fracpool("info x.tif --json").records[0]
    assert (record["axes"], record["scale"]["Z"], record["scale"]["X"]) == ("TZCYX", 2.5, 0.25)


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("u2", {"imagej": True, "photometric": "miniswhite"}),
        ("u2", {"ome": True, "photometric": "miniswhite"}),
        ("u2", {"imagej": True, "colormap": RAMP}),
        ("u1", {"imagej": True, "colormap": RAMP}),
        ("u1", {"ome": True, "colormap": RAMP}),
    ],
)
def test_display_colours_are_carried_and_not_applied(fracpool, dtype, options):
    x = np.array([[10, 20], [30, 4000]]).astype(dtype)
    tifffile.imwrite("x.tif", x, **options)
    fracpool(f"{POOL} -s 1")
    with tifffile.TiffFile("x.tif") as old, tifffile.TiffFile("y.tif") as new:
        assert new.asarray().tolist() == [[x.max()]]
        assert new.pages[0].photometric == old.pages[0].photometric
        assert np.array_equal(new.pages[0].colormap, old.pages[0].colormap)


@pytest.mark.parametrize("options", [{"ome": True}, {}])
def test_key_picks_one_of_several_images(fracpool, options):
    first, second = noise((5, 12, 20)), noise((2, 12, 20)) // 2
    with tifffile.TiffWriter("x.tif", **options) as writer:
        for name, values in (("left", first), ("right", second)):
            said = {"Name" if options else "name": name, "axes": "ZYX"}
            writer.write(values, metadata=said, truncate=not options)
    assert re.search("left, right.*--key", fracpool(f"{POOL} -r 1", status=1).err)
    fracpool(f"{POOL} -r 1 --key left")
    assert_same(result()[0], first)
    for key in ("right", "1"):
        assert "warning" not in fracpool(f"{POOL} -r 1 --key {key}").err
        assert_same(result()[0], second)
    assert "left, right" in fracpool(f"{POOL} --key middle", status=1).err
    assert fracpool("info x.tif --key 0 --json").records[0]["other_keys"] == ["right"]


def test_an_image_that_is_spread_over_files(fracpool):
    schema = 'xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"'
    pointer = f'<OME {schema} UUID="b"><BinaryOnly MetadataFile="all.companion.ome"/></OME>'
    tifffile.imwrite("x.tif", STACK[0, 0, 0], description=pointer, metadata=None)
    assert "all.companion.ome" in fracpool(f"{POOL} -s 8x10").err
    data = "".join(
        f'<TiffData FirstZ="{z}" PlaneCount="1"><UUID>{name}</UUID></TiffData>'
        for z, name in enumerate("ab")
    )
    Path("all.companion.ome").write_text(
        f'<OME {schema}><Image ID="Image:0"><Pixels DimensionOrder="XYZCT" Type="uint16" SizeX="30"'
        f' SizeY="20" SizeZ="2" SizeC="1" SizeT="1" PhysicalSizeX="2">{data}</Pixels></Image></OME>'
    )
    assert re.search("warning.* 1 .* 2 planes", fracpool(f"{POOL} -s 8x10").err)
    values, _, said, _ = result()
    assert (values.shape, float(said.get("PhysicalSizeX"))) == ((8, 10), 6)


def test_a_description_that_does_not_fit_is_not_believed(fracpool):
    text = "ImageJ=1.54\nimages=6\nchannels=2\nslices=3\n"
    tifffile.imwrite("x.tif", noise((5, 8, 9)), description=text, metadata=None)
    assert "plain frames" in fracpool(f"{POOL} -r 1").err
    assert_same(result()[0], noise((5, 8, 9)))


@pytest.mark.parametrize("format", ["tiff", "png", "jpeg"])
def test_a_scan_keeps_its_printed_size(fracpool, format):
    Image.fromarray(noise((20, 30))).save("x.tif", format, dpi=(300, 600))
    assert "warning" not in fracpool(f"{POOL} -s 8x10").err
    assert Image.open("y.tif").info["dpi"] == pytest.approx((100, 240), rel=1e-4)


def test_a_volume_becomes_ome(fracpool):
    volume = nibabel.Nifti1Image(noise((30, 20, 6, 2), "int16"), np.diag([1, 2, 3, 1]))
    volume.header.set_xyzt_units("mm", "sec")
    nibabel.save(volume, "x.nii")
    assert "affine" in fracpool("pool x.nii -r 1 -o y.tif").err
    values, axes, said, _ = result()
    assert_same(values, np.asarray(volume.dataobj).T)
    assert (axes, said.get("PhysicalSizeZ"), said.get("PhysicalSizeZUnit")) == ("TZYX", "3.0", "mm")


def test_each_new_plane_has_its_stage_position(fracpool):
    planes = {"PositionX": [1200] * 6, "PositionZ": [10, 12, 14, 16, 18, 20], "DeltaT": [*range(6)]}
    said = {"axes": "ZYX", "Plane": planes | {"PositionZUnit": ["mm"] * 6}}
    tifffile.imwrite("x.tif", STACK[0, :, 0], ome=True, metadata=said)
    fracpool(f"{POOL} --axes ZYX -r 2")
    planes = result()[2].findall("{*}Plane")
    facts = [
        [float(p.get(k)) for p in planes] for k in ("TheZ", "PositionX", "PositionZ", "DeltaT")
    ]
    assert facts == [[0, 1, 2], [1200] * 3, [11, 15, 19], [0.5, 2.5, 4.5]]
    assert planes[0].get("PositionZUnit") == "mm"


def test_a_folded_axis_is_not_mixed(fracpool):
    tifffile.imwrite("x.tif", noise((2, 4, 3, 20, 30)), ome=True, metadata={"axes": "TZAYX"})
    assert re.search("angle.*Z.*--axes", fracpool(f"{POOL} --axes ZYX -r 2", status=1).err)
    fracpool(f"{POOL} --axes TYX -s 1,5,5")
    assert result()[1] == "ZAYX"


def test_spacings_in_several_units_become_one_in_nifti(fracpool):
    said = {"axes": "ZYX", "PhysicalSizeX": 10, "PhysicalSizeY": 500, "PhysicalSizeYUnit": "nm"}
    said |= {"PhysicalSizeZ": 0.05, "PhysicalSizeZUnit": "mm"}
    tifffile.imwrite("x.tif", STACK[0, :, 0], ome=True, metadata=said)
    fracpool("pool x.tif --axes ZYX -r 2 -o y.nii")
    header = nibabel.load("y.nii").header
    assert (header.get_zooms(), header.get_xyzt_units()[0]) == ((20, 1, 100), "micron")


@pytest.mark.parametrize(
    ("calibration", "is_negative"),
    [
        ({"cf": 0, "c0": 5, "c1": -2}, True),
        ({"cf": 0, "c0": -32768, "c1": 1}, False),
        ({"cf": 1, "c0": 0, "c1": -1, "c2": -0.5}, True),
        ({"cf": 21}, True),
    ],
)
def test_a_falling_calibration_is_a_negative_scale(calibration, is_negative):
    header = load(tiff(noise((6, 7)), imagej=True, metadata=calibration)).header
    assert (any(header.negative_scale), header.origin.warnings) == (is_negative, ())


@pytest.mark.parametrize("axes", ["YXC", "XYZ", "YXZ"])
def test_an_array_is_pooled_along_the_axes_that_it_names(fracpool, axes):
    x = noise((12, 10, 6))
    tifffile.imwrite("x.tif", x, metadata={"axes": axes})
    fracpool("pool x.tif -r 2 -o y.npy")
    assert_same(np.load("y.npy"), x.reshape(6, 2, 5, 2, 6).max((1, 3)))
    fracpool("pool x.tif -r 2 -o y.tif")
    values, written, _, _ = result()
    order = [written.replace("S", "C").index(name) for name in axes]
    assert_same(values.transpose(order), np.load("y.npy"))
