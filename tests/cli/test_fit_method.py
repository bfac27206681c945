"""`lasgd fit --method auto`, and the other commands on its models."""

from pathlib import Path

import numpy as np
import pytest
from cli.output_parsing import parse_fields, parse_number, parse_rows
from support import ROOT, generate_triples

import lasgd

DUPLICATES = "0,0,2\n0,0,3\n"


def write_counts(column, extra_rows=""):
    rows = (f"{user},{item},{1 + (user + item) % 5}\n" for user, item, _ in zip(*generate_triples(), strict=True))
    Path("counts.csv").write_text(f"user,item,{column}\n" + "".join(rows) + extra_rows)


def get_methods(path):
    record = lasgd.load(path)._contents.trainer_record
    return [record["method"], *([record["ranking"]["method"]] if "ranking" in record else [])]


def check_same_lists(actual, expected):
    assert [array.tolist() for array in actual.recommend(actual.user_ids)] == [
        array.tolist() for array in expected.recommend(actual.user_ids)
    ]


def test_ratings_are_predicted_by_sgd_and_ranked_by_recommender(run_command):
    output = run_command("fit ratings.csv --test 0.2 --factors 8 --neighbors 7 --seed 3 -o model.npz")
    assert "using sgd for predictions and recommender for lists" in output.err
    ratings, model = lasgd.read_ratings("ratings.csv"), lasgd.load("model.npz")
    (train, test), (users, items, _) = ratings.split(0.2, seed=3), ratings.triples()
    sgd, recommender = lasgd.SGD(factors=8, seed=3), lasgd.Recommender(neighbors=7, seed=3)
    assert np.array_equal(model.predict(users, items), sgd.fit(ratings).predict(users, items))
    check_same_lists(model, expected := recommender.fit(ratings))
    assert np.array_equal(model.similar_items(items[0]), expected.similar_items(items[0]))
    assert parse_number(output.out, "test RMSE") == pytest.approx(sgd.fit(train).evaluate(test).rmse, rel=1e-5)
    expected_ndcg = recommender.fit(train).evaluate_ranking(test, min_value=-100).ndcg
    assert parse_number(output.out, "NDCG@20") == pytest.approx(expected_ndcg, rel=1e-5)


@pytest.mark.parametrize(
    ("column", "flags", "options"),
    [
        ("quantity", "", {}),
        ("plays", "", {"values": "counts"}),
        ("rating", "--values counts", {"values": "counts"}),
        ("rating", "--no-values", {}),
    ],
)
def test_events_are_summed_and_trained_on_by_recommender(run_command, column, flags, options):
    write_counts(column, DUPLICATES)
    assert "warning" not in run_command(f"fit counts.csv --factors 4 -o model.npz {flags}").err
    events = lasgd.read_ratings("counts.csv", duplicates="sum", value=False if "--no-values" in flags else None)
    check_same_lists(lasgd.load("model.npz"), lasgd.Recommender(factors=4, **options).fit(events))
    assert get_methods("model.npz") == ["recommender"]


@pytest.mark.parametrize(("column", "expected_maximum"), [("plays", 9), ("rating", 5)])
def test_added_duplicates_are_merged_as_those_of_training(run_command, column, expected_maximum):
    write_counts(column)
    run_command("fit counts.csv --method item-item -o model.npz")
    Path("new.csv").write_text("1000,1,4\n1000,1,5\n1000,2,1\n")
    run_command("add model.npz new.csv -o extended.npz")
    assert lasgd.load("extended.npz")._contents.value_range == (1, expected_maximum)


@pytest.mark.parametrize("flags", ["", "--method recommender", "--method item-item"])
def test_the_duplicates_of_a_rating_are_not_summed(run_command, flags):
    write_counts("rating", "0,0,5\n" * 3)
    assert run_command(f"fit counts.csv -o model.npz {flags}").err.count("keeps its latest rating") == 1
    assert lasgd.load("model.npz")._contents.value_range == (1, 5)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("counts.csv --values ratings", ["sgd", "recommender"]),
        ("counts.csv --event-weights 1=1,2=1,3=1,4=1,5=9", ["recommender"]),
        ("ratings.csv --learning-rate 0.01", ["sgd"]),
        ("ratings.csv --textbook", ["sgd"]),
        ("ratings.csv --grid 2 2", ["sgd"]),
        ("ratings.csv --no-seen", ["sgd"]),
        ("counts.csv --no-seen", ["implicit"]),
        ("ratings.csv --solver cg", ["als"]),
        ("ratings.csv --textbook --tolerance 0.1", ["als"]),
        ("counts.csv --solver cholesky", ["implicit"]),
        ("counts.csv --alpha 2", ["implicit"]),
        ("counts.csv --degree-regularization 2", ["item-item"]),
    ],
)
def test_the_flags_and_the_data_select_the_methods(run_command, arguments, expected):
    write_counts("plays")
    notes = run_command(f"fit {arguments} -o model.npz").err
    assert get_methods("model.npz") == expected
    assert (f"using --method {expected[0]} because of --" in notes) == (expected[-1] != "recommender")


