from dataclasses import replace

import numpy as np
import pytest
from recommender.planted_events import create_events, generate_timed_events, get_scorer

import lasgd
from lasgd.models.lists.blend import UNSEEN_WEIGHTS
from lasgd.recommender.search import create_score_function


@pytest.fixture(scope="module", params=[False, True], ids=["without times", "with times"])
def case(request):
    """A scorer in which no weight is 0, some users, and a row of unseen items for each."""
    random, events = np.random.default_rng(0), create_events(*generate_timed_events())
    weights = dict(zip(UNSEEN_WEIGHTS, random.uniform(-0.3, 0.5, len(UNSEEN_WEIGHTS)), strict=True))
    weights |= {"regression": 0.6, "cosine": -0.6}
    model = lasgd.Recommender(factors=12, epochs=2, weights=weights, use_times=request.param).fit(events)
    users = np.arange(0, 300, 7, dtype=np.int32)
    return get_scorer(model), users, model.recommend(users, 120)[0].astype(np.int32)


def test_the_score_function_agrees_with_the_scorer_at_other_weights(case, instruction_set):
    scorer, users, items = case
    compute_scores = create_score_function(scorer, users, items)
    blend = scorer.blend._replace(weights={name: 0.1 - weight for name, weight in scorer.blend.weights.items()})
    for expected_scorer in (replace(scorer), replace(scorer, blend=blend)):
        expected = expected_scorer.predict(users.repeat(items.shape[1]), items.ravel())
        actual = compute_scores(expected_scorer.blend.select_weights(UNSEEN_WEIGHTS))[0]
        np.testing.assert_allclose(actual.ravel(), expected, 1e-4, 1e-4)


def test_the_jacobian_agrees_with_finite_differences(case):
    compute_scores, weights = create_score_function(*case), case[0].blend.select_weights(UNSEEN_WEIGHTS)
    jacobian, steps = compute_scores(weights)[1](), 1e-3 * np.eye(len(weights), dtype=np.float32)
    for name, actual, step in zip(UNSEEN_WEIGHTS, jacobian, steps, strict=True):
        expected = (compute_scores(weights + step)[0] - compute_scores(weights - step)[0]) / 2e-3
        # A step can cross the point at which the graph term is clipped.
        assert np.isclose(actual, expected, 5e-3, 2e-3).mean() > 0.98, name
