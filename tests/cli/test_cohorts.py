"""Tile scores in CSV, wide tables, and slides that were not read alike."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fracpool_cli as fp
from fracpool_cli import FracpoolError
from tests.conftest import files_in
from tests.files.makers import load, noise
from tests.files.test_bad_input import mutations

CLEAN = "tile,x,y,score\nt1,0,1024,0.5\nt2,256,0,-1250.25\nt3,512,2048,3\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def scores(text, **settings):
    return load(text if isinstance(text, bytes) else text.encode(), "slide.csv", **settings)


@pytest.mark.parametrize("settings", [{}, {"key": "score", "coords": "x,y"}])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        SEMICOLONS,
        SEMICOLONS.replace("1250", "1.250").replace("1024", "1.024"),
        SEMICOLONS.replace("-1250", "\u22121\xa0250"),
        "sep=;\r\n" + SEMICOLONS.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace("t1", "é").encode("cp1252"),
        "\ufeff" + CLEAN.upper(),
        CLEAN.replace(",", ", ").replace("\n", "\r"),
        CLEAN.replace("-1250.25", '"-1,250.25"'),
        "Scores of slide 7,,,\nExported,2026\n,,,\n"
        + CLEAN.replace("\nt2", "\n\n,,,\nt2")
        + "\n\n",
        "# " + CLEAN + "# the end\n",
        CLEAN.replace("t3", "tile,x,y,score\nt3"),
        CLEAN.replace("\n", ",,\n"),
        ",x,y,score\n0,0,1024,.5\n1,256,0,-1.25025E3\n2,512,2048,+3",
    ],
)
def test_a_file_as_people_save_it(text, settings):
    slide = scores(text, **settings)
    assert slide.data.tolist() == [[0.5], [-1250.25], [3]]
    assert slide.coords.tolist() == [[0, 1024], [256, 0], [512, 2048]]


@pytest.mark.parametrize(
    ("text", "key", "values"),
    [
        ("score\n0,5\n1,25\n", "score", [[0.5], [1.25]]),
        ("0.5\n1.25\n", None, [[0.5], [1.25]]),
        ("0.5,1\n1.25,2\n", None, [[0.5, 1], [1.25, 2]]),
        ("a,b,A\n1,2,3\n", "b,A", [[2, 3]]),
        ("0,1\n5,6\n", "1", [[6]]),
        ("n;score\na;1,250\n", "score", [[1.25]]),
    ],
)
def test_other_shapes_of_table(text, key, values):
    assert scores(text, key=key).data.tolist() == values


@pytest.mark.parametrize(
    ("text", "key", "cause"),
    [
        ("a,b\n1,2\n", None, "--key"),
        (CLEAN, "prob", "tile, x"),
        ("s,s\n1,2\n", "s", "has 2 columns of that name"),
        ('n,s\na,"1,250"\n', "s", "line 2: '1,250' could be 1250 or 1.25"),
        ("n;s\na;1.250\n", "s", "could be 1.25 or 1250"),
        ("n;s\na;0,5\nb;0.5\n", "s", "line 3: '0.5'"),
        (CLEAN.replace(".", ","), "score", "line 2 has 5 cells under 4 columns"),
        (CLEAN.replace("0.5", "50%"), "score", "line 2: '50%'"),
        (CLEAN + "Total,1,1,7\n", "score", "line 5"),
        (CLEAN + "t4,1", "score", "line 5 has 2 cells"),
        (CLEAN.replace("256", ""), "score", "line 3"),
        ("0,5\n1,25\n", None, "add a header row"),
        ("0,1\n5.5,6\n", None, "could be a header or values"),
        ("score\n", "score", "no row of numbers"),
    ],
)
def test_an_ambiguous_file_gets_a_message(text, key, cause):
    with pytest.raises(FracpoolError, match=cause):
        scores(text, key=key)


def test_mutated_tables_give_numbers_or_a_true_message():
    for data in mutations(CLEAN.encode(), 600):
        try:
            assert scores(data, key="score").data.size
        except FracpoolError as error:
            assert "damaged" not in str(error)


def test_blank_cells_are_no_tiles(fracpool):
    Path("a.csv").write_text("id,score\na,\nb,2\nc,NA\nd,1\n")
    assert "2 cells" in fracpool("weldon a.csv -k 1 --mask -o y.npy").err
    assert (np.load("y.npy").tolist(), np.load("y.weldon-mask.npy").tolist()) == (
        [[2, 1]],
        [[1, 3]],
    )


def test_a_search_takes_csv_only_when_asked(fracpool):
    Path("in/x").mkdir(parents=True)
    np.save("in/x/a.npy", noise((5, 1)))
    Path("in/x/b.csv").write_text(CLEAN)
    for options, name in (
        ("", "a.npy"),
        ("--include x", "a.npy"),
        ("--include *.csv", "b.csv"),
    ) * 2:
        (record,) = fracpool(f"weldon in -k 1 --json --table in/t.csv {options}").records
        assert record["input"] == f"in/x/{name}"
    assert pd.read_csv("in/t.csv")[["value", "x", "y"]].values.tolist() == [
        [3, 512, 2048],
        [-1250.25, 256, 0],
    ]


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ("-k 2 --k-low 1", "c0_high1 c0_high2 c1_high1 c1_high2 c0_low1 c1_low1"),
        ("-k 0.3 --score", "c0_score c1_score"),
    ],
)
def test_a_wide_table_has_a_row_for_each_slide(fracpool, options, columns):
    np.save("=a.npy", noise((9, 2), "float32"))
    np.save("b.npy", noise((2, 20, 2), "float32"))
    fracpool(f"weldon =a.npy b.npy {options} --table t.npz")
    fracpool(f"weldon =a.npy b.npy {options} --table t.csv --wide --resume")
    wide, arrays = (
        pd.read_csv("t.csv", index_col="input"),
        np.load("t.npz"),
    )
    assert list(wide.index) == ["./=a.npy", "b.npy[0]", "b.npy[1]"]
    assert list(wide.columns) == arrays["columns"].tolist() == columns.split()
    np.testing.assert_array_equal(wide.values.astype(np.float32), arrays["values"])


def test_slides_that_were_not_read_alike(fracpool):
    np.savez("a.npz", features=noise((9, 2)))
    np.savez("b.npz", attention=noise((9,)))
    said = fracpool("weldon a.npz b.npz -k 1 -q").err
    assert all(f"different {trait}" in said for trait in ("keys", "layouts", "channel counts"))
    np.savez("b.npz", features=noise((20, 2)))
    assert not fracpool("weldon a.npz b.npz -k 1 -q").err
    said = fracpool("weldon a.npz b.npz -k 0.3 --table t.csv --wide", status=1).err
    assert "--score" in said and "csv table" not in said


@pytest.mark.parametrize("widths", [(30, 30), (30, 41)])
def test_feature_maps_taken_as_bags(fracpool, widths):
    Path("in").mkdir()
    for name, width in zip("ab", widths, strict=True):
        np.save(f"in/{name}.npy", noise((16, 4, width)))
    said = fracpool("weldon in -k 1 -q --table t.npz", status=int(len(set(widths)) > 1)).err
    assert "16 bags" in said and "--layout CHW" in said
    assert not fracpool("weldon in -k 1 -q --table t.npz --layout CHW").err


SLIDES = "slide,score\na,1\na,2\na,5\nshort,7\nc,3\nc,inf\nc,4\nc,0\n"


def test_each_slide_of_a_file_fails_or_warns_alone(fracpool):
    Path("t.csv").write_text(SLIDES)
    words = "weldon t.csv -k 2 --group-by slide --table all.npz --overlay -o out --resume"
    for _ in ("run", "resumed"):
        lines = fracpool(words, status=1).err.splitlines()
        (error,) = [line for line in lines if line.startswith("error")]
        (warning,) = [line for line in lines if line.startswith("warning")]
        assert "t.csv[short]" in error and "--pad-short" in error
        assert "t.csv[c]" in warning and "infinite" in warning
        with np.load("all.npz") as table:
            assert table["names"].tolist() == ["t.csv[a]", "t.csv[c]"]
            assert table["values"].tolist() == [[5, 2, 1, 2], [np.inf, 4, 0, 3]]
    assert sorted(path.name for path in Path("out").glob("*.png")) == [
        "t.a.overlay.png",
        "t.c.overlay.png",
    ]
    with pytest.warns(UserWarning, match="short"):
        assert fp.weldon_file("t.csv", 2, group_by="slide").bags == ["a", "c"]
    assert not fracpool("weldon t.csv -k 9 --group-by slide --json", status=1).records[0]["outputs"]


@pytest.mark.parametrize("options", ["-k 1", "-k 0.5 --score", "-k 2 --pad-short"])
def test_check_takes_a_file_of_several_slides(fracpool, options):
    Path("t.csv").write_text(SLIDES.replace("inf", "9"))
    fracpool(f"weldon t.csv {options} --group-by slide -o y.npy")
    fracpool(f"check t.csv y.npy {options} --group-by slide --overlay")
    np.save("y.npy", np.load("y.npy")[::-1])
    fracpool(f"check t.csv y.npy {options} --group-by slide", status=3)


def test_check_takes_ragged_bags():
    bags, ranks = [[[4], [1], [9]], [[2], [7]]], [[0.3, 0.9, 0.1], [0.5, 0.2]]
    assert fp.check(bags, [[9, 1], [7, 2]], [[2, 1], [1, 0]], k=1)
    assert fp.check(bags, [[1, 9], [2, 7]], k=1, rank_by=ranks)
    assert fp.check(bags, [[9, 1], [7, 0]], k=1).first == (1, 1)
    with pytest.raises(fp.FracpoolError, match="rank_by"):
        fp.weldon_pool(bags, 1, rank_by=np.array(0))


def test_check_refuses_bags_that_differ_in_channels():
    with pytest.raises(fp.FracpoolError, match=r"bag 1.* 2 .*bag 0.* 3"):
        fp.check([np.ones((9, 3)), np.ones((7, 2))], np.ones((2, 6)), k=1)


def test_every_listed_bag_can_be_drawn():
    rows = np.random.default_rng(0).normal(size=(3, 40, 2))
    np.savez("bags.npz", a=rows, b=rows[:1])
    result = fp.weldon_file("bags.npz", 2, key="*")
    assert result.bags == ["a[0]", "a[1]", "a[2]", "b"]
    for name in result.bags:
        result.draw(name).save("row.svg")
        row = rows[result.bags.index(name) % 3]
        fp.draw_weldon(row[None], 2, name=f"bags.npz[{name}]").save("alone.svg")
        assert Path("row.svg").read_text() == Path("alone.svg").read_text()


def test_weldon_and_pool_keep_their_own_pictures(fracpool):
    np.save("x.npy", np.arange(64.0).reshape(1, 1, 8, 8))
    fracpool("pool x.npy --overlay --view -o out")
    before = files_in("out")
    fracpool("weldon x.npy -k 2 --overlay --view -o out")
    after = files_in("out")
    assert after.items() >= before.items()
    assert {"x.weldon.overlay.png", "x.weldon.view.html"} <= after.keys()
    fracpool("weldon x.npy -k 2 --overlay -o y.npy")
    assert Path("y.overlay.png").read_bytes() == after["x.weldon.overlay.png"]


@pytest.mark.parametrize("name", ["evidence.png", "evidence.svg", "evidence.html"])
def test_the_output_may_be_the_picture(fracpool, name):
    np.save("x.npy", np.arange(64.0).reshape(1, 1, 8, 8))
    assert fracpool(f"weldon x.npy -k 3 -o {name} --json").records[0]["outputs"] == [name]
    result = fp.weldon_file("x.npy", 3)
    result.save(f"saved-{name}")
    result.draw().save(f"drawn-{name}")
    assert len({Path(start + name).read_bytes() for start in ("", "saved-", "drawn-")}) == 1
