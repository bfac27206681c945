"""Defines jobs that compare each lasgd command with a script that uses the peers. Each run is a new process."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np

import lasgd
from benchmarks.jobs.files import write_csv
from benchmarks.jobs.job import Job, Workload
from harness import TOOLS_DIRECTORY
from harness.timing import Action

# These limit the number of users that `lasgd recommend` is timed with.
_MAX_SCORE_COUNT, _MAX_USER_COUNT = 1 << 30, 50_000


def create_startup_jobs(workload: Workload) -> Iterator[Job]:
    empty_program = {"Python startup": _create_python_action("-c", "pass")}
    yield Job.from_actions("lasgd --help", _create_lasgd_action("--help"), empty_program, is_lower_bound=True)
    yield Job.from_actions(
        "import, with the trainers",
        _create_python_action("-c", "from lasgd import ALS, SGD, read_ratings"),
        {name: _create_python_action("-c", f"import {name}") for name in ("cmfrec", "implicit")},
    )


def create_fit_command_jobs(workload: Workload) -> Iterator[Job]:
    train_path, model_path = workload.directory / "train.csv", workload.directory / "fitted.npz"
    write_csv(train_path, workload.train_triples)
    for method, peer_name in (("sgd", "LIBMF"), ("als", "cmfrec"), ("implicit", "implicit")):
        yield Job.from_actions(
            f"lasgd fit --method {method}",
            _create_lasgd_action("fit", train_path, "--method", method, "-o", model_path),
            {f"polars, {peer_name}": _create_peer_action(f"fit_{method}", train_path, model_path)},
        )


def create_model_command_jobs(workload: Workload) -> Iterator[Job]:
    model_path, test_path, new_user_path, output_path, updated_model_path = (
        workload.directory / name for name in ("model.npz", "test.csv", "new_user.csv", "output.csv", "updated.npz")
    )
    model = lasgd.SGD(epochs=5).fit(workload.train)
    model.save(model_path)
    users, items = model.user_ids[: min(_MAX_SCORE_COUNT // len(model.item_ids), _MAX_USER_COUNT)], model.item_ids[:20]
    write_csv(test_path, workload.test_triples)
    write_csv(new_user_path, (np.full(len(items), model.user_ids[-1] + 1), items, np.full(len(items), 4.5)))
    del model

    yield Job.from_actions(
        "lasgd info", _create_lasgd_action("info", test_path), {"polars": _create_peer_action("info", test_path)}
    )
    yield Job.from_actions(
        "lasgd predict",
        _create_lasgd_action("predict", model_path, test_path, "-o", output_path),
        {"polars, NumPy": _create_peer_action("predict", model_path, test_path, output_path)},
    )
    yield Job.from_actions(
        "lasgd evaluate",
        _create_lasgd_action("evaluate", model_path, test_path),
        {"polars, NumPy": _create_peer_action("evaluate", model_path, test_path)},
    )
    for name, query_users in (("one user", users[:1]), ("many users", users)):
        yield Job.from_actions(
            f"lasgd recommend, {name}",
            _create_lasgd_action("recommend", model_path, *query_users, "-o", output_path),
            {"implicit": _create_peer_action("recommend", model_path, len(query_users), output_path)},
        )
    yield Job.from_actions(
        "lasgd similar",
        _create_lasgd_action("similar", model_path, items[0], "-o", output_path),
        {"implicit": _create_peer_action("similar", model_path, output_path)},
    )
    yield Job.from_actions(
        "lasgd add",
        _create_lasgd_action("add", model_path, new_user_path, "-o", updated_model_path),
        {"implicit": _create_peer_action("add", model_path, new_user_path, updated_model_path)},
    )


def _create_lasgd_action(*arguments: object) -> Action:
    return _create_python_action("-m", "lasgd", *arguments)


def _create_peer_action(command: str, *arguments: object) -> Action:
    # implicit and cmfrec are faster when BLAS starts no threads inside their own parallel loops.
    environment = {} if command in ("recommend", "similar") else {"OPENBLAS_NUM_THREADS": "1"}
    environment["PYTHONPATH"] = str(TOOLS_DIRECTORY)
    return _create_python_action("-m", "peers.commands", command, *arguments, **environment)


def _create_python_action(*arguments: object, **environment: str) -> Action:
    command = [sys.executable, *map(str, arguments)]
    # An installed package has cached bytecode, so a source checkout must be allowed to cache its bytecode too.
    environment = os.environ | environment | {"PYTHONDONTWRITEBYTECODE": ""}
    return partial(subprocess.run, command, env=environment, check=True, capture_output=True)
