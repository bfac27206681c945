"""The fits and queries whose results are pinned. Run as a script, it prints the hashes for the active kernel."""

import hashlib
import json
from dataclasses import replace
from functools import cache, partial

import numpy as np

import lasgd

TRAINERS = {
    "sgd": partial(lasgd.SGD, epochs=4, regularization=0.03),
    "sgd automatic penalty": partial(lasgd.SGD, epochs=4),
    "sgd 3 factors": partial(lasgd.SGD, factors=3, epochs=4, regularization=0.03),
    "sgd 150 factors": partial(lasgd.SGD, factors=150, epochs=2, regularization=0.03),
    "sgd lasgd order": partial(
        lasgd.SGD,
        epochs=3,
        regularization=0.03,
        layout=lasgd.Layout(grid=(3, 5), partition="rows_first", order="lasgd"),
    ),
    "sgd textbook": partial(lasgd.SGD.textbook, epochs=4),
    "als": partial(lasgd.ALS, epochs=3),
    "als cg": partial(lasgd.ALS, epochs=3, solver="cg"),
    "als fixed penalty": partial(lasgd.ALS, factors=10, epochs=3, regularization=0.02),
    "als textbook": partial(lasgd.ALS.textbook, epochs=2),
    "implicit": partial(lasgd.ImplicitALS, epochs=3),
    "implicit cholesky": partial(lasgd.ImplicitALS, factors=20, epochs=3, solver="cholesky"),
    "implicit linear": partial(lasgd.ImplicitALS, factors=10, epochs=3, alpha=2, regularization=5, scaling="linear"),
}


def generate_integers(count, bound, stream):
    """NumPy does not promise that its generators repeat across versions; SHAKE-128 does."""
    words = np.frombuffer(hashlib.shake_128(stream.encode()).digest(4 * count), "<u4")
    return (words % bound).astype(np.int64)


def generate_triples(user_count, item_count, draw_count):
    """Half-star ratings of a rank-2 model with noise, with skewed degrees."""
    users, items = (
        generate_integers(draw_count, count, side) ** 2 // count
        for side, count in (("users", user_count), ("items", item_count))
    )
    users, items = np.divmod(np.unique(users * item_count + items), item_count)
    signal = (users % 3 - 1) * (items % 5 - 2) + (users % 2 * 2 - 1) * (items % 3 - 1) + items % 2
    return users, items, np.clip(5 + signal + generate_integers(len(users), 3, "noise"), 1, 10) / 2


@cache
def get_split():
    return lasgd.Ratings(*generate_triples(900, 400, 30_000)).split(0.2)


def hash_arrays(*arrays):
    return hashlib.sha256(b"".join(np.ascontiguousarray(array).tobytes() for array in arrays)).hexdigest()[:16]


def hash_factors(model):
    return hash_arrays(model.user_factors, model.item_factors, model.user_biases, model.item_biases, model.mean)


def compute_hashes(name):
    """Of a fit, of the other ways to obtain factors, and of the model's answers."""
    train, test = get_split()
    users, items, values = test.triples()
    model = TRAINERS[name]().fit(train)
    queries = np.arange(-1, 300)
    return {
        "fit": hash_factors(model),
        "warm start": hash_factors(
            TRAINERS[name](epochs=2).fit(lasgd.Ratings(*generate_triples(900, 400, 40_000)), start=model)
        ),
        "early stop": hash_factors(TRAINERS[name](epochs=12, patience=1).fit(train, validation=test)),
        "with_users": hash_factors(model.with_users(lasgd.Ratings(users + 1000, items, values))),
        "with_items": hash_factors(model.with_items(lasgd.Ratings(users, items + 1000, values))),
        "answers": hash_arrays(
            model.predict(users, items), *model.recommend(queries), *find_nearest_items(model, model.item_ids[:20])
        ),
    }


def find_nearest_items(model, items, n=10):
    """`similar_items` without shrinkage, which is what release 0.1.0 returned."""
    scorer = replace(model._factor_scorer, has_training_degrees=False)
    return lasgd.Model(replace(model._contents, scorers=(scorer,))).similar_items(items, n)


def hash_numpy_numerics():
    """Differs between NumPy builds and processors that round LAPACK's and libm's results differently."""
    results = []
    for size in (10, 20, 32, 64):
        matrix = generate_integers(size * size, 1 << 20, "numerics").reshape(size, size) / 1024 + 1
        results += [*np.linalg.eigh(matrix @ matrix.T), np.log(matrix), matrix**-0.15, np.log2(matrix, dtype="f")]
    return hash_arrays(*results)


if __name__ == "__main__":
    print(json.dumps({name: compute_hashes(name) for name in TRAINERS}, indent=1))
