import numpy as np
import pytest
from neighbors.neighbor_references import (
    create_cooccurrence,
    create_pattern,
    generate_strengths,
    get_weighted_groups,
    limit_pairs,
)

from lasgd.neighbors.cooccurrence import Cooccurrence


def test_a_row_is_scaled_by_a_weight_that_decreases_with_its_degree():
    strengths = generate_strengths(60, 40, 0.3)
    strengths = strengths[strengths.any(axis=1)]
    groups = get_weighted_groups(create_cooccurrence(strengths))
    weights = groups.sum(axis=1) / strengths.sum(axis=1)
    np.testing.assert_allclose(groups, weights[:, None] * strengths, rtol=1e-5)
    sorted_weights = weights[np.argsort((strengths > 0).sum(axis=1))]
    assert (np.diff(sorted_weights) < 1e-5).all()
    assert sorted_weights[0] > 1.1 * sorted_weights[-1]


@pytest.mark.parametrize("degree", [40, 41, 120, 998])
def test_only_a_long_row_is_divided_into_groups_and_only_beyond_the_pair_limit(degree, monkeypatch):
    limit_pairs(monkeypatch, 38)
    strengths = np.zeros((2, degree + 3), np.float32)
    strengths[0, :3], strengths[1, 3:] = 1, 1
    is_member = get_weighted_groups(create_cooccurrence(strengths)) > 0
    sizes = is_member.sum(axis=1)
    assert (len(sizes) == 2) == (degree == 40)
    assert 38 / 2 < np.square(sizes).sum() / sizes.sum() <= 38
    assert (is_member.sum(axis=0) == 1).all()
    assert np.array_equal(is_member[0], strengths[0])


def test_an_entry_with_a_strength_of_zero_is_no_entry():
    strengths = generate_strengths(30, 20, 0.2)
    actual = Cooccurrence(create_pattern(np.ones_like(strengths, bool)), strengths.ravel(), 1)
    assert np.array_equal(get_weighted_groups(actual), get_weighted_groups(create_cooccurrence(strengths)))


# The sparse shape lists a target's neighbors from its rows, and the others scan all columns. The last has groups.
@pytest.mark.parametrize("shape", [(80, 50, 0.3), (200, 400, 0.005), (3, 1, 9), (4, 200, 9)])
@pytest.mark.parametrize("threads", [1, 3])
def test_the_selected_neighbors_have_the_highest_scaled_products(shape, threads, monkeypatch):
    monkeypatch.setattr("lasgd.neighbors.cooccurrence.choose_thread_count", lambda _, requested: requested)
    limit_pairs(monkeypatch, 50)
    cooccurrence, random = create_cooccurrence(generate_strengths(*shape), threads), np.random.default_rng(1)
    groups = get_weighted_groups(cooccurrence)[:, cooccurrence.order]
    gram, scales = groups.T @ groups, random.uniform(0.5, 2, shape[1]).astype(np.float32)
    np.testing.assert_allclose(cooccurrence.compute_squared_norms(), gram.diagonal(), rtol=1e-5)
    np.fill_diagonal(gram, 0)
    targets = random.integers(shape[1], size=150, dtype=np.int32)
    capacities = random.choice(np.int32([0, 1, 2, 7, shape[1] + 3]), len(targets))
    offsets, *arrays = cooccurrence.select_neighbors(targets, capacities, scales)
    for row, ranks, products in zip(gram[targets], *(np.split(array, offsets[1:-1]) for array in arrays), strict=True):
        expected = np.sort((row * scales)[row > 0])[::-1][: len(ranks)]
        selected = ranks[: len(expected)]
        assert (ranks[len(expected) :] == -1).all()
        assert len(set(selected.tolist()) - {-1}) == len(expected)
        np.testing.assert_allclose(products[: len(expected)], row[selected], rtol=1e-5)
        np.testing.assert_allclose(np.sort((row * scales)[selected])[::-1], expected, rtol=1e-5)


def test_a_tie_goes_to_the_lower_rank():
    cooccurrence = create_cooccurrence(np.ones((2, 40), np.float32))
    ranks = cooccurrence.select_neighbors(np.int32([2]), np.int32([5]), np.ones(40, np.float32)).ranks
    assert sorted(ranks) == [0, 1, 3, 4, 5]


@pytest.mark.parametrize("target_count", [0, 2])
def test_a_matrix_without_entries_has_no_neighbors(target_count):
    cooccurrence, targets = create_cooccurrence(np.zeros((3, 2), np.float32)), np.arange(target_count, dtype=np.int32)
    neighbors = cooccurrence.select_neighbors(targets, np.ones_like(targets), np.ones(2, np.float32))
    assert neighbors.ranks.tolist() == [-1] * target_count
