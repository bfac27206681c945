import numpy as np
import pytest
from retrieval.reference_top_k import compute_top_k

from lasgd.retrieval.batch import QueryBatch
from lasgd.retrieval.index import TopKIndex, create_query_vectors

pytestmark = pytest.mark.usefixtures("instruction_set")


def assert_top_k(results, scores, k):
    """`results` must hold the top `k` of each row of `scores`, padded with the index -1."""
    candidate_count = scores.shape[1]
    assert np.array_equal([array[:, :candidate_count] for array in results], compute_top_k(scores, k))
    assert (results.indices[:, candidate_count:] == -1).all()


@pytest.mark.parametrize("factor_count", [1, 7, 64])
@pytest.mark.parametrize(
    ("candidate_count", "query_count", "k"), [(1, 1, 1), (47, 5, 50), (3000, 600, 10), (1000, 12, 300)]
)
def test_the_search_is_exact_and_ties_go_to_the_lower_index(factor_count, candidate_count, query_count, k):
    # Small integers make every score exact, and many equal. Their skewed norms let the bounds prune panels.
    random = np.random.default_rng(0)
    queries, candidates = (
        random.integers(-2, 3, (count, factor_count)) * random.zipf(2, (count, 1)).clip(max=30)
        for count in (query_count, candidate_count)
    )
    biases = random.integers(-20, 20, candidate_count)
    index = TopKIndex(candidates.astype(np.float32), biases.astype(np.float32), np.arange(candidate_count), 5.0)
    batch = QueryBatch(np.arange(query_count, dtype=np.int32), k, np.ones(candidate_count))
    results = index.search(create_query_vectors(queries.astype(np.float32)), batch)
    assert_top_k(results, queries @ candidates.T + biases, k)


@pytest.mark.parametrize("k", [1, 10, 2000, 30_000])
def test_a_single_query_is_exact_when_threads_share_it(k, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    random = np.random.default_rng(0)
    queries, candidates = (random.choice([-1, 1], (count, 24)).astype(np.float32) for count in (3, 20_000))
    index = TopKIndex(candidates, np.zeros(len(candidates), np.float32), np.arange(len(candidates)), 1.0)
    for row in range(len(queries)):
        batch = QueryBatch(np.array([row], np.int32), k, np.ones(len(candidates)))
        assert_top_k(index.search(create_query_vectors(queries), batch), queries[[row]] @ candidates.T, k)
