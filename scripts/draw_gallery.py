"""Redraw every picture in docs/images: `python -m scripts.draw_gallery`.

It runs the commands that docs/gallery.md prints, so the pictures cannot drift from them. Pages
are photographed in Chromium.
"""

from __future__ import annotations

import contextlib
import re
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from fracpool_cli.cli.main import main as fracpool
from fracpool_cli.engine.grids.layers import load_layers
from fracpool_cli.render.figures import layout
from fracpool_cli.render.figures.grids import grids_scene
from fracpool_cli.render.raster import to_pixels
from fracpool_cli.render.scene import Bitmap, Scene
from fracpool_cli.render.views import GridStack, GridView
from tests.render.browser import chromium, position, settle

ROOT = Path(__file__).resolve().parent.parent
RATIOS = ("cbrt2", "sqrt2", "2", "sqrt5")
FULL_COLOUR = ("harbour.overlay.png", "viewer-evidence.png", "tiles.overlay.png", "index.png")


class Shot(NamedTuple):
    """A page, and how to take its screenshot."""

    path: str
    output: tuple[int, int] | None = None
    """The cell to point at."""
    theme: Literal["light", "dark"] = "light"
    size: tuple[int, int] = (1200, 800)


SHOTS = {
    "viewer": Shot("digits.view.html", (1, 1)),
    "viewer-scene": Shot("balloon.view.html", (10, 44), "dark"),
    "viewer-island": Shot("island.view.html", (20, 40)),
    "viewer-tiles": Shot("cohort/slide-a.weldon.view.html", size=(1200, 760)),
    "viewer-evidence": Shot("harbour.view.html", size=(1300, 760)),
    "viewer-area": Shot("area.view.html", (1, 1), size=(1300, 680)),
    "index": Shot("cohort/index.html", theme="dark", size=(860, 420)),
}


def run(command: str) -> None:
    """Run a `fracpool` command line in this process."""
    if fracpool([*shlex.split(command)[1:], "--quiet"]):
        raise SystemExit(f"failed: {command}")


def paper_grids() -> Scene:
    """The paper's figure of disjoint grids, for two schemes and four ratios."""
    views = []
    for scheme in ("pseudorandom", "random"):
        for ratio in RATIOS:
            run(f"fracpool grid 36x36 -r {ratio} --scheme {scheme} --seed 1 --save-grid grid.json")
            layers = load_layers("grid.json").of_plane()
            views.append(
                GridStack(layers, (f"{scheme}, ratio {ratio}", f"36 to {layers[0].output_size[0]}"))
            )
    return grids_scene(GridView(tuple(views)), title="Disjoint pooling regions on 36x36")


def paper_layers() -> Scene:
    """The paper's figure of what six random layers do to a picture."""

    def panel(title: str, path: str) -> layout.Panel:
        image = Image.open(path).resize((384, 256), Image.Resampling.NEAREST)
        return layout.Panel(title, Scene(*image.size).add(Bitmap(0, 0, np.asarray(image))))

    panels = [panel("Input, 256x384", "sample_images/scene.png")]
    for seed in range(1, 6):
        options = f"--layers 6 --scheme random --reduce mean --seed {seed}"
        run(f"fracpool pool sample_images/scene.png {options} -o layers.png")
        panels.append(panel(f"Seed {seed}, 32x48", "layers.png"))
    body = layout.grid(panels, 3)
    return layout.figure("Six layers of random mean pooling at the square root of 2", [], body, [])


def photograph() -> None:
    """Take a screenshot of each page in `SHOTS`."""
    with chromium() as browser:
        for name, shot in SHOTS.items():
            tab = browser.new_page(
                viewport={"width": shot.size[0], "height": shot.size[1]},
                color_scheme=shot.theme,
                device_scale_factor=1.5,
            )
            tab.goto(Path(shot.path).resolve().as_uri())
            settle(tab)
            if shot.output:
                tab.mouse.move(*position(tab, 1, *shot.output))
                settle(tab)
            tab.screenshot(path=f"{name}.png")


def publish(name: str, target: Path) -> None:
    """Copy a picture into the manual. A PNG is cut to 256 colours, unless it has smooth maps."""
    if name in FULL_COLOUR:
        Image.open(name).convert("RGB").save(target, optimize=True)
    elif target.suffix == ".png":
        image = Image.open(name).convert("RGB")
        image.quantize(method=Image.Quantize.MEDIANCUT).save(target, optimize=True)
    else:
        shutil.copy(name, target)


def main() -> None:
    text = (ROOT / "docs/gallery.md").read_text()
    (ROOT / "docs/images").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(ROOT / "sample_images", "sample_images")
        for command in re.findall(r"^fracpool .*", text, re.MULTILINE):
            run(command)
        for name, scene in (("paper-grids", paper_grids()), ("paper-layers", paper_layers())):
            Image.fromarray(to_pixels(scene)).save(f"{name}.png")
        photograph()
        manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
        for name in set(re.findall(r"\]\(images/(.*?)\)", manual)):
            publish(name, ROOT / "docs/images" / name)


if __name__ == "__main__":
    main()
