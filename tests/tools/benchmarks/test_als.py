import numpy as np
import pytest
import scipy.sparse

from benchmarks.als import compute_implicit_objective


def test_the_implicit_objective_equals_its_dense_definition():
    rng = np.random.default_rng(0)
    is_observed = rng.random((30, 20)) < 0.2
    user_factors, item_factors = rng.standard_normal((30, 4), np.float32), rng.standard_normal((20, 4), np.float32)
    loss = ((1 + 10 * is_observed) * (is_observed - user_factors @ item_factors.T) ** 2).sum()
    penalty = 10 * ((user_factors**2).sum() + (item_factors**2).sum())
    actual = compute_implicit_objective(scipy.sparse.csr_matrix(is_observed), user_factors, item_factors)
    assert actual == pytest.approx((loss + penalty) / is_observed.sum(), rel=1e-5)


def test_the_speedup_with_a_heavy_item_is_measured_for_each_solver(run_tool):
    (rows,) = run_tool("benchmarks.als", "movielens_20m:10000", "--only", "heavy")
    expected = [("ALS", "cholesky"), ("ALS", "cg"), ("ImplicitALS", "cholesky"), ("ImplicitALS", "cg")]
    assert [(row["trainer"], row["solver"]) for row in rows] == expected


def test_every_job_is_compared_with_its_peers(run_tool, require_peers):
    require_peers("cmfrec", "implicit", "irspack")
    options = ["--factors", 8, "--implicit-factors", 16]
    timing_rows, objective_rows, _ = run_tool("benchmarks.als", "movielens_20m:50000", *options)
    assert [(row["job"], row["peer"]) for row in timing_rows if row["peer"] != "LensKit"] == [
        ("exact epoch, 8 factors", "cmfrec, exact"),
        ("exact epoch, 8 factors", "cmfrec, 3 CG steps"),
        ("3 CG steps, 8 factors", "cmfrec, 3 CG steps"),
        ("complete default fit", "cmfrec"),
        ("implicit feedback, CG epoch, 16 factors", "implicit"),
        ("implicit feedback, CG epoch, 16 factors", "irspack"),
        ("implicit feedback, exact epoch, 16 factors", "irspack"),
    ]
    assert [row["epochs"] for row in objective_rows] == [2, 5, 15]
    assert all(row["lasgd"] <= row["implicit"] for row in objective_rows)
