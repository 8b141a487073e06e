import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.conftest import SAMPLES

DIGITS = SAMPLES / "digits.npy"
AXIS = {"starts": [0, 6], "ends": [6, 12]}


def test_the_terminal_shows_numbers_and_a_drawing_without_colour(fracpool):
    text = fracpool("grid 7 -s 5 -u 0.3").out
    for expected in (
        "[0,1,3,4,6]",
        "[1,3,4,6,7]",
        "[1,2,1,2,1]",
        "coverage 100%",
        "##oooo##oooo##",
    ):
        assert expected in text
    assert "####....oooo\n" in fracpool("grid 6 -s 2 --kernel-size 2").out
    assert "####++oooo\n" in fracpool("grid 5 -s 2 --kernel-size 3").out


def test_a_large_grid_is_shortened(fracpool):
    text = fracpool("grid 3000x4000").out
    assert ",...," in text and len(text) < 6000


@pytest.mark.parametrize(
    ("options", "schemes"),
    [
        ("", "paddle paddle-docs pseudorandom random adaptive"),
        ("-u 0.3", "paddle paddle-docs pseudorandom adaptive"),
        ("--kernel-size 2", "paddle torch random"),
    ],
)
def test_compare_shows_every_scheme_that_fits(fracpool, options, schemes):
    records = fracpool(f"grid 12x12 --compare --json {options}").records
    assert [record["scheme"] for record in records] == schemes.split()
    text = fracpool(f"grid 12x12 --compare {options}").out
    assert re.findall(r"(?<!from )(?<!of )scheme ([\w-]+)", text) == schemes.split()


def test_svg_is_well_formed(fracpool):
    fracpool("grid 20x30 -s 4 --kernel-size 2 --compare -o grid.svg")
    texts = [element.text for element in ElementTree.parse("grid.svg").iterfind(".//{*}text")]
    assert {"scheme torch", "in no window"} <= set(texts)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_a_saved_grid_repeats_the_run(fracpool, encoding):
    options = "--scheme random --layers 2 --overlap --seed 5"
    fracpool(f"pool {options} --mask --save-grid g.json -o a.npy", DIGITS)
    document = json.loads(Path("g.json").read_text())
    assert fracpool(f"grid 12x12 {options} --json").records == [document]
    Path("g.json").write_bytes(
        json.dumps(document, indent=1).replace("\n", "\r\n").encode(encoding)
    )
    fracpool("pool --load-grid g.json --mask -o b.npy", DIGITS)
    assert Path("a.mask.npy").read_bytes() == Path("b.mask.npy").read_bytes()
    assert fracpool("grid --load-grid g.json --json").records[0]["layers"] == document["layers"]


@pytest.mark.parametrize("rows", ["[0, 1, 3, 4]", "[0.0, 1.0, 3e0, 4.0]"])
def test_tensorflows_boundaries_load(fracpool, rows):
    np.save("x.npy", [[5, 4, 6, 7], [3, 5, 9, 6], [8, 8, 9, 5], [7, 4, 0, 0]])
    Path("g.json").write_text(f'{{"boundaries": [{rows}, [0, 2, 4]], "overlap": true}}')
    fracpool("pool x.npy --load-grid g.json -o y.npy")
    assert np.load("y.npy").tolist() == [[9, 9], [9, 9], [7, 0]]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ("{", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ([], '"boundaries"'),
        ({"format": 3, "layers": []}, "upgrade"),
        ({"layers": [[AXIS]]}, "input_size"),
        ({"input_size": [12, 12], "layers": [[AXIS]]}, "each of 2 axes"),
        ({"input_size": [12, 11], "layers": [[AXIS, AXIS]]}, "window 1 of axis 1"),
        (
            {"input_size": [12, 12], "layers": [[AXIS, {"starts": [True, 2], "ends": [2, 3]}]]},
            "whole numbers",
        ),
        ({"input_size": [12, 13], "layers": [[AXIS, AXIS]]}, "for size 12x13, but the input"),
        ({"boundaries": [[0, 2.5, 12], [0, 12]]}, "whole numbers"),
        (
            {
                "input_size": [4],
                "layers_by_plane": [[{"starts": [[0], [True]], "ends": [[4], [4]]}]],
            },
            "whole numbers",
        ),
        ({"boundaries": [[0, 12], [0, 12]], "overlap": "no"}, "true or false"),
        ({"boundaries": [[0, 12], [0, 12]], "overlapping": True}, 'the key is "overlap"'),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_grid_file(fracpool, document, message):
    Path("g.json").write_text(document if isinstance(document, str) else json.dumps(document))
    assert message in fracpool("pool --load-grid g.json", DIGITS, status=1).err


def test_a_grid_file_past_the_limit(fracpool):
    with open("g.json", "wb") as file:
        file.truncate(2**30 + 1)
    assert "larger than the limit" in fracpool("grid --load-grid g.json", status=1).err


def test_overlap_at_the_largest_integer(fracpool):
    Path("g.json").write_text(json.dumps({"boundaries": [[0, 2**63 - 1]], "overlap": True}))
    (saved,) = fracpool("grid --load-grid g.json --json").records
    assert saved["layers"] == [[{"starts": [0], "ends": [2**63 - 1]}]]


@pytest.mark.parametrize("words", ["", "0", "9 -s 10", "9 -o g.jpg", "9 --compare --scheme random"])
def test_wrong_usage(fracpool, words):
    assert fracpool(f"grid {words}", status=2).err.startswith("error: ")


def test_a_format_1_file_keeps_opening(fracpool):
    Path("g.json").write_text(
        '{"format": 1, "input_size": [7], "output_size": [5], "scheme": "paddle", "seed": null, '
        '"random_u": [0.3], "coverage": 1.0, "kernel_size": null, "overlap": false, '
        '"layers": [[{"starts": [0, 1, 3, 4, 6], "ends": [1, 3, 4, 6, 7]}]]}'
    )
    fracpool("pool --load-grid g.json -o y.npy", SAMPLES / "sequence.npy")
    assert np.load("y.npy").tolist() == [2, 4, 1, 5, 3]
