import pytest

import lasgd


def test_every_step_of_the_ablation_reaches_the_rmse_of_textbook_als(run_tool, ratings_path, file_split):
    steps, scaling_rows = run_tool("thesis.als_ablation", ratings_path, "--factors", 20)
    train = file_split[0]
    expected_rmse = lasgd.ALS.textbook(factors=20, epochs=2).fit(train).history[-1].train_rmse
    assert [step["RMSE"] for step in steps] == pytest.approx([expected_rmse] * 5, rel=1e-4)
    assert steps[3]["speedup over previous"] == pytest.approx(steps[2]["seconds"] / steps[3]["seconds"])
    assert steps[3]["speedup over first"] == pytest.approx(steps[0]["seconds"] / steps[3]["seconds"])
    assert [row["threads"] for row in scaling_rows] == [1, 2]
