"""The LASGD order (Gülcan, Algorithm 7): a greedy order that always takes a candidate with the maximum score.

A candidate's score is the sum of one term for its row and one for its column. Nothing is rescored in
bulk. Without the DRAM term a score can only decrease, on an eviction, so there is one queue of candidates
per score, and a candidate whose score has decreased moves to a lower queue when it reaches the front. The
few candidates that the DRAM term applies to are found through a bitmap of the slots in the open DRAM rows.
"""

from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from lasgd.layout.entries cimport Entry
from lasgd.layout.ordering.memory_model cimport (
    Cache, DramRow, access_cache, contains_slot, create_cache, is_cached, read_dram
)
from lasgd.layout.ordering.update_graph cimport UNASSIGNED, Graph, Link, Node, build_graph, dequeue, has_candidate
from lasgd.runtime.native.intrinsics cimport prefetch, count_trailing_zeros

import numpy as np

from lasgd.layout.memory import allocate_untouched

cdef enum:
    # The states of a row of factors, ignoring the DRAM term, and the number of distinct sums of two states' weights.
    UNCACHED, CACHED, UNSEEN, STATE_COUNT
    MAX_LEVELS = 6


cdef struct PartState:
    int32_t* labels  # indexed by rank
    int32_t* label_count  # the number of labels assigned so far
    int64_t base_slot
    int64_t label_bound  # labels are below this
    DramRow open_row
    int32_t* label_to_node
    uint64_t* candidate_mask  # a bit per label, set if its node has a candidate


cdef struct SearchState:
    Graph graph
    Cache cache
    uint8_t* is_latest
    PartState parts[2]
    int32_t* rank_to_node[2]
    int32_t* queues[MAX_LEVELS]
    int32_t fronts[MAX_LEVELS]
    int32_t backs[MAX_LEVELS]

    int64_t capacity, row_bytes, dram_row_bytes
    int weights[STATE_COUNT]
    int dram_weight, max_dram_score
    int state_levels[STATE_COUNT][STATE_COUNT]  # the queue for a row state and a column state; 0 has the maximum score
    int level_scores[MAX_LEVELS]


def order_blocks(
    Entry[::1] entries, const int64_t[::1] offsets, rows: object, columns: object, model: object, int thread_count
) -> None:
    """Reorders each block, and assigns a label to each unlabeled id on its first access.

    The blocks of one row part or column part share its labels, so they are processed one stratum at a time.
    """
    cdef int32_t[::1] row_labels = rows.labels, column_labels = columns.labels
    cdef const int64_t[::1] row_offsets = rows.parts.offsets, column_offsets = columns.parts.offsets
    cdef const int64_t[::1] row_bases = rows.base_slots, column_bases = columns.base_slots
    cdef int row_part_count = len(row_bases), column_part_count = len(column_bases)
    cdef int stratum_count = max(row_part_count, column_part_count)
    cdef int32_t[:, ::1] label_counts = np.zeros((2, stratum_count), np.int32)
    cdef SearchState* searches
    cdef int stratum, row, column, thread
    cdef Py_ssize_t block, max_block_size = np.diff(offsets).max()

    buffers = []
    searches = <SearchState*>allocate_filled(buffers, thread_count * sizeof(SearchState), 0)
    for thread in range(thread_count):
        searches[thread] = create_search_state(buffers, rows, columns, model, max_block_size)
    for stratum in range(stratum_count):
        for row in prange(row_part_count, nogil=True, schedule="dynamic", num_threads=thread_count):
            column, thread = (row + stratum) % stratum_count, threadid()
            if column < column_part_count:
                select_part(
                    &searches[thread].parts[0], &row_labels[0] + row_offsets[row], &label_counts[0, row],
                    row_bases[row],
                )
                select_part(
                    &searches[thread].parts[1], &column_labels[0] + column_offsets[column], &label_counts[1, column],
                    column_bases[column],
                )
                block = <Py_ssize_t>row * column_part_count + column
                order_block(searches[thread], &entries[0] + offsets[block], offsets[block + 1] - offsets[block])


cdef void* allocate_filled(list buffers, Py_ssize_t byte_count, int fill_byte) except NULL:
    """Returns memory filled with `fill_byte`. It stays allocated for as long as `buffers` exists."""
    cdef uint8_t[::1] memory = allocate_untouched(byte_count + 1, np.uint8)
    if fill_byte:
        memory[:] = fill_byte
    buffers.append(memory)
    return &memory[0]


