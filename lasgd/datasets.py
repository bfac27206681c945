"""Generates synthetic twins of ten public rating sets.

A twin has the row count, the column count, the rating count and (approximately) the degree skew of the real set, as
listed in Table 6.1 of Gülcan's thesis. Its ratings come from a planted biased low-rank model plus noise, so RMSE on a
twin can be compared between programs, but never with figures published for the real set.

Attributes
----------
SHAPES : dict of str to tuple
    For each name that `twin` accepts, the statistics of the real set: ``(rating_count, rows, columns)``.
    `rows` and `columns` are each a tuple ``(id_count, min_degree, max_degree, degree_cv)``, where an id's degree is
    its number of ratings and `degree_cv` is the standard deviation of the degrees divided by their mean.
"""

from typing import NamedTuple

import numpy as np

from lasgd.runtime import options
from lasgd.runtime.arrays import Array, Float32Array, Int32Array
from lasgd.runtime.messages import Option, OptionError

__all__ = ["SHAPES", "twin"]


class _Axis(NamedTuple):
    """The degree statistics of the rows, or of the columns, of a real set."""

    id_count: int
    min_degree: int
    max_degree: int
    degree_cv: float  # the coefficient of variation


SHAPES: dict[str, tuple[int, _Axis, _Axis]] = {
    "amazon_item_dedup": (82_677_131, _Axis(21_176_522, 1, 44_557, 4.93), _Axis(9_874_211, 1, 25_368, 7.76)),
    "amazon_books": (22_507_155, _Axis(8_026_324, 1, 43_201, 8.20), _Axis(2_330_066, 1, 21_398, 6.66)),
    "amazon_clothing": (5_748_920, _Axis(3_117_268, 1, 349, 1.32), _Axis(1_136_004, 1, 3_047, 4.59)),
    "amazon_electronics": (7_824_482, _Axis(4_201_696, 1, 520, 1.54), _Axis(476_002, 1, 18_244, 6.85)),
    "amazon_movies": (4_607_047, _Axis(2_088_620, 1, 2_654, 5.15), _Axis(200_941, 1, 11_906, 5.33)),
    "lastfm": (17_559_530, _Axis(359_349, 1, 166, 0.17), _Axis(268_758, 1, 77_348, 10.71)),
    "movielens_20m": (20_000_263, _Axis(138_493, 20, 9_254, 1.59), _Axis(26_744, 1, 67_310, 4.12)),
    "movielens_latest": (26_024_289, _Axis(270_896, 1, 18_276, 2.14), _Axis(45_115, 1, 91_921, 5.26)),
    "netflix": (100_480_507, _Axis(480_189, 1, 17_653, 1.14), _Axis(17_770, 13, 232_944, 2.99)),
    "yahoo_music": (61_944_406, _Axis(249_012, 17, 107_936, 3.27), _Axis(296_111, 16, 118_308, 6.52)),
}
_PLANTED_RANK = 24
_NOISE_STD = 0.72
# The planted products are computed in chunks of this many ratings, to bound the memory of the gathered factors.
_CHUNK_SIZE = 1 << 18


