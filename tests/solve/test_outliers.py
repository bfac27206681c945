"""Errors in the ratings are ignored, and extreme ratings that are predictable are fitted."""

import numpy as np
import pytest
from support import generate_triples, get_parameter_bytes, ignore_missing_overlap

import lasgd

parametrize_trainers = pytest.mark.parametrize("trainer", [lasgd.SGD(factors=10), lasgd.ALS(factors=10)], ids=repr)


def compute_item_mean_rmse(train, test):
    (_, train_items, train_values), (_, items, values) = train.triples(), test.triples()
    counts = np.bincount(train_items, minlength=items.max() + 1)
    means = np.bincount(train_items, train_values, len(counts)) / np.maximum(counts, 1)
    return np.sqrt(np.mean((np.where(counts, means, train_values.mean())[items] - values) ** 2))


def generate_log_normal_ratings(item_count, is_additive):
    random = np.random.default_rng(0)
    users, items = np.divmod(random.choice(500 * item_count, 10_000, replace=False), item_count)
    means, noise = random.lognormal(0, 2, item_count)[items], random.normal(0, 0.2, len(items))
    return lasgd.Ratings(users, items, means + noise if is_additive else means * np.exp(noise))


@parametrize_trainers
@pytest.mark.parametrize("errors", [[77], [7777], [1e6], [7777] * 5, [1e20, -7777]], ids=str)
def test_a_few_wrong_ratings_do_not_spoil_the_other_predictions(trainer, errors):
    train, test = lasgd.Ratings(*generate_triples(noise=0.8)).split()
    users, items, values = train.triples()
    values = values.copy()
    values[np.arange(len(errors)) * 1000] = errors
    model = trainer.fit(lasgd.Ratings(users, items, values))
    assert model.evaluate(test).rmse < 1.02 * trainer.fit(train).evaluate(test).rmse
    assert model.predict(-1, -1) == pytest.approx(train.values.mean(), abs=0.02)


@parametrize_trainers
@pytest.mark.parametrize("is_additive", [True, False])
@pytest.mark.parametrize("item_count", [200, 2500])
def test_log_normal_item_means_are_predicted_about_as_well_as_by_item_means(trainer, item_count, is_additive):
    train, test = generate_log_normal_ratings(item_count, is_additive).split()
    assert trainer.fit(train).evaluate(test).rmse < 1.1 * compute_item_mean_rmse(train, test)


@parametrize_trainers
@pytest.mark.parametrize(("popular_count", "popular_value"), [(200, 100), (1500, 10), (10_000, 5)])
def test_a_popular_item_that_differs_from_all_others_is_fitted(trainer, popular_count, popular_value):
    random = np.random.default_rng(0)
    users, items = np.divmod(random.choice(max(popular_count, 500) * 200, 10_000, replace=False), 200)
    users, items = np.append(users, np.arange(popular_count)), np.append(items, [200] * popular_count)
    values = np.where(items == 200, popular_value, 2) + random.normal(0, 0.5, len(items))
    train, test = lasgd.Ratings(users, items, values).split()
    assert trainer.fit(train).evaluate(test).rmse < 1.03 * compute_item_mean_rmse(train, test)


@parametrize_trainers
@pytest.mark.parametrize("axis", [0, 1])
def test_an_extreme_id_does_not_hide_the_structure_of_the_others(trainer, axis):
    columns = generate_triples()
    shifts = 1000 * (columns[axis] == np.bincount(columns[axis]).argmax())
    (train, test), (shifted_train, shifted_test) = (
        lasgd.Ratings(*columns[:2], values).split() for values in (columns[2], columns[2] + shifts)
    )
    model = trainer.fit(shifted_train, validation=shifted_test)
    rmse = model.evaluate(shifted_test).rmse
    assert rmse < 1.05 * trainer.fit(train).evaluate(test).rmse
    assert model.history[-1].validation_rmse == pytest.approx(rmse, rel=1e-3)
    assert trainer.fit(shifted_train, start=model).evaluate(shifted_test).rmse < 1.02 * rmse


def test_offsets_leave_a_shared_plan_unchanged_and_do_not_depend_on_the_layout_in_memory():
    ratings, trainer = generate_log_normal_ratings(200, True), lasgd.SGD(layout=lasgd.Layout(grid=(3, 4)))
    plan, expected = trainer.plan(ratings), get_parameter_bytes(trainer.fit(ratings))
    assert [get_parameter_bytes(trainer.fit(ratings, plan=plan)) for _ in range(2)] == [expected] * 2
    layout = lasgd.Layout(grid=(3, 4), order="lasgd", contiguous=False)
    assert get_parameter_bytes(lasgd.SGD(layout=layout, threads=3).fit(ratings)) == expected


@pytest.mark.parametrize("seed", range(40))
@ignore_missing_overlap
def test_any_mixture_of_magnitudes_gives_finite_predictions_no_worse_than_the_mean(seed):
    random = np.random.default_rng(seed)
    user_count, item_count = random.integers(1, 200, 2)
    cells = random.choice(user_count * item_count, min(random.integers(40, 2000), user_count * item_count), False)
    users, items = np.divmod(cells, item_count)
    values = random.integers(0, 3, len(cells)) * random.choice([0, 1]) + (np.arange(len(cells)) == 0)
    for ids in (users, items, np.arange(len(cells))):
        values = values + np.isin(ids, random.choice(ids, random.integers(3))) * 10 ** random.uniform(-3, 12)
    ratings = lasgd.Ratings(users, items, values * random.choice([-1, 1]) * 10 ** random.uniform(-15, 15))
    for trainer in lasgd.SGD(factors=4), lasgd.ALS(factors=4):
        model = trainer.fit(ratings)
        for candidate in model, trainer.fit(ratings, start=model):
            assert candidate.evaluate(ratings).rmse <= 1.05 * ratings.values.std(dtype=float)


@parametrize_trainers
@pytest.mark.parametrize("magnitude", [1e-20, 1, 1e20])
def test_ratings_that_offsets_explain_exactly_are_fitted_and_folded_in(trainer, magnitude):
    users, items, _ = generate_triples()
    values = magnitude * np.select([items == 3, items == 4], [7.3, 1.1], 0.1)
    new_users = lasgd.Ratings(users + 1000, items, values)
    model = trainer.fit(lasgd.Ratings(users, items, values)).with_users(new_users)
    assert model.evaluate(new_users).rmse < 1e-4 * values.std()
