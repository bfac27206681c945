import numpy as np
import pytest

import lasgd
from benchmarks.queries import create_unprunable_model, measure_extra_megabytes


def test_the_extra_memory_is_that_of_a_first_query_even_if_the_model_has_cached_its_index():
    ratings = lasgd.Ratings(*lasgd.datasets.twin("amazon_movies", 0.01))
    queried_model, new_model = (lasgd.SGD(factors=4, epochs=1).fit(ratings) for _ in range(2))
    queried_model.recommend(queried_model.user_ids)
    assert measure_extra_megabytes(queried_model) == pytest.approx(measure_extra_megabytes(new_model), rel=0.01)


def test_an_unprunable_model_ranks_with_item_factors_of_equal_norm(model):
    unprunable = create_unprunable_model(model)
    np.testing.assert_allclose(np.linalg.norm(unprunable.item_factors, axis=1), 1, rtol=1e-6)
    np.testing.assert_array_equal(unprunable.user_factors, model.user_factors)
    scores = unprunable.item_factors @ model.user_factors[0] + model.item_biases
    items, _ = unprunable.recommend(model.user_ids[0], include_seen=True)
    np.testing.assert_array_equal(items, model.item_ids[np.argsort(-scores)[:10]])


def test_each_model_is_timed_with_batched_and_single_queries(run_tool, require_peers, ratings_path):
    require_peers("implicit")
    (rows,) = run_tool("benchmarks.queries", ratings_path, "--factors", 8)
    assert [(row["model"], row["job"]) for row in rows] == [
        (model, f"recommend, {queries}")
        for model in ("SGD", "ALS", "ImplicitALS", "unprunable")
        for queries in ("many users", "one user per call")
    ]
