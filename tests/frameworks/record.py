"""Record the frameworks' answers for the tests: `python -m tests.frameworks.record`."""

import json
from importlib.metadata import version
from pathlib import Path

import numpy as np

from tests.frameworks.peers import PEERS

RECORDED = Path(__file__).with_name("recorded.jsonl")
PACKAGES = {"paddle": "paddlepaddle", "torch": "torch", "weldon": "torch"}


def main():
    with RECORDED.open("w") as file:
        for peer, (make_case, answer, _) in PEERS.items():
            package, rng = (
                PACKAGES.get(peer.split("_")[0], "tensorflow-cpu"),
                np.random.default_rng(1),
            )
            for _ in range(40):
                case = make_case(rng, 14)
                record = {"peer": peer, "from": f"{package} {version(package)}", "case": case}
                print(json.dumps(record | {"answer": answer(case)}, separators=",:"), file=file)


if __name__ == "__main__":
    main()
