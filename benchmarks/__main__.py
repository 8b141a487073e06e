"""Run the benchmarks and print their tables: `python -m benchmarks [PART...]`."""

from __future__ import annotations

import argparse
import contextlib
import os
import platform
import tempfile
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from fracpool_cli.engine.threads import usable_cores

PARTS = [
    path.stem
    for path in sorted(Path(__file__).parent.glob("*.py"))
    if "\ndef run(rounds" in path.read_text(encoding="utf-8")
]
"""Found without importing them, since some need the frameworks or a browser."""
PACKAGES = (
    "numpy",
    "pillow",
    "paddlepaddle",
    "torch",
    "tensorflow-cpu",
    "opencv-python-headless",
    "tinybrain",
    "rasterio",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts",
        nargs="*",
        metavar="PART",
        help=f"{', '.join(PARTS)}, or one table, like engine.masks",
    )
    parser.add_argument("--rounds", type=int, default=9, help="timings for each median")
    given = parser.parse_args()
    if unknown := {part.partition(".")[0] for part in given.parts} - set(PARTS):
        parser.error(f"unknown part {unknown.pop()}; choose from {', '.join(PARTS)}")
    facts = [f"{usable_cores()} cores", f"Python {platform.python_version()}"]
    for package in PACKAGES:
        with contextlib.suppress(PackageNotFoundError):
            facts.append(f"{package} {version(package)}")
    print(", ".join(facts))
    # An installed package has its bytecode. Let the commands' first runs write what they lack.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for part in given.parts or PARTS:
        name, _, table = part.partition(".")
        measure = getattr(import_module(f"benchmarks.{name}"), table or "run")
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            measure(given.rounds)


if __name__ == "__main__":
    main()
