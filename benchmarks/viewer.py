"""The pages: how large they are, how soon they open and how smoothly they pan."""

from __future__ import annotations

import statistics
import time
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.data import save_photo
from benchmarks.timing import heading, row
from fracpool_cli.cli.main import main as fracpool
from tests.render.browser import chromium, chromium_path, settle

if TYPE_CHECKING:
    from playwright.sync_api import Browser

CASES = ("-r sqrt2", "-r 2.5", "-r sqrt2 --reduce mean")
_PAN = """async (way) => {
  const canvas = document.querySelector("canvas"), times = [];
  const send = (name, x) => canvas[name]({ pointerId: 1, clientX: x, clientY: 300 + x / 3 });
  const frame = () => new Promise(requestAnimationFrame);
  const start = canvas.dataset.cells;
  send("onpointerdown", 300);
  for (let step = 1; step <= 60; step++) {
    const before = performance.now();
    send("onpointermove", 300 + 4 * way * step);
    await frame();
    times.push(performance.now() - before);
  }
  send("onpointerup", 0);
  if (canvas.dataset.cells === start) throw new Error("the drag moved nothing");
  return times;
}"""


def run(rounds: int) -> None:
    if chromium_path() is None:
        print("\nThe pages are not measured, as there is no Chromium on PATH.")
        return
    save_photo(Path("photo.jpg"))
    columns = ("Writing, s", "Page, MB", "Holds", "Opens in, s", "Frames a second, panning")
    heading("The page of a 12-megapixel photo", "Options", *columns)
    with chromium() as browser:
        for options in CASES:
            started = time.perf_counter()
            fracpool(f"pool photo.jpg {options} --seed 1 --view -o out.npy --quiet".split())
            writing, path = time.perf_counter() - started, Path("out.view.html")
            holds = "a region" if b"too large for one page" in path.read_bytes() else "all"
            opening, rates = zip(*(_visit(browser, path) for _ in range(rounds)), strict=True)
            figures = statistics.median(opening), statistics.median(rates)
            row(f"`{options}`", writing, path.stat().st_size / 1e6, holds, *figures)


def _visit(browser: Browser, path: Path) -> tuple[float, float]:
    """Seconds until both panels are drawn, and the lowest frame rate of a drag at any zoom."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    started = time.perf_counter()
    page.goto(path.resolve().as_uri())
    settle(page)
    opening, rates = time.perf_counter() - started, []
    page.mouse.move(300, 300)
    page.mouse.down()
    for step in range(9):
        page.get_by_role("button", name="Zoom in").dispatch_event("click")
        settle(page)
        rates.append(1000 / statistics.mean(page.evaluate(_PAN, (-1) ** step)))
    page.close()
    return opening, min(rates)
