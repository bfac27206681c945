"""Maps between external ids and dense indices."""
