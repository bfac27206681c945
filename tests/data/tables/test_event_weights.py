import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lasgd

WEIGHTS = {"view": 1, "addtocart": 4, "remove": 0}
EXPECTED = {(1, 10): 6, (1, 20): 1, (2, 10): 0, (2, 30): 4}


@pytest.fixture
def events():
    return pd.DataFrame(
        {
            "visitorid": [1, 1, 1, 1, 2, 2],
            "event": ["view", "view", "view", "addtocart", "remove", "addtocart"],
            "itemid": [10, 20, 10, 10, 10, 30],
            "timestamp": [1, 2, 3, 6, 4, 5],
        }
    )


def convert_to_dict(ratings):
    return {(user, item): value for user, item, value in zip(*ratings.triples(), strict=True)}


def read_text(directory, text, **options):
    (path := directory / "events.txt").write_text(text)
    return lasgd.read_ratings(path, **options)


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "irregular.csv": lambda frame, path: path.write_text(frame.to_csv(index=False).replace("\n2", "\n\n2")),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "partitions": lambda frame, path: frame.to_parquet(path, partition_cols=["event"]),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", ["event", None])
@pytest.mark.parametrize("codes", [None, {"view": 7, "addtocart": -1, "remove": 99}])
@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_sums_the_weights_of_a_pair(tmp_path, events, suffix, codes, value):
    weights = WEIGHTS if codes is None else {codes[name]: weight for name, weight in WEIGHTS.items()}
    events["event"] = events["event"] if codes is None else events["event"].map(codes)
    WRITERS[suffix](events, path := tmp_path / f"events.{suffix}")
    ratings = lasgd.read_ratings(path, value=value, event_weights=weights)
    assert convert_to_dict(ratings) == EXPECTED
    assert ratings.source_columns["value"] == "event"


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, lambda frame: frame.astype({"event": "category"}), pl.from_pandas, pa.table]
)
def test_data_frames_take_event_weights(events, convert):
    assert convert_to_dict(lasgd.Ratings.from_frame(convert(events), event_weights=WEIGHTS)) == EXPECTED


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1,10,view\n2,30,addtocart\n", {}),
        ("view,1,10\naddtocart,2,30\n", {}),
        ("user,item,rating,action\n1,10,5,view\n2,30,3,addtocart\n", {}),
        ("user,10,30\n1,view,\n2,,addtocart\n", {"format": "wide"}),
        (
            "%%MatrixMarket matrix coordinate integer general\n2 30 2\n1 10 8\n2 30 9\n",
            {"event_weights": {8: 1, "9": 4}},
        ),
    ],
)
def test_the_event_column_is_inferred_in_other_layouts(tmp_path, text, options):
    ratings = read_text(tmp_path, text, **{"event_weights": WEIGHTS} | options)
    assert convert_to_dict(ratings) == {(1, 10): 1, (2, 30): 4}


def test_a_type_without_a_weight_is_named_with_its_line_and_the_other_types(tmp_path, events):
    with pytest.raises(ValueError, match=r"line 6: .*'remove' has no weight.* 'addtocart', 'remove', 'view'; "):
        read_text(tmp_path, events.to_csv(index=False), event_weights={"view": 1, "addtocart": 4})


def test_the_list_of_types_is_truncated():
    frame = pd.DataFrame({"user": range(50), "item": range(50), "event": range(50)})
    with pytest.raises(ValueError, match="'19' and 30 more"):
        lasgd.Ratings.from_frame(frame, value="event", event_weights={0: 1})


@pytest.mark.parametrize(("types", "weights"), [(["view", None, "addtocart"], WEIGHTS), ([1, None, 2], {1: 1, 2: 4})])
def test_a_blank_type_is_skipped_with_a_warning(types, weights):
    frame = pd.DataFrame({"user": [1, 2, 3], "item": [1, 2, 3], "event": types})
    with pytest.warns(UserWarning, match="skipped 1 row with no event type"):
        assert lasgd.Ratings.from_frame(frame, event_weights=weights).values.tolist() == [1, 4]


@pytest.mark.parametrize(
    ("options", "error_type", "message"),
    [
        ({"event_weights": {"view": -1}}, ValueError, "at least 0, got -1 for 'view'"),
        ({"event_weights": {"view": np.nan}}, ValueError, "finite"),
        ({"event_weights": {"view": np.inf}}, ValueError, "finite"),
        ({"event_weights": {"view": 1e39}}, ValueError, "float32"),
        ({"event_weights": {"view": 0}}, ValueError, "above 0"),
        ({"event_weights": {}}, ValueError, "above 0"),
        ({"event_weights": {1: 1, "1": 2}}, ValueError, "twice"),
        ({"event_weights": {"view": "1"}}, TypeError, "number"),
        ({"event_weights": {1.5: 1}}, TypeError, "integers or text"),
        ({"event_weights": ["view"]}, TypeError, "dict"),
        ({"event_weights": {"click": 1}}, ValueError, "no column has the event types 'click'"),
        ({"event_weights": WEIGHTS, "value": False}, ValueError, "does not apply with value=False"),
        ({"event_weights": WEIGHTS, "missing_value": -1}, ValueError, "missing_value= does not apply"),
    ],
)
def test_invalid_options_are_refused(events, options, error_type, message):
    with pytest.raises(error_type, match=message):
        lasgd.Ratings.from_frame(events, **options)


def test_two_columns_with_the_types_are_refused(events):
    with pytest.raises(ValueError, match=r"several columns have the event types.*set value="):
        lasgd.Ratings.from_frame(events.assign(previous="view"), event_weights=WEIGHTS)


@pytest.mark.parametrize("suffix", WRITERS)
def test_the_error_for_a_text_value_column_names_event_weights(tmp_path, events, suffix):
    WRITERS[suffix](events, path := tmp_path / f"events.{suffix}")
    with pytest.raises((ValueError, TypeError), match="set event_weights="):
        lasgd.read_ratings(path, value="event")


def test_a_split_by_time_divides_the_events_of_a_pair(events):
    train, test = lasgd.Ratings.from_frame(events, event_weights=WEIGHTS).split(0.3, by="time")
    assert convert_to_dict(train) == {(1, 10): 2, (1, 20): 1, (2, 10): 0}
    assert convert_to_dict(test) == {(1, 10): 4, (2, 30): 4}
    assert train._has_event_weights


def test_another_policy_for_duplicates_applies(events):
    ratings = lasgd.Ratings.from_frame(events, event_weights=WEIGHTS, duplicates="max")
    assert convert_to_dict(ratings) == EXPECTED | {(1, 10): 4}


@pytest.mark.parametrize("trainer", [lasgd.SGD(), lasgd.ALS()])
def test_trainers_of_ratings_refuse_weighted_shards(tmp_path, events, trainer):
    events[:3].to_csv(tmp_path / "0.csv", index=False)
    events[3:].to_csv(tmp_path / "1.csv", index=False)
    ratings = lasgd.read_ratings(tmp_path / "*.csv", event_weights=WEIGHTS)
    assert convert_to_dict(ratings) == EXPECTED
    with pytest.raises(ValueError, match="got events that were read with event_weights"):
        trainer.fit(ratings)


def test_equal_weights_never_become_ratings():
    frame = pd.DataFrame({"user": 1, "item": range(12), "event": "view"})
    ratings = lasgd.Ratings.from_frame(frame, event_weights=WEIGHTS)
    model = lasgd.ALS().fit(lasgd.Ratings([1, 1, 2], [1, 2, 1], [1, 2, 3]))
    with pytest.raises(ValueError, match="event_weights"):
        model.with_users(ratings)
