"""Sorts triples by row and column: one scatter into buckets of rows, then an in-cache radix sort of each bucket."""

from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from lasgd.data.ids.keys cimport KeyView, get_index_pointer, get_key_view, word_t
from lasgd.runtime.native.counting cimport convert_counts_to_offsets, find_lower_bound, advance_cursor
from lasgd.runtime.native.intrinsics cimport prefetch

cdef enum:
    # With millions of ids, the table from key to index does not fit in cache, so its entries are prefetched.
    PREFETCH_DISTANCE = 64


cdef struct Triple:
    uint32_t row
    uint32_t column
    uint32_t payload


def count_buckets(rows: object, int shift, int64_t[:, ::1] counts) -> None:
    """Counts the triples that each chunk of the input has for each bucket of 2**shift rows."""
    cdef KeyView keys = get_key_view(rows)
    cdef Py_ssize_t entry_count = len(rows.keys), chunk, position
    cdef int chunk_count = counts.shape[0]
    for chunk in prange(chunk_count, nogil=True, schedule="static", num_threads=chunk_count):
        for position in range(entry_count * chunk // chunk_count, entry_count * (chunk + 1) // chunk_count):
            prefetch(get_index_pointer(keys, min(position + PREFETCH_DISTANCE, entry_count - 1)))
            counts[chunk, get_index_pointer(keys, position)[0] >> shift] += 1


def scatter_triples(
    rows: object,
    columns: object,
    const uint32_t[::1] payloads,
    int shift,
    int64_t[:, ::1] cursors,
    uint16_t[::1] rows_in_bucket,
    int32_t[::1] sorted_columns,
    uint32_t[::1] sorted_payloads,
) -> None:
    """Moves each triple to its bucket, preserving the input order within each bucket."""
    cdef KeyView row_keys = get_key_view(rows), column_keys = get_key_view(columns)
    cdef Py_ssize_t entry_count = payloads.shape[0], chunk
    cdef int chunk_count = cursors.shape[0]
    for chunk in prange(chunk_count, nogil=True, schedule="static", num_threads=chunk_count):
        scatter_chunk(
            row_keys, column_keys, &payloads[0],
            entry_count * chunk // chunk_count, entry_count * (chunk + 1) // chunk_count, shift,
            &cursors[chunk, 0], &rows_in_bucket[0], &sorted_columns[0], &sorted_payloads[0],
        )


cdef void scatter_chunk(
    KeyView rows, KeyView columns, const uint32_t* payloads, Py_ssize_t start, Py_ssize_t end, int shift,
    int64_t* cursors, uint16_t* rows_in_bucket, int32_t* sorted_columns, uint32_t* sorted_payloads,
) noexcept nogil:
    cdef Py_ssize_t position, target
    cdef int32_t row
    for position in range(start, end):
        prefetch(get_index_pointer(rows, min(position + PREFETCH_DISTANCE, end - 1)))
        row = get_index_pointer(rows, position)[0]
        target = advance_cursor(&cursors[row >> shift])
        # The hardware prefetcher cannot track this many streams.
        prefetch(rows_in_bucket + target + 32)
        prefetch(sorted_columns + target + 16)
        prefetch(sorted_payloads + target + 16)
        rows_in_bucket[target] = row & ((1 << shift) - 1)
        sorted_columns[target] = get_index_pointer(columns, position)[0]
        sorted_payloads[target] = payloads[position]


def sort_buckets(
    const int64_t[::1] bucket_offsets,
    int shift,
    int column_bits,
    const uint16_t[::1] rows_in_bucket,
    int32_t[::1] columns,
    uint32_t[::1] payloads,
    int64_t[::1] row_offsets,
    int threads,
) -> int:
    """Sorts each bucket stably, fills `row_offsets`, and returns the number of duplicate entries."""
    cdef Py_ssize_t bucket, start, bucket_duplicates, duplicate_count = 0, failure_count = 0
    for bucket in prange(bucket_offsets.shape[0] - 1, nogil=True, schedule="dynamic", num_threads=threads):
        start = bucket_offsets[bucket]
        bucket_duplicates = sort_bucket(
            &rows_in_bucket[0] + start, &columns[0] + start, &payloads[0] + start, start,
            bucket_offsets[bucket + 1] - start, column_bits, &row_offsets[1 + (bucket << shift)],
            min(1 << shift, row_offsets.shape[0] - 1 - (bucket << shift)),
        )
        failure_count += bucket_duplicates < 0
        duplicate_count += bucket_duplicates
    if failure_count:
        raise MemoryError("not enough memory to sort the ratings")
    return duplicate_count


cdef Py_ssize_t sort_bucket(
    const uint16_t* rows, int32_t* columns, uint32_t* payloads, Py_ssize_t start, Py_ssize_t entry_count,
    int column_bits, int64_t* row_ends, Py_ssize_t row_count,
) noexcept nogil:
    """Returns the number of duplicate entries in the bucket, or -1 if the allocation fails."""
    cdef int max_digit_bits = 8
    while max_digit_bits < 16 and (1 << max_digit_bits) < entry_count:
        max_digit_bits += 1
    cdef int pass_count = (column_bits + max_digit_bits - 1) // max_digit_bits
    cdef int digit_bits = (column_bits + pass_count - 1) // pass_count
    cdef uint32_t mask = (1 << digit_bits) - 1
    cdef int64_t* cursors = <int64_t*>malloc((sizeof(int64_t) << digit_bits) + 2 * entry_count * sizeof(Triple))
    if cursors == NULL:
        return -1
    cdef Triple* source = <Triple*>(cursors + mask + 1)
    cdef Triple* target = source + entry_count
    cdef Triple triple
    cdef Py_ssize_t position, offset, row, duplicate_count = 0
    cdef int pass_index

    memset(row_ends, 0, row_count * sizeof(int64_t))
    for position in range(entry_count):
        source[position] = Triple(rows[position], columns[position], payloads[position])
    for pass_index in range(pass_count):
        memset(cursors, 0, sizeof(int64_t) << digit_bits)
        for position in range(entry_count):
            cursors[(source[position].column >> pass_index * digit_bits) & mask] += 1
        convert_counts_to_offsets(cursors, mask + 1)
        for position in range(entry_count):
            triple = source[position]
            target[advance_cursor(&cursors[(triple.column >> pass_index * digit_bits) & mask])] = triple
        source, target = target, source

    for position in range(entry_count):
        row_ends[rows[position]] += 1
    convert_counts_to_offsets(row_ends, row_count)
    for position in range(entry_count):
        triple = source[position]
        offset = advance_cursor(&row_ends[triple.row])
        columns[offset] = triple.column
        payloads[offset] = triple.payload

    for position in range(1, entry_count):
        duplicate_count += columns[position] == columns[position - 1]
    offset = 0
    for row in range(row_count):
        # The last column of one row may equal the first column of the next row, which is not a duplicate.
        if 0 < offset < row_ends[row]:
            duplicate_count -= columns[offset] == columns[offset - 1]
        offset = row_ends[row]
        row_ends[row] += start
    free(cursors)
    return duplicate_count


def gather_words(const word_t[::1] source, const uint32_t[::1] order, word_t[::1] target, int threads) -> None:
    cdef Py_ssize_t entry_count = order.shape[0], position
    for position in prange(entry_count, nogil=True, schedule="static", num_threads=threads):
        prefetch(&source[order[min(position + PREFETCH_DISTANCE, entry_count - 1)]])
        target[position] = source[order[position]]


def find_positions(
    pattern: object, const int32_t[::1] rows, const int32_t[::1] columns, int64_t[::1] positions, int threads
) -> None:
    """Writes the insertion position in `pattern` of each cell to `positions`."""
    cdef const int64_t[::1] offsets = pattern.row_offsets
    cdef const int32_t[::1] pattern_columns = pattern.columns
    cdef Py_ssize_t cell
    for cell in prange(positions.shape[0], nogil=True, schedule="static", num_threads=threads):
        positions[cell] = find_lower_bound(
            &pattern_columns[0], offsets[rows[cell]], offsets[rows[cell] + 1], columns[cell]
        )


def count_columns(const int32_t[::1] columns, int32_t[:, ::1] counts) -> None:
    """Counts the occurrences of each column in each chunk of `columns`."""
    cdef Py_ssize_t entry_count = columns.shape[0], chunk, position
    cdef int chunk_count = counts.shape[0]
    for chunk in prange(chunk_count, nogil=True, schedule="static", num_threads=chunk_count):
        for position in range(entry_count * chunk // chunk_count, entry_count * (chunk + 1) // chunk_count):
            counts[chunk, columns[position]] += 1
