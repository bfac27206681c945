from benchmarks.memory import FACTOR_RATIO_COLUMN


def test_the_peak_of_a_fit_includes_its_factors(run_tool):
    ((row,),) = run_tool("benchmarks.memory", "amazon_books:100000", "--factors", 128)
    assert (row["data"], row["ratings"], row["factors"]) == ("amazon_books:100000 (synthetic)", 100_000, 128)
    # The upper bound allows for the overhead of a build with AddressSanitizer.
    assert 0.95 < row[FACTOR_RATIO_COLUMN] < 4
