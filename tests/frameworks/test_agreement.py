import json

import numpy as np
import pytest

from tests.frameworks.peers import PEERS, tolerance
from tests.frameworks.record import RECORDED


def assert_agrees(peer, case, answer):
    for ours, theirs in zip(PEERS[peer][2](case, answer), answer, strict=False):
        settings = {key: value for key, value in case.items() if key not in ("x", "grad")}
        described = f"{np.shape(case['x'])} {settings}"
        if slack := tolerance(peer, case):
            np.testing.assert_allclose(ours, np.array(theirs), 0, slack, err_msg=described)
        else:
            np.testing.assert_array_equal(ours, np.array(theirs), described)


def recorded(peer):
    records = map(json.loads, RECORDED.read_text().splitlines())
    return [record for record in records if record["peer"] == peer]


@pytest.mark.parametrize("peer", PEERS)
def test_recorded_answers(peer):
    assert len(recorded(peer)) == 40
    for record in recorded(peer):
        assert_agrees(peer, record["case"], record["answer"])


def test_the_recording_has_all_of_tensorflows_modes():
    cases = [record["case"] for record in recorded("tensorflow")]
    assert len({(c["reduce"], c["pseudo_random"], c["overlapping"]) for c in cases}) == 8


@pytest.mark.live
@pytest.mark.parametrize("peer", PEERS)
def test_live_answers(peer):
    make_case, answer, _ = PEERS[peer]
    rng = np.random.default_rng(2)
    count = 1000 if peer.endswith(("_seed", "_gradient")) else 3000
    for _ in range(100 if peer == "gdal" else count):
        case = make_case(rng, 90)
        assert_agrees(peer, case, answer(case))
