"""From cells to types."""
