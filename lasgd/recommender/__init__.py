"""The `Recommender` trainer, and the search for its blend."""
