import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils import estimator_checks, get_tags
from support import generate_triples, get_parameter_bytes, run_python

import lasgd
from lasgd.sklearn import Regressor

USERS, ITEMS, VALUES = generate_triples()
# These user ids are not exact as floats, so they must never share an array with the item ids.
COLUMNS = {"customer": USERS + 10**18, "product": np.char.add("i", ITEMS.astype(str)).tolist()}
FLOAT_ITEM_COLUMNS = COLUMNS | {"product": ITEMS.astype(float)}
WIDE_INPUT_CHECKS = """
check_dict_unchanged check_dont_overwrite_parameters check_dtype_object check_estimators_dtypes check_estimators_nan_inf
check_estimators_pickle check_f_contiguous_array_estimator check_fit2d_1sample check_fit2d_predict1d
check_fit_score_takes_y check_methods_sample_order_invariance check_methods_subset_invariance
check_n_features_in_after_fitting check_pipeline_consistency check_regressor_data_not_an_array check_regressors_int
check_regressors_no_decision_function check_regressors_train check_supervised_y_2d
"""
INAPPLICABLE_CHECKS = {"check_positive_only_tag_during_fit": "it passes fractions, which cannot be ids"}
CHECKED_REGRESSORS = [Regressor(method, epochs=2, threads=1, duplicates="mean") for method in ("sgd", "als")]


def create_rows(columns):
    return list(zip(*columns.values(), strict=True))


@pytest.mark.parametrize("columns", [COLUMNS, FLOAT_ITEM_COLUMNS], ids=["text items", "float items"])
@pytest.mark.parametrize("create_table", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch, create_rows])
def test_the_regressor_gives_the_model_of_the_trainer_on_any_table(create_table, columns):
    regressor = pickle.loads(pickle.dumps(clone(Regressor("als", factors=6)).fit(create_table(columns), VALUES)))
    expected = lasgd.ALS(factors=6).fit(lasgd.Ratings(*columns.values(), VALUES))
    assert get_parameter_bytes(regressor.model_) == get_parameter_bytes(expected)
    assert np.array_equal(regressor.model_.user_ids, expected.user_ids)
    assert np.array_equal(regressor.predict(create_table(columns)), expected.predict(*columns.values()))


@pytest.mark.parametrize("create_frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_must_have_the_two_columns_that_fit_received(create_frame):
    with pytest.raises(ValueError, match="two columns"):
        Regressor().fit(create_frame(COLUMNS | {"value": VALUES}), VALUES)
    regressor = Regressor(epochs=1).fit(create_frame(COLUMNS), VALUES)
    with pytest.raises(ValueError, match="same order"):
        regressor.predict(create_frame(dict(reversed(COLUMNS.items()))))


def test_a_grid_search_finds_the_better_regularization():
    grid = {"method": ["sgd", "als"], "regularization": [0.01, 10]}
    search = GridSearchCV(Regressor(), grid, cv=3, n_jobs=2, scoring="neg_root_mean_squared_error")
    assert search.fit(pd.DataFrame(COLUMNS), pd.Series(VALUES)).best_params_["regularization"] == 0.01


def test_cross_validation_accepts_an_array():
    assert cross_val_score(Regressor(), np.column_stack([USERS, ITEMS]), VALUES).min() > 0.6


def test_predict_requires_fit():
    with pytest.raises(NotFittedError):
        Regressor().predict(pd.DataFrame(COLUMNS))


@pytest.mark.parametrize(
    ("parameters", "message"), [({"solver": "cg"}, "has no solver"), ({"method": "implicit"}, "one of 'sgd', 'als'")]
)
def test_an_inapplicable_parameter_is_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        Regressor(**parameters).fit(pd.DataFrame(COLUMNS), VALUES)


def test_without_scikit_learn_the_error_names_the_extra():
    code = "import sys; sys.modules['sklearn'] = None; import lasgd.sklearn"
    assert '".[sklearn]"' in run_python("-c", code, check=False).stderr


def test_a_fit_that_failed_leaves_the_regressor_unfitted():
    regressor = Regressor(factors=0)
    with pytest.raises(ValueError, match="factors"):
        regressor.fit(pd.DataFrame(COLUMNS), VALUES)
    with pytest.raises(NotFittedError):
        regressor.predict(pd.DataFrame(COLUMNS))


def test_the_tags_declare_categorical_and_text_input():
    tags = get_tags(Regressor())
    assert (tags.estimator_type, tags.input_tags.categorical, tags.input_tags.string) == ("regressor", True, True)
    regressor = Regressor(epochs=1).fit(np.array([["ann", "jam"], ["bob", "jam"]]), [3, 4])
    assert regressor.predict([["ann", "tea"]]).shape == (1,)


def run_estimator_checks(regressor, expected_failures):
    """Returns the names of the checks that failed. Raises for a failure that is not among `expected_failures`."""
    results = estimator_checks.check_estimator(regressor, expected_failed_checks=expected_failures, on_skip=None)
    return {result["check_name"] for result in results if result["status"] == "xfail"}


@pytest.mark.parametrize("regressor", CHECKED_REGRESSORS, ids=lambda regressor: regressor.method)
def test_the_estimator_checks_pass_unless_their_data_are_not_two_id_columns(regressor):
    expected = INAPPLICABLE_CHECKS | dict.fromkeys(WIDE_INPUT_CHECKS.split(), "it passes more than two columns")
    assert run_estimator_checks(regressor, expected) == expected.keys()


@pytest.mark.parametrize("regressor", CHECKED_REGRESSORS, ids=lambda regressor: regressor.method)
def test_the_checks_of_wide_input_pass_on_its_first_two_columns(regressor, monkeypatch):
    adapt_input = estimator_checks._enforce_estimator_tags_X

    def adapt_two_columns(estimator, X, X_test=None, **options):
        return adapt_input(estimator, X[:, :2], None if X_test is None else X_test[:, :2], **options)

    monkeypatch.setattr(estimator_checks, "_enforce_estimator_tags_X", adapt_two_columns)
    assert run_estimator_checks(regressor, INAPPLICABLE_CHECKS) == INAPPLICABLE_CHECKS.keys()
