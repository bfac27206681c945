"""Sums the products of the four values on cycles that join two rows and two columns of a sparse matrix."""

from libc.stdint cimport int32_t, int64_t

import numpy as np


cdef struct Link:
    float value
    int32_t row
    int32_t previous  # the link of the column's previous entry, or 0


cdef struct PairSums:
    # Over the columns that two rows share, where each term is the product of the two rows' values.
    double count, terms, squares, fourth_powers


def sum_cycles(
    const int64_t[::1] row_offsets, const int32_t[::1] columns, const float[::1] values, int column_count, int window
) -> tuple:
    """Returns the number of cycles, the sum of their products, and the sum of the squares of their products.

    An entry is paired only with the `window` entries before it in its column, which keeps the time linear.
    """
    cdef Py_ssize_t row_count = row_offsets.shape[0] - 1, row, position, paired_count, index
    cdef Link[::1] links = np.empty(values.shape[0] + 1, "f4,i4,i4")
    cdef int32_t[::1] last_links = np.zeros(column_count, np.int32), paired_rows = np.empty(row_count + 1, np.int32)
    cdef PairSums[::1] pairs = np.zeros(row_count, "d,d,d,d")
    cdef PairSums* pair
    cdef int32_t link, _
    cdef double term, cycle_count = 0, product_sum = 0, square_sum = 0
    with nogil:
        for row in range(row_count):
            paired_count = 0
            for position in range(row_offsets[row], row_offsets[row + 1]):
                link = last_links[columns[position]]
                links[position + 1] = Link(values[position], row, link)
                last_links[columns[position]] = position + 1
                for _ in range(window):
                    if not link:
                        break
                    pair, term = &pairs[links[link].row], <double>values[position] * links[link].value
                    paired_rows[paired_count] = links[link].row
                    paired_count += pair.count == 0
                    pair.count += 1
                    pair.terms += term
                    pair.squares += term * term
                    pair.fourth_powers += term * term * (term * term)
                    link = links[link].previous
            for index in range(paired_count):
                pair = &pairs[paired_rows[index]]
                cycle_count += pair.count * (pair.count - 1)
                product_sum += pair.terms * pair.terms - pair.squares
                square_sum += pair.squares * pair.squares - pair.fourth_powers
                pair[0] = PairSums(0, 0, 0, 0)
    return cycle_count / 2, product_sum / 2, square_sum / 2
