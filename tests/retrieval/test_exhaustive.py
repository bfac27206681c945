import numpy as np
import pytest
from retrieval.reference_top_k import compute_top_k

import lasgd
from lasgd.retrieval.batch import QueryBatch
from lasgd.retrieval.exhaustive import search_exhaustively
from lasgd.retrieval.seen import SeenItems


@pytest.mark.parametrize("max_pairs_per_chunk", [1, 70, 1 << 20])
@pytest.mark.parametrize("k", [1, 5, 40])
def test_the_search_applies_every_filter_and_ties_go_to_the_lower_index(k, max_pairs_per_chunk, monkeypatch):
    monkeypatch.setattr("lasgd.retrieval.exhaustive._MAX_PAIRS_PER_CHUNK", max_pairs_per_chunk)
    random = np.random.default_rng(0)
    # The last row belongs to the unknown user -1, who has no seen items. User 0 has seen every item.
    scores, is_seen = random.integers(-3, 3, (9, 30)).astype(np.float32), random.random((9, 30)) < 0.4
    is_seen[0], is_seen[-1] = True, False
    degrees, allowed = random.integers(0, 4, 30), random.random(30) < 0.7
    rows, seen = (
        np.array([3, -1, 0, 7, 3], np.int32),
        SeenItems.from_pattern(lasgd.Ratings(*is_seen.nonzero())._pattern),
    )

    actual = search_exhaustively(lambda *pairs: scores[pairs], QueryBatch(rows, k, degrees, allowed, seen))
    indices, top_scores = compute_top_k(np.where(is_seen | ~allowed | (degrees == 0), -np.inf, scores)[rows], k)
    is_result = top_scores > -np.inf
    assert actual.indices.shape == (len(rows), k)
    assert np.array_equal(actual.indices[:, :30], np.where(is_result, indices, -1))
    assert np.array_equal(actual.scores[actual.indices >= 0], top_scores[is_result])


@pytest.mark.parametrize(("rows", "is_allowed"), [([], True), ([0, -1], False)])
def test_a_batch_without_queries_or_candidates_scores_no_pair(rows, is_allowed):
    batch = QueryBatch(np.array(rows, np.int32), 2, np.ones(3), np.full(3, is_allowed))
    results = search_exhaustively(lambda *_: pytest.fail("a pair was scored"), batch)
    assert np.array_equal(results.indices, np.full((len(rows), 2), -1))
