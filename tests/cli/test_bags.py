"""Cohorts as people hold them: many slides in one table or one container."""

import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import fracpool_cli as fp
from tests.files.makers import noise

TILES = pd.DataFrame(
    {
        "slide": ["b", "007", "b", "007", "b"],
        "x": [0, 0, 256, 256, 512],
        "y": [0, 0, 0, 0, 0],
        "tumour": [0.1, 0.7, 0.9, 0.2, 0.5],
        "stroma": [0.8, 0.3, 0.0, 0.8, 0.4],
    }
)
BOTH = "--key tumour,stroma"


def test_a_column_makes_a_bag_of_each_slide(fracpool):
    TILES.to_csv("t.csv", index=False)
    command = f"weldon t.csv -k 1 {BOTH} --group-by slide --view --table w.csv --wide --json"
    [record] = fracpool(command).records
    assert record["bags"] == ["b", "007"]
    table = pd.read_csv("w.csv").set_index("input")
    assert table["tumour_high1"].to_dict() == {"t.csv[b]": 0.9, "t.csv[007]": 0.7}
    assert table["stroma_low1"].to_dict() == {"t.csv[b]": 0.0, "t.csv[007]": 0.3}
    assert "t.csv[007]" in Path("fracpool-out/t.007.view.html").read_text("utf-8")
    assert "t.007.view.html" in Path("fracpool-out/index.html").read_text("utf-8")
    result = fp.weldon_file("t.csv", 1, key="tumour", group_by="slide")
    assert (result.bags, result.mask.tolist()) == (["b", "007"], [[1, 0], [0, 1]])


@pytest.mark.parametrize("column", ["slide", "Case_ID", "patient", "scan"])
def test_slides_are_not_merged_silently(fracpool, column):
    TILES.rename(columns={"slide": column}).to_csv("t.csv", index=False)
    assert "--group-by" in fracpool("weldon t.csv -k 1 --key tumour", status=1).err
    assert fp.weldon_file("t.csv", 1, key="tumour", group_by="none").values.tolist() == [[0.9, 0.1]]


def test_names_that_look_the_same_are_one_bag():
    names = ["José 1", "José\xa01 ", "Jose\u0301  1"]
    rows = "".join(f"{name},{score}\n" for score, name in enumerate(names))
    Path("t.csv").write_text("slide,score\n" + rows, "utf-8")
    result = fp.weldon_file("t.csv", 1, group_by="slide")
    assert (result.bags, result.values.tolist()) == (["José 1"], [[2, 0]])


def test_a_bags_name_stays_in_the_folder_and_stays_text(fracpool):
    names = {"b": "../../<b>", "007": "=1+1"}
    TILES.replace({"slide": names}).to_csv("t.csv", index=False)
    fracpool("weldon t.csv -k 1 --key tumour --group-by slide --view --table w.csv -o a/b/out")
    assert {path.parent for path in Path().rglob("*.html")} == {Path("a/b/out")}
    assert all("<b>]" not in page.read_text("utf-8") for page in Path().rglob("*.html"))
    assert not any(name.startswith("=") for name in pd.read_csv("w.csv")["sample"])


@pytest.mark.parametrize(("name", "pattern"), [("x.npz", "*"), ("x.h5", "*/features")])
def test_a_pattern_takes_each_array_as_a_bag(name, pattern):
    bags = {"a": noise((5, 2), "float32"), "b": noise((9, 2), "float32") + 1}
    np.savez("x.npz", **bags)
    with h5py.File("x.h5", "w") as file:
        for slide, bag in bags.items():
            file[f"{slide}/features"], file[f"{slide}/coords"] = bag, noise((len(bag), 2), "int32")
    result = fp.weldon_file(name, 2, key=pattern)
    np.testing.assert_array_equal(result.values, fp.weldon_pool(list(bags.values()), 2))
    assert [bag[0] for bag in result.bags] == ["a", "b"]


def test_padding_is_no_minimum(fracpool):
    features, valid = np.float32([[[3], [1], [0]], [[2], [0], [0]]]), [[1, 1, 0], [1, 0, 0]]
    np.savez("x.npz", features=features, mask=np.array(valid, bool))
    assert "--valid mask" in fracpool("weldon x.npz -k 1", status=1).err
    assert fp.weldon_file("x.npz", 1, valid="mask").values.tolist() == [[3, 1], [2, 2]]
    np.savez("y.npz", features=features[0], mask=np.array(valid[0], bool))
    assert fp.weldon_file("y.npz", 1, valid="mask").values.tolist() == [[3, 1]]
    assert fp.weldon_file("x.npz", 1, key="features").values.tolist() == [[3, 0], [2, 0]]


def test_attention_picks_rows_of_features():
    features, attention = noise((6, 3), "float32"), np.array([0.1, 0.5, 0.0, 0.2, 0.9, 0.3])
    np.savez("x.npz", features=features, attention=attention)
    expected = [[*features[4], *features[2]]]
    assert (
        fp.weldon_file("x.npz", 1, key="features", rank_by="attention").values.tolist() == expected
    )
    assert fp.weldon_file("x.npz", 1, key="features", rank_by=attention).values.tolist() == expected
    assert fp.weldon_pool(features[None], 1, rank_by=attention[None]).tolist() == expected
    ragged = fp.weldon_pool([features, features[:3]], 1, rank_by=[attention, attention[:3]])
    assert ragged.tolist() == [*expected, [*features[1], *features[2]]]
    TILES[TILES.slide == "b"].to_csv("t.csv", index=False)
    assert fp.weldon_file("t.csv", 1, key="stroma", rank_by="tumour").values.tolist() == [[0, 0.8]]


def test_coordinates_show_which_axis_holds_the_tiles():
    scores = noise((3, 40), "float32")
    np.savez("x.npz", scores=scores, coords=np.arange(80).reshape(40, 2))
    assert fp.weldon_file("x.npz", 1).values.tolist() == [[*scores.max(1), *scores.min(1)]]


def test_a_score_column_that_starts_empty_is_found():
    rows = "".join(f"{n},0,{n / 100 if n > 150 else ''}\n" for n in range(160))
    Path("t.csv").write_text("x,y,score\n" + rows)
    assert fp.weldon_file("t.csv", 1).values.tolist() == [[1.59, 1.51]]


def test_a_streamed_table_equals_a_held_one(memory_budget):
    rng = np.random.default_rng(0)
    table = {"slide": rng.integers(0, 7, 3000), "x": range(3000), "y": 0, "score": rng.random(3000)}
    pd.DataFrame(table).to_csv("t.csv", index=False)
    held = fp.weldon_file("t.csv", 3, group_by="slide")
    memory_budget(1 << 12)
    streamed = fp.weldon_file("t.csv", 3, group_by="slide")
    assert (held.bags, held.mask.tolist()) == (streamed.bags, streamed.mask.tolist())
    highest = pd.DataFrame(table).groupby("slide").score.max()
    assert held.values[:, 0].tolist() == [highest[int(bag)] for bag in held.bags]


def test_a_cohorts_record_is_json(fracpool):
    TILES.to_csv("t.csv", index=False)
    ran = fracpool(f"weldon t.csv -k 1 {BOTH} --group-by slide --top 1 --json")
    best = {bag: top[0]["name"] for bag, top in json.loads(ran.out)["top_by_bag"].items()}
    assert best == {"b": "tumour", "007": "stroma"}
