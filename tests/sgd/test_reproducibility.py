"""No option that exists for speed changes the factors."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import draw_small_ratings, generate_triples, get_parameter_bytes, ignore_missing_overlap, run_python

import lasgd

SGD_TRAINERS = [lasgd.SGD(factors=10, epochs=4), lasgd.SGD.textbook(epochs=4)]
parametrize_trainers = pytest.mark.parametrize("trainer", SGD_TRAINERS, ids=["default", "textbook"])
PRINT_MODEL_HASH = """
import hashlib, lasgd, support
ratings = lasgd.Ratings(*support.generate_triples(900, 700, 150_000))
model = lasgd.SGD(epochs=3, layout=lasgd.Layout(grid=(20, 20))).fit(ratings)
print(hashlib.sha256(b"".join(support.get_parameter_bytes(model))).hexdigest(), model.history[-1].train_rmse)
"""


def replace_layout(trainer, **layout_options):
    return replace(trainer, layout=replace(trainer.layout, **layout_options))


@parametrize_trainers
@pytest.mark.parametrize("grid", [None, (16, 16), (5, 20), (20, 5), (1, 3)])
def test_threads_and_schedule_do_not_change_the_factors(ratings, trainer, grid):
    trainer = replace_layout(trainer, grid=grid)
    expected = get_parameter_bytes(replace(trainer, threads=1, schedule="sync").fit(ratings))
    for threads in (1, 2, 3, 16):
        for schedule in ("async", "sync"):
            assert get_parameter_bytes(replace(trainer, threads=threads, schedule=schedule).fit(ratings)) == expected


@parametrize_trainers
@pytest.mark.parametrize("grid", [None, (1, 1), (2, 5)])
def test_order_and_contiguity_do_not_change_the_factors(ratings, trainer, grid):
    expected, *others = (
        get_parameter_bytes(replace_layout(trainer, grid=grid, order=order, contiguous=contiguous).fit(ratings))
        for order in ("none", "auto", "lasgd")
        for contiguous in (True, False)
    )
    assert others == [expected] * 5


@ignore_missing_overlap
@settings(max_examples=300)
@given(draw_small_ratings(), st.sampled_from(SGD_TRAINERS), st.integers(1, 40), st.data())
def test_no_speed_option_changes_the_factors_of_any_small_matrix(ratings, trainer, factors, data):
    def draw_choice(*choices):
        return data.draw(st.sampled_from(choices))

    reference_layout = lasgd.Layout(
        grid=(draw_choice(1, 2, 3, 9), draw_choice(1, 2, 3, 9)),
        partition=draw_choice("auto", "random", "independent", "rows_first", "columns_first"),
        sequence=draw_choice("by_row", "shuffled"),
        order="none",
        contiguous=False,
    )
    layout = replace(
        reference_layout,
        order=draw_choice("lasgd", "auto", "none"),
        contiguous=draw_choice(True, False),
        interleave=draw_choice(True, False),
        cache_bytes=draw_choice(1, 500, 1 << 20),
        score_weights=draw_choice((4, 1, 2), (0, 3, 0), (1, 1, 9)),
    )
    reference = replace(trainer, factors=factors, layout=reference_layout, threads=1, schedule="sync")
    tuned = replace(reference, layout=layout, threads=draw_choice(1, 2, 3, 16), schedule=draw_choice("async", "sync"))
    assert get_parameter_bytes(tuned.fit(ratings)) == get_parameter_bytes(reference.fit(ratings))


def test_fewer_threads_than_requested_give_the_same_factors():
    expected = run_python("-c", PRINT_MODEL_HASH, OMP_NUM_THREADS="1").stdout
    assert run_python("-c", PRINT_MODEL_HASH, OMP_NUM_THREADS="16").stdout == expected
    for thread_limit in ("1", "3"):
        assert (
            run_python("-c", PRINT_MODEL_HASH, OMP_NUM_THREADS="16", OMP_THREAD_LIMIT=thread_limit).stdout == expected
        )


@parametrize_trainers
@pytest.mark.parametrize("prefix", ["", "id-"])
def test_shuffling_the_file_does_not_change_the_factors(tmp_path, trainer, prefix):
    lines = [f"{prefix}{user},{prefix}{item},{value}\n" for user, item, value in zip(*generate_triples(), strict=True)]
    (tmp_path / "a.csv").write_text("".join(lines))
    (tmp_path / "b.csv").write_text("".join(np.random.default_rng(1).permutation(lines)))
    first, second = (trainer.fit(lasgd.read_ratings(tmp_path / name)) for name in ("a.csv", "b.csv"))
    assert get_parameter_bytes(first) == get_parameter_bytes(second)


@parametrize_trainers
def test_reusing_a_plan_does_not_change_the_factors(ratings, trainer):
    plan = trainer.layout.plan(ratings, factors=trainer.factors, seed=trainer.seed)
    expected = get_parameter_bytes(trainer.fit(ratings))
    assert get_parameter_bytes(trainer.fit(ratings, plan=plan)) == expected
    assert get_parameter_bytes(trainer.fit(lasgd.Ratings(*ratings.triples()), plan=plan)) == expected
