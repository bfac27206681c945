import numpy as np
import pytest

import lasgd
from layout_compare import COMPARISONS, TERM_COMPARISONS, describe_comparisons, hash_factors, sample_updates


def simulate_hit_percentages(train, **options):
    layout = lasgd.Layout(grid=(2, 2), partition="rows_first", sequence="shuffled", cache_bytes=4096, **options)
    hit_rates = lasgd.layout.simulate_memory(layout.plan(train, factors=16))
    return pytest.approx((100 * hit_rates.cache, 100 * hit_rates.dram_row))


def get_hit_percentages(rows):
    return {row["layout"]: (row["cache hits, simulated %"], row["DRAM-row hits, simulated %"]) for row in rows}


def test_each_layout_has_its_simulated_hit_rates_and_identical_factors(run_tool, ratings_path, file_split):
    (rows,) = run_tool("layout_compare.py", ratings_path, "--cache-bytes", 4096, is_explained=True)
    train = file_split[0]
    assert get_hit_percentages(rows) == {
        "non-contiguous, order none": simulate_hit_percentages(train, contiguous=False, order="none"),
        "non-contiguous, order lasgd": simulate_hit_percentages(train, contiguous=False, order="lasgd"),
        "contiguous, order none": simulate_hit_percentages(train, order="none"),
        "contiguous, order lasgd": simulate_hit_percentages(train, order="lasgd"),
        "contiguous, order auto": simulate_hit_percentages(train, order="auto"),
    }
    assert [row["same factors"] for row in rows] == [True] * 5


def test_each_score_term_can_be_enabled_separately(run_tool, ratings_path, file_split):
    (rows,) = run_tool("layout_compare.py", ratings_path, "--cache-bytes", 4096, "--terms", is_explained=True)
    actual = get_hit_percentages(rows)
    for name, weights in {"cached": (4, 0, 0), "DRAM row": (0, 1, 0), "first seen": (0, 0, 2)}.items():
        assert actual[name] == simulate_hit_percentages(file_split[0], order="lasgd", score_weights=weights)
    assert actual["all three"][0] > actual["no order"][0]
    assert [row["same factors"] for row in rows] == [True] * 9


def test_the_conclusions_distinguish_a_small_gain_from_large_noise():
    load = np.array([100, 50, 200, 80])
    throughputs = {
        "non-contiguous, order none": load,
        "non-contiguous, order lasgd": load * [2, 0.8, 1.5, 0.9],
        "contiguous, order none": load * 1.02,
        "contiguous, order lasgd": load * 2.04,
        "contiguous, order auto": load * 4.08,
    }
    assert [line.split(", 95%")[0] for line in describe_comparisons("data", throughputs, COMPARISONS)] == [
        "data, contiguous over non-contiguous, no order: faster (ratio 1.020",
        "data, contiguous over non-contiguous, LASGD order: no measurable difference (ratio 1.683",
        "data, the LASGD order over none, non-contiguous: no measurable difference (ratio 1.212",
        "data, the LASGD order over none, contiguous: faster (ratio 2.000",
        "data, the LASGD order over auto: slower (ratio 0.500",
    ]


def test_a_term_is_credited_with_the_loss_from_disabling_it():
    throughputs = {
        "all three": [60],
        "no order": [10],
        "DRAM row + first seen": [12],
        "cached + first seen": [15],
        "cached + DRAM row": [20],
        "all three, not interleaved": [30],
    }
    conclusions = describe_comparisons("data", throughputs, TERM_COMPARISONS)
    for subject, expected in {"cached term": 5, "DRAM-row term": 4, "first-seen term": 3, "interleaving": 2}.items():
        assert f"ratio {expected}.000" in next(line for line in conclusions if subject in line)


def test_the_hash_distinguishes_different_factors(ratings):
    hashes = [hash_factors(lasgd.SGD(epochs=1, seed=seed).fit(ratings)) for seed in (0, 0, 1)]
    assert hashes[0] == hashes[1] != hashes[2]


def test_the_plotted_points_are_ratings(ratings):
    plan = lasgd.Layout(grid=(3, 2)).plan(ratings, factors=16)
    column_slots, row_slots, positions = sample_updates(plan)
    coordinates = plan._rows.slot_ids[row_slots], plan._columns.slot_ids[column_slots]
    assert np.all(ratings.to_sparse().toarray()[coordinates])
    assert 0 <= positions.min() < 0.01 < 0.99 < positions.max() < 1
