"""The manual's examples do what their pages say, and its links resolve."""

import re

import numpy as np
import pandas as pd
import pytest
from examples import extract_examples, run_example, write_input_files
from support import ROOT

import lasgd

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def check_beats_the_mean(model, test):
    assert model.evaluate(test).rmse < 0.9 * test.values.std()


def check_readme_commands(_):
    lists, model = pd.read_csv("recommendations.csv"), lasgd.load("model.npz")
    assert np.array_equal(lists["item"], np.ma.compressed(model.recommend(model.user_ids)[0]))
    assert pd.read_csv("ratings.csv").merge(lists, left_on=["userId", "movieId"], right_on=["user", "item"]).empty


def check_readme_python(variables):
    check_beats_the_mean(variables["predictor"], variables["test"])
    assert np.array_equal(variables["items"], lasgd.load("model.npz").recommend(1)[0])


def check_als(variables):
    train, test = variables["train"], variables["test"]
    assert not train.has_values
    assert len(test) == round(0.2 * (len(train) + len(test)))


def check_api(variables):
    model = variables["model"]
    check_beats_the_mean(model, variables["test"])
    assert model.history[-1].validation_rmse == pytest.approx(model.evaluate(variables["test"]).rmse)


def check_architecture(variables):
    model, (users, items, _) = variables["model"], variables["train"].triples()
    counts = pd.Series(items).value_counts()
    top_items, scores = model.recommend(users[0], include_seen=True)
    assert scores.tolist() == counts[top_items].tolist() == counts.tolist()[:10]
    assert model.history[0].validation_ndcg == model.evaluate_ranking(variables["test"]).ndcg > 0


def check_cli(_):
    predictions, lists = pd.read_csv("predictions.csv"), pd.read_parquet("lists.parquet")
    expected = lasgd.load("model.npz").predict(predictions["user"], predictions["item"])
    np.testing.assert_allclose(predictions["prediction"], expected, rtol=1e-6)
    model = lasgd.load("events.npz")
    assert np.array_equal(lists["item"], np.ma.compressed(model.recommend(model.user_ids, 20)[0]))


def check_layout(variables):
    assert variables["plan"].block_sizes.shape == (4, 4)
    assert variables["plan"].block_sizes.sum() == len(variables["ratings"])
    assert variables["model"].history[-1].train_rmse < variables["model"].history[0].train_rmse


def check_lists(variables):
    assert variables["model"].evaluate_ranking(variables["test"]).recall > 20 / len(variables["model"].item_ids)


def check_titles(variables):
    assert not {1, 2, 34} & set(variables["model"].recommend("me", 1000)[0].tolist())
    assert len(variables["films"]) == 5


def check_early_stopping(variables):
    history = variables["model"].history
    assert history.kept == 1 + np.argmin([epoch.validation_rmse for epoch in history])
    check_beats_the_mean(variables["model"], variables["held_out"])


def check_grid_search(variables):
    assert -variables["search"].best_score_ < 0.9 * variables["frame"]["rating"].std()


# One check for each example of a page, in order.
CHECKS = {
    "README.md": [check_readme_commands, check_readme_python],
    "als.md": [check_als],
    "api.md": [check_api],
    "architecture.md": [check_architecture],
    "cli.md": [check_cli],
    "layout.md": [check_layout],
    "lists.md": [check_lists],
    "recommending.md": [check_titles, check_early_stopping, check_grid_search],
}
EXAMPLES = [
    pytest.param(*example, check, id=check.__name__)
    for page in PAGES
    for example, check in zip(extract_examples(page.read_text("utf-8")), CHECKS.get(page.name, []), strict=True)
]


@pytest.mark.parametrize(("language", "code", "check"), EXAMPLES)
def test_an_example_does_what_its_page_says(language, code, check, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_input_files()
    check(run_example(language, code))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_source_paths_resolve(page):
    text = page.read_text("utf-8")
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.is_file()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    for path in re.findall(r"\b(?:tools|lasgd|tests)/[\w/]+\.\w+", text):
        assert (ROOT / path).exists(), path
