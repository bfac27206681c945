"""The trained model: its ids, scorers, fold-in and file formats."""
