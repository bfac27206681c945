def test_one_thread_never_waits_for_a_lock(run_tool, ratings_path):
    ((one_thread, two_threads),) = run_tool("thesis.lock_waits", ratings_path)
    assert [one_thread[name] for name in ("threads", "waits, % of updates", "spin, %")] == [1, 0, 0]
    assert two_threads["threads"] == 2
