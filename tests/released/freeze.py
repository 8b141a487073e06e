"""Record what a release stores and offers, for `test_promises.py` to hold later versions to.

With that release installed: `python tests/released/freeze.py tests/released/VERSION`.
"""

import inspect
import json
import os
import pickle
import subprocess
import sys

import numpy as np
from PIL import Image

import fracpool_cli as fp
from fracpool_cli.cli.main import fracpool

RUNS = [
    "pool images -r 2 --seed 7 --seed-per-file --mask --format png,npy -o pooled",
    "pool bags/a.npz -s 2x1 --weldon-k 1 --score --seed 3 -o scored",
    "weldon bags -k 2 --mask --table cohort.csv -o ranked",
    "weldon bags -k 2 --table cohort.npz -o ranked-npz",
    "grid 20x30 -r 1.5 --layers 2 --scheme random --seed 5 --save-grid layers.json",
    "pool images/a.png -s 5x7 --kernel-size 2 -u 0.3 --save-grid kernel.json -o kernel.npy",
    "pool images/a.png --load-grid layers.json -o loaded",
    "pool images -r 2 --seed 7 -o planned --dry-run",
    "unpool pooled/a.pooled.npy pooled/a.mask.npy -s 20x30 -o unpooled.npy",
    "info images/a.png bags/a.npz",
]
SCHEMES = {"paddle": None, "torch": 2, "paddle-docs": None, "pseudorandom": None, "random": None}


def write_inputs():
    rng = np.random.default_rng(0)
    os.makedirs("images/deep")
    os.makedirs("bags")
    Image.fromarray(rng.integers(0, 256, (20, 30, 3), np.uint8)).save("images/a.png")
    Image.fromarray(rng.integers(0, 256, (11, 9), np.uint8)).save("images/deep/b.png")
    for name, tiles in (("a", 9), ("b", 6)):
        scores = rng.normal(size=(tiles, 2)).astype(np.float32)
        np.savez(f"bags/{name}.npz", features=scores, coords=rng.integers(0, 99, (tiles, 2)))


def seeded_grids():
    return {
        f"{scheme} {seed}": [
            starts.tolist()
            for starts in fp.make_grid((23, 37), scheme=scheme, kernel_size=k, seed=seed).starts
        ]
        for scheme, k in SCHEMES.items()
        for seed in (0, 7, 2**40)
    }


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [[each.name, each.kind.name, repr(each.default)] for each in found]


def interface():
    only_received = ("FracpoolError", "Comparison", "Picture")
    functions = {name: getattr(fp, name) for name in fp.__all__ if name not in only_received}
    functions["Grid.from_boundaries"] = fp.Grid.from_boundaries
    return {
        "flags": {
            name: {flag: getattr(p, "is_flag", False) for p in command.params for flag in p.opts}
            for name, command in fracpool.commands.items()
        },
        "signatures": {name: parameters(function) for name, function in functions.items()},
        "grid_attributes": [name for name in dir(fp.Grid) if name[0] != "_"],
    }


def main(folder):
    os.makedirs(folder)
    os.chdir(folder)
    write_inputs()
    records = {}
    for words in RUNS:
        command = [sys.executable, "-m", "fracpool_cli", *words.split(), "--json"]
        printed = subprocess.run(command, check=True, capture_output=True).stdout
        records[words] = [json.loads(line) for line in printed.splitlines()]
    with open("grid.pickle", "wb") as file:
        pickle.dump(fp.make_grid((23, 37), scheme="torch", kernel_size=2, seed=7), file)
    facts = {"records": records, "seeds": seeded_grids(), **interface()}
    for name, fact in facts.items():
        with open(f"{name}.json", "w") as file:
            json.dump(fact, file)


if __name__ == "__main__":
    main(sys.argv[1])
