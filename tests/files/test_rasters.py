"""Public rasters, stacks, volumes and sky images, in the folder that FRACPOOL_RASTERS names.

Each is pooled into its own format, and both are opened with the reader that `index.json` gives.
"""

import json
import os
from pathlib import Path

import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
from astropy.io import fits
from astropy.wcs import WCS

from tests.files.rasters import assert_same_masked, pooled, windows

FOLDER = (
    Path(os.environ["FRACPOOL_RASTERS"]).resolve() if "FRACPOOL_RASTERS" in os.environ else None
)
ENTRIES = json.loads((FOLDER / "index.json").read_text()) if FOLDER else []


def with_rasterio(path):
    with rasterio.open(path) as d:
        corners = [d.transform * xy for xy in ((0, 0), (d.width, 0), (0, d.height))]
        facts = d.crs, d.nodata, d.descriptions, d.scales, d.offsets, d.colorinterp
        return (
            d.read(masked=True),
            corners,
            (*facts, d.mask_flag_enums, d.tags().get("AREA_OR_POINT")),
        )


def with_tifffile(path):
    with tifffile.TiffFile(path) as file:
        series, page = file.series[0], file.pages[0]
        is_scaled = file.is_imagej or page.resolution not in ((0, 0), (1, 1))
        size = np.divide((page.imagewidth, page.imagelength), page.resolution) if is_scaled else 0
        return series.asarray(), size, (series.axes, page.photometric, file.imagej_metadata)


def with_nibabel(path):
    image = nibabel.load(path)
    corners = nibabel.affines.apply_affine(image.affine, np.tri(4, 3, -1) * image.shape[:3] - 0.5)
    facts = image.get_data_dtype(), image.header.get_xyzt_units(), image.header.get_zooms()[3:]
    return np.moveaxis(image.get_fdata(), (0, 1, 2), (-3, -2, -1)), corners, facts


def with_astropy(path):
    with fits.open(path) as hdus:
        hdu = next(each for each in hdus if each.is_image and each.shape)
        bits, size = hdu.header["BITPIX"], hdu.shape[::-1]
        corners = WCS(hdu.header).all_pix2world(
            np.tri(len(size) + 1, len(size), -1) * size - 0.5, 0
        )
        return np.ma.masked_invalid(hdu.data), corners, (type(hdu), bits)


@pytest.mark.skipif(FOLDER is None, reason="FRACPOOL_RASTERS is not set")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("entry", ENTRIES or [{"file": ""}], ids=lambda entry: entry["file"])
def test_a_result_covers_the_same_place(fracpool, entry):
    read, path = globals()[f"with_{entry['reader'].split()[0]}"], FOLDER / entry["file"]
    labels = "--labels --priority highest" if "palette" in entry.get("colorinterp", ()) else ""
    words = f"pool -r 1.4 --seed 1 --save-grid grid.json -o out --json {labels}"
    outputs = fracpool(words, path).records[0]["outputs"]
    (x, place, facts), (y, new_place, new_facts) = read(path), read(outputs[0])
    assert new_facts == facts
    np.testing.assert_allclose(new_place, place, rtol=1e-7, atol=1e-5)
    assert_same_masked(y, pooled(x, windows()))
