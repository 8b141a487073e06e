"""Public image files with their right pixels. Runs where FRACPOOL_CORPUS names their folder."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

CORPUS = Path(os.environ["FRACPOOL_CORPUS"]).resolve() if "FRACPOOL_CORPUS" in os.environ else None
ENTRIES = json.loads((CORPUS / "index.json").read_text()) if CORPUS else []


@pytest.mark.parametrize("entry", ENTRIES, ids=[entry["file"] for entry in ENTRIES])
def test_corpus_file(fracpool, entry):
    fracpool("pool --ratio 1 -o out.npy", CORPUS / "files" / entry["file"])
    actual, expected = (
        np.load("out.npy"),
        np.load(CORPUS / "expected" / f"{entry['file']}.npz")["pixels"],
    )
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert np.abs(actual.astype(float) - expected).max() <= entry["tolerance"]
