import json

import numpy as np
import pytest

from tests.frameworks.peers import PEERS
from tests.frameworks.record import RECORDED


def assert_agrees(peer, case, answer):
    for ours, theirs in zip(PEERS[peer][2](case, answer), answer, strict=False):
        settings = {key: value for key, value in case.items() if key not in ("x", "grad")}
        np.testing.assert_array_equal(ours, np.array(theirs), f"{np.shape(case['x'])} {settings}")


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
    for _ in range(1000 if peer.endswith(("_seed", "_gradient")) else 3000):
        case = make_case(rng, 90)
        assert_agrees(peer, case, answer(case))
