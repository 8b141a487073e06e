"""A cohort's index, and the way to its slides' pages and back."""

from pathlib import Path

import numpy as np
import pytest

from tests.render.browser import settle

RUN = "weldon in --layout LC -k 2 --score --view -o out"


def cohort(channels=3, **changes):
    """Slides stored as in/NAME/features.npy. `changes` has a value for some slides' tile 4."""
    slides = {}
    for seed, name in enumerate("abc"):
        slides[name] = np.random.default_rng(seed).standard_normal((50, channels))
        if name in changes:
            slides[name][4] = changes[name]
        Path(f"in/{name}").mkdir(parents=True, exist_ok=True)
        np.save(f"in/{name}/features.npy", slides[name])
    return slides


def scores_of(name):
    return np.load(f"out/{name}/features.weldon.npy")[0]


def follow(reader, link, awaited):
    link.click()
    reader.page.locator(awaited).wait_for()
    settle(reader.page)


@pytest.mark.parametrize(("channels", "chosen"), [(3, 2), (100, 77)])
def test_a_slide_opens_on_the_channel_that_sorted_it(fracpool, visit, channels, chosen):
    slides = cohort(channels)
    fracpool(RUN)
    reader = visit("out/index.html")
    reader.set("Score of channel", chosen)
    order = sorted(slides, key=lambda name: -scores_of(name)[chosen])
    expected = [scores_of(name)[chosen] for name in order]
    assert reader.numbers(".score strong") == pytest.approx(expected, abs=1e-4)
    follow(reader, reader.page.locator(".card a").first, ".ranks")
    assert reader.text("h1") == f"in/{order[0]}/features.npy"
    assert float(reader.text("strong.score")) == expected[0]
    assert float(reader.value) == slides[order[0]][:, chosen].max()


def test_of_many_classes_each_card_names_its_strongest(fracpool, visit):
    cohort(100)
    fracpool(RUN)
    reader = visit("out/index.html")
    reader.set("Sort by", "name")
    expected = [f"50 instances, channel {scores_of(name).argmax()}" for name in "abc"]
    assert reader.page.locator(".summary").all_inner_texts() == expected


def test_the_index_explains_its_score(fracpool, visit):
    cohort()
    fracpool(f"{RUN} --alpha 0.6")
    assert visit("out/index.html").text(".introduction") == (
        "A score is (mean of the 2 highest instances + 0.6 × mean of the 2 lowest instances) / 2."
    )


def test_a_score_that_is_not_finite_is_shown_with_its_reason(fracpool, visit):
    cohort(b=np.inf, c=np.nan)
    fracpool(RUN)
    reader = visit("out/index.html")
    assert reader.page.locator(".score strong").all_inner_texts()[:2] == ["NaN", "inf"]
    assert "its score is NaN, as instance 4 is NaN" in reader.text(".card:nth-child(1)")
    assert "its score is inf, as instance 4 is infinite" in reader.text(".card:nth-child(2)")
    assert "2 with warnings" in reader.text(".subtitle")
    follow(reader, reader.page.locator(".card a").nth(1), ".ranks")
    assert "not finite, as the value at instance 4 is inf" in reader.text(".outcome")


def test_a_rerun_of_one_slide_updates_its_card(fracpool, visit):
    Path("in").mkdir()
    for number, name in enumerate("abc"):
        np.save(f"in/{name}.npy", np.full((5, 1), number))
    fracpool(RUN)
    np.save("in/b.npy", np.full((5, 1), 500))
    fracpool(RUN.replace("weldon in", "weldon in/b.npy"))
    reader = visit("out/index.html")
    assert reader.numbers(".score strong") == [500, 2, 0]
    follow(reader, reader.page.locator(".card a").first, ".ranks")
    assert reader.page.get_by_role("link", name="Index").count() == 1


@pytest.mark.parametrize("storage", [True, False])
def test_a_page_leads_back_to_the_index_and_both_keep_the_theme(fracpool, visit, storage):
    cohort()
    fracpool(RUN)
    reader = visit("out/index.html", own_tab={})
    if not storage:
        reader.page.add_init_script("Storage.prototype.getItem = () => { throw new Error(); }")

    def theme():
        return reader.page.locator("html").get_attribute("data-theme")

    reader.click("Switch between light and dark")
    follow(reader, reader.page.locator(".card a").first, ".ranks")
    assert theme() == "dark"
    follow(reader, reader.page.get_by_role("link", name="Index"), ".cards")
    assert theme() == "dark"
    reader.click("Switch between light and dark")
    reader.page.reload()
    assert theme() == "light"


