"""Named columns and their roles, for data frames and for every file format."""
