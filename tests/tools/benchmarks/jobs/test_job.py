from benchmarks.jobs.job import Job


def test_a_job_is_compared_per_query_with_its_fastest_peer():
    job = Job("job", lambda: 1.0, {"slow": lambda: 8.0, "fast": lambda: 3.0}, query_count=4)
    comparison = job.compare_with_peers(repetitions=2)
    assert (*comparison, comparison.speedup) == (0.25, "fast", 0.75, 3)
