"""Ratings, their ids, splits and statistics."""
