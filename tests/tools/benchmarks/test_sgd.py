import lasgd


def test_the_epochs_to_match_are_the_minimum_that_reaches_the_rmse_of_libmf(run_tool, require_peers):
    require_peers("libmf", "cornac")
    (throughput_row,), (row,) = run_tool("benchmarks.sgd", "lastfm:100000", "--factors", 16)
    triples = lasgd.datasets.twin("lastfm", 100_000 / lasgd.datasets.SHAPES["lastfm"][0])
    train, test = (
        lasgd.Ratings(*(column[rows] for column in triples)) for rows in (slice(80_000), slice(80_000, None))
    )
    errors = [lasgd.SGD(factors=16, epochs=epochs).fit(train).evaluate(test).rmse for epochs in range(1, 21)]
    assert 0.7 < errors[-1] == row["20-epoch RMSE"] < row["LIBMF RMSE"] < 1.2
    assert row["epochs to match"] == 1 + [error <= row["LIBMF RMSE"] for error in errors].index(True)
    assert throughput_row["speedup over Cornac"] == throughput_row["lasgd"] / throughput_row["Cornac"]
