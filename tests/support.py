"""Data and helpers that the tests share."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

import lasgd
from lasgd.models.factors.scorer import FactorScorer

ROOT = Path(__file__).parent.parent
# Each entry runs training/test_contract.py, which also passes its keyword arguments as flags to `lasgd fit`.
TRAINERS = {
    "sgd": partial(lasgd.SGD, factors=10),
    "textbook sgd": partial(lasgd.SGD.textbook, factors=10, learning_rate=0.02),
    "als": partial(lasgd.ALS, factors=10),
    "cg als": partial(lasgd.ALS, factors=10, solver="cg", regularization=0.01),
    "textbook als": partial(lasgd.ALS.textbook, factors=10, epochs=10),
    "implicit": partial(lasgd.ImplicitALS, factors=10),
    "cholesky implicit": partial(lasgd.ImplicitALS, factors=10, solver="cholesky"),
    "item-item": partial(lasgd.ItemItem),
    "recommender": partial(lasgd.Recommender, factors=10),
}
# These learn factors over several epochs, from a seed or a warm start.
ITERATIVE_TRAINERS = [name for name, create_trainer in TRAINERS.items() if hasattr(create_trainer(), "factors")]
# These score from a user's history. The score of every other trainer is an inner product plus biases.
LIST_TRAINERS = [name for name, create_trainer in TRAINERS.items() if hasattr(create_trainer(), "neighbors")]
FACTOR_TRAINERS = [name for name in TRAINERS if name not in LIST_TRAINERS]
# Each restricts the fixture `create_trainer` to a group.
parametrize_iterative_trainers, parametrize_list_trainers, parametrize_factor_trainers = (
    pytest.mark.parametrize("create_trainer", names, indirect=True)
    for names in (ITERATIVE_TRAINERS, LIST_TRAINERS, FACTOR_TRAINERS)
)
# For tests that train on degenerate matrices on purpose.
ignore_missing_overlap = pytest.mark.filterwarnings("ignore:.*what users have in common")


def generate_triples(users=300, items=200, size=9000, seed=0, noise=0.3):
    """Shuffled triples from a biased rank-3 model, with skewed degrees."""
    random = np.random.default_rng(seed)
    weights = np.outer(random.lognormal(0, 0.7, users), random.lognormal(0, 0.9, items)).ravel()
    rows, columns = np.divmod(random.choice(users * items, size, replace=False, p=weights / weights.sum()), items)
    p, q = random.normal(0, 0.7, (users, 3)), random.normal(0, 0.7, (items, 3))
    values = 3 + random.normal(0, 0.4, users)[rows] + random.normal(0, 0.4, items)[columns]
    values += (p[rows] * q[columns]).sum(axis=1) + random.normal(0, noise, size)
    order = random.permutation(size)
    return rows[order], columns[order], values[order].astype(np.float32)


def generate_positive_triples(*arguments, **settings):
    """Planted triples with values above 0, which every trainer takes."""
    users, items, values = generate_triples(*arguments, **settings)
    return users, items, values.clip(0.5)


def generate_clustered_events(users=400, items=300, size=8000, seed=0):
    """Events, 90% of which stay within one of ten groups of users and items."""
    random = np.random.default_rng(seed)
    weights = np.where(np.arange(users)[:, None] % 10 == np.arange(items) % 10, 81.0, 1.0).ravel()
    return np.divmod(random.choice(users * items, size, replace=False, p=weights / weights.sum()), items)


def limit_epochs(trainer, epochs):
    return replace(trainer, epochs=min(trainer.epochs, epochs))


def is_factor_model(model):
    return isinstance(model._contents.prediction_scorer, FactorScorer)


def predict_all_pairs(model):
    users, items = model.user_ids, model.item_ids
    return model.predict(users.repeat(len(items)), np.tile(items, len(users))).reshape(len(users), len(items))


def compute_all_scores(model):
    """The unclipped scores. Those of a list model are its predictions, which have their own reference test."""
    if not is_factor_model(model):
        return predict_all_pairs(model)
    products = model.user_factors.astype(float) @ model.item_factors.T
    return model.mean + model.user_biases[:, None] + model.item_biases + products


@st.composite
def draw_small_ratings(draw):
    users, items = draw(st.integers(1, 25)), draw(st.integers(1, 25))
    size, seed = draw(st.integers(1, min(users * items, 120))), draw(st.integers(0, 999))
    return lasgd.Ratings(*generate_triples(users, items, size, seed))


def get_parameter_bytes(model):
    if not is_factor_model(model):
        scorer = model._contents.prediction_scorer
        return [array.tobytes() for array in scorer.get_arrays().values()] + [scorer.describe_choices()]
    arrays = (model.user_factors, model.item_factors, model.user_biases, model.item_biases, np.float64(model.mean))
    return [array.tobytes() for array in arrays]


def list_triples(ratings):
    return list(zip(*(column.tolist() for column in ratings.triples()), strict=True))


def list_updates(plan):
    """(block, row, column, value) of each rating, in the plan's order."""
    blocks = np.repeat(np.arange(plan.block_sizes.size), plan.block_sizes.ravel())
    row_parts, column_parts = np.divmod(blocks, plan.grid[1])
    entries = plan._blocks.entries
    rows = plan._rows.slot_ids[plan._rows.base_slots[row_parts] + entries["row"]]
    columns = plan._columns.slot_ids[plan._columns.base_slots[column_parts] + entries["column"]]
    return list(zip(*(array.tolist() for array in (blocks, rows, columns, entries["value"])), strict=True))


def run_python(*arguments, check=True, **environment):
    """Runs a new interpreter that can import the package and this module."""
    paths = {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests")])}
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | paths | environment,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0 or not check, done.stderr
    return done
