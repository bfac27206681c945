import numpy as np
import pytest
from neighbors.neighbor_references import create_pattern, generate_strengths, to_dense
from retrieval.reference_top_k import compute_top_k

from lasgd.neighbors.graph import Edges, NeighborGraph


def create_graph(weights):
    values = weights[weights > 0]
    return NeighborGraph(create_pattern(weights > 0), values, 2 * values)


@pytest.mark.parametrize("max_degree", [1, 9, 50])
def test_limiting_the_out_degree_keeps_the_highest_weights_and_breaks_ties_by_index(max_degree):
    weights = generate_strengths(50, 50, 0.3).T.round(1)
    graph, expected = create_graph(weights).limit_out_degree(max_degree, 2), np.zeros_like(weights)
    np.put_along_axis(expected, *compute_top_k(weights, max_degree), axis=1)
    assert np.array_equal(to_dense(graph.pattern, graph.weights), expected)
    assert np.array_equal(graph.cosines, 2 * graph.weights)


def test_replacing_targets_moves_the_items_and_keeps_every_other_edge():
    weights, index_map, targets = generate_strengths(5, 5, 2), np.int32([5, 0, 3, 1, 4]), np.int32([2, 3])
    edges = Edges(np.int32([0, 5]), targets, np.float32([7, 8]), np.float32([14, 16]))
    graph, expected = create_graph(weights).replace_targets(index_map, targets, edges, 6), np.zeros((6, 6))
    expected[np.ix_(index_map, index_map)] = weights
    expected[:, targets] = 0
    expected[edges.sources, targets] = edges.weights
    assert np.array_equal(to_dense(graph.pattern, graph.weights), expected)
    assert np.array_equal(graph.cosines, 2 * graph.weights)
