from cli.output_parsing import parse_number


def test_the_model_beats_the_baselines_in_error_and_in_lists(run_command):
    output = run_command("demo").out
    assert parse_number(output, "lasgd") < parse_number(output, "biases only") < parse_number(output, "the mean alone")
    assert parse_number(output, "lasgd lists") > 1.2 * parse_number(output, "popularity")
