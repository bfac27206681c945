import numpy as np
import pytest
from models.fold_in_helpers import fold_in, get_seen_pairs, parametrize_axes
from support import generate_positive_triples, get_parameter_bytes

import lasgd


@parametrize_axes
def test_a_text_id_can_be_added_to_integer_ids_and_saved(model, axis, tmp_path):
    columns = [[3, 20, 100]] * 2
    columns[axis] = ["new"] * 3
    fold_in(model, axis, *columns, [5, 1, 4]).save(tmp_path / "model.npz")
    extended = lasgd.load(tmp_path / "model.npz")
    assert get_seen_pairs(extended) == get_seen_pairs(model) | set(zip(*np.array(columns, str), strict=True))
    assert np.array_equal(extended.predict(range(50), range(50)), model.predict(range(50), range(50)))
    user = str(columns[0][0])
    seen_items = {item for seen_user, item in get_seen_pairs(extended) if seen_user == user}
    assert set(extended.recommend(user, 500)[0].astype(str)) == set(extended.item_ids.astype(str)) - seen_items


@parametrize_axes
@pytest.mark.parametrize("seen", [True, False])
def test_a_refresh_requires_all_the_earlier_ratings(model, ratings, axis, seen, tmp_path):
    model.save(tmp_path / "model.npz", seen=seen)
    loaded, columns = lasgd.load(tmp_path / "model.npz"), ratings.triples()
    users, items, values = (column[columns[axis] == 5] for column in columns)
    assert (fold_in(loaded, axis, users, items, values + 1).predict(users, items) > model.predict(users, items)).all()
    with pytest.raises(ValueError, match=r"5 is in the model.*omit 2 of its earlier"):
        fold_in(loaded, axis, users[2:], items[2:], values[2:])


def test_ratings_of_unknown_items_are_skipped_with_a_warning(model):
    with pytest.warns(UserWarning, match="skipped 2 of 3 ratings, whose item"):
        extended = model.with_users(lasgd.Ratings([-1, -1, -2], [3, 10**6, 10**6], [5, 1, 1]))
    assert get_parameter_bytes(extended) == get_parameter_bytes(model.with_users(lasgd.Ratings([-1], [3], [5])))


@pytest.mark.parametrize(
    ("columns", "message"),
    [(([1], ["x"], [5]), r"knows none of the items.*swapped"), (([-1], [3]), "must have values")],
)
def test_unusable_ratings_are_rejected(model, columns, message):
    with pytest.raises(ValueError, match=message):
        model.with_users(lasgd.Ratings(*columns))


@pytest.mark.parametrize(
    "format_id",
    [int, "x{}".format, lambda number: number if number % 29 else f"x{number}"],
    ids=["integers", "text", "mixed"],
)
@pytest.mark.parametrize("trainer", [lasgd.SGD(epochs=2), lasgd.ImplicitALS(epochs=2, factors=8)], ids=repr)
def test_seen_items_stay_correct_through_many_fold_ins(trainer, format_id, tmp_path):
    *numbers, values = generate_positive_triples()
    ids = [np.array([format_id(number) for number in column.tolist()], object) for column in numbers]
    is_included = (numbers[0] % 29 > 2) & (numbers[1] % 29 > 2)
    model = trainer.fit(lasgd.Ratings(*(column[is_included] for column in (*ids, values))))
    # Ids with a remainder below 3 are new, and the others are refreshed. Among mixed ids, remainder 0 is text.
    for axis, remainder in [(1, 1), (0, 1), (0, 5), (1, 2), (1, 7), (0, 0), (1, 0), (0, 2), (1, 3)]:
        is_selected = (numbers[axis] % 29 == remainder) & np.isin(numbers[1 - axis], numbers[1 - axis][is_included])
        model = fold_in(model, axis, *(column[is_selected] for column in (*ids, values)))
        is_included |= is_selected
        model.save(tmp_path / "model.npz")
        loaded = lasgd.load(tmp_path / "model.npz")
        assert get_seen_pairs(loaded) == set(zip(*(column[is_included].astype(str) for column in ids), strict=True))
        assert np.array_equal(model.recommend(model.user_ids, 5), loaded.recommend(model.user_ids, 5))
