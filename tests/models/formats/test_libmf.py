import ctypes
from importlib.util import find_spec

import numpy as np
import pytest
from support import (
    compute_all_scores,
    generate_positive_triples,
    parametrize_factor_trainers,
    parametrize_list_trainers,
)

import lasgd
lazy from peers.libmf import load_library

MODEL_TEXT = "f 0\nm 3\nn 2\nk 2\nb 3.5\np0 T 1 2 \np1 F 0 0 \np2 T -1 0.5 \nq0 T 2 1 \nq1 T 1e-1 3 \n"


@pytest.fixture(scope="module")
def model(create_trainer):
    users, items, values = generate_positive_triples()
    return create_trainer().fit(lasgd.Ratings(2 * users + 1, items, values))


@parametrize_list_trainers
def test_a_model_that_scores_from_histories_is_not_exported(model, tmp_path):
    with pytest.raises(ValueError, match="has only factors"):
        model.save_libmf(tmp_path / "model.txt")
    assert not list(tmp_path.iterdir())


@parametrize_factor_trainers
def test_an_exported_model_is_imported_with_its_ids_and_scores(model, tmp_path):
    model.save_libmf(tmp_path / "model.txt")
    imported = lasgd.load_libmf(tmp_path / "model.txt")
    assert imported.item_factors.shape[1] == (12 if model.item_biases.any() else 10)
    assert np.array_equal(imported.item_factors[:, :10], model.item_factors)
    np.testing.assert_allclose(compute_all_scores(imported)[model.user_ids], compute_all_scores(model), atol=1e-5)
    assert imported.predict(2, 0) == model.predict(-1, -1)


@pytest.mark.skipif(not find_spec("libmf"), reason="LIBMF is not installed")
@parametrize_factor_trainers
def test_libmf_itself_reads_the_export_and_writes_what_is_imported(model, tmp_path):
    library = load_library()
    library.mf_predict.restype = ctypes.c_float
    model.save_libmf(tmp_path / "exported.txt")
    handle = library.mf_load_model(bytes(tmp_path / "exported.txt"))
    predictions = [[library.mf_predict(handle, user, item) for item in range(200)] for user in (1, 599)]
    np.testing.assert_allclose(predictions, compute_all_scores(model)[[0, -1]], atol=1e-5)
    assert library.mf_save_model(handle, bytes(tmp_path / "resaved.txt")) == 0
    np.testing.assert_allclose(
        lasgd.load_libmf(tmp_path / "resaved.txt").predict(599, range(200)), predictions[1], atol=1e-4
    )


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_imported_model_predicts_recommends_and_saves(newline, tmp_path):
    (tmp_path / "model.txt").write_text(MODEL_TEXT, newline=newline)
    lasgd.load_libmf(tmp_path / "model.txt").save(tmp_path / "model.npz")
    model = lasgd.load(tmp_path / "model.npz")
    assert model.predict([0, 1, 2, 9], [0, 0, 1, 0]) == pytest.approx([4, 3.5, 1.4, 3.5])
    assert model.recommend(0, include_seen=True)[0].tolist() == [1, 0]
    assert model.with_users(lasgd.Ratings([7, 7], [0, 1], [5, 1])).predict(7, [0, 1]) == pytest.approx([5, 1], abs=0.4)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("f 0", "g 0"),
        ("m 3", "m 4"),
        ("k 2", "k 3"),
        ("k 2", "k 99999999999"),
        ("-1", "nan"),
        ("p2", "p5"),
        (" 3 \n", ""),
        (MODEL_TEXT, ""),
    ],
)
def test_a_damaged_libmf_model_is_rejected(old, new, tmp_path):
    (tmp_path / "model.txt").write_text(MODEL_TEXT.replace(old, new))
    with pytest.raises(ValueError, match="not a LIBMF model"):
        lasgd.load_libmf(tmp_path / "model.txt")


@pytest.mark.parametrize("users", [["ann", "bob"], [-1, 0], [5, 10**15]])
def test_ids_that_cannot_be_row_numbers_are_exported_by_position(users, tmp_path):
    model = lasgd.SGD().fit(lasgd.Ratings(users, [0, 1], [1, 5]))
    with pytest.raises(ValueError, match="by_position=True"):
        model.save_libmf(tmp_path / "model.txt")
    model.save_libmf(tmp_path / "model.txt", by_position=True)
    np.testing.assert_allclose(
        compute_all_scores(lasgd.load_libmf(tmp_path / "model.txt")), compute_all_scores(model), atol=1e-5
    )


@pytest.mark.parametrize(
    ("loss", "name"),
    [
        (5, "logistic"),
        (6, "squared hinge"),
        (7, "hinge"),
        (10, "row-oriented BPR"),
        (11, "column-oriented BPR"),
        (12, "one-class"),
        (3, "unknown"),
    ],
)
def test_a_model_whose_scores_are_not_ratings_is_refused(loss, name, tmp_path):
    (tmp_path / "model.txt").write_text(MODEL_TEXT.replace("f 0", f"f {loss}"))
    with pytest.raises(ValueError, match=rf"model.txt: the loss .* got f {loss} \({name}"):
        lasgd.load_libmf(tmp_path / "model.txt")


@pytest.mark.parametrize("loss", [1, 2])
def test_a_model_of_another_rating_loss_predicts_and_keeps_its_loss_but_does_not_fold_in(loss, tmp_path):
    (tmp_path / "model.txt").write_text(MODEL_TEXT.replace("f 0", f"f {loss}"))
    lasgd.load_libmf(tmp_path / "model.txt").save(tmp_path / "model.npz")
    model = lasgd.load(tmp_path / "model.npz")
    assert model.predict([0, 1], [0, 0]) == pytest.approx([4, 3.5])
    model.save_libmf(tmp_path / "exported.txt")
    assert (tmp_path / "exported.txt").read_text().startswith(f"f {loss}\n")
    with pytest.raises(ValueError, match=f"got f {loss}"):
        model.with_users(lasgd.Ratings([7], [0], [5]))


def test_a_compressed_export_is_imported(tmp_path):
    (tmp_path / "model.txt").write_text(MODEL_TEXT)
    lasgd.load_libmf(tmp_path / "model.txt").save_libmf(tmp_path / "model.txt.gz")
    assert lasgd.load_libmf(tmp_path / "model.txt.gz").predict(0, 0) == 4
