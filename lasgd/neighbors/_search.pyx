"""Scores that add a non-negative term from the neighbor graph to an inner product, for pairs and for exact top-k."""

from cython.parallel cimport prange, threadid
from libc.float cimport FLT_MAX
from libc.math cimport fabsf
from libc.stdint cimport int32_t, int64_t, uint8_t

from lasgd.neighbors.pointers cimport get_pointer
from lasgd.retrieval.heap cimport is_better, replace_root, sort_heap
from lasgd.retrieval.norms cimport compute_norm
from lasgd.runtime.native.cache_line cimport CACHE_LINE_FLOATS
from lasgd.runtime.native.counting cimport find_lower_bound
from lasgd.runtime.native.intrinsics cimport prefetch
from lasgd.runtime.native.simd cimport LANES, dot, load, reduce_sum, splat, store, vec, vmadd, vsqrt

cdef enum:
    # An item's sums over a history: of weights and of cosines, each times the strength, and of their squares.
    SUM_COUNT = 4
    COSINE_SUM = 1

# Covers the different rounding of the inner products in the index and here.
cdef float BOUND_TOLERANCE = 1e-4


cdef struct Items:
    const int64_t* edge_offsets
    const int32_t* targets
    const float* weights
    const float* cosines
    const float* vectors
    const float* biases
    const float* norms
    const float* scales
    const float* coefficients  # of the sums, and of their square roots
    float seen_gain
    Py_ssize_t factor_count


cdef struct Queries:
    const int64_t* offsets
    const int32_t* items
    const float* strengths
    const float* repeat_scores  # or NULL
    const int32_t* rows
    const float* vectors
    const float* scales


cdef struct Query:
    int64_t start
    int64_t end
    const float* vector
    float scale
    float* sums  # zeros between queries
    int32_t* visited


cdef class ItemView:
    cdef Items view
    cdef tuple arrays  # keeps the pointers valid

    def __init__(self, graph, terms, norms) -> None:
        cdef const float[:, ::1] vectors = terms.vectors
        self.arrays = graph, terms, norms
        self.view = Items(
            get_pointer[int64_t](graph.pattern.row_offsets), get_pointer[int32_t](graph.pattern.columns),
            get_pointer[float](graph.weights), get_pointer[float](graph.cosines), &vectors[0, 0],
            get_pointer[float](terms.biases), get_pointer[float](norms), get_pointer[float](terms.scales),
            get_pointer[float](terms.coefficients), terms.seen_gain, vectors.shape[1],
        )


def score_pairs(
    ItemView item_view, histories, user_terms, const int32_t[::1] rows, const int64_t[::1] offsets,
    const int32_t[::1] items, float[::1] scores, float[:, ::1] pair_sums, float[:, ::1] sums, int32_t[:, ::1] visited,
) -> None:
    """Scores the range of `items` of each of `rows`. `pair_sums`, if it is not None, receives each pair's sums."""
    cdef Queries queries = create_queries(histories, user_terms, rows)
    cdef float* output_sums = NULL if pair_sums is None else &pair_sums[0, 0]
    cdef Py_ssize_t index
    cdef int threads = sums.shape[0]
    for index in prange(rows.shape[0], nogil=True, schedule="dynamic", chunksize=4, num_threads=threads):
        score_range(
            item_view.view, queries,
            create_query(item_view.view, queries, index, &sums[threadid(), 0], &visited[threadid(), 0]),
            offsets[index], offsets[index + 1], &items[0], &scores[0], output_sums,
        )


