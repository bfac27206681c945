from typing import NamedTuple

import numpy as np
import pytest
from neighbors.neighbor_references import assert_top_k, compute_sums, create_pattern, generate_strengths

from lasgd.neighbors.graph import NeighborGraph
from lasgd.neighbors.histories import Histories
from lasgd.neighbors.search import SUM_COUNT, ItemTerms, NeighborSearch, Users, UserTerms
from lasgd.retrieval.batch import QueryBatch
from lasgd.retrieval.seen import SeenItems

USER_COUNT, ITEM_COUNT = 23, 150


class Case(NamedTuple):
    search: NeighborSearch
    users: Users
    is_seen: np.ndarray
    sums: np.ndarray
    scores: np.ndarray
    cold_start_scores: np.ndarray


def create_case(factor_count=9, has_repeats=False, edge_density=0.05, dense_scale=1.0):
    """User 0 has no items, user 1 has all, and the items of user 2, and some of others, have a strength of 0."""
    random = np.random.default_rng(factor_count)

    def draw(*shape):
        return random.standard_normal(shape, np.float32)

    strengths = generate_strengths(USER_COUNT, ITEM_COUNT, 0.05)
    is_seen = (strengths > 0) | (random.random(strengths.shape) < 0.02)
    is_seen[0], is_seen[1], strengths[[0, 2]] = False, True, 0
    cosines = generate_strengths(ITEM_COUNT, ITEM_COUNT, edge_density, seed=1)
    weights, has_edge = draw(ITEM_COUNT, ITEM_COUNT).clip(0) * (cosines > 0), cosines > 0
    graph = NeighborGraph(create_pattern(has_edge), weights[has_edge], cosines[has_edge])
    # Coefficients of both signs make some graph terms negative, which must count as 0.
    coefficients = np.float32([1, -0.9, 0.2, -0.1, 0.5, 0.6, 0.3, -0.4])
    vectors = dense_scale * draw(ITEM_COUNT, factor_count) * np.exp(draw(ITEM_COUNT, 1)) / factor_count
    items = ItemTerms(vectors, dense_scale * draw(ITEM_COUNT), np.exp(draw(ITEM_COUNT)), coefficients, 0.5)
    user_terms, repeat_scores = (
        UserTerms(draw(USER_COUNT, factor_count), np.exp(draw(USER_COUNT))),
        draw(*is_seen.shape),
    )
    histories = Histories(create_pattern(is_seen), strengths[is_seen], repeat_scores[is_seen] if has_repeats else None)

    sums = compute_sums(strengths.astype(float), weights, cosines)
    graph_terms = (np.dstack((sums, np.sqrt(sums))) @ coefficients).clip(0) * np.outer(user_terms.scales, items.scales)
    scores = items.biases + user_terms.vectors.astype(float) @ vectors.T + graph_terms
    scores = np.where(is_seen & has_repeats, items.seen_gain * scores + repeat_scores, scores)
    users = Users(histories, lambda rows: UserTerms(*(array[rows] for array in user_terms)))
    cold_start_scores = draw(ITEM_COUNT)
    return Case(NeighborSearch(graph, items, cold_start_scores, 1), users, is_seen, sums, scores, cold_start_scores)


def assert_search_is_exact(case, k, allowed_fraction, include_seen):
    rows = np.int32([-1, *range(USER_COUNT), -1, 5])
    allowed = None if allowed_fraction is None else np.random.default_rng(0).random(ITEM_COUNT) < allowed_fraction
    seen = None if include_seen else SeenItems.from_pattern(case.users.histories.pattern)
    expected = np.vstack((np.where(case.is_seen & (not include_seen), -np.inf, case.scores), case.cold_start_scores))
    results = case.search.find_top_k(case.users, QueryBatch(rows, k, np.ones(ITEM_COUNT, np.int32), allowed, seen))
    assert_top_k(*results, np.where(allowed is None or allowed, expected[rows], -np.inf), 1e-4)


@pytest.mark.parametrize("has_repeats", [False, True])
@pytest.mark.parametrize("factor_count", [1, 7, 16, 33])
def test_pair_scores_match_the_formula_and_an_unknown_id_scores_zero(instruction_set, factor_count, has_repeats):
    case = create_case(factor_count, has_repeats)
    users, items = np.random.default_rng(0).integers(-1, [[USER_COUNT], [ITEM_COUNT]], (2, 9000), np.int32)
    expected = np.where((users >= 0) & (items >= 0), case.scores[users, items], 0)
    np.testing.assert_allclose(case.search.predict(case.users, users, items), expected, 1e-4, 1e-4)


def test_the_sums_of_pairs_match_the_formula(instruction_set):
    case, rows = create_case(), np.arange(USER_COUNT, dtype=np.int32)
    items = np.tile(np.arange(ITEM_COUNT, dtype=np.int32), USER_COUNT)
    sums = np.full((len(items), SUM_COUNT), np.nan, np.float32)
    case.search.score_ranges(case.users, rows, np.arange(USER_COUNT + 1) * ITEM_COUNT, items, sums)
    np.testing.assert_allclose(sums.reshape(case.sums.shape), case.sums, rtol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [{}, {"has_repeats": True, "factor_count": 33}, {"edge_density": 0}, {"dense_scale": 0.0}, {"dense_scale": 20.0}],
    ids=["balanced", "repeats", "no edges", "no dense term", "large dense term"],
)
def test_top_k_is_exact_with_any_filter(instruction_set, settings):
    # The queries share one search, so each must also leave its buffers clean.
    case = create_case(**settings)
    for k, allowed_fraction in [(1, None), (10, None), (10, 0.3), (10, 0.03), (3, 0), (ITEM_COUNT + 5, None)]:
        for include_seen in (False, True):
            assert_search_is_exact(case, k, allowed_fraction, include_seen)


def test_queries_are_exact_across_chunks_and_threads(monkeypatch):
    monkeypatch.setattr("lasgd.neighbors.search._USERS_PER_CHUNK", 10)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    case = create_case(has_repeats=True)
    assert_search_is_exact(case, 7, 0.5, include_seen=True)
    users, items = np.indices(case.scores.shape, np.int32).reshape(2, -1)
    np.testing.assert_allclose(case.search.predict(case.users, users, items), case.scores.ravel(), 1e-4, 1e-4)
