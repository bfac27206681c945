"""The files here have valid checksums, so only the checks of their contents protect the kernels."""

import json
from copy import deepcopy

import numpy as np
import pytest
from recommender.planted_events import create_events, generate_timed_events

import lasgd


@pytest.fixture(scope="module")
def arrays(tmp_path_factory):
    """Those of a blend with times and repeats, which has every array that a list scorer can have."""
    model = lasgd.Recommender(factors=4, neighbors=5, epochs=1).fit(create_events(*generate_timed_events(20, 150)))
    model.save(path := tmp_path_factory.mktemp("blend") / "model.npz")
    with np.load(path) as archive:
        assert {"scorer_0/time_quantiles", "scorer_0/repeat_rates"} < set(archive)
        return dict(archive)


def load_arrays(directory, arrays):
    np.savez(directory / "model.npz", **arrays)
    return lasgd.load(directory / "model.npz")


def replace_first(array, value):
    array = array.copy()
    array.flat[0] = value
    return array


def assert_rejected_or_usable(directory, arrays, description):
    try:
        model = load_arrays(directory, arrays)
    except ValueError as error:
        assert "model.npz" in str(error), description  # noqa: PT017
        return
    item = model.item_ids[0]
    model = model.with_users(create_events([-1, -1], [item, item], [1, 99])).with_items(create_events([0], [-1], [5]))
    for _, scores in (model.recommend([*model.user_ids, -2], 300, include_seen=True), model.similar_items(item)):
        assert np.isfinite(np.ma.compressed(scores)).all(), description


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("neighbors/edge_targets", -1, "target does not exist"),
        ("neighbors/edge_targets", 200, "target does not exist"),
        ("neighbors/edge_counts", -1, "damaged"),
        ("neighbors/edge_counts", 2**31 - 1, "damaged"),
        ("neighbors/edge_weights", -1, "negative"),
        # A term of 0 in a sum of cosines would let the kernel list an item as visited many times.
        ("neighbors/edge_cosines", 0, "not positive"),
        ("neighbors/edge_cosines", 1e-40, "not positive"),
        ("neighbors/strengths", 1e-40, "strength is out of range"),
        ("neighbors/strengths", -1, "strength is out of range"),
        ("scales", 0, "not positive"),
        ("time_quantiles", np.nan, "times"),
        ("time_quantiles", 1e9, "times"),
    ],
)
def test_an_invalid_element_is_reported(arrays, tmp_path, name, value, message):
    name = f"scorer_0/{name}"
    with pytest.raises(ValueError, match=message):
        load_arrays(tmp_path, arrays | {name: replace_first(arrays[name], value)})


@pytest.mark.parametrize(
    "modify",
    [
        lambda array: array[:0],
        lambda array: array[:-1],
        lambda array: array[::-1],
        np.zeros_like,
        lambda array: replace_first(array, np.nan if array.dtype.kind == "f" else 1),
        lambda array: array.astype(np.int16),
        None,
    ],
    ids=["empty", "short", "reversed", "zeros", "not a number", "another dtype", "missing"],
)
def test_a_file_with_a_modified_array_is_rejected_or_usable(arrays, tmp_path, modify):
    for name, array in arrays.items():
        with np.errstate(invalid="ignore"):
            replacement = {name: modify(array)} if modify else {}
        assert_rejected_or_usable(tmp_path, {key: arrays[key] for key in arrays.keys() - {name}} | replacement, name)


@pytest.mark.parametrize("value", [None, "text", -1, 0, float("nan"), float("inf"), {}], ids=str)
def test_a_file_with_a_modified_header_field_is_rejected_or_usable(arrays, tmp_path, value):
    original = json.loads(arrays["lasgd"].tobytes())
    paths = [["half_life"], ["weights"], ["weights", "cosine"], ["neighbors"], ["factors"]]
    paths += [
        ["neighbors", group, name] for group, fields in original["scorers"][0]["neighbors"].items() for name in fields
    ]
    for *parents, name in paths:
        header = deepcopy(original)
        fields = header["scorers"][0]
        for parent in parents:
            fields = fields[parent]
        fields[name] = value
        encoded = np.frombuffer(json.dumps(header).encode(), np.uint8)
        assert_rejected_or_usable(tmp_path, arrays | {"lasgd": encoded}, name)
