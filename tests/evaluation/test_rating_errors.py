import numpy as np
import pytest

import lasgd


def test_the_errors_are_those_of_predict(model):
    users, items, values = [*model.user_ids[:3], 10**6], model.item_ids[:4], np.array([1, 2, 3, 4])
    errors = model.predict(users, items) - values
    actual = model.evaluate(lasgd.Ratings(users, items, values))
    assert (actual.rmse, actual.mae) == pytest.approx((np.sqrt(np.mean(errors**2)), np.abs(errors).mean()))
    assert actual.unknown_share == 0.25


def test_mostly_unknown_ids_cause_a_warning(model):
    with pytest.warns(UserWarning, match="swapped"):
        actual = model.evaluate(lasgd.Ratings(["a"], ["b"], [1]))
    assert (actual.rmse, actual.unknown_share) == (pytest.approx(model.mean - 1), 1)


def test_a_model_of_implicit_feedback_has_no_rating_errors(ratings):
    with pytest.raises(ValueError, match="evaluate_ranking"):
        lasgd.ImplicitALS().fit(lasgd.Ratings([1], [2])).evaluate(ratings)
