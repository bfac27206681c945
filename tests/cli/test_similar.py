import numpy as np
import pytest
from cli.output_parsing import parse_rows


def test_similar_items_are_those_of_python(run_command, model):
    header, *rows = parse_rows(run_command("similar model.npz 7").out)
    assert header == ("item", "rank", "similar_item", "cosine")
    assert np.array_equal(np.array(rows, np.float32).T, [[7] * 10, range(1, 11), *model.similar_items(7)])


def test_the_similar_users_of_all_users_are_those_of_python(run_command, model):
    header, *rows = parse_rows(run_command("similar model.npz --users --all -n 2").out)
    neighbors, cosines = model.similar_users(model.user_ids, 2)
    expected = [model.user_ids.repeat(2), [1, 2] * len(model.user_ids), neighbors.ravel(), cosines.ravel()]
    assert header == ("user", "rank", "similar_user", "cosine")
    assert np.array_equal(np.array(rows, np.float32).T, expected)


@pytest.mark.usefixtures("model")
def test_an_unknown_item_is_reported_in_one_line(capture_error):
    assert "no ratings of the item unknown" in capture_error("similar model.npz 1 unknown")
