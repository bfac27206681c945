# The nonzero update graph of one block (Gülcan, Definition 2).
#
# Its edges only join neighbors within a row or a column, so it is stored as a queue of ratings for each
# row and each column. A rating has no incoming edge left when it is at the head of both its queues.
from libc.stdint cimport int32_t, int64_t, uint32_t

from lasgd.layout.entries cimport Entry
from lasgd.layout.ordering.memory_model cimport NEVER_ACCESSED
from lasgd.runtime.native.intrinsics cimport prefetch

cdef enum:
    UNASSIGNED = -1
    PREFETCH_DISTANCE = 24


cdef struct Node:
    # A row or a column of the block. Rows and columns are numbered together, rows first.
    int64_t timestamp
    int32_t partner  # the other node of the rating at the head of the queue, or `UNASSIGNED`
    int32_t next_partner  # the same for the rating after it, so that its node can be prefetched
    uint32_t head
    uint32_t end
    int32_t label  # the slot relative to the part's base slot, or `UNASSIGNED` until it is placed
    int32_t rank


cdef struct Link:
    int32_t partner
    float value


cdef struct Graph:
    Node* nodes
    Link* links
    int32_t row_count
    int32_t node_count


cdef inline void build_graph(
    Graph* graph, Entry* entries, Py_ssize_t entry_count, int32_t** rank_to_node
) noexcept nogil:
    """Builds the graph of `entries`. `rank_to_node` is a table per axis, all `UNASSIGNED` on entry and on exit."""
    cdef Node* nodes = graph.nodes
    cdef Py_ssize_t position, node
    cdef int32_t row, column
    cdef uint32_t offset = 0
    cdef Entry* upcoming
    graph.node_count = 0
    for position in range(entry_count):
        prefetch(&rank_to_node[0][entries[min(position + 2 * PREFETCH_DISTANCE, entry_count - 1)].row])
        prefetch(&nodes[rank_to_node[0][entries[min(position + PREFETCH_DISTANCE, entry_count - 1)].row]])
        count_rating(graph, rank_to_node[0], entries[position].row)
    graph.row_count = graph.node_count
    for position in range(entry_count):
        prefetch(&rank_to_node[1][entries[min(position + 2 * PREFETCH_DISTANCE, entry_count - 1)].column])
        prefetch(&nodes[rank_to_node[1][entries[min(position + PREFETCH_DISTANCE, entry_count - 1)].column]])
        count_rating(graph, rank_to_node[1], entries[position].column)
    for node in range(graph.node_count):
        nodes[node].head, offset = offset, offset + nodes[node].end
        nodes[node].end = nodes[node].head

    for position in range(entry_count):
        upcoming = &entries[min(position + 2 * PREFETCH_DISTANCE, entry_count - 1)]
        prefetch(&rank_to_node[0][upcoming.row])
        prefetch(&rank_to_node[1][upcoming.column])
        upcoming = &entries[min(position + PREFETCH_DISTANCE, entry_count - 1)]
        prefetch(&nodes[rank_to_node[0][upcoming.row]])
        prefetch(&nodes[rank_to_node[1][upcoming.column]])
        upcoming = &entries[min(position + PREFETCH_DISTANCE // 2, entry_count - 1)]
        prefetch(&graph.links[nodes[rank_to_node[0][upcoming.row]].end])
        prefetch(&graph.links[nodes[rank_to_node[1][upcoming.column]].end])
        row, column = rank_to_node[0][entries[position].row], rank_to_node[1][entries[position].column]
        enqueue(graph, row, Link(column, entries[position].value))
        enqueue(graph, column, Link(row, entries[position].value))
    for node in range(graph.node_count):
        rank_to_node[node >= graph.row_count][nodes[node].rank] = UNASSIGNED
        nodes[node].partner = graph.links[nodes[node].head].partner
        nodes[node].next_partner = get_second_partner(graph, &nodes[node])


cdef inline void count_rating(Graph* graph, int32_t* rank_to_node, int32_t rank) noexcept nogil:
    if rank_to_node[rank] == UNASSIGNED:
        rank_to_node[rank] = graph.node_count
        graph.nodes[graph.node_count] = Node(NEVER_ACCESSED, UNASSIGNED, UNASSIGNED, 0, 0, UNASSIGNED, rank)
        graph.node_count += 1
    graph.nodes[rank_to_node[rank]].end += 1


cdef inline void enqueue(Graph* graph, int32_t node, Link link) noexcept nogil:
    graph.links[graph.nodes[node].end] = link
    graph.nodes[node].end += 1


cdef inline int32_t get_second_partner(const Graph* graph, const Node* node) noexcept nogil:
    return graph.links[node.head + 1].partner if node.head + 1 < node.end else UNASSIGNED


cdef inline void dequeue(Graph* graph, Node* node) noexcept nogil:
    node.head += 1
    node.partner = node.next_partner
    node.next_partner = get_second_partner(graph, node)


cdef inline bint has_candidate(const Graph* graph, int32_t node) noexcept nogil:
    """Returns whether the rating at the head of this node's queue has no incoming edge."""
    cdef int32_t partner = graph.nodes[node].partner
    return partner != UNASSIGNED and graph.nodes[partner].partner == node
