"""Work each output out again from the text of the table that a pooling page shows for it."""

import re
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import netCDF4
import numpy as np
import pytest
from PIL import Image

from tests.conftest import SAMPLES
from tests.render.conftest import INPUT, OUTPUT, PAGE

_STEP_AND_READ = """(count) => Array.from({ length: count }, () => {
  const texts = (selector) => [...document.querySelectorAll(selector)].map((e) => e.innerText);
  const shown = [
    texts(".words .place")[0], texts(".words")[0],
    texts(".sum td:not(.result, .uncounted)"), texts(".sum .result")[0] ?? null,
  ];
  dispatchEvent(new KeyboardEvent("keydown", { key: "]" }));
  return shown;
})"""
AREA = "--scheme area"


class Answer(NamedTuple):
    """What a page shows for one output."""

    place: str
    words: str
    cells: list[str]
    result: str | None

    @property
    def index(self):
        return tuple(map(int, re.findall(r"\d+", self.place)))


def answers(reader, count):
    """Those of `count` outputs, from the one pointed at on."""
    return [Answer(*shown) for shown in reader.page.evaluate(_STEP_AND_READ, count)]


def last_digit(text):
    """The worth of a number's last digit."""
    return Fraction(10) ** Decimal(text).as_tuple().exponent


def by_hand(cells, reduce):
    """The results that the cells allow. A mode has several if they tie."""
    parts = [cell.partition("×") for cell in cells]
    pairs = [(Fraction(value.strip()), Fraction(weight.strip() or 1)) for value, _, weight in parts]
    votes = Counter()
    for value, weight in pairs:
        votes[value] += weight
    total = sum(value * weight for value, weight in pairs)
    return {
        "max": [max(votes)],
        "min": [min(votes)],
        "sum": [total],
        "mean": [total / votes.total()],
        "mode": [value for value in votes if votes[value] > max(votes.values()) - 0.001],
    }[reduce]


def assert_adds_up(answer, reduce, output):
    """The cells give the table's result, which is the output, each to the digits shown."""
    shown, worked = Fraction(answer.result), by_hand(answer.cells, reduce)
    if output.dtype.kind == "f":
        error = Fraction(float(np.spacing(abs(output)))) + abs(Fraction(float(output))) / 1000
        assert abs(shown - Fraction(float(output))) <= min(last_digit(answer.result), error), answer
        # The output itself was rounded to its dtype.
        allowed = min(last_digit(answer.result), error) + 2 * float(np.spacing(abs(output)))
    else:
        assert answer.result == str(int(output)), answer
        allowed = 0.55 if reduce == "mean" else 0
    assert min(abs(each - shown) for each in worked) <= allowed, answer
    if quotient := re.search(r"um (\S+) / (?:total weight )?(\S+) = ([-\d.e]*\d)", answer.words):
        total, weight, mean = map(Fraction, quotient.groups())
        unit = min(last_digit(quotient[3]), max(abs(mean), 1) / 1000)
        assert abs(total / weight - mean) <= unit and abs(worked[0] - mean) <= unit, answer


def values_of(dtype, shape, middle, spread):
    x = middle + spread * np.random.default_rng(0).uniform(-1, 1, shape)
    return x.astype(dtype)


@pytest.mark.parametrize(
    ("dtype", "middle", "spread", "shape", "reduce", "options"),
    [
        ("uint8", 128, 127, (22, 31), "mean", f"-s 5x7 {AREA}"),
        ("uint8", 128, 127, (20, 32), "mean", f"-s 3x3 {AREA}"),
        ("uint8", 128, 127, (17, 19), "sum", f"-s 7x3 {AREA}"),
        ("uint8", 3, 2, (17, 19), "mode", f"-s 7x6 {AREA}"),
        ("uint8", 3, 2, (17, 19), "mode", "-s 7x6 --scheme adaptive"),
        ("uint16", 30_000, 30_000, (17, 19), "mean", f"-s 7x6 {AREA}"),
        ("uint16", 30_000, 30_000, (17, 19), "max", "-s 7x6 --seed 1"),
        ("int16", 0, 30_000, (40,), "mean", "-s 7 --scheme random --seed 1"),
        ("int32", 0, 2e9, (17, 19), "mean", f"-s 7x6 {AREA}"),
        ("int64", 0, 1e14, (17, 19), "sum", "-s 5 --scheme pseudorandom --seed 1"),
        ("int64", 0, 9e18, (17, 19), "min", "-s 5 --kernel-size 5 --seed 1"),
        ("float16", 0, 50, (17, 19), "mean", "-s 7x6 --scheme adaptive"),
        ("float32", 0, 1, (7, 8, 9), "mean", f"-s 3x3x4 --layout DHW {AREA}"),
        ("float32", 0, 20_000, (17, 19), "max", "-s 7x6 --overlap --seed 1"),
        ("float32", 0, 1e-7, (17, 19), "sum", f"-s 7x6 {AREA}"),
        ("float32", 0, 1, (30, 30), "max", "-s 2 --seed 1"),
        ("float32", 0, 1, (17, 19), "min", "--layers 3 --seed 1"),
        ("float64", 101_000, 0.2, (17, 19), "mean", f"-s 7x6 {AREA}"),
        ("float64", 0, 1e30, (17, 19), "mean", "-s 5 --kernel-size 2 --seed 1"),
    ],
)
def test_every_table_works_out(pooled, visit, dtype, middle, spread, shape, reduce, options):
    np.save("x.npy", values_of(dtype, shape, middle, spread))
    outputs, _ = pooled(f"{options} --reduce {reduce}")
    found = answers(visit(PAGE), outputs.size)
    assert len({answer.index for answer in found}) == outputs.size
    for answer in found:
        assert_adds_up(answer, reduce, outputs[answer.index])


