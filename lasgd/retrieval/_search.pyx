"""Exact top-k by inner product, which skips each panel of candidates whose upper bound is below a query's threshold."""

from cython.parallel cimport prange
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t, uint64_t

from lasgd.retrieval._seen cimport SeenLists, SeenView, is_seen
from lasgd.retrieval.heap cimport is_better, replace_root, sort_heap
from lasgd.retrieval.norms cimport compute_norm
from lasgd.retrieval.panel cimport PanelSource, create_panel_source, fill_panel
from lasgd.runtime.native.intrinsics cimport count_trailing_zeros
from lasgd.runtime.native.simd cimport (
    LANES, compare_greater_equal, flush_subnormals, load, restore_float_mode, splat, store, vec, vmadd, vmax,
)
from lasgd.runtime.native.tiles cimport TILE_ROWS, TILE_SIZE, TILE_VECTORS, accumulate_products

import numpy as np

cdef enum:
    WIDTH = TILE_VECTORS * LANES
    # This many queries reuse each panel while it is in the L1 cache.
    BLOCK_SIZE = 256
    # A single query scans this many panels serially, and then decides whether the rest justify more threads.
    SERIAL_PANELS = 8
    MIN_FLOATS_PER_THREAD = 1 << 16

PANEL_WIDTH = WIDTH
cdef int[1] active_single_searches = [0]


cdef struct Candidates:
    const float* panels
    const float* biases
    const float* bounds  # for each panel, its maximum bias and its maximum norm
    const int32_t* indices
    Py_ssize_t panel_count
    Py_ssize_t factor_count


cdef struct Queries:
    const float* factors
    const float* biases  # or NULL
    float mean
    const float* cosine_weights  # or NULL


cdef struct Search:
    Candidates candidates
    Queries queries
    const SeenLists* seen  # or NULL
    Py_ssize_t k


cdef struct QueryBlock:
    const int32_t* rows
    Py_ssize_t size
    # A heap of `k` results for each query.
    float* scores
    int32_t* indices
    float norms[BLOCK_SIZE]
    float thresholds[BLOCK_SIZE]


cdef class Panels:
    cdef Candidates view
    cdef tuple arrays

    def __init__(
        self, const float[:, :, ::1] factors, const float[:, ::1] biases, const float[:, ::1] bounds,
        const int32_t[::1] candidates,
    ) -> None:
        self.arrays = factors, biases, bounds, candidates
        self.view = Candidates(
            &factors[0, 0, 0], &biases[0, 0], &bounds[0, 0], &candidates[0], factors.shape[0], factors.shape[1]
        )


cdef class QueryVectors:
    """With `biases`, a row's bias and `mean` are added to its scores.

    With `cosine_weights`, a row's scores are divided by its norm and multiplied by its weight, and the row itself is
    excluded from its results.
    """

    cdef Queries view
    cdef tuple arrays

    def __init__(
        self, const float[:, ::1] factors, const float[::1] biases, float mean, const float[::1] cosine_weights
    ) -> None:
        self.arrays = factors, biases, cosine_weights
        self.view = Queries(&factors[0, 0], NULL, mean, NULL)
        if cosine_weights is not None:
            self.view.cosine_weights = &cosine_weights[0]
        if biases is not None:
            self.view.biases = &biases[0]


