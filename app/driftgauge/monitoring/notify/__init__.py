"""Telling channels what has become of alerts."""
