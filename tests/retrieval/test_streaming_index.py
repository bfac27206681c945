import numpy as np
import pytest

from lasgd.retrieval import streaming_index
from lasgd.retrieval.batch import QueryBatch
from lasgd.retrieval.index import TopKIndex, create_query_vectors
from lasgd.retrieval.streaming_index import StreamingIndex

pytestmark = pytest.mark.usefixtures("instruction_set")

CANDIDATE_COUNT = 45_001


@pytest.fixture(scope="module")
def factors():
    """Large enough to stream, with duplicate rows, which tie, and zero rows."""
    random = np.random.default_rng(0)
    distinct_rows = random.standard_normal((20_000, 25), np.float32) * (np.arange(20_000) % 50 > 0)[:, None]
    return distinct_rows[random.integers(len(distinct_rows), size=CANDIDATE_COUNT)]


@pytest.mark.parametrize("is_cosine", [False, True])
@pytest.mark.parametrize("allowed_fraction", [None, 0.5, 1e-4, 0])
@pytest.mark.parametrize(("query_count", "k"), [(1, 10), (16, 100), (2, 50_000)])
def test_streaming_is_bitwise_identical_to_the_index(factors, is_cosine, allowed_fraction, query_count, k, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.delattr(streaming_index, "TopKIndex")
    random = np.random.default_rng(1)
    biases, weights = random.random((2, CANDIDATE_COUNT), np.float32).round(1)
    degrees = random.integers(5, size=CANDIDATE_COUNT, dtype=np.int32)
    allowed = None if allowed_fraction is None else random.random(CANDIDATE_COUNT) < allowed_fraction
    batch = QueryBatch(np.arange(query_count, dtype=np.int32), k, degrees, allowed)
    # A large mean rounds different scores to equal ones.
    vectors, target_norms = create_query_vectors(factors, biases, 1e7), None
    if is_cosine:
        vectors, target_norms = create_query_vectors(factors, cosine_weights=weights), weights
    expected = TopKIndex(factors, biases, np.flatnonzero(degrees), 1, target_norms=target_norms).search(vectors, batch)
    actual = StreamingIndex(factors, biases, 1, target_norms=target_norms).search(vectors, batch)
    assert np.array_equal(actual, expected)


def test_the_index_is_built_once_after_16_queries(factors, monkeypatch):
    builds = []

    def build_index(*arguments, **keywords):
        builds.append(arguments)
        return TopKIndex(*arguments, **keywords)

    monkeypatch.setattr(streaming_index, "TopKIndex", build_index)
    index, build_counts = StreamingIndex(factors, np.zeros(CANDIDATE_COUNT, np.float32), 1), []
    for query_count in (15, 1, 1, 1):
        batch = QueryBatch(np.arange(query_count, dtype=np.int32), 1, np.ones(CANDIDATE_COUNT, np.int32))
        index.search(create_query_vectors(factors), batch)
        build_counts.append(len(builds))
    assert build_counts == [0, 0, 1, 1]
