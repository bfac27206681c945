"""Streams top-k lists as rows of query, rank, result and score."""

from argparse import Namespace
from collections.abc import Callable, Iterator

import numpy as np

from lasgd.cli.output import write_tables
from lasgd.data.arrow import take_rows
from lasgd.data.columns import Column, as_ids
from lasgd.models.vocabulary import Vocabulary
from lasgd.retrieval.batch import QueryBatch, TopK

_MAX_RESULTS_PER_CHUNK, _MIN_QUERIES_PER_CHUNK = 1 << 17, 16


def get_query_ids(arguments: Namespace, vocabulary: Vocabulary) -> Column:
    """The ids on the command line or, with --all, every known id."""
    if bool(arguments.ids) == arguments.all:
        raise ValueError(f"name some {vocabulary.name}s, or give --all, but not both")
    if arguments.all:
        storage = vocabulary.id_map.storage
        return storage if vocabulary.degrees.all() else take_rows(storage, np.flatnonzero(vocabulary.degrees))
    ids = as_ids(arguments.ids, vocabulary.name)
    return ids.astype(np.int64) if isinstance(ids, np.ndarray) else ids


def write_lists(
    query_ids: Column,
    batch: QueryBatch,
    search: Callable[[QueryBatch], TopK],
    candidates: Vocabulary,
    column_names: list[str],
    arguments: Namespace,
) -> None:
    k = min(batch.k, len(candidates))
    chunk_size = max(_MAX_RESULTS_PER_CHUNK // k, _MIN_QUERIES_PER_CHUNK)
    batch = batch._replace(k=k)

    def generate_tables() -> Iterator[dict[str, Column]]:
        for start in range(0, len(batch.rows), chunk_size):
            indices, scores = search(batch.select_rows(slice(start, start + chunk_size)))
            queries, ranks = np.nonzero(is_result := indices >= 0)
            result_ids = take_rows(candidates.id_map.storage, indices[is_result])
            columns = take_rows(query_ids, start + queries), ranks + 1, result_ids, scores[is_result]
            yield dict(zip(column_names, columns, strict=True))

    write_tables(generate_tables(), arguments.output, arguments.exact)