@pytest.mark.parametrize(
    ("column", "scale", "expected"),
    [("weight", 1, ["recommender"]), ("rating", 1, ["sgd", "recommender"]), ("weight", 0.3, ["sgd", "recommender"])],
)
def test_large_integers_with_a_long_tail_are_counts_unless_they_are_named_ratings(run_command, column, scale, expected):
    users, items, values = generate_triples()
    rows = np.column_stack([users, items, scale * np.ceil(np.exp(1.5 * values))])[[0, *range(len(users))]]
    np.savetxt("counts.csv", rows, "%d,%d,%.1f", header=f"user,item,{column}", comments="")
    run_command("fit counts.csv -o model.npz")
    assert get_methods("model.npz") == expected


@pytest.mark.parametrize(
    ("column", "cycle", "expected"),
    [
        ("value", [0, 0, 0, 0, 0, 5, 8, 9], "ratings"),
        ("rating", [1, 1, 1, 1, 1, 2, 3, 5], "ratings"),
        ("value", [1, 1, 1, 1, 1, 2, 3, 50], "counts"),
    ],
)
def test_skewed_values_are_ranked_by_their_type_and_can_be_folded_into(run_command, column, cycle, expected):
    rows = (f"{row // 5},{row % 23},{cycle[row % 8]}\n" for row in range(200))
    Path("skewed.csv").write_text(f"user,item,{column}\n" + "".join(rows))
    run_command("fit skewed.csv --no-missing-value -o model.npz")
    assert parse_fields(run_command("info model.npz").out)["values"] == expected
    Path("new.csv").write_text(f"user,item,{column}\n1000,1,-2\n1000,2,3\n")
    run_command("add model.npz new.csv -o extended.npz")
    assert np.isfinite(lasgd.load("extended.npz").recommend(1000)[1]).all()


@pytest.mark.parametrize("name", ["all_ones.csv", "order_id_as_rating.csv"])
def test_a_file_without_distinct_values_has_events(run_command, name):
    run_command(f"fit {ROOT}/tests/io/cases/{name} -o model.npz")
    assert get_methods("model.npz") == ["recommender"]


def test_an_invalid_option_is_reported_before_the_file_is_read(capture_error):
    assert "factors must be" in capture_error("fit ratings.csv --factors 0 -o model.npz")


def test_both_trainers_resume_from_their_checkpoints(run_command):
    command = "fit ratings.csv --test 0.2 --checkpoint state -o"
    run_command(f"{command} first.npz")
    times = {path.name: path.stat().st_mtime_ns for path in Path().glob("state*")}
    assert set(times) == {"state", "state.ranking", "state.refit", "state.refit.ranking"}
    run_command(f"{command} resumed.npz")
    assert {path.name: path.stat().st_mtime_ns for path in Path().glob("state*")} == times
    check_same_lists(lasgd.load("resumed.npz"), lasgd.load("first.npz"))


@pytest.mark.parametrize(("flags", "expected"), [("", ["sgd", "recommender"]), ("--no-values", ["recommender"])])
def test_a_model_is_continued_by_the_methods_that_trained_it(run_command, flags, expected):
    run_command(f"fit ratings.csv -o start.npz {flags}")
    run_command(f"fit ratings.csv --start start.npz --epochs 1 -o warm.npz {flags}")
    run_command(f"fit ratings.csv --epochs 1 -o cold.npz {flags}")
    assert get_methods("warm.npz") == expected
    assert lasgd.load("warm.npz").history[0].train_rmse < lasgd.load("cold.npz").history[0].train_rmse


def test_the_other_commands_use_both_scorers(run_command):
    run_command("fit ratings.csv -o model.npz")
    ratings = lasgd.read_ratings("ratings.csv")
    sgd, recommender = lasgd.SGD().fit(ratings), lasgd.Recommender().fit(ratings)

    fields = parse_fields(run_command("info model.npz").out)
    assert (fields["method"], fields["lists"].split(",")[0]) == ("sgd, default rule", "recommender")
    assert (choices := recommender._contents.ranking_scorer.describe_choices())
    assert choices.items() <= fields.items()

    fields = parse_fields(run_command("evaluate model.npz ratings.csv").out)
    assert (float(fields["test RMSE"]), "NDCG@20" in fields) == (pytest.approx(sgd.evaluate(ratings).rmse, 1e-5), False)

    Path("new.csv").write_text("user,item,rating\n1000,1,5\n1000,2,1\n1000,3,4\n")
    new = lasgd.read_ratings("new.csv")
    run_command("add model.npz new.csv -o extended.npz")
    assert lasgd.load("extended.npz").predict(1000, 7) == sgd.with_users(new).predict(1000, 7)
    actual = [int(row[2]) for row in parse_rows(run_command("recommend extended.npz 1000").out)[1:]]
    assert actual == recommender.with_users(new).recommend(1000)[0].tolist()

    assert "lists" in run_command("convert model.npz -o actual.txt").err
    sgd.save_libmf("expected.txt")
    assert Path("actual.txt").read_bytes() == Path("expected.txt").read_bytes()
