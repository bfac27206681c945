"""Alternating least squares, for ratings and for implicit feedback."""
