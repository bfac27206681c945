import lasgd


def test_each_point_is_the_test_rmse_of_a_complete_fit(run_tool, require_peers, ratings_path, file_split):
    require_peers("libmf")
    (rows,) = run_tool("benchmarks.error_curve", ratings_path)
    train, test = file_split
    assert {row["epochs"]: row["lasgd RMSE"] for row in rows} == {
        epochs: lasgd.SGD(factors=16, epochs=epochs).fit(train).evaluate(test).rmse
        for epochs in (1, 2, 3, 5, 8, 12, 20, 40)
    }
    assert rows[-1]["LIBMF RMSE"] < rows[0]["LIBMF RMSE"]
