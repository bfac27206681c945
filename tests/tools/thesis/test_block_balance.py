import lasgd

PARTITIONERS = {"random": "random", "BP r+c": "independent", "BP r->c": "rows_first", "BP c->r": "columns_first"}


def test_the_imbalance_is_the_block_size_ratio_unless_a_block_is_empty(run_tool, ratings_path, file_triples):
    (coarse_row, fine_row), _ = run_tool("thesis.block_balance", ratings_path, "--sides", 4, 100)
    assert (coarse_row["grid"], fine_row["grid"]) == ("4 x 4", "100 x 100")
    for name, partition in (PARTITIONERS | {"auto": "auto"}).items():
        block_sizes = lasgd.Layout(grid=(4, 4), partition=partition).plan(lasgd.Ratings(*file_triples)).block_sizes
        assert coarse_row[name] == block_sizes.max() / block_sizes.min()
        # The grid has 10,000 blocks for 9,000 ratings.
        assert fine_row[name] is None
