"""Models that a release saved load in this version, and give what they gave."""

from pathlib import Path

import numpy as np
import pytest

from tests.layers.conftest import framework

RELEASES = sorted(Path(__file__).with_name("released").glob("*.*.*/"))
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def test_pickled_and_frozen_models(release):
    torch, layers = framework("torch"), framework("fracpool_cli.torch")
    saved = torch.load(release / "models.pt", weights_only=False)
    assert len(saved) >= 8
    for model, arguments, output in saved.values():
        print(model)  # This reads every option, and so fails if an old layer lacks one.
        torch.testing.assert_close(model(*arguments), output)
        torch.testing.assert_close(layers.freeze(model, tuple(arguments))(*arguments), output)


def test_a_keras_file(release):
    keras, _ = framework("keras"), framework("fracpool_cli.keras")
    model = keras.saving.load_model(release / "model.keras")
    with np.load(release / "keras.npz") as saved:
        found = model.predict(saved["input"], verbose=0)
        np.testing.assert_allclose(found, saved["output"], atol=1e-6)
