import numpy as np
import pytest
from neighbors.neighbor_references import assert_top_k, create_cooccurrence, generate_strengths, get_weighted_groups

from lasgd.neighbors.similarity import CooccurrenceSimilarity
from lasgd.retrieval.batch import QueryBatch


@pytest.mark.parametrize("k", [1, 6, 100])
def test_lists_have_the_other_columns_with_the_highest_shrunk_cosine_above_zero(k):
    strengths = generate_strengths(50, 70, 0.08)
    cooccurrence, degrees = create_cooccurrence(strengths, 2), (strengths > 0).sum(axis=0, dtype=np.int32)
    groups = get_weighted_groups(cooccurrence)
    vectors = groups * np.sqrt(degrees / (degrees + 20)) / np.linalg.norm(groups, axis=0).clip(1e-9)
    expected = vectors.T @ vectors * (1 - np.eye(70))
    results = CooccurrenceSimilarity(cooccurrence).search(QueryBatch(np.arange(70, dtype=np.int32), k, degrees))
    assert_top_k(*results, np.where(expected > 0, expected, -np.inf))
