"""Counting a mask's labels, on which `--priority rare` rests."""

import numpy as np
import pytest

from fracpool_cli.engine.fractional.classes import count_labels

pytestmark = pytest.mark.usefixtures("backend")


def check(labels):
    distinct, counts = count_labels(labels)
    expected = zip(*np.unique(labels, return_counts=True), strict=True)
    assert dict(zip(distinct, counts, strict=True)) == dict(expected)


@pytest.mark.parametrize("classes", [2, 3, 4, 19, 24, 25, 48, 49, 256])
def test_speckled_bytes_with_labels_that_come_late(classes):
    rng = np.random.default_rng(classes)
    labels = rng.choice(rng.permutation(256)[:classes], 100_003).astype(np.int8)
    labels[[50_000, 70_001, -1]] = 0, -1, 77
    check(labels)


def test_a_long_run_after_specks():
    labels = np.zeros(40 * 8128, np.int8)
    for start in range(0, labels.size, 4064):
        labels[start : start + 40 : 2] = 1
    check(labels)
