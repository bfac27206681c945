"""The scorers that rank items from a user's history."""
