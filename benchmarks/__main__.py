"""Run the benchmarks and print their tables: `python -m benchmarks [PART...]`."""

from __future__ import annotations

import argparse
import contextlib
import platform
import tempfile
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version

from fracpool_cli.engine.threads import usable_cores

PARTS = ("engine", "cliffs", "commands", "large", "folders")
PACKAGES = ("numpy", "pillow", "paddlepaddle", "torch", "tensorflow-cpu")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--rounds", type=int, default=7, help="timings for each median")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()}; choose from {', '.join(PARTS)}")
    facts = [f"{usable_cores()} cores", f"Python {platform.python_version()}"]
    for package in PACKAGES:
        with contextlib.suppress(PackageNotFoundError):
            facts.append(f"{package} {version(package)}")
    print(", ".join(facts))
    for part in given.parts or PARTS:
        module = import_module(f"benchmarks.{part}")
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            module.run(given.rounds)


if __name__ == "__main__":
    main()
