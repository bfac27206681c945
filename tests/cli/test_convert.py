import numpy as np
from cli.output_parsing import parse_fields
from support import compute_all_scores

import lasgd


def test_a_round_trip_through_the_libmf_format_keeps_the_scores(run_command, model):
    run_command("convert model.npz -o libmf.txt")
    run_command("convert libmf.txt -o imported.npz")
    np.testing.assert_allclose(
        compute_all_scores(lasgd.load("imported.npz"))[model.user_ids], compute_all_scores(model), atol=1e-5
    )
    fields = parse_fields(run_command("info imported.npz").out)
    assert (fields["factors"], fields["method"]) == ("12", "libmf")


def test_text_ids_are_exported_only_by_position(run_command, capture_error):
    (model := lasgd.SGD().fit(lasgd.Ratings(["ann", "bob"], [0, 1], [1, 5]))).save("model.npz")
    assert "set --by-position to" in capture_error("convert model.npz -o libmf.txt")
    run_command("convert model.npz -o libmf.txt --by-position")
    np.testing.assert_allclose(compute_all_scores(lasgd.load_libmf("libmf.txt")), compute_all_scores(model), atol=1e-5)


def test_a_file_that_is_not_a_model_is_reported_in_one_line(capture_error):
    assert "not a LIBMF model" in capture_error("convert ratings.csv -o model.npz")
