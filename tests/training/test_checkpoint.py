import pytest

import lasgd


def test_a_truncated_checkpoint_is_rejected(ratings, tmp_path):
    lasgd.ALS(epochs=1).fit(ratings, checkpoint=(path := tmp_path / "checkpoint"))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="damaged"):
        lasgd.ALS(epochs=1).fit(ratings, checkpoint=path)


def test_a_model_file_is_rejected_as_a_checkpoint_and_left_unchanged(ratings, model, tmp_path):
    model.save(path := tmp_path / "model.npz")
    content = path.read_bytes()
    with pytest.raises(ValueError, match="not a lasgd checkpoint"):
        lasgd.ALS().fit(ratings, checkpoint=path)
    assert path.read_bytes() == content


def test_a_missing_directory_is_reported_before_the_first_epoch(ratings, tmp_path, monkeypatch):
    monkeypatch.setattr("lasgd.als.run.ALSRun.run_epoch", lambda *_: pytest.fail("an epoch ran"))
    with pytest.raises(FileNotFoundError):
        lasgd.ALS().fit(ratings, checkpoint=tmp_path / "missing/checkpoint")


def test_a_checkpoint_of_an_earlier_format_is_rejected_by_name(ratings, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("lasgd.training.checkpoint._FORMAT", 1)
        lasgd.ALS().fit(ratings, checkpoint=tmp_path / "fit.checkpoint", callback=lambda epoch: True)
    with pytest.raises(ValueError, match="checkpoint of an earlier lasgd"):
        lasgd.ALS().fit(ratings, checkpoint=tmp_path / "fit.checkpoint")
