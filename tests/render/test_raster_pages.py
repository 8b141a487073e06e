"""What pages take from a file besides its values: place, axes, names and alpha."""

import numpy as np
import rasterio
import tifffile

from tests.conftest import SAMPLES
from tests.render.conftest import INPUT, OUTPUT, PAGE, mask_in
from tests.render.test_stills import SVG, count, texts


def test_a_geotiff_has_its_place_and_no_alpha_in_its_fourth_band(fracpool, visit):
    bands = np.zeros((4, 9, 12), np.uint8)
    bands[0] = 200
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 2, 500_000, 1, -10, 4_100_000)}
    colour = {"photometric": "RGB", "alpha": "UNSPECIFIED"}
    with rasterio.open("x.tif", "w", "GTiff", 12, 9, 4, dtype="uint8", **place, **colour) as file:
        file.write(bands)
        x, y = file.xy(4, 7)
    fracpool(f"pool x.tif -s 3 --seed 1 --view {SVG}")
    reader = visit(PAGE)
    assert f"World x {x:.10g} m, y {y:.10g} m" in reader.point(INPUT, 4, 7)
    assert reader.colours(INPUT, [(1.3, 1.3)]) == [(200, 0, 0)]
    assert count((200, 0, 0)) > 100_000


def test_a_stacks_channels_have_their_own_names_and_scales(fracpool, visit):
    x = np.arange(2 * 3 * 6 * 8, dtype=np.uint16).reshape(3, 2, 6, 8)
    x[:, 0] += 50_000
    told = {"axes": "ZCYX", "Channel": {"Name": ["<b>DAPI", "spots"]}}
    tifffile.imwrite("x.ome.tif", x, ome=True, metadata=told)
    fracpool(f"pool x.ome.tif -s 3 --seed 1 --view {SVG}")
    assert "channel 0 of 2 (<b>DAPI)" in " ".join(texts())
    reader = visit(PAGE)
    for channel, name in enumerate(told["Channel"]["Name"]):
        reader.set("Channel", channel)
        assert f"Channel {name}" in reader.text(".choices")
        assert reader.numbers(".scale") == [x[:, channel].min(), x[:, channel].max()]


def test_a_stack_pooled_through_its_depth(fracpool, visit):
    options = "--axes ZYX -s 5x8x12 --seed 1 --mask --view -o y.npy"
    fracpool(f"pool {options}", SAMPLES / "cells.ome.tif")
    reader, values, mask = visit(PAGE), np.load("y.npy"), np.load("y.mask.npy")
    reader.set("Channel", 1)
    reader.set("Output slice", 3)
    assert mask_in(reader.point(OUTPUT, 4, 7)) == mask[3, 1, 4, 7]
    assert int(reader.value) == values[3, 1, 4, 7]