def find_top_k(
    Panels panels, QueryVectors vectors, SeenView seen, const int32_t[::1] rows, int32_t[:, ::1] indices,
    float[:, ::1] scores, int threads,
) -> None:
    """Searches for the given `rows` of `vectors`. A list with too few candidates ends in indices of -1."""
    cdef Search search = create_search(panels.view, vectors, seen, indices.shape[1])
    cdef Py_ssize_t size = rows.shape[0], block, first
    if size == 1:
        # If other Python threads are searching, they already occupy the cores.
        active_single_searches[0] += 1
        try:
            threads = threads if active_single_searches[0] == 1 else 1
            return search_single_query(&search, &rows[0], &scores[0, 0], &indices[0, 0], threads)
        finally:
            active_single_searches[0] -= 1
    threads = min(threads, size)
    cdef Py_ssize_t block_count = ((size + BLOCK_SIZE - 1) // BLOCK_SIZE + threads - 1) // threads * threads
    for block in prange(block_count, nogil=True, schedule="dynamic", num_threads=threads):
        first = size * block // block_count
        search_block(
            &search, &rows[first], size * (block + 1) // block_count - first, &scores[first, 0], &indices[first, 0]
        )


def stream_top_k(
    const float[:, ::1] factors, const float[::1] target_norms, const int32_t[::1] candidates, const float[::1] biases,
    QueryVectors vectors, SeenView seen, const int32_t[::1] rows, int32_t[:, :, ::1] indices, float[:, :, ::1] scores,
) -> None:
    """As `find_top_k` for up to BLOCK_SIZE `rows`, but packs each panel as it is needed, and prunes none.

    `candidates` and their `biases` fill whole panels. Each thread searches one chunk of them, and writes its results
    to `indices[chunk]` and `scores[chunk]`.
    """
    cdef PanelSource source = create_panel_source(factors, target_norms, candidates)
    cdef Candidates single_panel = Candidates(NULL, NULL, NULL, NULL, 1, factors.shape[1])
    cdef Search search = create_search(single_panel, vectors, seen, indices.shape[2])
    cdef Py_ssize_t panel_count = candidates.shape[0] // WIDTH, chunk
    cdef int chunk_count = indices.shape[0]
    # The padding keeps each thread's panel on separate cache lines.
    cdef float[:, :, ::1] buffers = np.empty((chunk_count, factors.shape[1] + 4, WIDTH), np.float32)
    for chunk in prange(chunk_count, nogil=True, schedule="static", num_threads=chunk_count):
        stream_panels(
            search, source, &biases[0], &buffers[chunk, 0, 0], panel_count * chunk // chunk_count,
            panel_count * (chunk + 1) // chunk_count, &rows[0], rows.shape[0], &scores[chunk, 0, 0],
            &indices[chunk, 0, 0],
        )


cdef Search create_search(Candidates candidates, QueryVectors vectors, SeenView seen, Py_ssize_t k):
    cdef Search search = Search(candidates, vectors.view, NULL, k)
    if seen is not None:
        search.seen = &seen.lists
    return search


cdef void stream_panels(
    Search search, PanelSource source, const float* biases, float* buffer, Py_ssize_t first, Py_ssize_t end,
    const int32_t* rows, Py_ssize_t size, float* scores, int32_t* indices,
) noexcept nogil:
    cdef QueryBlock block
    cdef Py_ssize_t panel
    # These bounds reach the threshold of every query, but not the infinite one of a padding lane.
    cdef float[2] bounds = [FLT_MAX, 1]
    search.candidates.panels, search.candidates.bounds = buffer, bounds
    initialize_block(&search, &block, rows, size, scores, indices, -FLT_MAX, -1)
    for panel in range(first, end):
        fill_panel(source, panel * WIDTH, WIDTH, buffer)
        search.candidates.biases, search.candidates.indices = biases + panel * WIDTH, source.candidates + panel * WIDTH
        scan_panels(&search, &block, 0, 1)
    finalize_block(&search, &block)


cdef void search_block(
    const Search* search, const int32_t* rows, Py_ssize_t size, float* scores, int32_t* indices
) noexcept nogil:
    cdef QueryBlock block
    initialize_block(search, &block, rows, size, scores, indices, -FLT_MAX, -1)
    scan_panels(search, &block, 0, search.candidates.panel_count)
    finalize_block(search, &block)


cdef search_single_query(const Search* search, const int32_t* row, float* scores, int32_t* indices, int threads):
    cdef QueryBlock block
    cdef Py_ssize_t panel_count = search.candidates.panel_count, first = min(<Py_ssize_t>SERIAL_PANELS, panel_count)
    cdef Py_ssize_t k = search.k, estimated_panels = 0, panel, worker, rank
    with nogil:
        initialize_block(search, &block, row, 1, scores, indices, -FLT_MAX, -1)
        scan_panels(search, &block, 0, first)
        for panel in range(first, panel_count if threads > 1 else 0, 4):
            estimated_panels += 4 * (compute_candidate_mask(search, &block, panel, 0) & 1)
        threads = min(threads, estimated_panels * WIDTH * search.candidates.factor_count // MIN_FLOATS_PER_THREAD)
        if threads < 2:
            scan_panels(search, &block, first, panel_count)
            finalize_block(search, &block)
    if threads < 2:
        return
    # Chunks are long enough to stream, and short enough to spread the first panels, which are pruned least.
    cdef Py_ssize_t chunk_size = estimated_panels // (4 * threads) + 1
    # The padding keeps each thread's heap on separate cache lines.
    cdef float[:, ::1] local_scores = np.empty((threads, k + 32), np.float32)
    cdef int32_t[:, ::1] local_indices = np.empty((threads, k + 32), np.int32)
    for worker in prange(threads, nogil=True, schedule="static", num_threads=threads):
        search_chunks(
            search, row, &local_scores[worker, 0], &local_indices[worker, 0], scores[0], first + worker * chunk_size,
            chunk_size, threads,
        )
    for worker in range(threads):
        for rank in range(k):
            if is_better(local_scores[worker, rank], local_indices[worker, rank], scores[0], indices[0]):
                replace_root(scores, indices, k, local_scores[worker, rank], local_indices[worker, rank])
    finalize_block(search, &block)


cdef void search_chunks(
    const Search* search, const int32_t* row, float* scores, int32_t* indices, float min_score, Py_ssize_t first,
    Py_ssize_t chunk_size, int worker_count,
) noexcept nogil:
    """The heap starts with sentinels that lose to every candidate whose score is at least `min_score`."""
    cdef QueryBlock block
    cdef Py_ssize_t panel_count = search.candidates.panel_count
    initialize_block(search, &block, row, 1, scores, indices, min_score, INT32_MAX)
    while first < panel_count:
        scan_panels(search, &block, first, min(first + chunk_size, panel_count))
        first += chunk_size * worker_count


cdef void initialize_block(
    const Search* search, QueryBlock* block, const int32_t* rows, Py_ssize_t size, float* scores, int32_t* indices,
    float min_score, int32_t sentinel_index,
) noexcept nogil:
    cdef Py_ssize_t query, position
    block.rows, block.size, block.scores, block.indices = rows, size, scores, indices
    for query in range((size + LANES - 1) // LANES * LANES):
        block.norms[query], block.thresholds[query] = 0, INFINITY
    for query in range(size):
        block.norms[query] = compute_norm(get_query_factors(search, rows[query]), search.candidates.factor_count)
        block.thresholds[query] = min_score
    for position in range(size * search.k):
        scores[position], indices[position] = min_score, sentinel_index


cdef void scan_panels(const Search* search, QueryBlock* block, Py_ssize_t panel, Py_ssize_t end) noexcept nogil:
    cdef int active[BLOCK_SIZE]
    cdef Py_ssize_t vector, active_count, scored_count
    cdef uint64_t float_mode = flush_subnormals(), mask
    while panel < end:
        active_count = 0
        for vector in range((block.size + LANES - 1) // LANES):
            mask = compute_candidate_mask(search, block, panel, vector)
            while mask:
                active[active_count] = vector * LANES + count_trailing_zeros(mask)
                active_count, mask = active_count + 1, mask & (mask - 1)
        scored_count = 0
        while active_count - scored_count >= TILE_ROWS:
            scored_count += score_tile(search, block, panel, active + scored_count, TILE_ROWS)
        while active_count - scored_count >= 3:
            scored_count += score_tile(search, block, panel, active + scored_count, 3)
        while active_count > scored_count:
            scored_count += score_tile(search, block, panel, active + scored_count, 1)
        panel += 1
    restore_float_mode(float_mode)


cdef inline unsigned compute_candidate_mask(
    const Search* search, const QueryBlock* block, Py_ssize_t panel, Py_ssize_t vector
) noexcept nogil:
    """A bit for each of LANES queries: whether the panel's Cauchy-Schwarz bound reaches the query's threshold."""
    cdef const float* bounds = search.candidates.bounds + 2 * panel
    cdef vec upper_bounds = vmadd(load(block.norms + vector * LANES, LANES), splat(bounds[1]), splat(bounds[0]))
    return compare_greater_equal(upper_bounds, load(block.thresholds + vector * LANES, LANES))


cdef void finalize_block(const Search* search, QueryBlock* block) noexcept nogil:
    cdef Py_ssize_t query, rank
    cdef float* scores
    for query in range(block.size):
        scores = block.scores + query * search.k
        sort_heap(scores, block.indices + query * search.k, search.k)
        for rank in range(search.k):
            if search.queries.biases:
                scores[rank] += search.queries.biases[block.rows[query]] + search.queries.mean
            elif search.queries.cosine_weights and block.norms[query] > 0:
                scores[rank] = min(max(scores[rank] / block.norms[query], -1), 1)
                scores[rank] *= search.queries.cosine_weights[block.rows[query]]


cdef inline const float* get_query_factors(const Search* search, Py_ssize_t row) noexcept nogil:
    return search.queries.factors + row * search.candidates.factor_count


cdef inline int score_tile(
    const Search* search, QueryBlock* block, Py_ssize_t panel, const int* queries, int query_count
) noexcept nogil:
    """Returns `query_count`. The summation order of a score does not depend on it."""
    cdef vec tile[TILE_SIZE]
    cdef const float* query_factors[TILE_ROWS]
    cdef float scores[TILE_ROWS][WIDTH]
    cdef Py_ssize_t factor_count = search.candidates.factor_count
    cdef const float* panel_factors = search.candidates.panels + panel * factor_count * WIDTH
    cdef const float* biases = search.candidates.biases + panel * WIDTH
    cdef vec maximum
    cdef unsigned mask = 0
    cdef int row, vector
    for row in range(query_count):
        query_factors[row] = get_query_factors(search, block.rows[queries[row]])
        for vector in range(TILE_VECTORS):
            tile[row * TILE_VECTORS + vector] = load(biases + vector * LANES, LANES)
    accumulate_products(tile, query_count, TILE_VECTORS, factor_count, query_factors, 1, panel_factors, WIDTH)
    for row in range(query_count):
        maximum = tile[row * TILE_VECTORS]
        for vector in range(TILE_VECTORS):
            maximum = vmax(maximum, tile[row * TILE_VECTORS + vector])
            store(scores[row] + vector * LANES, tile[row * TILE_VECTORS + vector], LANES)
        mask |= (compare_greater_equal(maximum, splat(block.thresholds[queries[row]])) != 0) << row
    while mask:
        row, mask = count_trailing_zeros(mask), mask & (mask - 1)
        push_candidates(search, block, queries[row], scores[row], search.candidates.indices + panel * WIDTH)
    return query_count


cdef void push_candidates(
    const Search* search, QueryBlock* block, Py_ssize_t query, const float* scores, const int32_t* candidates
) noexcept nogil:
    cdef float* heap_scores = block.scores + query * search.k
    cdef int32_t* heap_indices = block.indices + query * search.k
    cdef vec threshold = splat(heap_scores[0])
    cdef uint64_t mask = 0
    cdef int vector, lane
    for vector in range(TILE_VECTORS):
        mask |= <uint64_t>compare_greater_equal(load(scores + vector * LANES, LANES), threshold) << vector * LANES
    while mask:
        lane, mask = count_trailing_zeros(mask), mask & (mask - 1)
        if is_better(scores[lane], candidates[lane], heap_scores[0], heap_indices[0]):
            if not is_excluded(search, block.rows[query], candidates[lane]):
                replace_root(heap_scores, heap_indices, search.k, scores[lane], candidates[lane])
    block.thresholds[query] = heap_scores[0]


cdef inline bint is_excluded(const Search* search, Py_ssize_t row, int32_t candidate) noexcept nogil:
    if search.seen:
        return is_seen(search.seen, row, candidate)
    return search.queries.cosine_weights != NULL and row == candidate
