"""Real Chromium, for the tests, the gallery and the benchmark."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page

_QUIET = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
)
SETTLE = """async () => {
  const frame = () => new Promise(requestAnimationFrame), deadline = performance.now() + 60000;
  while (!document.querySelector("header")) {
    const said = document.getElementById("opening")?.textContent;
    if (said?.includes("could not") || performance.now() > deadline) throw new Error(said);
    await frame();
  }
  await frame();
  await frame();
}"""
CELLS = """(panel) => {
  const canvas = document.querySelectorAll(".frame canvas")[panel];
  const box = canvas.getBoundingClientRect();
  const [top, left, ...size] = canvas.dataset.cells.split(",").map(Number);
  return [box.top + top, box.left + left, ...size];
}"""


def chromium_path() -> str | None:
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium() -> Iterator[Browser]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path(), args=_QUIET)
        yield browser
        browser.close()


def settle(page: Page) -> None:
    """Wait until the page has opened, and has drawn what it was last asked to."""
    page.evaluate(SETTLE)


def position(page: Page, panel: int, y: float, x: float) -> tuple[float, float]:
    """Where the middle of a cell is in the window, x first."""
    top, left, height, width = page.evaluate(CELLS, panel)
    return left + (x + 0.5) * width, top + (y + 0.5) * height
