"""The pictures of `fracpool check`."""

import numpy as np

import fracpool_cli as fp
from tests.render.conftest import OUTPUT, THEIRS
from tests.render.test_stills import texts

X = np.random.default_rng(0).permutation(720).reshape(2, 3, 10, 12).astype(np.float32)
DRAWN = "--view --overlay --picture-format svg -o out"


def test_the_page_opens_on_the_first_difference_and_leads_to_the_others(fracpool, visit):
    values, mask = fp.pool(X, fp.make_grid((10, 12), (4, 5), seed=1), return_mask=True)
    theirs, their_mask = values.astype(np.float64), mask.copy()
    theirs[0, 2, 1, 3], their_mask[1, 0, 3, 0] = -0.1, 9999
    for name, array in (("x", X), ("t", theirs), ("m", their_mask)):
        np.save(name, array)
    fracpool(f"check x.npy t.npy --their-mask m.npy -s 4x5 --seed 1 {DRAWN}", status=3)
    reader = visit("out/x.check.view.html")
    assert reader.reading.startswith(f"Output row 1, column 3 = {values[0, 2, 1, 3]:g}")
    assert "Theirs differs: -0.1," in reader.reading
    assert "Theirs agrees" in reader.point(THEIRS, 0, 0)
    frames = reader.colours(OUTPUT, [(1, 3 - 0.5 + n / 100) for n in range(20)])
    assert (255, 40, 40) in frames
    reader.click("Next difference")
    reader.click("Next difference")
    assert reader.reading.startswith("Output row 3, column 0") and "mask 9999." in reader.reading
    assert reader.page.get_by_label("Sample").input_value() == "1"
    said = " ".join(texts("out/x.check.overlay.svg"))
    assert "sample 0 of 2, channel 2 of 3" in said and "-0.10" in said


def test_a_weldon_comparison_shows_their_entry(fracpool, visit):
    theirs = fp.weldon_pool(X, 2, data_format="NCHW")
    theirs[1, 9] = 4321
    np.save("x.npy", X)
    np.save("t.npy", theirs)
    fracpool(f"check x.npy t.npy -k 2 {DRAWN}", status=3)
    reader = visit("out/x.check.view.html")
    assert reader.page.get_by_label("Channel").input_value() == "1"
    assert reader.text(".lowest li:nth-child(2) .differs") == reader.text(".differs")
    assert reader.text(".differs") == "Theirs differs: 4321"
    assert "4321" in texts("out/x.check.overlay.svg")


def test_a_result_of_another_shape_still_gets_the_verdict(fracpool, visit):
    np.save("x.npy", X)
    np.save("t.npy", X[..., :3, :3])
    verdict = fracpool(f"check x.npy t.npy -s 4x5 --seed 1 {DRAWN}", status=3).out.splitlines()[0]
    assert verdict.lower() in visit("out/x.check.view.html").text(".notice").lower()
    assert verdict.lower() in " ".join(texts("out/x.check.overlay.svg")).lower()


def test_both_pages_keep_where_and_first(fracpool, visit):
    np.save("x.npy", X)
    for options, theirs in (
        ("-s 4x5 --seed 1", fp.pool(X, fp.make_grid((10, 12), (4, 5), seed=1))),
        ("-k 2", fp.weldon_pool(X, 2, data_format="NCHW")),
    ):
        theirs.flat[7] += 1
        np.save("t.npy", theirs)
        report = fracpool(f"check x.npy t.npy {options} {DRAWN}", status=3).out.splitlines()
        said = visit("out/x.check.view.html").text(".verdict").lower()
        for start in ("where", "first"):
            assert " ".join(next(line for line in report if line.startswith(start)).split()) in said


def test_wrong_padding_is_the_first_difference(fracpool, visit):
    x = np.float32([3, 1, 2])
    np.save("x.npy", x)
    np.save("t.npy", np.nan_to_num(fp.weldon_pool(x, 5, data_format="L", pad_short=True)))
    fracpool(f"check x.npy t.npy -k 5 --pad-short {DRAWN}", status=3)
    reader = visit("out/x.check.view.html")
    assert reader.text(".difference p") == (
        "Difference 1 of 4: rank 4 of the highest. Ours is NaN (padding). Theirs is 0."
    )
    assert reader.text(".highest li:nth-child(4)") == "4 NaN padding Theirs differs: 0"
    reader.click("Next difference")
    reader.click("Next difference")
    assert "Difference 3 of 4: rank 4 of the lowest" in reader.text(".difference")
    assert "Theirs is 0" in " ".join(texts("out/x.check.overlay.svg"))


def test_a_difference_past_the_listed_ranks_is_opened(fracpool, visit):
    x = np.random.default_rng(0).permutation(6000).reshape(3000, 2).astype(np.float32)
    theirs = fp.weldon_pool(x, 1200, data_format="LC")
    ours, theirs[0, 1200 + 1100] = theirs[0, 1200 + 1100], -7
    np.save("x.npy", x)
    np.save("t.npy", theirs)
    fracpool(f"check x.npy t.npy -k 1200 --layout LC {DRAWN}", status=3)
    reader = visit("out/x.check.view.html")
    said = reader.text(".difference")
    assert f"channel 1, rank 1,101 of the highest. Ours is {ours:g}" in said
    assert "Theirs is -7." in said and float(reader.value) == ours


def test_their_score_is_shown_only_with_its_own_k(fracpool, visit):
    np.save("x.npy", np.arange(20.0))
    np.save("t.npy", [[77.0]])
    fracpool(f"check x.npy t.npy -k 3 --score {DRAWN}", status=3)
    reader = visit("out/x.check.view.html")
    assert "77" in reader.text(".outcome")
    reader.set("k", 0)
    assert "77" not in reader.text(".ranks")
    assert "the score at k = 3. Ours is 9.5. Theirs is 77." in reader.text(".difference")
