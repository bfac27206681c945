"""Sparse item-item regression: co-occurrence, the graph of neighbors, and exact top-k search over it."""
