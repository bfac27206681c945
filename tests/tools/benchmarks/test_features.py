def test_every_feature_is_compared_with_a_peer_or_a_lower_bound(run_tool, require_peers):
    require_peers("libmf", "cornac", "cmfrec", "implicit", "irspack")
    (rows,) = run_tool("benchmarks.features", "amazon_movies:1000", "--factors", 8)
    peer_by_job = {row["job"]: row["peer"] for row in rows}
    commands = {job.split()[1].rstrip(",") for job in peer_by_job if job.startswith("lasgd ")}
    assert commands == {"--help", "fit", "predict", "recommend", "similar", "evaluate", "add", "info"}
    assert {"split", "plan", "SGD fit", "ALS fit", "ImplicitALS fit", "fold in one user", "save"} <= set(peer_by_job)
    assert [job for job, peer in peer_by_job.items() if peer.startswith("lower bound")] == ["lasgd --help"]


def test_the_selected_jobs_are_sorted_by_speedup(run_tool, require_peers):
    require_peers("libmf")
    options = [
        "--groups",
        "reading",
        "predicting",
        "--jobs",
        "Market|^(load|evaluate)",
        "--factors",
        8,
        "--patience",
        1,
    ]
    (rows,) = run_tool("benchmarks.features", "amazon_movies:1000", *options)
    expected = {("read Matrix Market", None, "SciPy"), ("evaluate", 8, "LIBMF"), ("load", 8, "NumPy")}
    assert {(row["job"], row["factors"], row["peer"]) for row in rows} == expected
    assert [row["speedup"] for row in rows] == sorted(row["peer seconds"] / row["lasgd seconds"] for row in rows)


def test_growth_needs_no_peer_and_is_sorted_in_descending_order(run_tool):
    (rows,) = run_tool("benchmarks.features", "amazon_movies:1000", "--growth", "--groups", "als", "--factors", 4, 8)
    assert {(row["job"], row["factors"]) for row in rows} == {("ALS fit", 4), ("ALS fit", 8)}
    expected = sorted((row["seconds"] / row["seconds at 10% scale"] for row in rows), reverse=True)
    assert [row["growth"] for row in rows] == expected
