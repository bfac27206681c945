"""What every trainer promises. A test runs on every entry of `support.TRAINERS`, unless it names a group."""

import pickle
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest
import scipy.sparse
from models.fold_in_helpers import fold_in, get_seen_pairs, parametrize_axes
from retrieval.reference_top_k import compute_top_k
from support import (
    TRAINERS,
    compute_all_scores,
    generate_positive_triples,
    get_parameter_bytes,
    is_factor_model,
    limit_epochs,
    parametrize_factor_trainers,
    parametrize_iterative_trainers,
    predict_all_pairs,
)

import lasgd
from lasgd import registry
from lasgd.cli import main
from lasgd.data.axes import AXIS_NAMES
from lasgd.models.lists.strengths import ValueScale


@pytest.fixture(scope="module")
def split():
    return lasgd.Ratings(*generate_positive_triples()).split()


@pytest.fixture(scope="module")
def noisy_split():
    """Ratings that every trainer overfits within a few epochs, unless it is regularized."""
    return lasgd.Ratings(*generate_positive_triples(noise=1.5)).split()


@pytest.fixture(scope="module")
def ratings():
    """The user ids are multiples of 7 and the item ids are text, so neither can be confused with an index."""
    users, items, values = generate_positive_triples()
    return lasgd.Ratings(users * 7, np.char.add("item ", items.astype(str)), values)


@pytest.fixture(scope="module")
def model(create_trainer, ratings):
    return create_trainer().fit(ratings)


def compute_test_score(model, test):
    """The validation metric of `model`, with a sign that makes higher better."""
    return model.evaluate_ranking(test).ndcg if model.is_implicit else -model.evaluate(test).rmse


def get_validation_scores(history):
    return [-epoch.validation_rmse if epoch.validation_ndcg is None else epoch.validation_ndcg for epoch in history]


def assert_similarities_are_shrunk(model, axis_name):
    ids, factors = getattr(model, f"{axis_name}_ids"), getattr(model, f"{axis_name}_factors")
    degrees = model._contents.vocabularies[AXIS_NAMES.index(axis_name)].degrees
    vectors = factors * (np.sqrt(degrees / (degrees + 20)) / np.linalg.norm(factors.astype(float), axis=1))[:, None]
    expected = vectors @ vectors.T
    np.fill_diagonal(expected, -np.inf)
    neighbors, scores = getattr(model, f"similar_{axis_name}s")(ids, 6)
    np.testing.assert_allclose(scores, compute_top_k(expected, 6)[1], atol=1e-5)
    np.testing.assert_allclose(scores, np.take_along_axis(expected, ids.searchsorted(neighbors), axis=1), atol=1e-5)


# Registration


@pytest.mark.parametrize("method", registry.TRAINERS)
def test_every_registered_method_has_its_key_as_its_name_and_is_in_this_suite(method):
    trainer_type = registry.TRAINERS[method]()
    assert trainer_type.method == method
    assert trainer_type in {type(create_trainer()) for create_trainer in TRAINERS.values()}


def test_the_command_line_gives_the_model_that_python_gives(create_trainer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("ratings.csv", np.transpose(generate_positive_triples()), "%d,%d,%.9g")
    trainer = create_trainer(seed=3)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in create_trainer.keywords.items()]
    if create_trainer.func.__name__ == "textbook":
        flags.append("--textbook")
    assert main(["fit", "ratings.csv", "-o", "model.npz", "--method", trainer.method, "--seed=3", *flags]) == 0
    trainer.fit(lasgd.read_ratings("ratings.csv")).save("expected.npz")
    actual, expected = lasgd.load("model.npz"), lasgd.load("expected.npz")
    assert get_parameter_bytes(actual) == get_parameter_bytes(expected)
    assert actual._contents.trainer_record == expected._contents.trainer_record


# Options and input


def test_a_trainer_is_immutable_and_can_be_pickled(create_trainer):
    trainer = create_trainer(seed=5)
    with pytest.raises(FrozenInstanceError):
        trainer.seed = 4
    assert pickle.loads(pickle.dumps(trainer)) == trainer != create_trainer()


@pytest.mark.parametrize(
    ("option", "value"),
    [("epochs", 0), ("patience", 0), ("seed", -1), ("seed", None), *[("threads", n) for n in (0, -1, 10**6, 1.5)]],
)
def test_an_invalid_shared_option_is_named(create_trainer, option, value):
    with pytest.raises((ValueError, TypeError), match=f"{option} must be"):
        create_trainer(**{option: value})


