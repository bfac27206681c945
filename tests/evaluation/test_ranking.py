from dataclasses import replace

import numpy as np
import pytest

import lasgd


@pytest.fixture
def model():
    """Ranks the items in the order a to f. Ann has seen a, and Bob all the others."""
    trained = lasgd.SGD().fit(lasgd.Ratings(["ann"] + ["bob"] * 5, list("abcdef"), [3] * 5 + [4]))
    scorer = trained._factor_scorer
    scorer = replace(scorer, items=replace(scorer.items, biases=-np.arange(6, dtype=np.float32)))
    return lasgd.Model(replace(trained._contents, scorers=(scorer,)))


TEST_RATINGS = lasgd.Ratings(["ann"] * 4 + ["bob", "cy"], list("bdfzab"), [5, 2, 4, 4, 1, 4])


@pytest.mark.parametrize("max_results_per_chunk", [1, 1 << 20])
def test_the_metrics_match_a_worked_example(model, max_results_per_chunk, monkeypatch):
    monkeypatch.setattr("lasgd.evaluation.ranking._MAX_RESULTS_PER_CHUNK", max_results_per_chunk)
    # Ann's list is b c d, and b d f z are relevant: hits at ranks 1 and 3. Bob's list is only a, which is relevant.
    # Cy is unknown, so the list is a b c, and b is relevant: a hit at rank 2.
    discount_2, discount_3 = 1 / np.log2(3), 1 / np.log2(4)
    actual = model.evaluate_ranking(TEST_RATINGS, n=3)
    assert actual.recall == pytest.approx((2 / 4 + 1 + 1) / 3)
    assert actual.precision == pytest.approx((2 / 3 + 1 / 3 + 1 / 3) / 3)
    assert actual.ndcg == pytest.approx(((1 + discount_3) / (1 + discount_2 + discount_3) + 1 + discount_2) / 3)
    assert actual.map == pytest.approx(((1 + 2 / 3) / 3 + 1 + 1 / 2) / 3)
    assert (actual.n, actual.users, actual.unknown_share) == (3, 3, 2 / 6)


def test_min_value_selects_the_relevant_items(model):
    # Ann's relevant items are b f z, and Bob has none.
    actual = model.evaluate_ranking(TEST_RATINGS, n=3, min_value=4)
    assert (actual.recall, actual.users) == (pytest.approx((1 / 3 + 1) / 2), 2)
    with pytest.raises(ValueError, match="the maximum is 5"):
        model.evaluate_ranking(TEST_RATINGS, min_value=6)


def test_a_list_longer_than_the_catalog_finds_every_known_item(model):
    actual = model.evaluate_ranking(TEST_RATINGS, n=100)
    assert (actual.recall, actual.precision) == pytest.approx(((3 / 4 + 1 + 1) / 3, (3 + 1 + 1) / 100 / 3))


def test_swapped_columns_cause_a_warning(model):
    with pytest.warns(UserWarning, match="100% .* swapped"):
        assert model.evaluate_ranking(lasgd.Ratings(["b"], ["ann"])).recall == 0


def test_relevant_pairs_that_were_trained_on_are_left_out_and_counted(model):
    columns = TEST_RATINGS.triples()
    with_seen = lasgd.Ratings(*map(np.append, columns, (["ann", "bob", "bob"], list("acd"), [5, 5, 1]), strict=True))
    for min_value, seen_count in ((None, 3), (4, 2)):
        expected = replace(model.evaluate_ranking(TEST_RATINGS, n=3, min_value=min_value), seen_count=seen_count)
        assert model.evaluate_ranking(with_seen, n=3, min_value=min_value) == expected


def test_a_test_set_that_was_trained_on_is_refused(model):
    with pytest.raises(ValueError, match="all 2 relevant test pairs are in the training data"):
        model.evaluate_ranking(lasgd.Ratings(["ann", "bob"], ["a", "c"]))


def test_validation_leaves_out_the_pairs_that_were_trained_on(ratings):
    events, trainer = lasgd.Ratings(*ratings.triples()[:2]), lasgd.ImplicitALS(factors=5, epochs=2)
    train, test = events.split()
    first, second = (trainer.fit(train, validation=validation).history[-1] for validation in (test, events))
    assert first.validation_ndcg == second.validation_ndcg > 0
    with pytest.raises(ValueError, match="in the training data"):
        trainer.fit(train, validation=train)
