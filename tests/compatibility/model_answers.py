"""The queries that every saved model file must answer as it did in the release that wrote it."""

import warnings
from dataclasses import asdict

import numpy as np

import lasgd


def collect_answers(model, find_similar):
    users, items = model.user_ids.tolist(), model.item_ids.tolist()
    query_users = [*users[:6], 999_999]
    new_user = lasgd.Ratings([999_999] * 4, items[:4], [5, 1, 3, 4])
    new_item = lasgd.Ratings(users[:4], [999_999] * 4, [5, 1, 3, 4])
    with warnings.catch_warnings(action="ignore"):  # A model without seen items warns.
        answers = {
            "ids": (users, items),
            "is_implicit": model.is_implicit,
            "history": [list(asdict(epoch).values()) for epoch in model.history],
            "kept": model.history.kept,
            "predictions": [model.predict(user, [*items[:6], 999_999]) for user in query_users],
            "lists": [model.recommend(user, 5) for user in query_users],
            "lists with seen items": model.recommend(query_users, 5, include_seen=True),
            "similar items": find_similar(model, items[0], 4),
            "new user": model.with_users(new_user).predict(999_999, items[:8]),
            "new item": model.with_items(new_item).predict(users[:8], 999_999),
        }
    return flatten(answers)


def flatten(answers):
    """Each answer as a flat list of Python scalars."""

    def iterate_scalars(value):
        if isinstance(value, list | tuple | np.ndarray):
            for member in value:
                yield from iterate_scalars(member)
        else:
            yield value.item() if isinstance(value, np.generic) else value

    return {name: list(iterate_scalars(value)) for name, value in answers.items()}
