"""Degenerate and extreme (users, items, values) triples, which a trainer must fit without special options."""

import numpy as np
from support import generate_triples


def _create_edge_cases():
    random = np.random.default_rng(0)
    users, items, values = generate_triples()
    return {
        "all equal": (users, items, np.full(len(users), 4.0)),
        "all zero": (users, items, np.zeros(len(users))),
        "one rating": ([7], [9], [3.5]),
        "one user": (np.zeros(50, int), np.arange(50), values[:50]),
        "one item": (np.arange(50), np.zeros(50, int), values[:50]),
        "an item of every user": (
            np.arange(4000) // 2,
            np.arange(4000) % 2 * random.integers(1, 300, 4000),
            values[:4000],
        ),
        "play counts": (users, items, np.minimum(random.zipf(1.6, len(users)), 350_000)),
        "one outlier": (users, items, [*values[1:], 1e6]),
        "large ids": (users + 10**18, items * 10**15, values),
    }


EDGE_CASES = _create_edge_cases()
