import shutil
from pathlib import Path

import pytest
from cli.output_parsing import parse_fields, parse_number

import lasgd


def test_the_metrics_are_those_of_python(run_command, ratings):
    (model := lasgd.SGD(factors=10).fit(ratings.split(0.5)[0])).save("model.npz")
    output = run_command("evaluate model.npz ratings.csv -n 5 --min-value 4").out
    test = lasgd.read_ratings("ratings.csv")
    errors, ranking = model.evaluate(test), model.evaluate_ranking(test, 5, min_value=4)
    expected = {"test RMSE": errors.rmse, "test MAE": errors.mae, "recall@5": ranking.recall}
    expected |= {"precision@5": ranking.precision, "NDCG@5": ranking.ndcg, "MAP@5": ranking.map}
    assert {name: parse_number(output, name) for name in expected} == pytest.approx(expected, rel=1e-5)


def test_it_prints_the_test_metrics_that_fit_prints(run_command):
    shutil.copy("ratings.csv", "test.csv")
    fit_output = run_command("fit ratings.csv --test test.csv --textbook -q -o model.npz")
    expected = parse_fields(fit_output.out)
    assert (list(expected), fit_output.err) == (
        ["train RMSE", "test RMSE", "test MAE", "unknown ids", "trained on"],
        "",
    )
    assert expected["trained on"].startswith("9,000 of the 9,000 pairs")
    del expected["train RMSE"]
    assert parse_fields(run_command("evaluate model.npz test.csv").out) == expected


def test_pairs_that_were_trained_on_are_left_out_of_the_ranking_metrics_and_counted(run_command):
    events = lasgd.read_ratings("ratings.csv", value=False)
    train, test = events.split()
    (model := lasgd.ImplicitALS(factors=5).fit(train)).save("model.npz")
    output = run_command("evaluate model.npz ratings.csv").out
    assert parse_number(output, "NDCG@20") == pytest.approx(model.evaluate_ranking(test).ndcg, rel=1e-5)
    assert parse_fields(output)["left out"].startswith("7,200 relevant test pairs")


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(("row_count", "flags", "has_rmse"), [(9, "", True), (10, "", False), (10, "--value 2", True)])
def test_equal_test_values_are_events_unless_they_are_few_or_named(run_command, row_count, flags, has_rmse):
    Path("test.csv").write_text("userId,movieId,rating\n" + "".join(f"{row},{row},5\n" for row in range(row_count)))
    fields = parse_fields(run_command(f"evaluate model.npz test.csv {flags}").out)
    assert ("test RMSE" in fields, "NDCG@20" in fields) == (has_rmse, not has_rmse)
