"""Record the frameworks' answers for the tests: `python -m tests.frameworks.record`."""

import json
import subprocess
from importlib.metadata import version
from pathlib import Path

import numpy as np

from tests.frameworks.peers import PEERS

RECORDED = Path(__file__).with_name("recorded.jsonl")
PACKAGES = {
    "paddle": "paddlepaddle",
    "torch": "torch",
    "weldon": "torch",
    "tensorflow": "tensorflow-cpu",
    "top": "tensorflow-cpu",
    "opencv": "opencv-python-headless",
}


def source_of(peer):
    if peer == "gdal":
        return subprocess.check_output(["gdalwarp", "--version"], text=True).partition(",")[0]
    package = PACKAGES[peer.partition("_")[0]]
    return f"{package} {version(package)}"


def main():
    with RECORDED.open("w") as file:
        for peer, (make_case, answer, _) in PEERS.items():
            source, rng = source_of(peer), np.random.default_rng(1)
            for _ in range(40):
                case = make_case(rng, 14)
                record = {"peer": peer, "from": source, "case": case, "answer": answer(case)}
                print(json.dumps(record, separators=",:"), file=file)


if __name__ == "__main__":
    main()
