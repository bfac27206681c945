import numpy as np
from support import generate_triples, run_python


def test_a_new_process_gives_the_predictions_of_python_in_file_order(model):
    lines = run_python("-m", "lasgd", "predict", "model.npz", "ratings.csv").stdout.splitlines()
    users, items, _ = generate_triples()
    assert lines[0] == "user,item,prediction"
    assert np.array_equal(
        np.loadtxt(lines[1:], np.float32, delimiter=",").T, [users, items, model.predict(users, items)]
    )


def test_a_file_that_is_not_a_model_is_reported_in_one_line(capture_error):
    assert "not a lasgd model" in capture_error("predict ratings.csv ratings.csv")
