import json
import signal
import stat
from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import (
    TRAINERS,
    draw_small_ratings,
    generate_positive_triples,
    generate_triples,
    get_parameter_bytes,
    ignore_missing_overlap,
    limit_epochs,
    run_python,
)

import lasgd
from lasgd.data.feedback import Feedback
from lasgd.models.factors.scorer import FactorScorer
from lasgd.models.formats import model_file
from lasgd.models.formats.codec import ScorerCodec
from lasgd.models.formats.factor_codec import FACTOR_CODEC
from lasgd.models.scorer import Scorer, nest_arrays

SAVE_WITH_SIZE_LIMIT = """
import lasgd, resource, signal, sys
model = lasgd.load(sys.argv[1])
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
model.save(sys.argv[1])
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


def flip_bit(content, position, bit=0):
    return content[:position] + bytes([content[position] ^ 1 << bit]) + content[position + 1 :]


def get_seen_items(model):
    return model._contents.seen.concatenate_items().tolist()


@pytest.mark.parametrize("users", [[5, -3, 10**18], ["é", "", "007\0"]])
def test_a_loaded_model_equals_the_saved_one(tmp_path, users):
    model = lasgd.SGD().fit(lasgd.Ratings(users, ["a", "b", "a"], [1, 2, 3]))
    model.save(tmp_path / "model")
    loaded = lasgd.load(tmp_path / "model")
    assert (get_parameter_bytes(loaded), loaded.history, get_seen_items(loaded)) == (
        get_parameter_bytes(model),
        model.history,
        get_seen_items(model),
    )
    assert loaded.user_ids.tolist() == sorted(users)
    assert loaded._factor_scorer.users.objective == model._factor_scorer.users.objective
    assert np.array_equal(loaded.predict([*users, "new"], "a"), model.predict([*users, "new"], "a"))
    model.save(tmp_path / "model", seen=False)
    assert lasgd.load(tmp_path / "model")._contents.seen is None


def test_a_truncated_file_is_rejected_and_a_flipped_bit_is_rejected_or_harmless(path):
    model = lasgd.SGD(factors=2, epochs=1).fit(lasgd.Ratings(["a", "b"], [1, 2], [1, 2]))
    model.save(path)
    content, rejected_count = path.read_bytes(), 0
    for position in range(0, len(content), 3):
        path.write_bytes(flip_bit(content, position, position % 8))
        try:
            loaded = lasgd.load(path)
        except ValueError:
            rejected_count += 1
        else:
            assert (get_parameter_bytes(loaded), loaded.user_ids.tolist()) == (get_parameter_bytes(model), ["a", "b"])
        path.write_bytes(content[:position])
        with pytest.raises(ValueError, match="damaged"):
            lasgd.load(path)
    assert rejected_count > len(content) // 6


@ignore_missing_overlap
@settings(max_examples=300)
@given(draw_small_ratings(), st.sampled_from(sorted(TRAINERS)), st.data())
def test_a_corrupted_file_of_any_trainer_is_loaded_intact_or_rejected(tmp_path_factory, ratings, trainer, data):
    users, items, values = ratings.triples()
    ratings = lasgd.Ratings(users, [f"é{item}" for item in items], np.abs(values) + 1)
    model = limit_epochs(TRAINERS[trainer](), 2).fit(ratings)
    model.save(path := tmp_path_factory.mktemp("corrupted") / "model.npz")
    content = bytearray(path.read_bytes())
    changes = data.draw(st.lists(st.tuples(st.integers(0, 10**5), st.integers(1, 255)), max_size=2))
    for position, xor_mask in changes:
        content[position % len(content)] ^= xor_mask
    path.write_bytes(content)
    try:
        loaded = lasgd.load(path)
    except ValueError:
        assert changes
    else:
        assert (get_parameter_bytes(loaded), loaded.history) == (get_parameter_bytes(model), model.history)
        assert np.array_equal(loaded.recommend(users[0]), model.recommend(users[0]))


@pytest.mark.parametrize(
    ("name", "modify", "message"),
    [
        ("lasgd", lambda _: np.frombuffer(json.dumps({"format": 99}).encode(), np.uint8), "upgrade lasgd"),
        ("item_factors", lambda array: array[:-1], "wrong type or shape"),
        ("item_factors", lambda array: array[:, :-1], "differ"),
        ("item_biases", lambda array: array * np.nan, "not finite"),
        ("user_ids", lambda array: array[::-1], "not sorted"),
        ("user_ids", lambda array: array.astype(object), "wrong type or shape"),
        ("seen_items", lambda array: array + 1, "does not exist"),
    ],
)
def test_an_inconsistent_file_is_rejected(model, path, name, modify, message):
    model.save(path)
    with np.load(path) as archive:
        arrays = dict(archive)
    np.savez(path, **arrays | {name: modify(arrays[name])})
    with pytest.raises(ValueError, match=message):
        lasgd.load(path)


@dataclass(frozen=True)
class ScaledScorer(Scorer):
    base: FactorScorer
    item_scales: np.ndarray
    feedback = Feedback.IMPLICIT
    requires_seen_items = True

    def predict(self, users, items):
        return self.base.predict(users, items) * self.item_scales[items]

    def get_arrays(self):
        return nest_arrays("base", self.base) | {"item_scales": self.item_scales}


def read_scaled_scorer(stored):
    base = FACTOR_CODEC.read_scorer(stored.select_nested("base"))
    return ScaledScorer(base, stored.read("item_scales", np.float32, len(stored.items)))


@pytest.fixture
def combined_model(monkeypatch):
    codec = ScorerCodec(
        ScaledScorer, lambda scorer: {"base": FACTOR_CODEC.create_header(scorer.base)}, read_scaled_scorer
    )
    monkeypatch.setitem(model_file._CODECS, "scaled", codec)
    ratings = lasgd.Ratings(*generate_positive_triples())
    first, second = lasgd.ALS(epochs=2).fit(ratings), lasgd.ImplicitALS(factors=4, epochs=2).fit(ratings)
    scaled = ScaledScorer(second._factor_scorer, np.linspace(1, 2, len(first.item_ids), dtype=np.float32))
    return lasgd.Model(replace(first._contents, scorers=(first._factor_scorer, scaled)))


def test_several_scorers_and_nested_ones_round_trip(combined_model, path):
    combined_model.save(path)
    loaded, users = lasgd.load(path), combined_model.user_ids[:20]
    assert get_parameter_bytes(loaded) == get_parameter_bytes(combined_model)
    assert np.array_equal(loaded.recommend(users), combined_model.recommend(users))
    with np.load(path) as archive:
        assert {"user_factors", "scorer_1/item_scales", "scorer_1/base/user_factors"} < set(archive)


def test_a_model_that_scores_from_seen_items_is_not_saved_without_them(combined_model, path):
    with pytest.raises(ValueError, match="seen=False"):
        combined_model.save(path, seen=False)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"scorers": [{"type": "future"}]}, "unknown type 'future'; upgrade lasgd"),
        ({"scorers": []}, "no scorers"),
        ({"has_seen": False}, "seen items are missing"),
        ({"lowest": float("nan")}, "not finite"),
    ],
)
def test_an_inconsistent_header_is_rejected(combined_model, path, changes, message):
    combined_model.save(path)
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["lasgd"].tobytes()) | changes
    np.savez(path, **arrays | {"lasgd": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    with pytest.raises(ValueError, match=message):
        lasgd.load(path)


def test_an_archive_of_other_arrays_is_rejected(path):
    np.savez(path, *generate_triples())
    with pytest.raises(ValueError, match="not a lasgd model"):
        lasgd.load(path)


def test_a_failed_save_leaves_only_the_old_file(model, path):
    model.save(path)
    content = path.read_bytes()
    assert "File too large" in run_python("-c", SAVE_WITH_SIZE_LIMIT, path, "SIG_IGN", check=False).stderr
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], content)


def test_a_process_that_is_killed_while_saving_leaves_the_old_file_intact(model, path):
    model.save(path)
    content = path.read_bytes()
    assert run_python("-c", SAVE_WITH_SIZE_LIMIT, path, "SIG_DFL", check=False).returncode == -signal.SIGXFSZ
    assert path.read_bytes() == content


def test_saving_over_a_file_keeps_its_permissions(model, path):
    path.touch(0o600)
    model.save(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_large_arrays_are_read_on_threads_with_the_same_checks(model, path, monkeypatch):
    monkeypatch.setattr("lasgd.runtime.archive._CHUNK_BYTES", 256)
    monkeypatch.setattr("lasgd.runtime.archive._MIN_DIRECT_READ_BYTES", 256)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    model.save(path)
    loaded = lasgd.load(path)
    assert (get_parameter_bytes(loaded), get_seen_items(loaded)) == (get_parameter_bytes(model), get_seen_items(model))
    content, arrays = path.read_bytes(), dict(np.load(path))
    for row in (0, 150, -1):
        path.write_bytes(flip_bit(content, content.index(model.user_factors[row].tobytes())))
        with pytest.raises(ValueError, match="checksum"):
            lasgd.load(path)
    arrays["user_factors"][170, 3] = np.nan
    for save in (np.savez, np.savez_compressed):
        save(path, **arrays)
        with pytest.raises(ValueError, match="not finite"):
            lasgd.load(path)
