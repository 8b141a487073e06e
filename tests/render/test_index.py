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
    reader = visit("out/index.html")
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


def test_pages_hold_no_more_of_a_path_than_was_typed(fracpool):
    cohort()
    fracpool(RUN)
    for page in Path("out").rglob("*.html"):
        assert Path.cwd().name not in page.read_text()
