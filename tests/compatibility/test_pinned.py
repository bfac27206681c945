"""Factors and answers are bitwise identical to those of release 0.1.0, except where CHANGELOG.md says otherwise.

pinned.json is the output of pinned.py for each kernel. Its avx512 entries are from a build with emulated intrinsics.
"""

import json
from pathlib import Path

import pytest
from compatibility.pinned import TRAINERS, compute_hashes, hash_numpy_numerics

EXPECTED = json.loads(Path(__file__).with_name("pinned.json").read_text("utf-8"))


@pytest.mark.parametrize("name", TRAINERS)
def test_results_are_bitwise_identical_to_the_pinned_ones(name, instruction_set):
    depends_on_numpy = not name.startswith("sgd") and name != "als textbook"
    if depends_on_numpy and hash_numpy_numerics() != EXPECTED["numpy_numerics"]:
        pytest.skip("this NumPy build rounds eigh, log or power differently from the one that recorded the hashes")
    assert compute_hashes(name) == EXPECTED[instruction_set][name]
