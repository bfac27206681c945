"""Exact top-k search, query filters and seen items."""
