"""`draw` and `draw_weldon`, and views that only some inputs lead to."""

import subprocess
import sys
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import fracpool_cli as fp
from fracpool_cli import draw, draw_weldon
from fracpool_cli.image import World
from tests.render.conftest import INPUT, OUTPUT
from tests.render.test_stills import texts

X = np.random.default_rng(0).integers(0, 100, (2, 3, 9, 12))
GRID = fp.make_grid((9, 12), (4, 5), seed=1)


def test_a_picture_shows_itself_and_saves_in_three_forms(visit):
    x = X.copy()
    picture = draw(x, GRID, name="maps")
    x[...] = 0
    for form in ("png", "svg", "html"):
        picture.save(Path(f"p.{form}"))
    assert Image.open(BytesIO(picture._repr_png_())).tobytes() == Image.open("p.png").tobytes()
    assert texts("p.svg")[0] == "maps: fractional max pooling, 9x12 to 4x5"
    reader = visit("p.html")
    reader.point(OUTPUT, 3, 4)
    assert int(reader.value) == fp.pool(X, GRID)[0, 0, 3, 4]


@pytest.mark.parametrize("x", [X, X[0], X[0, 0], np.moveaxis(X, 1, -1), np.moveaxis(X[0], 0, -1)])
def test_the_grid_tells_the_layout(x):
    draw(x, GRID).save("p.svg")
    assert " ".join(map(str, fp.pool(X, GRID)[0, 0].flat)) in " ".join(texts("p.svg"))


def test_weldon_from_python():
    scores = np.ma.masked_equal([4, 99, 1, 7], 99)
    draw_weldon(scores, 1, alpha=1, coords=[[0, 0], [5, 0], [0, 5], [5, 5]]).save("p.svg")
    assert {"x 5, y 5", "x 0, y 5", "missing"} <= set(texts("p.svg"))
    assert any(text.endswith("/ 2 = 4") for text in texts("p.svg"))


def test_a_data_arrays_fill_value_is_missing():
    x = pytest.importorskip("xarray").DataArray([4, 99, 1, 7], attrs={"_FillValue": 99})
    for picture in (draw(x, fp.make_grid(4, 2, seed=1)), draw_weldon(x, 1)):
        picture.save("p.svg")
        assert "missing" in texts("p.svg") and "99" not in texts("p.svg")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: draw(X, GRID).save("p.jpg"), r"p\.jpg.*\.png.*\.svg.*\.html"),
        (lambda: draw(X[..., 1:], GRID), "9x12"),
        (lambda: draw(X, None), "Grid"),
        (lambda: draw(X, GRID, zoom=(1, 2)), r"zoom.*1, 2"),
        (lambda: draw(X, GRID, zoom=(50, 0, 2, 2)), "zoom.*50"),
        (lambda: draw(X, GRID, value_range=(2, 1)), "range.*2,1"),
        (lambda: draw_weldon([1, 2, 3], 1, coords=[[0, 0]]), r"coords.*\(3, 2\)"),
    ],
)
def test_arguments_that_cannot_work(call, words):
    with pytest.raises(fp.FracpoolError, match=words):
        call()
    assert not list(Path().iterdir())


def test_pooling_from_python_loads_nothing_that_draws():
    code = "import sys, fracpool_cli as fp; fp.pool; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"PIL", "fracpool_cli.render"} & set(loaded.stdout.split())


def test_each_plane_shows_its_own_grid(fracpool, visit):
    np.save("x.npy", X.astype(np.float32))
    fracpool("pool x.npy --like torch --seed 0 -s 4 --kernel-size 2 --mask --view -o y.npy")
    reader, values, mask = visit("y.view.html"), np.load("y.npy"), np.load("y.mask.npy")
    for plane in np.ndindex(2, 3):
        reader.set("Sample", plane[0])
        reader.set("Channel", plane[1])
        assert f"Mask {mask[*plane, 1, 2]}" in reader.point(OUTPUT, 1, 2)
        assert float(reader.value) == values[*plane, 1, 2]


def placed(visit, names, units, at):
    """The page of an image whose file gives these coordinates, which no one format has all of."""
    world = World("YX", names, units, lambda *index: at(index))
    view = fp.draw(X[0, 0], GRID)._view
    view.planes.header = view.planes.header._replace(metadata=SimpleNamespace(world=lambda: world))
    fp.Picture(view).save("p.html")
    return visit("p.html")


def test_affine_world_coordinates_are_exact(visit):
    def turned(index):
        return 500_000.25 + 30 * index[1] + 2 * index[0], 4_100_000 - 30 * index[0]

    reader = placed(visit, ("x", "y"), ("m", "m"), turned)
    assert "World x 500218.25 m, y 4099880 m" in reader.point(INPUT, 4, 7)
    centre = [
        (starts[1] + ends[1] - 1) / 2 for starts, ends in zip(GRID.starts, GRID.ends, strict=True)
    ]
    reader.point(OUTPUT, 1, 1)
    assert reader.numbers(".facts")[1:] == list(turned(centre))


def test_curved_coordinates_across_the_zero_of_an_angle(visit):
    def sky(index):
        return (359.95 + 0.01 * index[1] + 1e-4 * index[0] ** 2) % 360, 0.01 * index[0]

    reader = placed(visit, ("RA", "Dec"), ("deg", "deg"), sky)
    for cell in ((1, 1), (7, 5), (8, 11)):
        assert "RA ≈" in reader.point(INPUT, *cell)
        assert reader.numbers(".facts")[1:] == pytest.approx(sky(cell), abs=2e-5)
