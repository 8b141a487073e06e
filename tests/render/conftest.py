import json
import os
import re
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.render.browser import chromium, chromium_path, position, settle

INPUT, OUTPUT, THEIRS = range(3)
PAGE = "y.view.html"
# Showing the page anew has the panels drawn again, while their texts are noted.
_WRITTEN = """async (panel) => {
  const context = document.querySelectorAll(".frame canvas")[panel].getContext("2d"), texts = [];
  context.fillText = (text) => texts.push(String(text));
  dispatchEvent(new Event("pageshow"));
  await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
  delete context.fillText;
  return texts;
}"""


def noise(*shape, dtype=np.float32):
    """Save random values as x.npy, and return them."""
    x = (np.random.default_rng(0).standard_normal(shape) * 40).astype(dtype)
    np.save("x.npy", x)
    return x


@pytest.fixture
def pooled(fracpool):
    """Pool to y.npy with a page and g.json, and return the values and the mask."""

    def run(options, source="x.npy"):
        mask = "" if "mean" in options or "sum" in options else "--mask"
        fracpool(f"pool {source} {options} {mask} --view --save-grid g.json -o y.npy")
        return np.load("y.npy"), np.load("y.mask.npy") if mask else None

    return run


def windows():
    """Each axis's windows in g.json, as ranges."""
    axes = json.loads(Path("g.json").read_text())["layers"][0]
    return [list(map(range, axis["starts"], axis["ends"])) for axis in axes]


def mask_in(reading):
    return int(re.search(r"Mask (-?\d+)", reading)[1])


@pytest.fixture(scope="package")
def browser():
    if chromium_path() is None:
        reason = "the pages are tested in Chromium, which is not on PATH; .ci/browser installs it"
        (pytest.fail if os.environ.get("FRACPOOL_REQUIRE_BROWSER") else pytest.skip)(reason)
    with chromium() as running:
        yield running


class Reader:
    """Somebody at a page, who points and clicks and reads what it says."""

    def __init__(self, page):
        self.page = page

    def point(self, panel, y, x):
        self.page.mouse.move(*position(self.page, panel, y, x))
        return self.reading

    @property
    def reading(self):
        return self.text(".words")

    @property
    def value(self):
        return self.text(".words .value")

    def text(self, selector):
        script = "selector => [...document.querySelectorAll(selector)].map(e => e.innerText)"
        return " ".join(" ".join(self.page.evaluate(script, selector)).split())

    def numbers(self, selector):
        return [float(n) for n in re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", self.text(selector))]

    def click(self, name):
        self.page.click(f"button[aria-label='{name}'], button:text-is('{name}')", strict=True)
        settle(self.page)

    def set(self, name, value):
        """Set the switch, list, slider or search box of this name."""
        control = self.page.locator(f"[aria-label='{name}']")
        if isinstance(value, bool):
            self.page.locator(f".toggle:text-is('{name}') input").set_checked(value)
        elif control.evaluate("element => element.tagName") == "SELECT":
            control.select_option(str(value))
        else:
            control.fill(str(value))
        settle(self.page)

    def hold(self, panel, y, x):
        self.page.mouse.click(*position(self.page, panel, y, x))
        return self.reading

    def written(self, panel):
        """The texts that a panel's canvas is drawn with, as it is now."""
        return self.page.evaluate(_WRITTEN, panel)

    def screen(self):
        settle(self.page)
        return np.asarray(Image.open(BytesIO(self.page.screenshot())).convert("RGB"))

    def sees(self, x, y, selector):
        """Whether that point of the window shows such an element, with nothing on top of it."""
        script = "([x, y, wanted]) => Boolean(document.elementFromPoint(x, y)?.closest(wanted))"
        return self.page.evaluate(script, [x, y, selector])

    def sees_all_of(self, selector):
        box = self.page.locator(selector).first.bounding_box()
        x = box["x"] + box["width"] / 2
        return all(self.sees(x, y, selector) for y in (box["y"] + 2, box["y"] + box["height"] - 2))

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        settle(self.page)

    def colours(self, panel, cells):
        """What the screen shows at these cells, whose indices may be fractions."""
        pixels = self.screen()
        (x0, y0), (x1, y1) = (position(self.page, panel, at, at) for at in (0, 1))
        spots = [(y0 + (y1 - y0) * y, x0 + (x1 - x0) * x) for y, x in cells]
        return [tuple(pixels[int(y), int(x)].tolist()) for y, x in spots]


class Tab:
    """A page of the browser, with the errors that it logged and the requests that it made."""

    def __init__(self, browser, **options):
        self.page, self.faults = browser.new_page(**options), []
        self.page.on("console", lambda log: log.type == "error" and self.faults.append(log.text))
        self.page.on("pageerror", lambda error: self.faults.append(error.stack))
        self.page.on("request", self.note_request)

    def note_request(self, request):
        is_link = request.is_navigation_request() and request.url.startswith("file:")
        if not (is_link or request.url.startswith("data:")):
            self.faults.append(f"request for {request.url[:80]}")

    def open(self, path, width, height):
        page, size = self.page, {"width": width, "height": height}
        if page.viewport_size != size:
            page.set_viewport_size(size)
        page.mouse.move(0, 0)
        page.goto(Path(path).resolve().as_uri())
        settle(page)
        assert not self.faults
        return Reader(page)


@pytest.fixture(scope="package")
def shared_tab(browser):
    """Opening a tab takes longer than most tests, so they share one."""
    return Tab(browser)


@pytest.fixture
def visit(browser, shared_tab):
    """Open a page from disk. The test fails if that logs an error or asks for anything.

    A test that changes the browser's state, such as its clock or theme, needs `own_tab`, which has
    Playwright's options for a new page.
    """
    own_tabs = []
    shared_tab.faults.clear()

    def open_page(path, width=1280, height=900, own_tab=None):
        if own_tab is None:
            return shared_tab.open(path, width, height)
        own_tabs.append(Tab(browser, **own_tab))
        return own_tabs[-1].open(path, width, height)

    yield open_page
    for tab in own_tabs:
        tab.page.close()
    assert not [fault for tab in (shared_tab, *own_tabs) for fault in tab.faults]
