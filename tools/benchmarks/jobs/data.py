"""Defines jobs that read, construct and split ratings."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

import lasgd
from benchmarks.jobs.files import FILE_FORMATS, create_table
from benchmarks.jobs.job import Job, Workload
from harness.timing import Action
from peers import readers
from peers.imports import import_peer
from peers.matrices import convert_to_csr_matrix


def create_reading_jobs(workload: Workload) -> Iterator[Job]:
    """Yield a job for each file format. The peers skip the timestamps, which lasgd parses and keeps.

    pandas is timed on small text files only, because polars parses larger ones faster.
    """
    for format_name, (suffix, write_file) in FILE_FORMATS.items():
        if not workload.is_selected(job_name := f"read {format_name}"):
            continue
        write_file(path := workload.directory / f"read{suffix}", workload.triples)
        peer_actions: dict[str, Action] = {"polars": partial(readers.read_with_polars, path)}
        if workload.is_small or suffix == ".parquet":
            peer_actions["pandas"] = partial(readers.read_with_pandas, path)
        if suffix == ".mtx":
            peer_actions = {"SciPy": partial(readers.read_with_scipy, path)}
        yield Job.from_actions(job_name, partial(lasgd.read_ratings, path), peer_actions)
        path.unlink()


def create_construction_jobs(workload: Workload) -> Iterator[Job]:
    triples = workload.triples
    build_with_scipy = partial(readers.build_with_scipy, *triples)
    yield Job.from_actions("Ratings, integer ids", partial(lasgd.Ratings, *triples), {"SciPy": build_with_scipy})

    if workload.is_selected(job_name := "Ratings, text ids"):
        yield _create_text_id_job(job_name, workload)

    def split_with_numpy() -> object:
        is_test = np.random.default_rng(0).random(len(triples[2]), np.float32) < 0.2
        return [array[mask] for mask in (~is_test, is_test) for array in triples]

    ratings = lasgd.Ratings(*triples)
    split_with_implicit = partial(import_peer("implicit.evaluation").train_test_split, convert_to_csr_matrix(ratings))
    yield Job.from_actions("split", ratings.split, {"NumPy": split_with_numpy, "implicit": split_with_implicit})


def _create_text_id_job(job_name: str, workload: Workload) -> Job:
    table = create_table(workload.triples, with_text_ids=True)
    peer_actions: dict[str, Action] = {"polars": partial(readers.build_with_polars, *pl.DataFrame(table))}
    if workload.is_small:
        peer_actions["pandas"] = partial(readers.build_with_pandas, *(column.to_numpy() for column in table.columns))
    return Job.from_actions(job_name, partial(lasgd.Ratings, *table.columns), peer_actions)
