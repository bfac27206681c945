import pytest

import lasgd


def test_the_final_rmse_is_that_of_a_fit_with_the_thesis_settings(run_tool, ratings_path, file_split):
    ((row,),) = run_tool("thesis.convergence", ratings_path, "--side", 4)
    train, test = file_split
    layout = lasgd.Layout(grid=(4, 4), partition="rows_first", sequence="shuffled", order="lasgd")
    learning_rate = 0.003 * 5 / float(train.triples()[2].max())
    trainer = lasgd.SGD.textbook(
        learning_rate=learning_rate, regularization=0.1, epochs=40, layout=layout, schedule="sync"
    )
    assert row["epochs"] == 40
    assert row["LASGD"] == pytest.approx(trainer.fit(train).evaluate(test).rmse)
    assert row["sequential SGD"] == pytest.approx(row["LASGD"], rel=0.01)
    assert 0 < abs(row["LASGD"] - row["sequential SGD"]) <= row["maximum difference at any epoch"] < 0.05