def test_values_that_cancel_give_a_sum_of_zero(pooled, visit):
    np.save("x.npy", np.tile(np.float32([1, -1]), (12, 6)))
    pooled(f"-s 5 {AREA} --reduce mean")
    assert "sum 0 / total weight 5.76 = 0." in visit(PAGE).point(OUTPUT, 2, 2)


@pytest.mark.parametrize(
    ("name", "options", "reduce", "output", "count"),
    [
        ("stars.png", f"-r 2.4 {AREA}", "mean", (53, 94), 9),
        ("stars.png", f"-r 2.4 {AREA}", "max", (53, 94), 9),
        ("scene.png", f"-r 4.4 {AREA} --show-channel 0", "mean", (12, 31), 36),
    ],
)
def test_the_tables_of_the_samples_work_out(pooled, visit, name, options, reduce, output, count):
    outputs, _ = pooled(f"{options} --reduce {reduce}", SAMPLES / name)
    reader = visit(PAGE)
    reader.point(OUTPUT, *output)
    assert reader.sees_all_of("figure")
    found = answers(reader, 20)
    assert (found[0].index, len(found[0].cells)) == (output, count)
    for answer in found:
        assert_adds_up(answer, reduce, np.ravel(outputs[answer.index])[0])


@pytest.mark.parametrize(
    ("dtype", "spread", "options"),
    [
        ("uint8", 100, f"-r 2.4 {AREA} --reduce mean --layers 2"),
        ("uint8", 100, "--seed 1 --reduce sum --overlap --layers 2"),
        ("uint8", 2, "--seed 1 --reduce mode --layers 2"),
        ("float32", 100, f"-s 2 {AREA} --reduce mean"),
        ("int64", 9e18, f"-s 7 {AREA} --reduce mean"),
    ],
)
def test_there_is_no_table_where_it_would_not_work_out(pooled, visit, dtype, spread, options):
    np.save("x.npy", values_of(dtype, (29, 31), 100, spread))
    pooled(options)
    reader = visit(PAGE)
    for answer in answers(reader, 4):
        assert not answer.cells and not answer.result
    if "--layers" in options:
        assert " / " not in answer.words
        assert "Each of 2 layers" in reader.text(".introduction")
        assert "weight" not in reader.point(INPUT, 12, 12)
        reader.set("Layer", 0)
        assert reader.text(".sum .result")


@pytest.mark.parametrize(
    ("attributes", "noun"),
    [
        ({"standard_name": "wind_from_direction", "units": "degree"}, "circular mean"),
        ({"cell_measures": "area: size"}, "area-weighted mean"),
    ],
)
def test_a_mean_of_another_kind_is_named_and_has_no_sum(fracpool, visit, attributes, noun):
    with netCDF4.Dataset("x.nc", "w") as file:
        axes = [file.createDimension(name, 5) for name in ("lat", "lon")]
        file.createVariable("size", "f4", axes)[:] = values_of("f4", (5, 5), 100, 1)
        file.createVariable("v", "f4", axes).setncatts(attributes)
        file["v"][:] = values_of("f4", (5, 5), 90, 1)
    fracpool(f"pool x.nc --key v -s 2 {AREA} --reduce mean --view -o y.npy")
    reader = visit(PAGE)
    assert "weight 0" not in reader.point(INPUT, 2, 2) and "share 0.25" in reader.text(".shares")
    reader.point(OUTPUT, 0, 0)
    for answer in answers(reader, 4):
        assert f"the {noun} of" in answer.words and " / " not in answer.words and not answer.cells


def test_a_shared_pixel_has_the_weight_of_each_outputs_table(pooled, visit):
    Image.fromarray(values_of("uint8", (12, 12, 4), 128, 127)).save("x.png")
    outputs, _ = pooled(f"-s 5 {AREA} --reduce mean --show-channel 0", "x.png")
    reader = visit(PAGE)
    for answer in answers(reader, 25):
        assert_adds_up(answer, "mean", outputs[answer.index][0])
    reader.press("Escape")
    reader.point(INPUT, 4, 7)
    value = reader.value
    named = re.findall(r"Output row (\d), column (\d) weight (\S+)", reader.text(".shares"))
    assert [(row, column) for row, column, _ in named] == [(r, c) for r in "12" for c in "23"]
    for row, column, weight in named:
        reader.point(OUTPUT, int(row), int(column))
        assert f"{value} × {weight} " in reader.text(".sum")


def test_a_rare_large_integer_is_written_whole_in_its_cell(pooled, visit):
    x = np.ones((20, 20), np.uint16)
    x[10, 10] = 11648
    np.save("x.npy", x)
    pooled("-s 8 --seed 1")
    reader = visit(PAGE)
    reader.point(INPUT, 10, 10)
    reader.click("Close up")
    assert "11648" in reader.written(INPUT)