def test_the_link_back_to_the_index_restores_its_choices(fracpool, visit):
    cohort()
    fracpool(RUN)
    reader = visit("out/index.html")
    choices = {"Score of channel": "2", "Sort by": "lowest", "Find": "B/f"}
    for name, value in choices.items():
        reader.set(name, value)
    cards = reader.text(".cards")
    assert reader.numbers(".score strong") == pytest.approx([scores_of("b")[2]], abs=1e-4)
    for _ in range(2):
        follow(reader, reader.page.locator(".card a"), ".ranks")
        assert float(reader.text("strong.score")) == scores_of("b")[2]
        follow(reader, reader.page.get_by_role("link", name="Index"), ".cards")
        assert reader.text(".cards") == cards
        for name, value in choices.items():
            assert reader.page.get_by_label(name, exact=True).input_value() == value


def test_results_of_other_settings_are_not_ranked_with_the_latest(fracpool, visit):
    cohort(1, b=99)
    fracpool(RUN)
    Path("in/b/features.npy").unlink()
    fracpool(RUN.replace("-k 2", "-k 3"))
    reader = visit("out/index.html")
    latest = sorted(scores_of(name)[0] for name in "ac")
    for order, ranked in (("highest", latest[::-1]), ("lowest", latest)):
        reader.set("Sort by", order)
        expected = [*ranked, scores_of("b")[0]]
        assert reader.numbers(".score strong") == pytest.approx(expected, abs=1e-3)
    assert "k 2 (now 3)" in reader.text(".apart")
    assert "other settings" in reader.text(".apart + .card")
    assert "the 3 highest" in reader.text(".introduction")
    assert max(reader.numbers(".scale:last-child")) == pytest.approx(latest[1], abs=1e-3)


def test_options_that_leave_the_scores_alone_set_no_result_apart(fracpool, visit):
    cohort(1)
    fracpool(RUN)
    fracpool(f"{RUN} --exclude b --overlay --range 0,1 --nan-policy omit")
    reader = visit("out/index.html")
    assert len(reader.numbers(".score strong")) == 3 and not reader.text(".apart")


def test_a_rerun_lists_a_slide_once_though_its_page_had_another_name(fracpool, visit):
    cohort(1)
    fracpool(RUN)
    old, new = "features.view.html", "features.weldon.view.html"  # The first is that of 0.3.0.
    for page in list(Path("out").rglob(new)):
        page.rename(page.with_name(old))
    manifest = Path("out/manifest.jsonl")
    manifest.write_text(manifest.read_text().replace(new, old))
    fracpool(RUN)
    links = visit("out/index.html").page.locator(".card a").all()
    assert len(links) == 3 and all(new in link.get_attribute("href") for link in links)


def test_two_classes_of_one_name_are_kept_apart(fracpool, visit):
    slides = cohort()
    Path("names.txt").write_text("crane\nheron\ncrane\n")
    fracpool(f"{RUN} --names names.txt")
    reader = visit("out/index.html")
    for channel in (2, 0):
        reader.page.get_by_label("Score of channel").select_option(label=f"crane ({channel})")
        expected = sorted((scores_of(name)[channel] for name in slides), reverse=True)
        assert reader.numbers(".score strong") == pytest.approx(expected, abs=1e-4)


def test_each_bag_of_a_table_has_its_own_warning_or_failure(fracpool, visit):
    Path("t.csv").write_text("slide,score\na,1\na,2\nb,inf\nb,4\nc,5\n")
    fracpool("weldon t.csv -k 2 --group-by slide --view -o out", status=1)
    reader = visit("out/index.html")
    reader.set("Sort by", "name")
    a, b, c = reader.page.locator(".card").all_inner_texts()
    assert a.startswith("t.csv[a]") and "Warning" not in a and "Failed" not in a
    assert b.startswith("t.csv[b]") and "--nodata" in b
    assert c.startswith("t.csv[c]") and "Failed" in c


def test_pages_hold_no_more_of_a_path_than_was_typed(fracpool):
    cohort()
    fracpool(RUN)
    for page in Path("out").rglob("*.html"):
        assert Path.cwd().name not in page.read_text()
