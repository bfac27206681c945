import numpy as np
import pytest

import lasgd


def test_each_rmse_is_that_of_a_default_fit_on_the_documented_split(run_tool, public_data):
    directory, triples = public_data
    rows, update_rows = run_tool("benchmarks.accuracy", directory)
    is_test = np.random.default_rng(0).random(len(triples[0])) < 0.2
    is_new_user = triples[0] % 10 == 0

    def select_ratings(mask):
        return lasgd.Ratings(*(column[mask] for column in triples))

    train, test, new_user_test = (
        select_ratings(~is_test),
        select_ratings(is_test),
        select_ratings(is_test & is_new_user),
    )
    for trainer, update_row in zip((lasgd.SGD(), lasgd.ALS()), update_rows, strict=True):
        model = trainer.fit(train)
        rmse = model.evaluate(test).rmse
        trainer_rows = [row for row in rows if row["trainer"] == type(trainer).__name__]
        assert [row["lasgd"] for row in trainer_rows] == [rmse] * 5
        assert trainer_rows[0]["reduction, %"] == pytest.approx(100 * (0.8508 - rmse) / 0.8508)

        folded_in = trainer.fit(select_ratings(~is_test & ~is_new_user)).with_users(
            select_ratings(~is_test & is_new_user)
        )
        assert update_row["new users, trained"] == model.evaluate(new_user_test).rmse
        assert update_row["new users, folded in"] == folded_in.evaluate(new_user_test).rmse
        assert update_row["all users, after warm start"] == trainer.fit(train, start=model).evaluate(test).rmse