def twin(name: str, scale: float = 1.0, seed: int = 0) -> tuple[Int32Array, Int32Array, Float32Array]:
    """Generate a synthetic twin of a public rating set.

    The ratings are in random order, and no (row, column) pair occurs twice. Pass the result to `Ratings` as
    ``lasgd.Ratings(*twin(name))``.

    Parameters
    ----------
    name : str
        A key of `SHAPES`, such as "movielens_20m" or "netflix".
    scale : float, default 1.0
        The positive factor by which the numbers of rows, columns and ratings are multiplied. If `scale` is below 1
        and the real set has more than 100 ratings per column, the number of columns is multiplied by its square
        root instead, so that the matrix stays sparse.
    seed : int, default 0
        The non-negative seed. The same arguments give the same arrays with one version of NumPy.

    Returns
    -------
    rows : ndarray of int32
        The row (user) index of each rating.
    columns : ndarray of int32
        The column (item) index of each rating.
    values : ndarray of float32
        The ratings, from 0.5 to 5 in steps of 0.5.

    Raises
    ------
    TypeError
        If `scale` is not a number, or `seed` is not an integer.
    ValueError
        If `name` is not in `SHAPES`, `scale` or `seed` is out of range, or `scale` is so small that the matrix would
        have fewer than 4 rows or columns or be more than a quarter full.
    """
    options.check_choice("name", name, SHAPES)
    full_rating_count, row_axis, column_axis = SHAPES[name]
    scale = options.check_positive("scale", scale)
    rng = np.random.default_rng(options.check_integer("seed", seed, 0))
    column_scale = scale**0.5 if full_rating_count / column_axis.id_count > 100 and scale < 1 else scale
    rating_count = round(full_rating_count * scale)
    row_count, column_count = round(row_axis.id_count * scale), round(column_axis.id_count * column_scale)
    if min(row_count, column_count) < 4 or rating_count > row_count * column_count // 4:
        raise OptionError(
            t"{Option('scale', scale)} is too small for {name}: it gives {row_count:,} rows and "
            t"{column_count:,} columns for {rating_count:,} ratings; increase it"
        )
    row_degrees = _draw_degrees(rng, row_axis, row_count, rating_count, column_count // 2)
    column_degrees = _draw_degrees(rng, column_axis, column_count, rating_count, row_count // 2)
    rows, columns = _draw_pairs(rng, row_degrees, column_degrees, rating_count)
    return rows, columns, _draw_values(rng, rows, columns, row_count, column_count)


def _draw_degrees(rng: np.random.Generator, axis: _Axis, id_count: int, rating_count: int, degree_limit: int) -> Array:
    """Draws clipped log-normal degrees that sum to `rating_count`, with sigma fitted to `axis.degree_cv`."""
    max_degree = min(axis.max_degree, degree_limit)
    min_degree = min(axis.min_degree, rating_count // id_count)
    normals = rng.standard_normal(id_count)
    normals.sort()
    quantiles = normals[np.linspace(0, id_count - 1, min(id_count, 200_000)).astype(int)]

    def compute_degrees(samples: Array, sigma: float) -> Array:
        excess = np.exp(sigma * samples)
        # Clipping lowers the mean, so the scale is found by fixed-point iteration.
        for _ in range(25):
            excess *= (rating_count / id_count - min_degree) / np.minimum(excess, max_degree - min_degree).mean()
        degrees: Array = min_degree + np.minimum(excess, max_degree - min_degree)
        return degrees

    min_sigma, max_sigma = 0.01, 4.0
    for _ in range(12):
        sigma = (min_sigma + max_sigma) / 2
        degrees = compute_degrees(quantiles, sigma)
        if degrees.std() / degrees.mean() < axis.degree_cv:
            min_sigma = sigma
        else:
            max_sigma = sigma
    degrees = compute_degrees(normals, sigma)
    boundaries = np.floor(np.cumsum(degrees) * (rating_count / degrees.sum()) + 0.5).astype(np.int64)
    shuffled_degrees: Array = rng.permutation(np.diff(boundaries, prepend=0))
    return shuffled_degrees


def _draw_pairs(
    rng: np.random.Generator, row_degrees: Array, column_degrees: Array, rating_count: int
) -> tuple[Int32Array, Int32Array]:
    """Draws distinct (row, column) pairs from the configuration model, and replaces duplicates by new draws."""
    column_count = len(column_degrees)
    row_stubs = np.repeat(np.arange(len(row_degrees), dtype=np.int64), row_degrees)
    column_stubs = np.repeat(np.arange(column_count, dtype=np.int32), column_degrees)
    keys = _sort_unique(row_stubs * column_count + rng.permutation(column_stubs))
    while (missing_count := rating_count - len(keys)) > 0:
        draw_count = missing_count + missing_count // 2 + 16
        new_keys = _sort_unique(rng.choice(row_stubs, draw_count) * column_count + rng.choice(column_stubs, draw_count))
        new_keys = new_keys[keys[np.minimum(np.searchsorted(keys, new_keys), len(keys) - 1)] != new_keys]
        keys = _sort_unique(np.concatenate((keys, rng.permutation(new_keys)[:missing_count])))
    rng.shuffle(keys)
    return (keys // column_count).astype(np.int32), (keys % column_count).astype(np.int32)


def _sort_unique(keys: Array) -> Array:
    """Sorts `keys` in place, and returns its distinct values."""
    keys.sort()
    return keys[np.concatenate(([True], keys[1:] != keys[:-1]))]


def _draw_values(
    rng: np.random.Generator, rows: Int32Array, columns: Int32Array, row_count: int, column_count: int
) -> Float32Array:
    """Draws each rating as a mean, noise, two biases and a low-rank product, rounded to a multiple of 0.5."""
    spectrum = (1 / np.sqrt(np.arange(1, _PLANTED_RANK + 1))).astype(np.float32)
    spectrum *= 0.5 / np.linalg.norm(spectrum)
    row_factors = rng.standard_normal((row_count, _PLANTED_RANK), dtype=np.float32) * spectrum
    column_factors = rng.standard_normal((column_count, _PLANTED_RANK), dtype=np.float32)
    values = 3.5 + _NOISE_STD * rng.standard_normal(len(rows), dtype=np.float32)
    values += 0.40 * rng.standard_normal(row_count, dtype=np.float32)[rows]
    values += 0.45 * rng.standard_normal(column_count, dtype=np.float32)[columns]
    for start in range(0, len(rows), _CHUNK_SIZE):
        chunk = slice(start, start + _CHUNK_SIZE)
        values[chunk] += np.einsum("ij,ij->i", row_factors[rows[chunk]], column_factors[columns[chunk]])
    return np.clip(np.round(values * 2) / 2, 0.5, 5).astype(np.float32)
