"""A trainer and a scorer that are defined outside the package get the whole pipeline."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from support import generate_positive_triples

import lasgd
from lasgd.cli import main
from lasgd.data.feedback import Feedback
from lasgd.models.scorer import Scorer
from lasgd.registry import TRAINERS
from lasgd.training.run import EpochResult, TrainingRun


@dataclass(frozen=True)
class ItemScorer(Scorer):
    item_scores: np.ndarray
    feedback: Feedback = Feedback.EXPLICIT

    def predict(self, users, items):
        return np.where(items >= 0, self.item_scores[items], 0).astype(np.float32)

    def get_arrays(self):
        return {"item_scores": self.item_scores}


class ItemMeanRun(TrainingRun):
    """Each epoch moves every item's score halfway to its mean value."""

    def __init__(self, data, feedback):
        self.matrix, self.feedback = data.ratings.to_sparse(), feedback
        self.means = self.matrix.sum(axis=0) / np.maximum(data.degrees[1], 1)
        self.scores = np.zeros_like(self.means)

    def run_epoch(self, epoch_index):
        self.scores = (self.scores + self.means) / 2
        return EpochResult(float(np.sqrt(np.mean((self.matrix.data - self.scores[self.matrix.indices]) ** 2))))

    def get_state(self):
        return {"scores": self.scores.copy()}

    def set_state(self, state):
        self.scores = state["scores"]

    def get_scorer(self):
        return ItemScorer(self.scores.astype(np.float32), self.feedback)


class ItemMean(lasgd.Trainer):
    method = "item-mean"

    def _create_run(self, data):
        return ItemMeanRun(data, self._feedback)


class ImplicitItemMean(ItemMean):
    _feedback = Feedback.IMPLICIT


@pytest.fixture(scope="module")
def split():
    return lasgd.Ratings(*generate_positive_triples()).split()


def compute_item_means(ratings):
    _, items, values = ratings.triples()
    return {item: values[items == item].mean(dtype=float) for item in np.unique(items).tolist()}


def test_it_is_fitted_validated_and_evaluated(split):
    train, test = split
    model, means = ItemMean(epochs=30).fit(train, validation=test), compute_item_means(train)
    users, items, values = test.triples()
    expected = np.array([means.get(item, 0) for item in items.tolist()])
    np.testing.assert_allclose(model.predict(users, items), expected, rtol=1e-5)
    evaluation = model.evaluate(test)
    assert evaluation.rmse == pytest.approx(np.sqrt(np.mean((expected - values) ** 2)), rel=1e-5)
    assert evaluation.mae == pytest.approx(np.abs(expected - values).mean(), rel=1e-5)
    assert model.history[0].validation_rmse > model.history[-1].validation_rmse == evaluation.rmse
    assert repr(model) == f"<Model of ratings: {train.shape[0]} users x {train.shape[1]} items>"


def test_it_recommends_with_every_filter(split):
    train, _ = split
    model, means = ItemMean(epochs=30).fit(train), compute_item_means(train)
    users, items, _ = train.triples()
    ranking, seen = sorted(means, key=means.get, reverse=True), set(items[users == users[0]].tolist())
    unseen = [item for item in ranking if item not in seen]
    assert model.recommend(users[0], 1000)[0].tolist() == unseen
    assert model.recommend([users[0], "unknown"], 50)[0].tolist() == [unseen[:50], ranking[:50]]
    assert model.recommend(users[0], 1000, include_seen=True)[0].tolist() == ranking
    assert model.recommend(users[0], allow=unseen[5:9], exclude=unseen[6:7])[0].tolist() == [unseen[5], *unseen[7:9]]
    assert model.recommend(users[0], allow=[])[0].tolist() == []


def test_it_is_validated_by_ranking_for_implicit_feedback(split):
    train, test = split
    model = ImplicitItemMean(patience=2).fit(train, validation=test)
    assert model.is_implicit
    # Halving the distance scales all scores alike, so no epoch ranks better than the first.
    assert (len(model.history), model.history.kept) == (3, 1)
    assert model.history[0].validation_ndcg == model.evaluate_ranking(test).ndcg > 0


def test_it_resumes_from_a_checkpoint(split, tmp_path):
    train, _ = split
    trainer, numbers, path = ItemMean(epochs=5), [], tmp_path / "checkpoint"
    trainer.fit(train, checkpoint=path, callback=lambda epoch: epoch.number == 2)
    resumed = trainer.fit(train, checkpoint=path, callback=lambda epoch: numbers.append(epoch.number))
    assert numbers == [3, 4, 5]
    assert np.array_equal(resumed.predict(0, train.item_ids), trainer.fit(train).predict(0, train.item_ids))


def test_one_registry_entry_adds_it_to_the_command_line(split, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(TRAINERS, "item-mean", lambda: ItemMean)
    np.savetxt(path := tmp_path / "ratings.csv", np.transpose(generate_positive_triples()), "%d,%d,%.9g")
    assert main(["fit", str(path), "--method", "item-mean", "--epochs", "4", "--test", "0.2"]) == 0
    assert f"test RMSE    {ItemMean(epochs=4).fit(split[0]).evaluate(split[1]).rmse:.6g}\n" in capsys.readouterr().out


def test_the_first_scorer_predicts_and_the_last_ranks(split):
    factors, means = lasgd.ALS(epochs=2).fit(split[0]), ItemMean().fit(split[0])
    combined = lasgd.Model(replace(factors._contents, scorers=factors._contents.scorers + means._contents.scorers))
    assert combined.evaluate(split[1]) == factors.evaluate(split[1])
    assert np.array_equal(combined.recommend(combined.user_ids), means.recommend(combined.user_ids))


def test_an_operation_that_the_scorer_lacks_is_refused_by_name(split, tmp_path):
    model = ItemMean().fit(split[0])
    for operation in (
        lambda: model.user_factors,
        lambda: model.similar_items(model.item_ids[0]),
        lambda: model.with_users(split[0]),
        lambda: model.save(tmp_path / "model.npz"),
    ):
        with pytest.raises(TypeError, match="ItemScorer"):
            operation()
    assert not list(tmp_path.iterdir())
