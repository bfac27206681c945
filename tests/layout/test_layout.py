"""Creating a plan with `Layout.plan`."""

import pytest
from support import list_updates

import lasgd


def test_a_plan_reports_its_arguments_and_its_grid(ratings):
    layout = lasgd.Layout(grid=(3, 5))
    plan = layout.plan(ratings, factors=7)
    assert plan.layout is layout
    assert plan.ratings is ratings
    assert (plan.factors, plan.grid, plan.block_sizes.shape, plan.block_sizes.sum()) == (7, (3, 5), (3, 5), 9000)
    assert repr(plan) == "<Plan: 9,000 ratings, 3 x 5 grid, 7 factors>"


@pytest.mark.parametrize(
    ("options", "expected_seed"), [({}, None), ({"partition": "random"}, 4), ({"sequence": "shuffled"}, 4)]
)
def test_a_plan_has_a_seed_only_if_it_depends_on_it(ratings, options, expected_seed):
    plan, other_plan = (lasgd.Layout(**options).plan(ratings, seed=seed) for seed in (4, 5))
    assert plan.seed == expected_seed
    assert (list_updates(plan) == list_updates(other_plan)) == (expected_seed is None)


@pytest.mark.parametrize(("name", "value"), [("factors", 0), ("factors", 16_385), ("seed", -1), ("threads", 0)])
def test_an_argument_out_of_range_is_named_in_the_error(ratings, name, value):
    with pytest.raises(ValueError, match=f"{name} must be .*, got {value}"):
        lasgd.Layout().plan(ratings, **{name: value})