@pytest.mark.parametrize("argument", ["ratings", "validation", "start", "callback"])
def test_an_argument_of_the_wrong_type_is_named(create_trainer, ratings, argument):
    with pytest.raises(TypeError, match=f"^{argument} must be"):
        create_trainer().fit(**{"ratings": ratings, argument: np.ones((3, 3))})


@pytest.mark.parametrize("value", [1, 4])
def test_equal_values_train_only_a_model_of_implicit_feedback(create_trainer, ratings, value):
    users, items, _ = ratings.triples()
    trainer, constant = limit_epochs(create_trainer(), 2), lasgd.Ratings(users, items, np.full(len(users), value))
    if isinstance(trainer, lasgd.ImplicitALS | lasgd.ItemItem | lasgd.Recommender):
        assert get_parameter_bytes(trainer.fit(constant)) == get_parameter_bytes(
            trainer.fit(lasgd.Ratings(users, items))
        )
    else:
        with pytest.raises(ValueError, match=f"all 9,000 training values are {value}, so they are events"):
            trainer.fit(constant)


@pytest.mark.parametrize(("step", "message"), [(1, "no two users share an item"), (-1, "no user has two items")])
def test_ratings_without_overlap_are_reported(create_trainer, step, message):
    rows = np.arange(30)
    with pytest.warns(UserWarning, match=message):
        create_trainer(epochs=1).fit(lasgd.Ratings(*(rows // 3, rows)[::step], rows % 5 + 1))


# Reproducibility


def test_the_thread_count_and_the_input_order_do_not_change_the_model(create_trainer):
    columns = generate_positive_triples(3000, 1200, 150_000)
    first, second, third = (
        get_parameter_bytes(
            limit_epochs(create_trainer(threads=threads), 3).fit(lasgd.Ratings(*(column[::step] for column in columns)))
        )
        for threads, step in ((1, 1), (2, -1), (7, 1))
    )
    assert first == second == third


@parametrize_iterative_trainers
def test_the_seed_changes_the_model(create_trainer, model, ratings):
    assert get_parameter_bytes(create_trainer(seed=1).fit(ratings)) != get_parameter_bytes(model)


def test_ids_without_ratings_change_nothing_and_are_never_recommended(create_trainer):
    users, items, values = generate_positive_triples()
    expected = create_trainer().fit(lasgd.Ratings(users, items, values))
    matrix = scipy.sparse.coo_array((values, (3 * users + 1, 2 * items + 1)))
    padded = create_trainer().fit(lasgd.Ratings.from_sparse(matrix))
    assert np.array_equal(padded.predict(3 * users + 1, 2 * items + 1), expected.predict(users, items))
    if hasattr(create_trainer(), "factors"):
        assert np.array_equal(padded.user_factors[3 * expected.user_ids + 1], expected.user_factors)
        assert np.array_equal(padded.item_biases[2 * expected.item_ids + 1], expected.item_biases)
        assert not padded.user_factors[::3].any()
    assert np.array_equal(padded.recommend(1, 1000)[0], 2 * expected.recommend(0, 1000)[0] + 1)


def test_a_saved_or_pickled_model_behaves_as_the_original(create_trainer, split, tmp_path):
    model = pickle.loads(pickle.dumps(create_trainer())).fit(split[0], validation=split[1])
    new_user = lasgd.Ratings(["new"] * 3, model.item_ids[:3], [1, 5, 3])
    expected = model.recommend(model.user_ids)
    model.save(tmp_path / "model.npz")
    for copy in (lasgd.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert (get_parameter_bytes(copy), copy.history, copy.history.kept) == (
            get_parameter_bytes(model),
            model.history,
            len(model.history),
        )
        assert np.array_equal(copy.recommend(model.user_ids), expected)
        assert get_parameter_bytes(copy.with_users(new_user)) == get_parameter_bytes(model.with_users(new_user))
        assert repr(copy) == repr(model)
        assert len(repr(copy)) < 80


# The training loop


@parametrize_iterative_trainers
def test_the_history_has_a_record_per_epoch_and_a_callback_can_stop_the_fit(create_trainer, split):
    epochs = []
    history = create_trainer().fit(split[0], callback=lambda epoch: epochs.append(epoch) or epoch.number == 3).history
    assert list(history) == epochs
    assert [epoch.number for epoch in history] == [1, 2, 3]
    assert history[0].train_rmse > history[2].train_rmse > 0
    assert history[0].validation_rmse is history[0].validation_ndcg is None


def test_validation_records_the_metric_of_the_model_and_does_not_change_it(create_trainer, split):
    train, test = split
    model = create_trainer().fit(train, validation=test)
    assert get_validation_scores(model.history)[-1] == pytest.approx(compute_test_score(model, test), rel=1e-5)
    assert get_parameter_bytes(model) == get_parameter_bytes(create_trainer().fit(train))


@parametrize_iterative_trainers
def test_early_stopping_keeps_the_best_epoch(create_trainer, noisy_split):
    train, test = noisy_split
    model = create_trainer(epochs=60, patience=2, regularization=0).fit(train, validation=test)
    scores = get_validation_scores(model.history)
    assert len(scores) < 60
    assert model.history.kept == np.argmax(scores) + 1
    assert compute_test_score(model, test) == pytest.approx(max(scores), rel=1e-5)


@parametrize_iterative_trainers
def test_a_refit_on_the_same_ratings_reproduces_an_early_stop_without_validation(create_trainer, noisy_split, tmp_path):
    (train, test), trainer = noisy_split, create_trainer(epochs=60, patience=2, regularization=0)
    expected = trainer.fit(train, validation=test)
    # The second call resumes from the checkpoint of the first.
    for _ in range(2):
        actual = trainer._refit(train, expected._contents.trainer_record, None, tmp_path / "checkpoint", None)
        assert get_parameter_bytes(actual) == get_parameter_bytes(expected)


def test_early_stopping_requires_validation(create_trainer, ratings):
    with pytest.raises(ValueError, match="validation="):
        create_trainer(patience=2).fit(ratings)


@pytest.mark.parametrize("patience", [None, 3])
@parametrize_iterative_trainers
def test_a_fit_that_resumes_from_a_checkpoint_is_bitwise_identical(create_trainer, noisy_split, patience, tmp_path):
    (train, test), trainer, numbers = noisy_split, create_trainer(epochs=9, patience=patience), []
    expected = trainer.fit(train, validation=test)
    arguments = {"validation": test, "checkpoint": tmp_path / "checkpoint"}
    trainer.fit(train, **arguments, callback=lambda epoch: epoch.number == 3)
    resumed = replace(trainer, threads=3).fit(train, **arguments, callback=lambda epoch: numbers.append(epoch.number))
    assert (get_parameter_bytes(resumed), numbers) == (
        get_parameter_bytes(expected),
        list(range(4, len(expected.history) + 1)),
    )
    assert get_validation_scores(resumed.history) == get_validation_scores(expected.history)
    assert get_parameter_bytes(trainer.fit(train, **arguments)) == get_parameter_bytes(expected)


def test_the_checkpoint_of_another_fit_is_rejected_and_left_unchanged(create_trainer, split, tmp_path):
    (train, test), trainer, path = split, create_trainer(epochs=1), tmp_path / "checkpoint"
    model = trainer.fit(train, checkpoint=path)
    content = path.read_bytes()
    # The weights that a Recommender chooses follow from the seed and the ratings.
    has_choices = isinstance(trainer, lasgd.Recommender)
    changes = {"ratings": test, "validation": test} | ({"start": model} if hasattr(trainer, "factors") else {})
    with pytest.raises(ValueError, match=f"differs in: seed{', choices' * has_choices};"):
        replace(trainer, seed=1).fit(train, checkpoint=path)
    for name, value in changes.items():
        with pytest.raises(ValueError, match=f"differs in: {'choices, ' * (has_choices and name == 'ratings')}{name};"):
            trainer.fit(**{"ratings": train, name: value}, checkpoint=path)
    assert path.read_bytes() == content


@parametrize_iterative_trainers
def test_a_warm_start_lowers_the_first_error_and_accepts_new_ids(create_trainer, split):
    train, test = split
    users, items, values = train.triples()
    is_old = (users % 10 > 0) & (items % 10 > 0)
    old = create_trainer().fit(lasgd.Ratings(users[is_old], items[is_old], values[is_old]))
    warm, cold = (create_trainer(epochs=1).fit(train, start=start) for start in (old, None))
    assert warm.history[0].train_rmse < 0.97 * cold.history[0].train_rmse
    assert np.array_equal(warm.user_ids, train.user_ids)
    if not warm.is_implicit:
        assert warm.evaluate(test).rmse < 1.1 * create_trainer().fit(train).evaluate(test).rmse


def test_the_plot_of_the_history_has_the_training_and_validation_curves(create_trainer, split, tmp_path):
    history = limit_epochs(create_trainer(), 4).fit(split[0], validation=split[1]).history
    figure = history.plot(tmp_path / "history.png")
    training, validation = (line.get_ydata().tolist() for axes in figure.axes for line in axes.lines)
    assert training == [epoch.train_rmse for epoch in history]
    assert validation == np.abs(get_validation_scores(history)).tolist()
    assert (tmp_path / "history.png").read_bytes().startswith(b"\x89PNG")


# Queries


@parametrize_factor_trainers
def test_a_prediction_is_the_score_clipped_to_the_range_of_the_ratings(model, ratings):
    expected = compute_all_scores(model)
    if not model.is_implicit:
        expected = expected.clip(ratings.values.min(), ratings.values.max())
    np.testing.assert_allclose(predict_all_pairs(model), expected, atol=1e-5)


def test_a_pair_with_an_unknown_id_gets_the_mean_and_the_known_bias(model, ratings):
    mean = 0 if model.is_implicit else ratings.values.mean(dtype=float)
    actual = model.predict([model.user_ids[3], "unknown", -1], [10**12, model.item_ids[5], "unknown"])
    biases = [model.user_biases[3], model.item_biases[5], 0] if is_factor_model(model) else [0, 0, 0]
    np.testing.assert_allclose(actual, np.add(mean, biases), rtol=1e-6)


def test_users_get_their_best_unseen_items_by_unclipped_score(model, ratings):
    is_seen = ratings.to_sparse().toarray() > 0
    expected_indices, expected_scores = compute_top_k(np.where(is_seen, -np.inf, compute_all_scores(model)), 10)
    items, scores = model.recommend(model.user_ids)
    assert (type(items), scores.dtype) == (np.ndarray, np.float32)
    np.testing.assert_allclose(scores, expected_scores, atol=1e-5)
    assert (items == model.item_ids[expected_indices]).mean() > 0.999
    for row in (0, 17, -1):
        row_items, row_scores = model.recommend(str(model.user_ids[row]))
        assert (row_items.tolist(), row_scores.tolist()) == (items[row].tolist(), scores[row].tolist())
    scores = model.recommend(model.user_ids, 3, include_seen=True)[1]
    np.testing.assert_allclose(scores, compute_top_k(compute_all_scores(model), 3)[1], atol=1e-5)


@pytest.mark.parametrize("n", [1, 3, 1000])
def test_the_first_queries_of_a_large_catalog_get_the_results_of_later_ones(model, n, monkeypatch):
    users, items = [model.user_ids[5], "unknown", model.user_ids[0]], model.item_ids[[5, 0]]

    def run_queries(model):
        results = *model.recommend(users, n), *model.recommend(users, n, allow=model.item_ids[::7])
        return [array.tolist() for array in (*results, *model.similar_items(items, n))]

    expected = run_queries(model)
    monkeypatch.setattr("lasgd.retrieval.streaming_index._MIN_STREAMED_FLOAT_COUNT", 0)
    monkeypatch.delattr("lasgd.retrieval.streaming_index.TopKIndex")
    assert run_queries(pickle.loads(pickle.dumps(model))) == expected


@pytest.mark.parametrize("user", [7, "unknown"])
def test_allow_and_exclude_filter_the_full_ranking(model, user):
    ranking = model.recommend(user, 10**9)[0].tolist()
    allow, exclude = [*model.item_ids[::3], "unknown"], set(ranking[:20])
    assert model.recommend(user, 5, allow=allow)[0].tolist() == [item for item in ranking if item in allow][:5]
    assert model.recommend(user, 5, exclude=exclude)[0].tolist() == ranking[20:25]
    actual = model.recommend([user], 5, allow=allow, exclude=exclude)[0][0]
    assert actual.tolist() == [item for item in ranking[20:] if item in allow][:5]
    assert model.recommend(user, 1, exclude=ranking[0])[0].tolist() == ranking[1:2]
    assert model.recommend(user, allow=[])[0].shape == (0,)


@pytest.mark.parametrize("exclude", ["unknown", [1, 2], {"Item 1"}])
def test_an_exclude_list_without_a_known_id_is_refused(model, exclude):
    with pytest.raises(ValueError, match="knows no item in exclude="):
        model.recommend(7, exclude=exclude)
    best = model.recommend(7, 2, exclude=[])[0]
    assert model.recommend(7, 1, exclude=[best[0], "unknown"])[0] == best[1]


def test_an_unknown_user_gets_the_cold_start_ranking(model, ratings):
    if not is_factor_model(model):
        strengths = ValueScale.from_ratings(ratings, "auto").compute_strengths(ratings)
        cold_start_scores = np.bincount(ratings._pattern.columns, strengths) / ratings.shape[0]
    elif model.is_implicit:
        cold_start_scores = ratings._pattern.column_degrees / ratings.shape[0]
    elif model.item_biases.any():
        cold_start_scores = model.mean + model.item_biases
    else:
        cold_start_scores = compute_all_scores(model).mean(axis=0)
    (expected_indices,), (expected_scores,) = compute_top_k(cold_start_scores[None], 8)
    items, scores = model.recommend([-1, 7, -2], 8)
    assert items[0].tolist() == items[2].tolist() == model.item_ids[expected_indices].tolist()
    np.testing.assert_allclose(scores[0], expected_scores, rtol=1e-5)
    assert items[1].tolist() == model.recommend(7, 8)[0].tolist()


def test_an_empty_query_gives_empty_results(model):
    assert model.predict([], []).shape == (0,)
    for search in (model.recommend, model.similar_items, model.similar_users):
        assert [array.shape for array in search([], 4)] == [(0, 4), (0, 4)]


@pytest.mark.parametrize("axis_name", AXIS_NAMES)
@parametrize_iterative_trainers
def test_neighbors_are_the_nearest_by_shrunk_cosine_and_exclude_the_query(model, axis_name):
    ids, find_similar = getattr(model, f"{axis_name}_ids"), getattr(model, f"similar_{axis_name}s")
    assert_similarities_are_shrunk(model, axis_name)
    assert len(find_similar(ids[0], 10**6)[0]) == len(ids) - 1


@pytest.mark.parametrize("axis_name", AXIS_NAMES)
def test_an_unknown_id_has_no_neighbors(model, axis_name):
    ids, find_similar = getattr(model, f"{axis_name}_ids"), getattr(model, f"similar_{axis_name}s")
    with pytest.raises(ValueError, match=f"no ratings of the {axis_name} unknown"):
        find_similar([ids[0], "unknown"])


# Fold-in


@parametrize_axes
def test_folded_in_ids_are_predicted_about_as_well_as_trained_ones(create_trainer, axis):
    train, test = lasgd.Ratings(*generate_positive_triples(size=20_000)).split()
    columns, test_columns = train.triples(), test.triples()
    is_new = columns[axis] % 10 == 0
    base = create_trainer().fit(lasgd.Ratings(*(column[~is_new] for column in columns)))
    base_bytes = get_parameter_bytes(base)
    extended, retrained = fold_in(base, axis, *(column[is_new] for column in columns)), create_trainer().fit(train)

    new_test = lasgd.Ratings(*(column[test_columns[axis] % 10 == 0] for column in test_columns))
    if extended.is_implicit:
        scores = [model.predict(*new_test.triples()[:2]) for model in (extended, retrained)]
        assert np.corrcoef(scores)[0, 1] > 0.7
    else:
        assert extended.evaluate(new_test).rmse < 1.06 * retrained.evaluate(new_test).rmse
    old_pairs = [column[~is_new] for column in columns[:2]]
    assert np.array_equal(extended.predict(*old_pairs), base.predict(*old_pairs))
    assert (get_parameter_bytes(base), get_seen_pairs(extended)) == (base_bytes, get_seen_pairs(retrained))
    for actual, expected in zip(extended._contents.vocabularies, retrained._contents.vocabularies, strict=True):
        assert np.array_equal(actual.degrees, expected.degrees)


@parametrize_axes
@parametrize_iterative_trainers
def test_similarities_follow_the_degrees_after_fold_in(model, axis):
    model.similar_items(model.item_ids[0]), model.similar_users(model.user_ids[0])
    columns = [model.user_ids[:30], model.item_ids[:30]]
    columns[axis] = [10**6] * 30
    extended = fold_in(model, axis, *columns, np.arange(30) % 5 + 1)
    for axis_name in AXIS_NAMES:
        assert_similarities_are_shrunk(extended, axis_name)


def test_a_user_is_folded_in_identically_alone_and_in_a_batch(create_trainer, model, ratings):
    users, items, values = ratings.triples()
    users = users + 10_000
    batch_model = model.with_users(lasgd.Ratings(users, items, values))
    for user in (10_000, 10_700, 11_400):
        single_model = model.with_users(lasgd.Ratings(*(column[users == user] for column in (users, items, values))))
        assert np.array_equal(single_model.predict(user, model.item_ids), batch_model.predict(user, model.item_ids))
        if hasattr(create_trainer(), "factors"):
            expected = batch_model.user_factors[batch_model.user_ids == user][0]
            assert np.array_equal(single_model.user_factors[-1], expected)
