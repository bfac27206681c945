import re
from pathlib import Path

import pytest
from cli.output_parsing import parse_number
from support import get_parameter_bytes, list_triples

import lasgd


def test_a_test_fraction_is_held_out_and_evaluated_as_in_python(run_command):
    output = run_command("fit ratings.csv --test 0.2 --factors 8 --seed 3 -o model.npz")
    ratings, trainer = lasgd.read_ratings("ratings.csv"), lasgd.SGD(factors=8, seed=3)
    train, test = ratings.split(0.2, seed=3)
    expected = trainer.fit(train)
    assert get_parameter_bytes(lasgd.load("model.npz")) == get_parameter_bytes(trainer.fit(ratings))
    assert "trained the saved model on all 9,000 ratings" in output.err
    assert parse_number(output.out, "train RMSE") == pytest.approx(expected.history[-1].train_rmse, rel=1e-5)
    assert parse_number(output.out, "test RMSE") == pytest.approx(expected.evaluate(test).rmse, rel=1e-5)
    assert "user: userId, item: movieId, value: rating" in output.err


@pytest.mark.parametrize(
    ("flags", "trainer"),
    [
        ("--method als --solver cg --cg-steps 2 --tolerance 0.01", lasgd.ALS(solver="cg", cg_steps=2, tolerance=0.01)),
        ("--method als --textbook --factors 5", lasgd.ALS.textbook(factors=5)),
        ("--method implicit --no-values --alpha 3 --scaling linear", lasgd.ImplicitALS(alpha=3, scaling="linear")),
    ],
)
def test_the_flags_of_a_method_reach_its_trainer(run_command, flags, trainer):
    output = run_command(f"fit ratings.csv --test 0.2 --split user -n 5 -o model.npz {flags}").out
    ratings = lasgd.read_ratings("ratings.csv", value=False if "implicit" in flags else None)
    train, test = ratings.split(0.2, by="user")
    expected = trainer.fit(train)
    assert get_parameter_bytes(lasgd.load("model.npz")) == get_parameter_bytes(trainer.fit(ratings))
    assert parse_number(output, "NDCG@5") == pytest.approx(expected.evaluate_ranking(test, 5).ndcg, rel=1e-5)


def test_the_layout_flags_reach_the_trainer(run_command):
    flags = "--grid 2 3 --partition rows_first --order lasgd --no-contiguous --schedule sync"
    run_command(f"fit ratings.csv -o model.npz {flags}")
    expected = lasgd.Layout(grid=(2, 3), partition="rows_first", order="lasgd", contiguous=False)
    record = lasgd.load("model.npz")._contents.trainer_record
    assert (lasgd.Layout(**record["layout"]), record["schedule"]) == (expected, "sync")


def test_the_implicit_method_sums_the_quantities_of_duplicates(run_command):
    Path("events.csv").write_text("user,item,quantity\n1,a,2\n1,a,3\n2,b,1\n2,a,1\n")
    assert "warning" not in run_command("fit events.csv --method implicit -o model.npz").err
    expected = lasgd.ImplicitALS().fit(lasgd.Ratings([1, 2, 2], ["a", "b", "a"], [5, 1, 1]))
    assert get_parameter_bytes(lasgd.load("model.npz")) == get_parameter_bytes(expected)
    error = run_command("evaluate model.npz events.csv", expected_status=2).err
    assert "warning" not in error
    assert "all 3 relevant test pairs are in the training data" in error


def test_a_fit_stops_early_is_plotted_and_resumes_from_its_checkpoint(run_command):
    flags = "--test 0.2 --epochs 200 --regularization 0 --patience 2 --checkpoint checkpoint --plot history.svg"
    notes = run_command(f"fit ratings.csv {flags} -o first.npz").err
    first = lasgd.load("first.npz")
    kept_number, epoch_count = map(int, re.search(r"kept epoch (\d+) of (\d+)", notes).groups())
    assert len(first.history) <= kept_number <= epoch_count < 200
    assert "<svg" in Path("history.svg").read_text()
    modification_time = Path("checkpoint").stat().st_mtime_ns
    run_command(f"fit ratings.csv {flags} -o resumed.npz")
    assert Path("checkpoint").stat().st_mtime_ns == modification_time
    resumed = lasgd.load("resumed.npz")
    # An epoch that ran again would have another duration.
    assert (get_parameter_bytes(resumed), resumed.history[0]) == (get_parameter_bytes(first), first.history[0])


def test_there_is_no_second_fit_without_an_output_or_with_a_test_file(run_command):
    assert run_command("fit ratings.csv --test 0.2 --epochs 2").err.count("trained") == 1
    Path("test.csv").write_text("userId,movieId,rating\n1,new,4\n2,3,5\n3,4,1\n")
    assert run_command("fit ratings.csv --test test.csv --epochs 2 -o model.npz").err.count("trained") == 1
    assert "new" not in lasgd.load("model.npz").item_ids.tolist()


