"""Derives an independent random stream from the user's seed for each purpose."""

import hashlib

import numpy as np

from lasgd.runtime import _random
from lasgd.runtime.arrays import Int32Array


def derive_stream_key(seed: int, purpose: str) -> int:
    """Returns the 64-bit key of a random stream. Changing a `purpose` string changes every result that uses it."""
    return int.from_bytes(hashlib.blake2b(f"{seed} {purpose}".encode(), digest_size=8).digest(), "little")


def draw_permutation(size: int, key: int) -> Int32Array:
    permutation = np.arange(size, dtype=np.int32)
    _random.shuffle(permutation, key)
    return permutation
