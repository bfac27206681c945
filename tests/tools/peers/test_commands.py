import numpy as np
import pytest
from support import ROOT, run_python

from benchmarks.jobs.files import write_csv


def test_the_evaluate_script_prints_its_rmse_and_loads_no_other_library(tmp_path, model):
    model.save(tmp_path / "model.npz")
    rows, columns, values = np.array([0, 5, 9]), np.array([7, 3, 3]), np.array([1.0, 4.5, 3.0])
    write_csv(tmp_path / "test.csv", (rows, columns, values))
    command = ["-m", "peers.commands", "evaluate", tmp_path / "model.npz", tmp_path / "test.csv"]
    process = run_python("-X", "importtime", *command, PYTHONPATH=str(ROOT / "tools"))

    products = (model.user_factors[rows] * model.item_factors[columns]).sum(axis=1)
    predictions = (3.5 + model.user_biases[rows] + model.item_biases[columns] + products).clip(0.5, 5)
    assert float(process.stdout) == pytest.approx(np.sqrt(np.mean((predictions - values) ** 2)), rel=1e-5)
    packages = {line.split("|")[-1].strip().split(".")[0] for line in process.stderr.splitlines()}
    assert packages & {"polars", "lasgd", "harness", "scipy", "pandas", "implicit", "cmfrec"} == {"polars"}