def find_top_k(
    ItemView item_view, histories, user_terms, const int32_t[::1] rows, const uint8_t[::1] allowed, bint include_seen,
    const int32_t[:, ::1] dense_indices, int32_t[:, ::1] indices, float[:, ::1] scores, float[:, ::1] sums,
    int32_t[:, ::1] visited,
) -> None:
    """`dense_indices` has each row's top unseen items by the inner product alone. `allowed` may be None."""
    cdef Queries queries = create_queries(histories, user_terms, rows)
    cdef const uint8_t* mask = get_pointer[uint8_t](allowed)
    cdef Py_ssize_t index
    cdef int threads = sums.shape[0]
    for index in prange(rows.shape[0], nogil=True, schedule="dynamic", chunksize=4, num_threads=threads):
        search_query(
            item_view.view, queries,
            create_query(item_view.view, queries, index, &sums[threadid(), 0], &visited[threadid(), 0]),
            mask, include_seen, &dense_indices[index, 0], indices.shape[1], &scores[index, 0], &indices[index, 0],
        )


cdef Queries create_queries(histories, user_terms, const int32_t[::1] rows):
    cdef const float[:, ::1] vectors = user_terms.vectors
    return Queries(
        get_pointer[int64_t](histories.pattern.row_offsets), get_pointer[int32_t](histories.pattern.columns),
        get_pointer[float](histories.strengths), get_pointer[float](histories.repeat_scores), &rows[0],
        &vectors[0, 0], get_pointer[float](user_terms.scales),
    )


cdef inline Query create_query(
    Items items, Queries queries, Py_ssize_t index, float* sums, int32_t* visited
) noexcept nogil:
    cdef Query query
    query.start, query.end = queries.offsets[queries.rows[index]], queries.offsets[queries.rows[index] + 1]
    query.vector, query.scale = queries.vectors + index * items.factor_count, queries.scales[index]
    query.sums, query.visited = sums, visited
    return query


cdef inline Py_ssize_t accumulate_sums(Items items, Queries queries, Query query) noexcept nogil:
    """Returns the number of visited items."""
    cdef Py_ssize_t visited_count = 0
    cdef int64_t entry, edge
    cdef float strength, weight, cosine
    cdef float* sums
    for entry in range(query.start, query.end):
        prefetch(items.edge_offsets + queries.items[min(entry + 4, query.end - 1)])
        prefetch_edges(items, queries.items[min(entry + 2, query.end - 1)])
        strength = queries.strengths[entry]
        if strength == 0:
            continue
        for edge in range(items.edge_offsets[queries.items[entry]], items.edge_offsets[queries.items[entry] + 1]):
            sums, query.visited[visited_count] = get_sums(query, items.targets[edge]), items.targets[edge]
            visited_count += sums[COSINE_SUM] == 0
            weight, cosine = strength * items.weights[edge], strength * items.cosines[edge]
            sums[0], sums[1], sums[2], sums[3] = (
                sums[0] + weight, sums[1] + cosine, sums[2] + weight * weight, sums[3] + cosine * cosine
            )
    return visited_count


