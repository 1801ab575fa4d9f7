"""Signals measure the ways in which a table can change. They give sizes, and `verdicts` judges those."""
