import numpy as np
import pytest

import lasgd


@pytest.mark.parametrize("prefix", ["", "reviewer number "])
def test_many_text_ids_sort_and_are_found_by_their_bytes(prefix):
    rng = np.random.default_rng(0)
    ids = [
        prefix + "".join("aé\0"[index] for index in rng.integers(3, size=size)) for size in rng.integers(1, 14, 5000)
    ]
    id_map = lasgd.Ratings(ids, range(len(ids)))._user_map
    assert id_map.array.tolist() == sorted(set(ids), key=str.encode)
    assert id_map.array[id_map.find_indices(ids[:9], "user")].tolist() == ids[:9]
    assert id_map.find_indices(["\x01", "z", ids[0] + "b"], "user").tolist() == [-1] * 3


@pytest.mark.parametrize("create_id", [lambda number: f"{number:x}z" * (number % 4), lambda number: number * 10**12])
def test_hashed_ids_keep_their_ratings_while_the_table_grows(create_id):
    # With this many ids, some 32-bit hashes collide.
    users = [create_id(number) for number in np.random.default_rng(0).integers(400_000, size=500_000).tolist()]
    ratings = lasgd.Ratings(users, np.arange(len(users)))
    actual, positions, _ = ratings.triples()
    assert actual[np.argsort(positions)].tolist() == users
    assert ratings.user_ids.tolist() == sorted(set(users))


def test_ids_that_differ_only_in_their_length_or_in_one_byte_are_distinct():
    lengths = [*range(1, 35), 254, 255, 256, 257]
    ids = {
        "a" * index + byte + "a" * (size - index - 1) for size in lengths for index in range(size) for byte in "ab\0"
    }
    assert lasgd.Ratings([*ids, *ids], range(2 * len(ids))).user_ids.tolist() == sorted(ids)


@pytest.mark.parametrize("alphabet", ["a", "01", "0123456789", "".join(map(chr, range(0x200)))], ids=len)
@pytest.mark.parametrize("count", [1, 2, 3, 64, 3000])
def test_ids_sort_by_their_bytes_in_any_alphabet(alphabet, count):
    rng = np.random.default_rng(count)
    stem = "".join(rng.choice(np.array(list(alphabet), object), 70))
    ids = {"x" + stem[: rng.integers(71)] + alphabet[rng.integers(len(alphabet))] for _ in range(count)}
    assert lasgd.Ratings(list(ids), range(len(ids))).user_ids.tolist() == sorted(ids, key=str.encode)