cdef inline void prefetch_edges(Items items, Py_ssize_t source) noexcept nogil:
    cdef int64_t line, start = items.edge_offsets[source]
    for line in range((items.edge_offsets[source + 1] - start) // CACHE_LINE_FLOATS + 1):
        prefetch(items.targets + start + line * CACHE_LINE_FLOATS)
        prefetch(items.weights + start + line * CACHE_LINE_FLOATS)
        prefetch(items.cosines + start + line * CACHE_LINE_FLOATS)


cdef inline float* get_sums(Query query, Py_ssize_t item) noexcept nogil:
    return query.sums + item * SUM_COUNT


cdef inline void clear_sums(Query query, Py_ssize_t item) noexcept nogil:
    store(get_sums(query, item), splat(0), SUM_COUNT)


cdef inline float compute_graph_term(Items items, Query query, Py_ssize_t item) noexcept nogil:
    cdef vec sums = load(get_sums(query, item), SUM_COUNT)
    cdef vec terms = vmadd(
        vsqrt(sums), load(items.coefficients + SUM_COUNT, SUM_COUNT), sums * load(items.coefficients, SUM_COUNT)
    )
    cdef float total = reduce_sum(terms, SUM_COUNT)
    # This is the positive part, without a branch.
    return (total + fabsf(total)) * <float>0.5 * query.scale * items.scales[item]


cdef inline float compute_dense_term(Items items, Query query, Py_ssize_t item) noexcept nogil:
    cdef const float* vector = items.vectors + item * items.factor_count
    cdef Py_ssize_t factor, vector_end = items.factor_count // LANES * LANES
    cdef float total = dot(query.vector, vector, vector_end) if vector_end else 0
    for factor in range(vector_end, items.factor_count):
        total += query.vector[factor] * vector[factor]
    return total + items.biases[item]


cdef inline float compute_score(Items items, Query query, Py_ssize_t item) noexcept nogil:
    return compute_dense_term(items, query, item) + compute_graph_term(items, query, item)


cdef inline float compute_seen_score(Items items, Queries queries, Query query, int64_t entry) noexcept nogil:
    cdef float score = compute_score(items, query, queries.items[entry])
    return items.seen_gain * score + queries.repeat_scores[entry] if queries.repeat_scores else score


cdef void score_range(
    Items items, Queries queries, Query query, int64_t start, int64_t end, const int32_t* pair_items, float* scores,
    float* pair_sums,
) noexcept nogil:
    cdef Py_ssize_t visited_count = accumulate_sums(items, queries, query), index
    cdef int64_t pair, entry
    for pair in range(start, end):
        entry = find_lower_bound(queries.items, query.start, query.end, pair_items[pair])
        if entry < query.end and queries.items[entry] == pair_items[pair]:
            scores[pair] = compute_seen_score(items, queries, query, entry)
        else:
            scores[pair] = compute_score(items, query, pair_items[pair])
        if pair_sums:
            store(pair_sums + pair * SUM_COUNT, load(get_sums(query, pair_items[pair]), SUM_COUNT), SUM_COUNT)
    for index in range(visited_count):
        clear_sums(query, query.visited[index])


cdef void search_query(
    Items items, Queries queries, Query query, const uint8_t* allowed, bint include_seen, const int32_t* dense_indices,
    Py_ssize_t k, float* scores, int32_t* indices,
) noexcept nogil:
    """The graph term is not negative, so an unvisited item outside `dense_indices` cannot be among the top `k`.

    Clearing an item's sums marks it as handled.
    """
    cdef Py_ssize_t visited_count = accumulate_sums(items, queries, query), index
    cdef float norm = compute_norm(query.vector, items.factor_count) * (1 + BOUND_TOLERANCE)
    cdef float dense_bound = -FLT_MAX, graph_term, min_dense_term
    cdef int64_t entry
    cdef int32_t item
    for index in range(k):
        scores[index], indices[index] = -FLT_MAX, -1
    for entry in range(query.start, query.end):
        item = queries.items[entry]
        if include_seen and (not allowed or allowed[item]):
            push_item(scores, indices, k, compute_seen_score(items, queries, query, entry), item)
        clear_sums(query, item)
    for index in range(k):
        item = dense_indices[index]
        if item < 0:
            break
        dense_bound = compute_dense_term(items, query, item)
        push_item(scores, indices, k, dense_bound + compute_graph_term(items, query, item), item)
        clear_sums(query, item)
    dense_bound += BOUND_TOLERANCE * (fabsf(dense_bound) + norm)
    for index in range(visited_count):
        item = query.visited[index]
        graph_term = compute_graph_term(items, query, item)
        clear_sums(query, item)
        min_dense_term = scores[0] - graph_term * (<float>1 + BOUND_TOLERANCE)
        if (dense_bound >= min_dense_term) & (graph_term > 0) and (not allowed or allowed[item]):
            if norm * items.norms[item] + items.biases[item] >= min_dense_term:
                push_item(scores, indices, k, compute_dense_term(items, query, item) + graph_term, item)
    sort_heap(scores, indices, k)


cdef inline void push_item(float* scores, int32_t* indices, Py_ssize_t k, float score, int32_t item) noexcept nogil:
    if is_better(score, item, scores[0], indices[0]):
        replace_root(scores, indices, k, score, item)
