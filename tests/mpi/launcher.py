"""Starts ranks under a real mpiexec, and checks the model files that they write."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, get_parameter_bytes

import lasgd

_MPIEXEC = shutil.which("mpiexec", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
requires_mpiexec = pytest.mark.skipif(_MPIEXEC is None, reason="mpiexec is not installed")


def run_mpiexec(*arguments, expected_status=0):
    """An `expected_status` of None accepts any failure, as that of an aborted job depends on the MPI library."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests")])}
    command = [_MPIEXEC, *map(str, arguments)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200, check=False)
    is_expected = result.returncode != 0 if expected_status is None else result.returncode == expected_status
    assert is_expected, result.stdout + result.stderr
    return result


def assert_file_holds_model(path, expected):
    actual = lasgd.load(path)
    assert get_parameter_bytes(actual) == get_parameter_bytes(expected)
    assert np.array_equal(actual.user_ids, expected.user_ids)
    assert np.array_equal(actual._contents.seen.concatenate_items(), expected._contents.seen.concatenate_items())
    assert actual._factor_scorer.items.objective == expected._factor_scorer.items.objective
    assert np.array_equal(actual._contents.items.degrees, expected._contents.items.degrees)
    actual_rmses, expected_rmses = ([epoch.train_rmse for epoch in model.history] for model in (actual, expected))
    assert actual_rmses == pytest.approx(expected_rmses, rel=1e-5)
