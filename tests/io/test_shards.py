import pytest
from support import list_triples

import lasgd


@pytest.fixture
def write_shards(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(*contents):
        for name, content in zip("abc", contents, strict=False):
            (tmp_path / f"{name}.csv").write_text(content)

    return write


def test_a_list_is_read_in_its_order_and_a_pattern_in_name_order(write_shards):
    write_shards("5,10,3\n5,30,2\n", "user,item,rating\nann,20,4.5\n5,10,0\n", "user,item,rating\n")
    others = [("5", 30, 2), ("ann", 20, 4.5)]
    assert list_triples(lasgd.read_ratings("*.csv", duplicates="last")) == [("5", 10, 0), *others]
    assert list_triples(lasgd.read_ratings(["b.csv", "a.csv"], duplicates="last")) == [("5", 10, 3), *others]
    with pytest.raises(FileNotFoundError):
        lasgd.read_ratings("*.tsv")


@pytest.mark.parametrize("second", ["stars,movie_id,user\n4,8,2\n", "user,item,rating\n2,8,4\n", "2,8,4\n"])
def test_shards_that_agree_on_their_roles_are_joined(write_shards, second):
    write_shards("userId,movieId,rating\n1,7,3\n", second)
    assert list_triples(lasgd.read_ratings("*.csv")) == [(1, 7, 3), (2, 8, 4)]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("item,user,rating\n7,1,3\n", "8,2,4\n", r"the user is column 1 \('user'\) in a.csv, but column 0 in b.csv"),
        ("user,artist\n1,7\n", "user,track\n2,8\n", "the item is .*'artist'.* but .*'track'"),
        ("user,item,rating\n1,7,3\n", "user,item,plays\n2,8,4\n", "the value is .*'rating'.* but .*'plays'"),
        ("user,item,price\n1,7,3\n", "2,8,4\n", "a.csv has no values.*b.csv has values"),
        ("1,7,3,2024-01-31\n", "2,8,4\n", "a.csv has values and dates, but b.csv has values and no times"),
    ],
)
def test_shards_that_disagree_on_their_roles_are_refused(write_shards, first, second, message):
    write_shards(first, second)
    with pytest.raises(ValueError, match=message):
        lasgd.read_ratings("*.csv")


def test_positions_apply_to_shards_with_and_without_a_header(write_shards):
    write_shards("item,user,rating\n7,1,3\n", "8,2,4\n")
    assert list_triples(lasgd.read_ratings("*.csv", user=1, item=0)) == [(1, 7, 3), (2, 8, 4)]


def test_unreadable_times_in_one_shard_cannot_decide_between_duplicates(write_shards):
    write_shards("1,7,3,1/13/2024\n", "1,7,4,1/2/2024\n")
    with pytest.raises(ValueError, match=r"times decide.*b\.csv: line 1: the date '1/2/2024'"):
        lasgd.read_ratings("*.csv")


@pytest.mark.parametrize("paths", [["a.csv", "a.csv"], ["*.csv", "./a.csv"], ["a.csv", "link"], [".", "a.csv"]])
def test_the_same_file_twice_is_an_error(write_shards, tmp_path, paths):
    write_shards("1,7\n")
    (tmp_path / "link").symlink_to("a.csv")
    with pytest.raises(ValueError, match="would be read twice"):
        lasgd.read_ratings(paths)


@pytest.mark.parametrize("last_user", ["cy", "7"])
def test_shards_share_their_text_ids(tmp_path, last_user):
    rows = [[("bob", "tea", 1), ("ann", "jam", 2)], [("al", "jam", 3), ("bob", "ale", 4)], [(last_user, "tea", 5)]]
    for index, shard in enumerate(rows):
        (tmp_path / f"{index}.csv").write_text(
            "user,item,rating\n" + "".join("{},{},{}\n".format(*row) for row in shard)
        )
    assert list_triples(lasgd.read_ratings(tmp_path / "*")) == sorted(row for shard in rows for row in shard)
