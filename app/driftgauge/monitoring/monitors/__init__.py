"""Monitors and their references."""
