"""The schedules in real fits, and `simulate_speedup`."""

from dataclasses import replace

import numpy as np
import pytest
from support import get_parameter_bytes, ignore_missing_overlap, run_python

import lasgd
from lasgd.sgd.schedules import simulate_speedup

NONDETERMINISTIC_SCHEDULES = ["free", "dynamic", "hogwild", "locks"]
GRIDS = [(1, 1), (3, 3), (4, 4), (3, 12), (7, 2)]


@pytest.mark.parametrize("schedule", NONDETERMINISTIC_SCHEDULES)
@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("threads", [1, 3, 16])
@ignore_missing_overlap
def test_every_schedule_updates_each_rating_once(schedule, grid, threads):
    # No two of these ratings share a row or a column, so every order gives bitwise identical factors.
    ratings = lasgd.Ratings(np.arange(500), np.arange(500) * 7 % 501, np.arange(500) % 5)
    trainer = lasgd.SGD.textbook(epochs=2, layout=lasgd.Layout(grid=grid, partition="random"))
    expected, actual = trainer.fit(ratings), replace(trainer, schedule=schedule, threads=threads).fit(ratings)
    assert get_parameter_bytes(actual) == get_parameter_bytes(expected)
    assert actual.history[-1].train_rmse == pytest.approx(expected.history[-1].train_rmse)


@pytest.mark.parametrize("schedule", NONDETERMINISTIC_SCHEDULES)
def test_on_one_thread_and_one_block_every_schedule_is_sequential_sgd(ratings, schedule):
    sequential = lasgd.SGD.textbook(epochs=3, threads=1, layout=lasgd.Layout(grid=(1, 1), sequence="shuffled"))
    assert get_parameter_bytes(replace(sequential, schedule=schedule).fit(ratings)) == get_parameter_bytes(
        sequential.fit(ratings)
    )


@pytest.mark.parametrize("schedule", NONDETERMINISTIC_SCHEDULES)
def test_every_schedule_converges_like_the_default(ratings, schedule):
    train, test = ratings.split()
    rmse = lasgd.SGD(schedule=schedule, threads=4).fit(train).evaluate(test).rmse
    assert rmse == pytest.approx(lasgd.SGD().fit(train).evaluate(test).rmse, rel=0.1)


def test_hogwild_uses_the_unblocked_layout_unless_a_layout_is_given(ratings):
    layout = lasgd.SGD(schedule="hogwild").plan(ratings).layout
    assert layout == lasgd.Layout(grid=(1, 1), sequence="shuffled", order="none", contiguous=False)
    assert lasgd.SGD(schedule="hogwild", layout=lasgd.Layout(order="lasgd")).plan(ratings).grid == (1, 1)


@ignore_missing_overlap
def test_locks_lose_no_update_and_count_their_waits():
    # With a negligible learning rate, each update scales the one item by the same decay, so the order is irrelevant.
    ratings = lasgd.Ratings(np.arange(400_000), np.zeros(400_000, int), np.arange(400_000) % 2)
    trainer = lasgd.SGD.textbook(epochs=3, learning_rate=1e-30, regularization=1e24, schedule="locks")
    uncontended, contended = (replace(trainer, threads=threads).fit(ratings) for threads in (1, 4))
    assert get_parameter_bytes(contended) == get_parameter_bytes(uncontended)
    assert 0.01 < uncontended.item_factors.max() < 0.4
    assert [(epoch.lock_waits, epoch.spin_seconds) for epoch in uncontended.history] == [(0, 0)] * 3
    assert all((epoch.lock_waits > 0) == (epoch.spin_seconds > 0) for epoch in contended.history)
    assert lasgd.SGD(epochs=1).fit(ratings).history[0].lock_waits is None


def test_every_schedule_finishes_if_openmp_provides_fewer_threads(ratings):
    code = f"""
import lasgd, support
for schedule in {NONDETERMINISTIC_SCHEDULES}:
    history = lasgd.SGD(schedule=schedule, threads=8).fit(lasgd.Ratings(*support.generate_triples())).history
    print(len(history), history[-1].train_rmse)
"""
    results = np.loadtxt(run_python("-c", code, OMP_THREAD_LIMIT="1").stdout.splitlines())
    expected_rmse = lasgd.SGD().fit(ratings).history[-1].train_rmse
    assert results[:, 0].tolist() == [20] * 4
    np.testing.assert_allclose(results[:, 1], expected_rmse, rtol=0.1)


def test_simulated_speedups_match_a_small_example():
    # The strata cost (4, 1) and (1, 3), so the makespan is 4 + 3 with a barrier, and max(5, 4) without one.
    sizes = np.array([[4, 1], [3, 1]])
    assert simulate_speedup(sizes, 2, "sync") == simulate_speedup(sizes, 2, "async") == 9 / 7
    assert simulate_speedup(sizes, 2, "free") == 9 / 5
    assert simulate_speedup(sizes, 1) == 1
    assert simulate_speedup(np.ones((8, 2)), 2, "sync") == simulate_speedup(np.ones((2, 8)), 2, "sync") == 2


@pytest.mark.parametrize("nodes", [1, 2])
def test_a_grid_of_64_keeps_up_to_56_threads_busy(nodes):
    sizes = np.random.default_rng(0).poisson(20_000, (64, 64))
    assert min(simulate_speedup(sizes, threads, nodes=nodes) / threads for threads in range(2, 57, 6)) > 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones(4), 2), r"block_sizes must be a 2D array .* got shape \(4,\)"),
        ((np.zeros((2, 2)), 2), "block_sizes must be .* with 0 nonzero elements"),
        ((np.ones((2, 2)), 0), "threads must be at least 1, got 0"),
        ((np.ones((2, 2)), 2, "hogwild"), "schedule must be one of 'async', 'sync', 'free', got 'hogwild'"),
        ((np.ones((2, 2)), 2, "async", 0), "nodes must be at least 1, got 0"),
    ],
)
def test_the_simulation_rejects_invalid_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        simulate_speedup(*arguments)