def test_pairs_that_the_start_model_was_trained_on_are_not_tested(run_command):
    ratings, trainer = lasgd.read_ratings("ratings.csv"), lasgd.SGD(factors=4)
    old, new = ratings.split(0.5, seed=7)
    (start := trainer.fit(old)).save("start.npz")
    output = run_command("fit ratings.csv --start start.npz --factors 4 --test 0.2 -o model.npz")
    train, test = ratings.split(0.2)
    unseen = lasgd.Ratings(*zip(*set(list_triples(test)) & set(list_triples(new)), strict=True))
    expected = trainer.fit(train, start=start).evaluate(unseen).rmse
    assert parse_number(output.out, "test RMSE") == pytest.approx(expected, rel=1e-5)
    assert f"left out {1800 - len(unseen):,} of 1,800 test pairs" in output.err
    assert get_parameter_bytes(lasgd.load("model.npz")) == get_parameter_bytes(trainer.fit(ratings, start=start))
    error = run_command("fit ratings.csv --start model.npz --factors 4 --test 0.2", expected_status=2).err
    assert "trained on all 1,800 test pairs" in error


def test_a_start_model_without_seen_items_causes_a_warning_with_a_test(run_command, model):
    model.save("start.npz", seen=False)
    assert "may have been trained" in run_command("fit ratings.csv --start start.npz --factors 10 --test 0.2").err


@pytest.mark.parametrize("row_count", [4, 32])
def test_a_constant_value_column_trains_only_a_model_of_implicit_feedback(run_command, capture_error, row_count):
    rows = (f"{row // 2},{row % 3},1\n" for row in range(row_count))
    Path("ones.csv").write_text("user,item,rating\n" + "".join(rows))
    for method in ("sgd", "als"):
        assert "--method recommender" in capture_error(f"fit ones.csv --method {method} -q -o model.npz")
    run_command("fit ones.csv --method implicit -o model.npz")
    assert "events, not ratings" in run_command("info ones.csv").out


def test_ratings_without_a_shared_item_are_reported(run_command):
    Path("orders.csv").write_text("user,item,rating\n" + "".join(f"{row // 3},{row},{row % 5}\n" for row in range(30)))
    assert re.search("warning: no two users share an item.*--item", run_command("fit orders.csv -q -o model.npz").err)
    assert "no two users share an item" in run_command("info orders.csv").out


def test_start_continues_from_a_model_file(run_command, model):
    run_command("fit ratings.csv --start model.npz --factors 10 --no-seen -o next.npz")
    actual = lasgd.load("next.npz")
    assert get_parameter_bytes(actual) == get_parameter_bytes(
        lasgd.SGD(factors=10).fit(lasgd.read_ratings("ratings.csv"), start=model)
    )
    assert actual._contents.seen is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.csv -o model.npz", "missing.csv: No such file"),
        ("ratings.csv", "-o MODEL"),
        ("ratings.csv -o ratings.csv", "also an input"),
        ("ratings.csv -o missing/model.npz", "does not exist"),
    ],
)
def test_an_unusable_file_is_reported_in_one_line(capture_error, arguments, message):
    assert message in capture_error(f"fit {arguments}")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--factors many", "invalid int"),
        ("--test 20", "below 1"),
        ("--test 0.2 --split day", "--split must be one of"),
        ("--test 0.2 --split time --no-time", "with times; name their column with --time"),
        ("--learning-rate 50", "diverged"),
        ("--method als --learning-rate 1", "--learning-rate does not apply"),
        ("--method als --grid 2 2", "--grid does not apply"),
        ("--method implicit --textbook", "--textbook does not apply"),
        ("--method sgd --solver cg", "--solver does not apply to --method sgd"),
        (
            "--solver cg --learning-rate 1",
            "--learning-rate needs --method sgd; --solver needs --method als or implicit",
        ),
        ("--method recommender --no-seen", "--no-seen does not apply to --method recommender"),
        ("--weights factors", "each name one weight"),
        ("--checkpoint state -o state.ranking", "a file each"),
        ("--method implicit", "cannot be negative"),
        ("--patience 2", "give --test"),
        ("--plot history.doc", "use .png"),
        ("--test ratings.csv", "also among the training files"),
        ("--checkpoint model.npz", "a file each"),
        ("--test 0.2 --checkpoint state -o state.refit", "a file each"),
        ("--checkpoint ratings.csv", "also an input"),
    ],
)
def test_an_invalid_flag_is_reported_in_one_line(capture_error, flags, message):
    assert message in capture_error(f"fit ratings.csv -o model.npz -q {flags}")
