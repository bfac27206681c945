import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lasgd


@pytest.fixture
def listens():
    """A table in which two columns could be the item and two the value."""
    rng = np.random.default_rng(0)
    users, tracks = np.divmod(rng.choice(40 * 30, 400, replace=False), 30)
    columns = {"track_id": tracks, "user_id": users, "artist_id": tracks % 7 + 100}
    return pd.DataFrame(columns | {"a": rng.integers(1, 6, 400), "b": rng.integers(6, 11, 400)})


@pytest.mark.parametrize(
    ("has_header", "flags"), [(True, "--item track_id --value b"), (False, "--user 1 --item 0 --value 4")]
)
def test_predict_and_evaluate_find_the_columns_that_training_used(run_command, listens, has_header, flags):
    listens.to_csv("listens.csv", index=False, header=has_header)
    roles = (
        "user: user_id, item: track_id, value: b" if has_header else "user: column 1, item: column 0, value: column 4"
    )
    assert f"({roles})" in run_command(f"fit listens.csv {flags} -o model.npz").err
    model, users, items = lasgd.load("model.npz"), listens["user_id"], listens["track_id"]
    predictions = pd.read_csv(io.StringIO(run_command("predict model.npz listens.csv").out))
    np.testing.assert_allclose(predictions["prediction"], model.predict(users, items), rtol=1e-6)
    rmse = model.evaluate(lasgd.Ratings(users, items, listens["b"])).rmse
    assert f"test RMSE    {rmse:.6g}\n" in run_command("evaluate model.npz listens.csv").out


def test_a_model_of_events_is_evaluated_on_events(run_command, listens):
    listens[:300].to_csv("train.csv", index=False)
    listens[300:].to_csv("test.csv", index=False)
    expected = run_command(
        "fit train.csv --method implicit --item track_id --no-values --test test.csv -o model.npz"
    ).out
    assert run_command("evaluate model.npz test.csv").out.split()[:8] == expected.split()[3:11]


@pytest.mark.parametrize("flags", ["ratings.csv --test ./ratings.csv", "*.csv --test ratings.csv"])
def test_a_test_file_among_the_training_files_is_an_error(capture_error, flags):
    assert "is also among the training files" in capture_error(f"fit {flags}")


def test_the_same_file_twice_is_an_error(capture_error):
    assert "would be read twice" in capture_error("fit ratings.csv *.csv -o model.npz")


def test_a_refusal_names_flags_that_read_the_file(run_command, capture_error):
    Path("wide.csv").write_text("user,jam,tea,oat\nann,5,-1,2\nbob,-1,3,4\n")
    assert "--format 'wide'" in capture_error("info wide.csv")
    assert "--missing-value -1 to skip such rows, or --no-missing-value" in capture_error("info wide.csv --format wide")
    assert "ratings  4\n" in run_command("info wide.csv --format wide --missing-value -1").out
    assert "ratings  6\n" in run_command("info wide.csv --format wide --no-missing-value").out


def test_evaluate_applies_the_event_weights_that_training_used(run_command, listens):
    events = listens[["user_id", "track_id"]].assign(action=listens["a"] % 2 + 1)
    events[:300].to_csv("train.csv", index=False)
    events[300:].to_csv("test.csv", index=False)
    run_command("fit train.csv --method implicit --event-weights 1=0,2=4 -o model.npz")
    test = lasgd.read_ratings("test.csv", event_weights={1: 0, 2: 4})
    expected = lasgd.load("model.npz").evaluate_ranking(test, 20).ndcg
    assert f"{expected:.6g}\n" in run_command("evaluate model.npz test.csv").out
    assert f"{expected:.6g}\n" not in run_command("evaluate model.npz test.csv --event-weights 1=4,2=0").out
    assert "events, not ratings (0 to 4" in run_command("info test.csv --event-weights 1=0,2=4").out


@pytest.mark.parametrize("weights", ["view", "view=x", "view=1,view=2", "=1", "view=1,", "view=-1"])
def test_malformed_event_weights_are_an_error(capture_error, weights):
    assert "--event-weights" in capture_error(f"info ratings.csv --event-weights {weights}")