cdef SearchState create_search_state(
    list buffers, rows: object, columns: object, model: object, Py_ssize_t max_block_size
) except *:
    cdef SearchState search
    cdef Py_ssize_t max_node_count = (
        min(max_block_size, rows.parts.max_size) + min(max_block_size, columns.parts.max_size)
    )
    search.graph.nodes = <Node*>allocate_filled(buffers, max_node_count * sizeof(Node), 0)
    search.graph.links = <Link*>allocate_filled(buffers, 2 * max_block_size * sizeof(Link), 0)
    search.is_latest = <uint8_t*>allocate_filled(buffers, 2 * max_block_size, 0)
    for level in range(MAX_LEVELS):
        # A candidate only moves to lower queues, so no queue ever gets more entries than there are ratings.
        search.queues[level] = <int32_t*>allocate_filled(buffers, 4 * max_block_size, 0)
    for axis, builder in enumerate((rows, columns)):
        search.rank_to_node[axis] = <int32_t*>allocate_filled(buffers, 4 * builder.parts.max_size, 0xFF)
        search.parts[axis].label_to_node = <int32_t*>allocate_filled(buffers, 4 * builder.label_bound, 0)
        search.parts[axis].candidate_mask = <uint64_t*>allocate_filled(buffers, builder.label_bound // 8 + 8, 0)

    search.capacity, search.row_bytes, search.dram_row_bytes = model.capacity, model.row_bytes, model.dram_row_bytes
    cached_weight, search.dram_weight, unseen_weight = model.weights
    weights = [0, cached_weight, unseen_weight]
    scores = sorted({first + second for first in weights for second in weights}, reverse=True)
    search.weights, search.level_scores = weights, scores + [0] * (MAX_LEVELS - len(scores))
    search.state_levels = [[scores.index(first + second) for second in weights] for first in weights]
    search.max_dram_score = search.dram_weight + max(model.weights) if search.dram_weight else 0
    search.parts[0].label_bound, search.parts[1].label_bound = rows.label_bound, columns.label_bound
    return search


cdef inline void select_part(
    PartState* part, int32_t* labels, int32_t* label_count, int64_t base_slot
) noexcept nogil:
    part.labels, part.label_count, part.base_slot = labels, label_count, base_slot
    part.open_row = DramRow(0, 0)


cdef void order_block(SearchState search, Entry* entries, Py_ssize_t entry_count) noexcept nogil:
    cdef Graph* graph = &search.graph
    cdef Node* nodes = graph.nodes
    cdef Py_ssize_t position
    cdef int32_t node, row, column
    cdef int level, axis
    build_graph(graph, entries, entry_count, search.rank_to_node)
    search.cache = create_cache(search.is_latest, search.capacity)
    for level in range(MAX_LEVELS):
        search.fronts[level] = search.backs[level] = 0
    for node in range(graph.node_count):
        axis = node >= graph.row_count
        nodes[node].label = search.parts[axis].labels[nodes[node].rank]
        if nodes[node].label != UNASSIGNED:
            search.parts[axis].label_to_node[nodes[node].label] = node
    for row in range(graph.row_count):
        prefetch(&nodes[nodes[min(row + 16, graph.row_count - 1)].partner])
        if has_candidate(graph, row):
            add_candidate(&search, row)

    for position in range(entry_count):
        row = pop_best_candidate(&search)
        column = nodes[row].partner
        entries[position].row, entries[position].column = nodes[row].rank, nodes[column].rank
        entries[position].value = graph.links[nodes[row].head].value
        visit_node(&search, &search.parts[0], row)
        visit_node(&search, &search.parts[1], column)
        if has_candidate(graph, row):
            add_candidate(&search, row)
        if has_candidate(graph, column):
            add_candidate(&search, nodes[column].partner)
    for node in range(graph.node_count):
        search.parts[node >= graph.row_count].labels[nodes[node].rank] = nodes[node].label


cdef inline int get_state(const SearchState* search, const Node* node) noexcept nogil:
    return CACHED * is_cached(&search.cache, node.timestamp) + UNSEEN * (node.label == UNASSIGNED)


cdef inline int get_level(const SearchState* search, int32_t row) noexcept nogil:
    cdef const Node* node = &search.graph.nodes[row]
    return search.state_levels[get_state(search, node)][get_state(search, &search.graph.nodes[node.partner])]


cdef inline void push_candidate(SearchState* search, int level, int32_t row) noexcept nogil:
    search.queues[level][search.backs[level]] = row
    search.backs[level] += 1


cdef inline void add_candidate(SearchState* search, int32_t row) noexcept nogil:
    """Makes the rating at the head of this row a candidate."""
    cdef Node* node = &search.graph.nodes[row]
    cdef int axis
    push_candidate(search, get_level(search, row), row)
    for axis in range(2):
        if node.label != UNASSIGNED:
            search.parts[axis].candidate_mask[node.label >> 6] |= 1ULL << (node.label & 63)
        prefetch(&search.graph.nodes[node.next_partner])
        prefetch(&search.graph.links[node.head])
        prefetch(&search.graph.links[node.head + 2])
        node = &search.graph.nodes[node.partner]


cdef inline void visit_node(SearchState* search, PartState* part, int32_t index) noexcept nogil:
    """Applies one node's access to the memory model, and removes the rating from the node's queue."""
    cdef Node* node = &search.graph.nodes[index]
    if node.label == UNASSIGNED:
        node.label = part.label_count[0]
        part.label_count[0] += 1
        part.label_to_node[node.label] = index
    part.candidate_mask[node.label >> 6] &= ~(1ULL << (node.label & 63))
    if not access_cache(&search.cache, &node.timestamp):
        read_dram(&part.open_row, part.base_slot + node.label, search.row_bytes, search.dram_row_bytes)
    dequeue(&search.graph, node)


cdef inline int32_t pop_best_candidate(SearchState* search) noexcept nogil:
    """Returns the row of a candidate with the maximum score. A tie goes to the candidate that was queued first."""
    cdef int level = 0, current_level, score
    cdef int32_t row, best
    while True:
        while search.fronts[level] == search.backs[level]:
            level += 1
        best = row = search.queues[level][search.fronts[level]]
        prefetch_candidates(search, level)
        if has_candidate(&search.graph, row):
            current_level = get_level(search, row)
            if current_level == level:
                break
            push_candidate(search, current_level, row)
        search.fronts[level] += 1

    score = search.level_scores[level]
    if score < search.max_dram_score:
        search_open_row(search, 0, &best, &score)
        search_open_row(search, 1, &best, &score)
    search.fronts[level] += best == row
    return best


cdef inline void prefetch_candidates(SearchState* search, int level) noexcept nogil:
    cdef int32_t* queue = search.queues[level] + search.fronts[level]
    cdef Node* nodes = search.graph.nodes
    cdef Node* row
    if search.backs[level] - search.fronts[level] > 8:
        prefetch(&nodes[queue[8]])
        prefetch(&nodes[nodes[queue[4]].partner])
        row = &nodes[queue[2]]
        if row.partner != UNASSIGNED:
            prefetch(&nodes[row.next_partner])
            prefetch(&nodes[nodes[row.partner].next_partner])
            prefetch(&search.graph.links[row.head])
            prefetch(&search.graph.links[nodes[row.partner].head + 2])


cdef inline void search_open_row(SearchState* search, int axis, int32_t* best, int* best_score) noexcept nogil:
    """Replaces `best` and `best_score` if a candidate in the open DRAM row of `axis` has a higher score."""
    cdef PartState* part = &search.parts[axis]
    cdef int64_t first = max(part.open_row.start_slot - part.base_slot, 0)
    cdef int64_t end = min(part.open_row.end_slot - part.base_slot, part.label_bound)
    cdef uint64_t candidate_mask
    cdef int32_t node, partner
    cdef int score
    while first < end:
        candidate_mask = part.candidate_mask[first >> 6] >> (first & 63)
        if end - first < 64:
            candidate_mask &= (1ULL << (end - first)) - 1
        while candidate_mask:
            if best_score[0] >= search.max_dram_score:
                return
            node = part.label_to_node[first + count_trailing_zeros(candidate_mask)]
            partner = search.graph.nodes[node].partner
            score = get_score_term(search, axis, node) + get_score_term(search, 1 - axis, partner)
            if score > best_score[0]:
                best[0], best_score[0] = partner if axis else node, score
            candidate_mask &= candidate_mask - 1
        first = (first | 63) + 1


cdef inline int get_score_term(const SearchState* search, int axis, int32_t index) noexcept nogil:
    cdef const Node* node = &search.graph.nodes[index]
    cdef int state = get_state(search, node)
    if state == UNCACHED and contains_slot(search.parts[axis].open_row, search.parts[axis].base_slot + node.label):
        return search.dram_weight
    return search.weights[state]
