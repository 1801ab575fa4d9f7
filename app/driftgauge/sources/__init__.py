"""Rows that are read in batches, from where they live."""
