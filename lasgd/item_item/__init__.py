"""The `ItemItem` trainer."""
