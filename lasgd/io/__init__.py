"""Reads ratings from files, with one `TableReader` per format."""
