"""Metrics for predicted ratings and for ranked lists."""
