"""A report, presented for people."""
