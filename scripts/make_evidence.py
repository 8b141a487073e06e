"""Draw sample_images/evidence: `python scripts/make_evidence.py`.

A harbour scene, the names of ten classes, and a map of scores for each, as the last layer of a
classifier would give. No network made the maps. Each is high on its own object, low on the objects
that rule it out, and noisy everywhere.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

FOLDER = Path(__file__).resolve().parent.parent / "sample_images" / "evidence"
HEIGHT, WIDTH, HORIZON = 600, 800, 370
CELLS = (12, 16)
FINE = 2
"""The scene is drawn this many times as large, and reduced, so that its edges are smooth."""

Floats = NDArray[np.float64]
Point = tuple[float, float]
Y, X = np.mgrid[: HEIGHT * FINE, : WIDTH * FINE] / FINE

# For each class, how much each object counts for or against it, and its score elsewhere.
CLASSES: dict[str, tuple[dict[str, float], float]] = {
    "airship": ({"balloon": 3.5, "lighthouse": -3, "boat": -2}, -0.6),
    "balloon": ({"balloon": 11.5, "boat": -6.5}, 0),
    "barn": ({"house": 3, "boat": -3, "balloon": -2}, -1),
    "canoe": ({"boat": 2.5, "balloon": -3}, -0.7),
    "castle": ({"lighthouse": 3, "cliff": 1.5, "boat": -3.5}, -0.8),
    "cliff": ({"cliff": 3.5, "balloon": -3, "boat": -2}, -0.3),
    "lighthouse": ({"lighthouse": 11, "house": 2, "balloon": -7}, 0),
    "parachute": ({"balloon": 4.5, "boat": 1, "cliff": -3}, -0.5),
    "sailboat": ({"boat": 11.5, "lighthouse": -7}, 0),
    "windmill": ({"lighthouse": 3.5, "boat": 1, "balloon": -3.5}, -0.6),
}


def polygon(points: Sequence[Point]) -> Floats:
    """1 inside and 0 outside, for corners given as x and y."""
    image = Image.new("1", (WIDTH * FINE, HEIGHT * FINE))
    ImageDraw.Draw(image).polygon([(x * FINE, y * FINE) for x, y in points], 1)
    return np.asarray(image, np.float64)


def box(left: float, top: float, right: float, bottom: float) -> Floats:
    return polygon([(left, top), (right, top), (right, bottom), (left, bottom)])


def gradient(place: Floats, stops: dict[float, tuple[int, int, int]]) -> Floats:
    channels = np.transpose(list(stops.values()))
    return np.dstack([np.interp(place, list(stops), channel) for channel in channels])


class Painting:
    def __init__(self) -> None:
        self.rng = np.random.default_rng(7)
        self.pixels = np.zeros((*Y.shape, 3))
        self.objects: dict[str, Floats] = {}

    def paint(self, shape: Floats, colour: Floats | Sequence[int], name: str | None = None) -> None:
        self.pixels += (np.asarray(colour) - self.pixels) * shape[..., None]
        if name is not None:
            self.objects[name] = np.maximum(self.objects.get(name, 0), shape)

    def noise(self, down: float, across: float) -> Floats:
        """Of unit spread, in patches of about this size with finer ones on top."""
        total = np.zeros(Y.shape)
        for octave in (1, 2, 4, 8):
            shape = round(HEIGHT / down * octave) + 2, round(WIDTH / across * octave) + 2
            coarse = Image.fromarray(self.rng.standard_normal(shape).astype(np.float32))
            total += np.asarray(coarse.resize(Y.shape[::-1], Image.Resampling.BICUBIC)) / octave
        return np.asarray(total / total.std())

    def sky_and_sea(self) -> None:
        sky = {0: (58, 118, 190), 200: (128, 178, 222), HORIZON: (250, 228, 196)}
        self.pixels = gradient(Y, {float(at): colour for at, colour in sky.items()})
        clouds = np.clip(0.55 * self.noise(55, 260) - 0.25, 0, 0.9) * np.clip(Y / 220, 0.2, 1)
        self.paint(clouds, (255, 248, 240))
        hills = HORIZON - 16 - 9 * self.noise(2000, 160)[0] + 0.045 * X
        self.paint((hills < Y) * 0.75, (140, 156, 184))
        sea = gradient(Y, {HORIZON: (132, 178, 196), 440: (44, 122, 158), HEIGHT: (14, 70, 112)})
        waves = self.noise(7, 70) * (3 + (Y - HORIZON) / 36)
        self.paint((Y >= HORIZON) * 1.0, sea + waves[..., None])

    def cliff(self) -> None:
        outline = [(800, 318), (720, 312), (640, 322), (585, 334), (562, 372), (548, 420)]
        outline += [(518, 452), (500, 486), (590, 506), (690, 524), (800, 530)]
        shape = ndimage.map_coordinates(
            polygon(outline),
            [(Y + 4 * self.noise(30, 30)) * FINE, (X + 5 * self.noise(24, 40)) * FINE],
            order=1,
            mode="nearest",
        )
        foam = ndimage.gaussian_filter(shape, 12) * (Y > 440) * (1.6 + 0.6 * self.noise(8, 30))
        self.paint(np.clip(foam, 0, 0.9), (236, 244, 246))
        relief = np.gradient(self.noise(70, 36), axis=1) * 190
        rock = gradient(Y, {330: (176, 146, 112), 470: (112, 92, 78), 530: (58, 54, 56)})
        self.paint(shape, rock + relief.clip(-34, 34)[..., None], "cliff")
        grass = (348 + 6 * self.noise(200, 30) + (X - 560) / 18 > Y) * shape
        self.paint(grass, np.add((98, 138, 68), 7 * self.noise(6, 12)[..., None]))

    def lighthouse(self) -> None:
        self.paint(box(690, 290, 762, 330), (240, 234, 222), "house")
        self.paint(
            polygon([(684, 292), (698, 268), (754, 268), (768, 292)]), (168, 62, 46), "house"
        )
        for left in (706, 734):
            self.paint(box(left, 301, left + 12, 316), (52, 72, 96))
        across = (X - 650) / np.interp(Y, (130, 338), (21, 36))
        light = np.interp(across, (-1, -0.45, 1), (0.92, 1.02, 0.6))[..., None]
        stripes = np.where(((Y - 130) // 42 % 2 == 1)[..., None], (206, 48, 44), (248, 244, 236))
        tower = polygon([(629, 130), (671, 130), (686, 338), (614, 338)])
        self.paint(tower, stripes * light, "lighthouse")
        for top in (186, 268):
            self.paint(box(644, top, 653, top + 15), (44, 56, 76))
        self.paint(0.8 * np.exp(-((X - 650) ** 2 + (Y - 106) ** 2) / 900), (255, 240, 180))
        self.paint(box(635, 92, 665, 124), (255, 230, 140), "lighthouse")
        iron = box(620, 123, 680, 131) + box(621, 111, 679, 112)
        iron += sum(box(left, 92, left + 1, 124) for left in (634, 644, 655, 665))
        iron += sum(box(left, 111, left + 0.5, 124) for left in (621, 628, 672, 679))
        self.paint(iron.clip(0, 1), (44, 48, 58), "lighthouse")
        self.paint(polygon([(629, 93), (650, 68), (671, 93)]), (150, 36, 34), "lighthouse")

    def boat(self) -> None:
        bulge = np.sin(np.linspace(0, np.pi, 24))
        main = zip(np.linspace(272, 178, 24) - 14 * bulge, np.linspace(318, 488, 24), strict=True)
        jib = zip(np.linspace(279, 362, 24) + 13 * bulge, np.linspace(336, 492, 24), strict=True)
        sails = polygon([*main, (272, 484)]), polygon([*jib, (282, 482)])
        hull = polygon([(172, 499), (372, 495), (344, 526), (190, 526)])
        mirrored = np.roll((sails[0] + sails[1])[::-1], (2 * 512 - HEIGHT) * FINE, 0) * (Y > 528)
        self.paint(mirrored * np.clip(0.2 + 0.12 * self.noise(5, 50), 0, 1), (232, 236, 232))
        self.paint(sails[0], gradient(X, {170: (255, 252, 242), 272: (218, 216, 214)}), "boat")
        self.paint(sails[1], gradient(X, {280: (226, 150, 40), 370: (255, 204, 92)}), "boat")
        self.paint(box(273, 308, 276, 500) + box(176, 488, 272, 490), (70, 52, 42), "boat")
        self.paint(polygon([(273, 308), (254, 313), (273, 318)]), (206, 48, 44))
        self.paint(hull, gradient(Y, {495: (252, 250, 244), 526: (186, 192, 200)}), "boat")
        self.paint(hull * (np.abs(Y - 506) < 2.5), (28, 52, 104))

    def balloon(self) -> None:
        top, middle, radius = 42, 175, 76
        depth = Y - top
        dome = np.sqrt(np.clip(radius**2 - (depth - radius) ** 2, 0, None))
        neck = 15 + (radius - 15) * np.cos(np.clip((depth - radius) / 98, 0, 1) * np.pi / 2) ** 1.15
        half_width = np.where(depth < radius, dome, neck)
        across = (X - middle) / np.maximum(half_width, 1e-6)
        envelope = (np.abs(across) < 1) & (depth > 0) & (depth < radius + 94)
        gores = np.array([(214, 52, 48), (252, 200, 60), (250, 244, 230), (24, 132, 150)])
        gore = np.floor(np.arcsin(across.clip(-1, 1)) / np.pi * 11 + 0.5).astype(int)
        light = 1.05 - 0.2 * (across.clip(-1, 1) + 0.4) ** 2 - depth.clip(0) / 1100
        self.paint(envelope * 1.0, gores[np.abs(gore) % 4] * light[..., None], "balloon")
        for side in (-1, 1):
            rope = [(middle + 17 * side, 211), (middle + 18 * side, 211), (middle + 9 * side, 230)]
            self.paint(polygon(rope), (70, 52, 42))
        self.paint(box(middle - 10, 229, middle + 10, 244), (122, 82, 48), "balloon")

    def photo(self) -> Image.Image:
        return Image.fromarray(self.pixels.clip(0, 255).astype(np.uint8)).reduce(FINE)

    def class_maps(self) -> NDArray[np.float32]:
        """`[classes, rows, columns]`."""
        seen = {}
        for name, shape in self.objects.items():
            by_cell = shape.reshape(CELLS[0], -1, CELLS[1], shape.shape[1] // CELLS[1]).mean((1, 3))
            blurred = ndimage.gaussian_filter(by_cell, 0.7)
            seen[name] = blurred / blurred.max()
        maps = [
            elsewhere
            + sum(weight * seen[name] for name, weight in weights.items())
            + ndimage.gaussian_filter(self.rng.standard_normal(CELLS), 0.9)
            for weights, elsewhere in CLASSES.values()
        ]
        return np.round(maps, 3).astype(np.float32)


def main() -> None:
    painting = Painting()
    painting.sky_and_sea()
    painting.cliff()
    painting.lighthouse()
    painting.boat()
    painting.balloon()
    FOLDER.mkdir(exist_ok=True)
    painting.photo().save(FOLDER / "harbour.jpg", quality=90)
    np.save(FOLDER / "maps.npy", painting.class_maps())
    (FOLDER / "classes.txt").write_text("".join(f"{name}\n" for name in CLASSES))


if __name__ == "__main__":
    main()
