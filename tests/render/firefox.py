"""Open each kind of page in Firefox. `.ci/browser` runs this file, and a plain `pytest` does not.

Playwright cannot drive a stock Firefox, so this uses Marionette, Mozilla's own driver.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.conftest import SAMPLES
from tests.render.browser import CELLS, SETTLE

_COLOURS_IN_EACH_CANVAS = """
return [...document.querySelectorAll(".frame canvas, .card canvas")].map((canvas) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return new Set(new Uint32Array(data.buffer)).size;
});"""
_TAKE_ERRORS = """
const messages = Services.console.getMessageArray();
Services.console.reset();
return messages.map(String).filter((text) => /Error: .*{file: "file:/s.test(text));"""
DIGITS = SAMPLES / "digits.npy"


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    from marionette_driver.marionette import Marionette

    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "Firefox is not on PATH; .ci/browser installs it"
    folder = tmp_path_factory.mktemp("firefox")
    driver = Marionette(
        bin=program,
        port=0,
        headless=True,
        workspace=str(folder),
        gecko_log=str(folder / "firefox.log"),
        app_args=["--remote-allow-system-access"],  # To read the console.
    )
    driver.start_session()
    driver.set_window_rect(width=1280, height=900)
    yield driver
    driver.cleanup()


class Reader:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path):
        self.driver.navigate(Path(path).resolve().as_uri())
        self.settle()

    def run(self, function, *arguments):
        script = f"return ({function})(...arguments)"
        return self.driver.execute_script(script, arguments, sandbox=None)

    def settle(self):
        self.run(SETTLE)

    def text(self, selector):
        return " ".join(self.driver.find_element("css selector", selector).text.split())

    def click(self, selector):
        self.driver.find_element("css selector", selector).click()
        self.settle()

    def point(self, panel, y, x):
        top, left, height, width = self.run(CELLS, panel)
        mouse = self.driver.actions.sequence("pointer", "mouse")
        mouse.pointer_move(int(left + (x + 0.5) * width), int(top + (y + 0.5) * height)).perform()
        self.settle()
        return self.text(".words")

    def count_drawn(self):
        """How many canvases there are. None may be blank."""
        colours = self.driver.execute_script(_COLOURS_IN_EACH_CANVAS)
        assert min(colours) > 30
        return len(colours)

    def take_errors(self):
        with self.driver.using_context("chrome"):
            return self.driver.execute_script(_TAKE_ERRORS)


@pytest.fixture
def reader(firefox):
    """The test fails if a page logs an error."""
    reader = Reader(firefox)
    yield reader
    assert not reader.take_errors()


def test_a_scripts_error_is_noticed(reader):
    Path("p.html").write_text("<!doctype html><header></header><script>nothing()</script>")
    reader.open("p.html")
    [error] = reader.take_errors()
    assert "nothing is not defined" in error


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("digits.npy", "-s 5 --seed 7 --weldon-k 2"),
        ("digits.npy", "-s 3 --kernel-size 2 --seed 7"),
        ("scene.png", "-r 20 --scheme area --reduce mean --show-channel 0"),
    ],
)
def test_a_pooling(fracpool, reader, name, options):
    fracpool(f"pool {options} --view -o y.npy", SAMPLES / name)
    reader.open("y.view.html")
    value = np.ravel(np.load("y.npy")[1, 2])[0]
    assert reader.point(1, 1, 2).startswith(f"Output row 1, column 2 = {value} ")
    assert reader.count_drawn() == 2


def test_a_grid(fracpool, reader):
    fracpool("grid 12x12 -s 5 --scheme adaptive -o g.html")
    reader.open("g.html")
    assert "rows 2–4, columns 4–7" in reader.point(1, 1, 2)
    assert reader.count_drawn() == 2


def test_a_comparison(fracpool, reader):
    fracpool("pool -s 5 --seed 7 -o t.npy", DIGITS)
    theirs = np.load("t.npy")
    theirs[3, 1] = 255
    np.save("t.npy", theirs)
    fracpool("check -s 5 --seed 7 --view -o out", DIGITS, "t.npy", status=3)
    reader.open("out/digits.check.view.html")
    assert "1 of 25" in reader.text(".verdict")
    assert "Theirs differs: 255" in reader.text(".words")
    assert reader.count_drawn() == 3


def test_evidence_on_a_photo(fracpool, reader):
    maps, photo = SAMPLES / "evidence/maps.npy", SAMPLES / "evidence/harbour.jpg"
    fracpool("weldon -k 8 --score --view -o y.npy", maps, "--on", photo)
    reader.open("y.view.html")
    reader.click(".channels li:nth-child(2) button")
    assert np.float32(reader.text("strong.score")) == np.sort(np.load("y.npy")[0])[-2]
    assert reader.count_drawn() == 1


def test_an_index_and_a_slide(fracpool, reader):
    fracpool("weldon -k 5 --score --view -j 1 -o out", SAMPLES / "bags")
    scores = [np.load(path).item() for path in Path("out").glob("*.weldon.npy")]
    reader.open("out/index.html")
    assert reader.count_drawn() == len(scores)
    reader.click(".card a")
    assert np.float32(reader.text("strong.score")) == max(scores)
    assert reader.count_drawn() == 1
    reader.click(".tools a")
    assert reader.count_drawn() == len(scores)
