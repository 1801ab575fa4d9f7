"""Judging windows, and storing what was decided."""
