"""Defines jobs that use a trained model. The peers get lasgd's factors, and indices instead of ids."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from threadpoolctl import threadpool_limits

import lasgd
from benchmarks.internals import copy_without_caches
from benchmarks.jobs.job import Job, Workload, create_timer, measure_median_seconds
from harness.timing import Action
from lasgd.models.formats.model_file import MODEL_FILE
from lasgd.runtime.arrays import Array
from lasgd.runtime.files import open_atomic
from peers import implicit, libmf
from peers.commands import predict_pairs
from peers.imports import import_peer
from peers.matrices import convert_to_csr_matrix

_MAX_PAIR_COUNT = 2_000_000
_SINGLE_QUERY_COUNT = 20
# implicit scores every item for each query, so a limit on the number of scores bounds its time.
_MAX_SCORE_COUNT, _MAX_QUERY_COUNT = 1 << 28, 20_000
_EVENTS_PER_NEW_ID = 20
# Idle BLAS threads spin for about this long.
_BLAS_SPIN_SECONDS = 0.15


def create_prediction_jobs(workload: Workload, factors: int) -> Iterator[Job]:
    model = lasgd.SGD(factors=factors, epochs=5).fit(workload.train)
    users, items = (ids[:_MAX_PAIR_COUNT] for ids in workload.test_triples[:2])
    arrays = {name: getattr(model, name) for name in ("user_factors", "item_factors", "user_biases", "item_biases")}
    rows, columns = (
        np.searchsorted(known_ids, ids).clip(max=len(known_ids) - 1)
        for known_ids, ids in ((model.user_ids, users), (model.item_ids, items))
    )
    yield Job.from_actions(
        "predict", partial(model.predict, users, items), {"NumPy": partial(predict_pairs, arrays, rows, columns)}
    )

    users, items, values = workload.test.triples()
    indices = np.searchsorted(model.user_ids, users), np.searchsorted(model.item_ids, items)
    evaluate_with_libmf = libmf.Libmf([*indices, values]).create_rmse_function(model.user_factors, model.item_factors)
    yield Job.from_actions("evaluate", partial(model.evaluate, workload.test), {"LIBMF": evaluate_with_libmf})

    path = workload.directory / "model.npz"
    model.save(path)
    with np.load(path) as archive:
        arrays = dict(archive)
    del model, evaluate_with_libmf
    yield from _create_model_file_jobs(path, arrays)
    path.unlink()


def _create_model_file_jobs(path: Path, arrays: dict[str, Array]) -> Iterator[Job]:
    """Compare with NumPy, which implicit's `save` and `load` call. It writes the same `arrays`, also atomically."""

    def save_with_numpy() -> None:
        with open_atomic(path, MODEL_FILE) as stream:
            np.savez(stream, allow_pickle=False, **arrays)

    def load_with_numpy() -> object:
        with np.load(path) as archive:
            return dict(archive)

    yield Job.from_actions("load", partial(lasgd.load, path), {"NumPy": load_with_numpy})
    yield Job.from_actions("save", partial(lasgd.load(path).save, path), {"NumPy": save_with_numpy})


def create_recommendation_jobs(workload: Workload, factors: int) -> Iterator[Job]:
    model = lasgd.ImplicitALS(factors=factors, epochs=2).fit(workload.train_events)
    yield from create_top_ten_jobs(model, workload.train_events, workload.threads)
    yield _create_ranking_job(model, workload)
    # Replacing the model frees the search index of the previous jobs.
    model = copy_without_caches(model)
    yield from _create_neighbor_jobs(model, workload.threads)
    model = copy_without_caches(model)
    yield from _create_fold_in_jobs(model, workload.threads)


def create_top_ten_jobs(
    model: lasgd.Model, train: lasgd.Ratings, threads: int, peer_model: Any = None
) -> Iterator[Job]:
    """Compare with `peer_model`, a model of implicit's. By default, it has the factors of `model`."""
    peer_model, matrix = peer_model or implicit.wrap_factors(model, threads), convert_to_csr_matrix(train)
    rows = _sample_query_indices(model, len(model.user_ids))
    users, seen_items = model.user_ids[rows], matrix[rows]
    single_queries = [(int(row), int(model.user_ids[row]), matrix[row]) for row in rows[:_SINGLE_QUERY_COUNT]]
    # This many queries build the search index.
    model.recommend(users[:_SINGLE_QUERY_COUNT])
    yield _create_job_against_implicit(
        "recommend, many users",
        partial(model.recommend, users),
        partial(peer_model.recommend, rows, seen_items),
        threads,
        len(users),
    )
    yield _create_job_against_implicit(
        "recommend, one user per call",
        lambda: [model.recommend(user) for _, user, _ in single_queries],
        lambda: [peer_model.recommend(row, items) for row, _, items in single_queries],
        threads,
        len(single_queries),
    )


