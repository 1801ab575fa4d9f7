"""Alerts: their rules, their transitions, and what mutes them."""
