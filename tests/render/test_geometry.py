"""Find the input in the drawn pixels, then look for edges and markers where they must be."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from fracpool_cli.render import style
from fracpool_cli.render.colours import RAMPS
from fracpool_cli.render.figures import mask_map
from tests import cases
from tests.conftest import SAMPLES
from tests.render.conftest import windows

BROWN = (90, 60, 30)


def picture(name):
    return np.asarray(Image.open(name))


def blobs(pixels, colour):
    """The box of each connected area of exactly this colour, largest first."""
    boxes = ndimage.find_objects(ndimage.label((pixels == colour).all(2))[0])
    return sorted(boxes, key=lambda box: -pixels[box].size)


def middle(box):
    return [(part.start + part.stop) / 2 for part in box]


def brown_input(height, width):
    """Brown with a little noise in green, whose winners are the ones drawn."""
    image = np.full((height, width, 3), BROWN, np.uint8)
    image[..., 1] += np.random.default_rng(0).integers(0, 9, (height, width), np.uint8)
    Image.fromarray(image).save("x.png")


def starts_and_ends():
    return [([w.start for w in axis], [w.stop for w in axis]) for axis in windows()]


class Panel:
    """The leftmost lattice of lines in one colour, over elements from `first` up to `last`."""

    def __init__(self, pixels, colour, first, last):
        box = min(blobs(pixels, colour)[:2], key=lambda box: box[1].start)
        self.cell = round((box[1].stop - box[1].start) / (last[1] - first[1]) - 0.1)
        lengths = np.subtract(last, first) * self.cell
        self.origin = np.round(middle(box) - lengths / 2 - np.multiply(first, self.cell)).astype(
            int
        )
        self.pixels = pixels

    def colour(self, y, x):
        return tuple(self.pixels[tuple((self.origin + np.multiply((y, x), self.cell)).astype(int))])


@pytest.mark.parametrize("zoom", [False, True])
@pytest.mark.parametrize("scheme", ["paddle", "random"])
def test_edges_and_winners_lie_where_grid_and_mask_say(fracpool, scheme, zoom):
    brown_input(*((300, 400) if zoom else (17, 23)))
    words = (
        f"pool x.png -r 2.4 --seed 1 --scheme {scheme} --mask --overlay --save-grid g.json -o y.npy"
    )
    fracpool(words)
    (rows, row_ends), (columns, column_ends) = starts_and_ends()
    first, last = (0, 0), (17, 23)
    if zoom:
        first, last = (rows[40], columns[70]), (row_ends[46], column_ends[78])
        fracpool(f"{words} --zoom {first[0]},{first[1]},{last[0] - first[0]},{last[1] - first[1]}")
    panel = Panel(picture("y.overlay.png"), style.EDGE, first, last)
    ys, xs = range(first[0], last[0]), range(first[1], last[1])
    assert [y for y in ys if panel.colour(y, xs[0] + 0.5) == style.EDGE] == [
        y for y in rows if y in ys
    ]
    assert [x for x in xs if panel.colour(ys[0] + 0.5, x) == style.EDGE] == [
        x for x in columns if x in xs
    ]
    width = column_ends[-1]
    winners = {divmod(int(index), width) for index in np.load("y.mask.npy")[..., 1].flat}
    cells = {(y, x) for y in ys for x in xs}
    assert {
        (y, x) for y, x in cells if panel.colour(y + 0.5, x + 0.5) == style.WINNERS[0]
    } == winners & cells


def test_layers_mark_original_pixels(fracpool):
    brown_input(24, 24)
    fracpool("pool x.png --layers 3 --seed 2 --mask --overlay -o y.npy")
    panel = Panel(picture("y.overlay.png"), style.EDGE, (0, 0), (24, 24))
    marked = [
        i for i in range(576) if panel.colour(i // 24 + 0.5, i % 24 + 0.5) == style.WINNERS[0]
    ]
    assert marked == sorted(np.load("y.mask.npy")[..., 1].flat)


def test_uncovered_elements_are_veiled(fracpool):
    brown_input(20, 20)
    fracpool("pool x.png -s 3 --kernel-size 2 --overlay --save-grid g.json -u 0.5 -o y.npy")
    pixels = picture("y.overlay.png")
    brown = (pixels[..., 0] == BROWN[0]) & (pixels[..., 2] == BROWN[2])
    ys, xs = np.nonzero(brown[:, : pixels.shape[1] // 2 - 30])
    cell = (xs.max() - xs.min()) / 20
    for along, (starts, ends) in zip((ys, xs), starts_and_ends(), strict=True):
        seen = set(
            ((along - along.min()) / cell)
            .astype(int)
            .clip(0, 19)[np.abs((along - along.min()) / cell % 1 - 0.5) < 0.1]
        )
        assert seen == {i for span in zip(starts, ends, strict=True) for i in range(*span)}


def test_overlapping_windows_are_seen_to_overlap(fracpool):
    fracpool("pool -s 22 --kernel-size 3 --seed 1 --overlay -o y.npy", SAMPLES / "features.npy")
    pixels = picture("y.overlay.png")[:-130, :760]
    frames = [np.argwhere((pixels == colour).all(2)) for colour in style.EXAMPLES[:3]]
    for other in frames[1:]:
        assert (
            np.maximum(frames[0].min(0), other.min(0)) + 15
            < np.minimum(frames[0].max(0), other.max(0))
        ).all()


def test_the_mask_map_colours_winners_by_their_place(fracpool):
    x = np.zeros((9, 9), np.uint8)
    for row, column in np.ndindex(3, 3):
        x[3 * row + column, 3 * column + row] = 1
    np.save("x.npy", x)
    fracpool("pool x.npy -s 3 --mask -o y.npy")
    panel = Panel(picture("y.mask.png"), style.INK, (0, 0), (9, 9))
    for y, column in np.ndindex(9, 9):
        expected = mask_map.PLACES[y % 3][column % 3] if x[y, column] else style.PAPER
        assert panel.colour(y + 0.5, column + 0.5) == expected


def test_a_grids_lines(fracpool):
    fracpool("grid 20x30 --scheme random --seed 4 -o g.png --save-grid g.json")
    pixels = picture("g.png")
    lines = (pixels[blobs(pixels, style.BLUE)[0]] == style.BLUE).all(2)
    for axis, (starts, ends) in enumerate(starts_and_ends()):
        found = np.flatnonzero(lines.all(1 - axis))[::2]
        assert (found / found[-1] * ends[-1]).round(1).tolist() == [*starts, ends[-1]]


@pytest.mark.parametrize("tiles", [False, True])
def test_weldon_marks_lie_on_their_instances(fracpool, tiles):
    x = np.full((20, 30), 100, np.uint8)
    x[4, 22], x[15, 6] = 255, 0
    order = np.random.default_rng(0).permutation(600)
    coords = np.column_stack([order % 30, order // 30]) * 224 + 1000
    np.savez("x.npz", features=x.ravel()[order], coords=coords)
    Image.fromarray(x).save("x.png")
    fracpool(f"weldon {'x.npz' if tiles else 'x.png'} -k 1 --overlay -o y.npy")
    pixels = picture("y.overlay.png")
    box = blobs(pixels, RAMPS["viridis"][100] if tiles else (100, 100, 100))[0]
    cell = (box[1].stop - box[1].start) / 30
    for (y, column), colour in (((4, 22), style.ORANGE), ((15, 6), style.SKY)):
        assert tuple(pixels[box][int((y + 0.5) * cell), int((column + 0.5) * cell)]) == colour


@pytest.mark.parametrize("seed", range(40))
def test_any_input_gives_a_bounded_picture(fracpool, seed):
    rng = np.random.default_rng(seed)
    layout = cases.pick(rng, [*cases.LAYOUTS, "LDHW"])
    lengths = [1, 2, 9, 30, 200, 5000]
    shape = [cases.pick(rng, [1, 2, 3, 5] if letter in "NC" else lengths) for letter in layout]
    while np.prod(shape) > 10**6:
        shape[np.argmax(shape)] = 9
    np.save("x.npy", cases.values(rng, shape, cases.pick(rng, cases.DTYPES)))
    size = [n for n, letter in zip(shape, layout, strict=True) if letter in "LDHW"]
    out = [cases.pick(rng, [1, n, max(1, n * 2 // 3), max(1, n // 20)]) for n in size]
    kernel = [
        cases.pick(rng, [1, min(3, n - m + 1), n - m + 1]) for n, m in zip(size, out, strict=True)
    ]
    extra = cases.pick(
        rng, ["", "--overlap", "--layers 3", f"--kernel-size {'x'.join(map(str, kernel))}"]
    )
    grid = f"-s {'x'.join(map(str, out))} --seed {seed} {extra}"
    zoom = cases.pick(rng, ["", "", "--zoom 0,0,9000,9000", f"--zoom 0,{size[-1] // 2},1,1"])
    common = (
        f"x.npy --layout {layout} --nan-policy {cases.pick(rng, ['omit', 'propagate'])} --overlay"
    )
    fracpool(f"pool {common} {grid} {zoom} --mask -o p.npy")
    pad = "--pad-short" if "omit" in common else ""
    fracpool(f"weldon {common} -k 0.3 {pad} {zoom if len(size) > 1 else ''} -o w.npy")
    fracpool(
        f"grid {'x'.join(map(str, size))} {grid} --compare -o g.png"
        if len(size) < 4
        else "grid 5 -o g.png"
    )
    sizes = [Image.open(path).size for path in Path().glob("*.png")]
    assert len(sizes) == 4 and np.max(sizes) <= 2400