def _create_ranking_job(model: lasgd.Model, workload: Workload) -> Job:
    users, items, _ = workload.test.triples()
    query_users = model.user_ids[_sample_query_indices(model, len(model.user_ids))]
    mask = np.isin(users, query_users) & np.isin(items, model.item_ids)
    test = lasgd.Ratings(users[mask], items[mask])
    coordinates = np.searchsorted(model.user_ids, users[mask]), np.searchsorted(model.item_ids, items[mask])
    train_matrix = convert_to_csr_matrix(workload.train_events)
    test_matrix = scipy.sparse.csr_matrix((np.ones(len(test)), coordinates), workload.train_events.shape)
    compute_metrics = import_peer("implicit.evaluation").ranking_metrics_at_k
    peer_model = implicit.wrap_factors(model, workload.threads)
    return _create_job_against_implicit(
        "evaluate_ranking",
        partial(model.evaluate_ranking, test),
        partial(compute_metrics, peer_model, train_matrix, test_matrix, 20, False, workload.threads),
        workload.threads,
    )


def _create_neighbor_jobs(model: lasgd.Model, threads: int) -> Iterator[Job]:
    peer_model, columns = implicit.wrap_factors(model, threads), _sample_query_indices(model, len(model.item_ids))
    items = model.item_ids[columns]
    # These queries build each library's cache.
    model.similar_items(items[:_SINGLE_QUERY_COUNT])
    peer_model.similar_items(columns[0])
    # implicit includes an item among its own neighbors, so 11 results give 10 other items.
    yield _create_job_against_implicit(
        "similar, many items",
        partial(model.similar_items, items),
        partial(peer_model.similar_items, columns, 11),
        threads,
        len(items),
    )
    yield _create_job_against_implicit(
        "similar, one item per call",
        lambda: [model.similar_items(item) for item in items[:_SINGLE_QUERY_COUNT].tolist()],
        lambda: [peer_model.similar_items(column, 11) for column in columns[:_SINGLE_QUERY_COUNT].tolist()],
        threads,
        len(items[:_SINGLE_QUERY_COUNT]),
    )


def _create_fold_in_jobs(model: lasgd.Model, threads: int) -> Iterator[Job]:
    """Compare with implicit, which does less work: it stores no ids or seen items, and updates its model in place."""
    peer_model, rng = implicit.wrap_factors(model, threads), np.random.default_rng(0)
    ids, original_factors = (model.user_ids, model.item_ids), (peer_model.user_factors, peer_model.item_factors)
    for name, axis, new_count in (("one user", 0, 1), ("10% more users", 0, len(ids[0]) // 10), ("one item", 1, 1)):
        row_ids, column_ids = ids[axis], ids[1 - axis]
        rows = np.arange(new_count).repeat(_EVENTS_PER_NEW_ID)
        pair_keys = np.unique(rows * len(column_ids) + rng.integers(len(column_ids), size=len(rows)))
        rows, columns = np.divmod(pair_keys, len(column_ids))
        pair_ids = [row_ids[-1] + 1 + rows, column_ids[columns]]
        events = lasgd.Ratings(pair_ids[axis], pair_ids[1 - axis])
        fold_in_with_lasgd = partial((model.with_users, model.with_items)[axis], events)
        matrix = scipy.sparse.csr_matrix(
            (np.ones(len(rows), np.float32), (rows, columns)), (new_count, len(column_ids))
        )
        partial_fit = (peer_model.partial_fit_users, peer_model.partial_fit_items)[axis]
        update_peer_model = partial(partial_fit, len(row_ids) + np.arange(new_count), matrix)

        def fold_in_with_implicit(update_peer_model: Action = update_peer_model) -> None:
            update_peer_model()
            peer_model.user_factors, peer_model.item_factors = original_factors

        # In the first call, each library computes and caches the terms that depend only on the fixed factors.
        fold_in_with_lasgd()
        fold_in_with_implicit()
        yield _create_job_against_implicit(f"fold in {name}", fold_in_with_lasgd, fold_in_with_implicit, 1)


def create_libmf_file_jobs(workload: Workload) -> Iterator[Job]:
    model = lasgd.SGD(factors=8, epochs=1).fit(workload.train)
    input_path, output_path = workload.directory / "input.txt", workload.directory / "output.txt"
    model.save_libmf(input_path)
    load_with_libmf, save_with_libmf = libmf.create_file_actions(input_path, output_path)
    yield Job.from_actions("load_libmf", partial(lasgd.load_libmf, input_path), {"LIBMF": load_with_libmf})
    yield Job.from_actions("save_libmf", partial(model.save_libmf, output_path), {"LIBMF": save_with_libmf})


def _sample_query_indices(model: lasgd.Model, id_count: int) -> Array:
    query_count = min(_MAX_SCORE_COUNT // len(model.item_ids), _MAX_QUERY_COUNT)
    return np.random.default_rng(0).permutation(id_count)[:query_count]


def _create_job_against_implicit(
    name: str, lasgd_action: Action, peer_action: Action, threads: int, query_count: int = 1
) -> Job:
    """Return a job that times `peer_action` with both one BLAS thread and `threads` BLAS threads."""

    def measure_peer(blas_threads: int) -> float:
        with threadpool_limits(blas_threads, "blas"):
            seconds = measure_median_seconds(peer_action)
        if blas_threads > 1:
            time.sleep(_BLAS_SPIN_SECONDS)
        return seconds

    peer_measurements = {f"implicit, {count} BLAS": partial(measure_peer, count) for count in (threads, 1)}
    return Job(name, create_timer(lasgd_action), peer_measurements, query_count=query_count)
