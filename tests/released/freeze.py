"""Record what a release stores, for `test_promises.py` to hold later versions to.

With that release installed: `python tests/released/freeze.py tests/released/VERSION`.
"""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import fracpool_cli as fp

RUNS = [
    "pool images -r 2 --seed 7 --seed-per-file --mask --format png,npy -o pooled",
    "pool images -r 1.6 --seed 2 --labels-from masks --priority rare --variants 2 -o pairs",
    "pool bags/a.npz -s 2x1 --weldon-k 1 --score --seed 3 -o scored",
    "weldon bags -k 2 --mask --table cohort.csv -o ranked",
    "weldon bags -k 2 --table cohort.npz -o ranked-npz",
    "weldon bags -k 2 --table wide.csv --wide -o ranked-wide",
    "weldon bags -k 0.3 --score --table scores.csv -o ranked-scores",
    "grid 20x30 -r 1.5 --layers 2 --scheme random --seed 5 --save-grid layers.json",
    "pool images/a.png -s 5x7 --kernel-size 2 -u 0.3 --save-grid kernel.json -o kernel.npy",
    "pool images/a.png -s 7 --kernel-size 2 --like torch --seed 1 --save-grid planes.json "
    "-o planes.npy",
    "pool images/a.png --load-grid layers.json -o loaded",
    "pool images/a.png -s 7x9 --scheme area --save-grid area.json -o area.npy",
    "pool images/a.png --pixel-size 2.5 --save-grid step.json -o step.npy",
    "weldon tiles.csv -k 1 --key score --group-by slide --table grouped.csv -o ranked-groups",
    "pool masks --labels -s 5x7 --scheme area --reduce mode --format npy -o modes",
    "pool images -s 5x7 --reduce sum --format npy -o sums",
    "unpool pooled/a.pooled.npy pooled/a.mask.npy -s 20x30 -o unpooled.npy",
]
SCHEMES = {"paddle": None, "torch": 2, "paddle-docs": None, "pseudorandom": None, "random": None}


def write_inputs():
    rng = np.random.default_rng(0)
    for folder in ("images/deep", "masks/deep", "bags"):
        os.makedirs(folder)
    for name, shape in (("a.png", (20, 30, 3)), ("deep/b.png", (11, 9))):
        Image.fromarray(rng.integers(0, 256, shape, np.uint8)).save(f"images/{name}")
        Image.fromarray(rng.integers(0, 5, shape[:2], np.uint8)).save(f"masks/{name}")
    for name, tiles in (("a", 9), ("b", 6)):
        scores = rng.normal(size=(tiles, 2)).astype(np.float32)
        np.savez(f"bags/{name}.npz", features=scores, coords=rng.integers(0, 99, (tiles, 2)))
    Path("tiles.csv").write_text("slide,score\na,0.5\na,0.25\nb,1.5\nb,-2\n")


def seeded_grids():
    return {
        f"{scheme} {seed}": [
            starts.tolist()
            for starts in fp.make_grid((23, 37), scheme=scheme, kernel_size=k, seed=seed).starts
        ]
        for scheme, k in SCHEMES.items()
        for seed in (0, 7, 2**40)
    }


def main(folder):
    os.makedirs(folder)
    os.chdir(folder)
    write_inputs()
    for words in RUNS:
        subprocess.run([sys.executable, "-m", "fracpool_cli", *words.split(), "-q"], check=True)
    grid = fp.make_grid((23, 37), scheme="torch", kernel_size=2, seed=7)
    Path("grid.pickle").write_bytes(pickle.dumps(grid))
    Path("area.pickle").write_bytes(pickle.dumps(fp.Grid.load("area.json")))
    Path("like.pickle").write_bytes(pickle.dumps(fp.Grid.load("planes.json")))
    Path("seeds.json").write_text(json.dumps(seeded_grids()))
    Path("runs.json").write_text(json.dumps(RUNS, indent=0))


if __name__ == "__main__":
    main(sys.argv[1])
